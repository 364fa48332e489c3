//! A resource item's `readyWhen`.

use std::sync::Arc;

use super::{Loader, conditions::BareField};
use crate::{
    model::{Block, Condition},
    node::Node,
};

impl Loader<'_> {
    pub(super) fn ready_when(&mut self, block: Block, item: &Node) -> Option<Arc<[Condition]>> {
        let list = item.get("readyWhen")?;
        if let Some(alias) = item.get("forEach.as")
            && alias.as_text() == "self"
        {
            self.error(alias.span, "in `readyWhen`, `.self` is the live object")
                .help("give the element another name");
        }

        self.scope.has_self = true;
        let mut conditions = Vec::new();
        for node in list.items() {
            conditions.push(self.condition(node, BareField::Path));
            if let Some(field) = node.get("field") {
                self.check_ready_field(block, field);
            }
        }
        self.scope.has_self = false;
        Some(conditions.into())
    }

    /// Warns of the paths that look as if they read the live object, and do not.
    fn check_ready_field(&mut self, block: Block, field: &Node) {
        let path = field.as_text().trim_start_matches('.');
        let steps: Vec<_> = path.split('.').collect();
        match steps[..] {
            ["status", ..] => {
                self.warn(field.span, format!("`{path}` is the CR's own status"))
                    .help(format!("the live object's is `self.{path}`"));
            }
            ["self", "data" | "stringData", ..] if block == Block::Secret => {
                self.warn(
                    field.span,
                    format!("a Secret's values are hidden, so `{path}` is always empty"),
                )
                .help("test its labels or annotations");
            }
            _ => {}
        }
    }
}
