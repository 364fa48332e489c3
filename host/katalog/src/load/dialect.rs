//! Orkestra has moved many keys between releases. This moves each to one place.

use super::Loader;
use crate::node::Node;

/// Within an `operatorBox`: keys, where they may stand, and where they go.
const BOX_MOVES: &[(&[&str], &str, &str)] = &[
    (
        &[
            "workers", "resync", "timeout", "queue", "profile", "requeue", "rollout",
        ],
        "reconcile.",
        "reconciler.",
    ),
    (
        &["default", "hooks", "constructor"],
        "reconcile.",
        "reconciler.",
    ),
    (
        &["default", "hooks", "constructor", "rollout"],
        "",
        "reconciler.",
    ),
    (
        &[
            "onCreate",
            "onReconcile",
            "onDelete",
            "imports",
            "cross",
            "lookup",
            "preReconcile",
        ],
        "reconcile.",
        "",
    ),
    (&["status"], "emit.", ""),
    (&["watch", "cross"], "observe.", ""),
    (&["autoscale", "finalizers"], "runtime.", ""),
    (RUNTIME_KEYS, "runtime.", ""),
];

/// Within a CRD entry, after its box is in order.
const ENTRY_MOVES: &[(&[&str], &str, &str)] = &[
    (
        &["workers", "resync", "queue", "rollout"],
        "",
        "operatorBox.reconciler.",
    ),
    (&["imports"], "", "operatorBox."),
    (RUNTIME_KEYS, "", "operatorBox."),
    (&["validation", "mutation"], "admission.", ""),
    (&["normalize"], "operatorBox.reconcile.", ""),
    (&["deletionProtection"], "operatorBox.runtime.", ""),
    (&["deletionProtection"], "operatorBox.", ""),
    (SERVE_KEYS, "idp.", "serve."),
];

const SERVE_KEYS: &[&str] = &[
    "target",
    "name",
    "namespace",
    "fields",
    "labels",
    "annotations",
    "tokens",
    "config",
    "modes",
    "title",
    "description",
    "category",
    "ignore",
];

const RUNTIME_KEYS: &[&str] = &[
    "allowedNamespaces",
    "restrictedNamespaces",
    "removeFinalizers",
    "ignoreStatusPatch",
    "ignoreObservedGeneration",
];

impl Loader<'_> {
    pub(super) fn unify_entry(&mut self, entry: &mut Node) {
        if let Some(mut operator_box) = entry.remove("operatorBox") {
            self.unify_box(&mut operator_box.value);
            entry.insert("operatorBox", operator_box.value);
        }

        self.relocate(entry, ENTRY_MOVES);
    }

    pub(super) fn unify_box(&mut self, operator_box: &mut Node) {
        self.relocate(operator_box, BOX_MOVES);
    }

    fn relocate(&mut self, node: &mut Node, moves: &[(&[&str], &str, &str)]) {
        for (keys, from, to) in moves {
            for key in *keys {
                let Some(pair) = node.remove(&format!("{from}{key}")) else {
                    continue;
                };
                let place = format!("{to}{key}");
                if node.get(&place).is_some() {
                    self.error(pair.key_span, format!("`{key}` is set in two places"))
                        .help(format!("keep only `{place}`"));
                } else {
                    node.insert(&place, pair.value);
                }
            }
        }
    }
}
