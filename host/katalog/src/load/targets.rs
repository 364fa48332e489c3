//! An entry's serve targets.

use std::{collections::BTreeMap, sync::Arc};

use super::{Loader, compose::RawEntry, kinds::EntryKinds, status::ready_means};
use crate::{
    model::{Logic, Target},
    node::{Lists, Node},
};

/// Keys of an `operatorBox` that only the entry can set.
const ENTRY_WIDE_KEYS: [&str; 11] = [
    "autoscale",
    "watch",
    "finalizers",
    "removeFinalizers",
    "ignoreStatusPatch",
    "ignoreObservedGeneration",
    "reconciler.resync",
    "reconciler.queue",
    "reconciler.timeout",
    "reconciler.profile",
    "reconciler.rollout",
];

impl Loader<'_> {
    /// The enabled targets. One with no `operatorBox` of its own shares the entry's logic.
    pub(super) fn targets(
        &mut self,
        raw: &RawEntry,
        entry_box: &Node,
        entry_logic: &Arc<Logic>,
        entry_kinds: &EntryKinds,
    ) -> BTreeMap<String, Target> {
        let mut targets = BTreeMap::new();
        if raw.node.flag("serve.enabled") == Some(false) {
            return targets;
        }

        let keeps_by_default = raw.node.flag("serve.apply.overrides.keepPreviousSurface");
        for pair in raw.node.pairs_at("serve.target") {
            if pair.value.flag("enabled") == Some(false) {
                continue;
            }

            let keeps = pair.value.flag("apply.overrides.keepPreviousSurface");
            let mut target = Target {
                logic: entry_logic.clone(),
                workers: None,
                keep_previous: keeps.or(keeps_by_default).unwrap_or(false),
            };

            if let Some(mut own_box) = pair.value.get("operatorBox").cloned() {
                self.unify_box(&mut own_box);
                self.warn_of_entry_wide_keys(&own_box, entry_box);
                target.workers = own_box.count("reconciler.workers");
                target.logic = Arc::new(self.logic(raw, &inherit(entry_box, own_box), entry_kinds));
            }
            targets.insert(pair.key.clone(), target);
        }
        targets
    }

    fn warn_of_entry_wide_keys(&mut self, target_box: &Node, entry_box: &Node) {
        // A target may repeat the entry's `ready`, as when both include one status file.
        let changes_ready = ready_means(target_box) != ready_means(entry_box);
        let ready_key = changes_ready.then_some("status.ready");

        for key in ENTRY_WIDE_KEYS.into_iter().chain(ready_key) {
            if let Some(node) = target_box.get(key) {
                self.warn(node.span, format!("`{key}` has no effect in a target"))
                    .help("all targets share the entry's");
            }
        }
    }

    pub(super) fn check_target_names(&mut self, raw_entries: &[RawEntry]) {
        let mut owners = BTreeMap::new();
        for raw in raw_entries.iter().filter(|raw| raw.is_enabled()) {
            let targets = raw.node.pairs_at("serve.target");
            let primaries = targets
                .iter()
                .filter(|target| target.value.flag("primary") == Some(true))
                .count();
            if primaries != 1
                && let Some(first) = targets.first()
            {
                self.error(first.key_span, format!("{primaries} targets are primary"))
                    .help("set `primary: true` on exactly one");
            }

            for target in targets {
                if target.key.is_empty()
                    || konsort_contract::container_name(&target.key) != target.key
                {
                    self.error(target.key_span, "a target's name must be a DNS label")
                        .help("use a-z, 0-9 and `-`");
                } else if let Some(owner) = owners.insert(&target.key, &raw.name) {
                    self.error(
                        target.key_span,
                        format!("the entry `{owner}` also has a target `{}`", target.key),
                    )
                    .help("rename one of them");
                }
            }
        }
    }
}

/// A target's box with the blocks that it inherits.
fn inherit(entry_box: &Node, target_box: Node) -> Node {
    let mut merged = entry_box.clone();
    // `reconciler` merges key by key, so that a target can change only a plugin's `args`.
    for pair in target_box.pairs() {
        if pair.key != "reconciler" {
            merged.remove(&pair.key);
        }
    }

    merged.overlay(target_box, Lists::Replace);
    merged
}
