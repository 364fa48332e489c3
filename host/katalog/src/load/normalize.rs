//! `normalize`.

use super::Loader;
use crate::{
    model::{Cast, Normalize},
    node::Node,
};

impl Loader<'_> {
    pub(super) fn normalize(&mut self, entry: &Node) -> Option<Normalize> {
        let node = entry.get("normalize")?;
        let written = node.pairs_at("spec");
        let types = node.pairs_at("types");
        self.scope.normalized = written
            .iter()
            .map(|pair| format!("spec.{}", pair.key))
            .collect();

        for typed in types
            .iter()
            .filter(|typed| written.iter().all(|pair| pair.key != typed.key))
        {
            self.error(
                typed.key_span,
                format!("`normalize.spec` does not set `{}`", typed.key),
            )
            .suggest(&typed.key, written.iter().map(|pair| pair.key.as_str()));
        }

        let mut fields = Vec::new();
        for pair in written {
            let named = types.iter().find(|typed| typed.key == pair.key);
            let cast = named.map(|typed| Cast::named(typed.value.as_text()));
            fields.push((pair.key.clone(), self.exact_tree(&pair.value), cast));
        }
        Some(Normalize {
            fields,
            audits: node.flag("audit").unwrap_or(false),
        })
    }
}
