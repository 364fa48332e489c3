//! `enrich`. It once loaded in any form, so what is not understood is only a warning.

use super::Loader;
use crate::{
    model::{Conditions, Enrichment},
    node::Node,
    shape::{common::CONDITIONS, grammar::Shape},
};

impl Loader<'_> {
    pub(super) fn enrich(&mut self, entry: &Node) -> Vec<(Enrichment, Conditions)> {
        let mut all = Vec::new();
        if entry.flag("enrichAll") == Some(true) {
            all.extend(
                Enrichment::NAMES.map(|(_, enrichment)| (enrichment, Conditions::default())),
            );
            all.dedup_by_key(|(enrichment, _)| *enrichment);
        }
        let Some(written) = entry.get("enrich") else {
            return all;
        };
        if !all.is_empty() {
            self.error(written.span, "this entry has both `enrich` and `enrichAll`")
                .help("remove one of the two");
        }
        if written.items().is_empty() {
            self.warn(written.span, "this `enrich` has no effect")
                .help("write a list, as in `[pods]`");
        }

        for item in written.items() {
            let (name, when) = match item.pairs() {
                [only] => {
                    let checked = self.check(only.value.clone(), Shape::Object(&[CONDITIONS]));
                    let when = checked.map(|holder| self.conditions(&holder));
                    (only.key.as_str(), when.unwrap_or_default())
                }
                _ => (item.as_text(), Conditions::default()),
            };
            match Enrichment::NAMES
                .iter()
                .find(|(known, _)| known.eq_ignore_ascii_case(name))
            {
                Some((_, enrichment)) => all.push((*enrichment, when)),
                None => self
                    .warn(
                        item.span,
                        format!("Konsort cannot enrich with `{name}`, so this has no effect"),
                    )
                    .suggest(
                        name,
                        ["pods", "events", "replicasets", "owner", "backingpods"],
                    ),
            }
        }
        all
    }
}
