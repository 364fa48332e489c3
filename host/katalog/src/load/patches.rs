//! `patches`.

use super::Loader;
use crate::{
    model::{PatchItem, Tree},
    node::Node,
};

impl Loader<'_> {
    pub(super) fn patches(&mut self, phase: &Node) -> Vec<PatchItem> {
        let mut patches = Vec::new();
        for (at, node) in phase.list("patches").iter().enumerate() {
            let outer_loops = self.scope.loops.len();
            let for_each = self.for_each(node);
            let fields = ["apiVersion", "kind", "name", "namespace", "patch"]
                .map(|key| (key.into(), self.tree_at(node, key)));
            let mut keys = Vec::new();
            if let Some(patch) = node.get("patch") {
                self.templated_keys(patch, &mut keys);
            }
            patches.push(PatchItem {
                label: format!("onReconcile.patches[{at}]"),
                fields: Tree::Map(fields.into()),
                keys,
                when: vec![self.conditions(node), self.conditions(phase)],
                for_each,
                force: node.flag("force").unwrap_or(false),
            });
            self.scope.loops.truncate(outer_loops);
        }
        patches
    }

    fn templated_keys(&mut self, node: &Node, found: &mut Vec<(String, Tree)>) {
        for item in node.items() {
            self.templated_keys(item, found);
        }
        for pair in node.pairs() {
            let key = Node::string(pair.key_span, &pair.key);
            if self.is_template(&key) {
                found.push((pair.key.clone(), self.tree(&key)));
            }
            self.templated_keys(&pair.value, found);
        }
    }
}
