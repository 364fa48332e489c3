//! The rights to patch others' objects, and to read the Secrets of granted headers.

use konsort_domain::Kind;
use konsort_katalog::model::{Logic, PatchItem};

use super::{Rights, Scope};

pub(super) fn patched_kinds(logic: &Logic) -> impl Iterator<Item = Kind> {
    let granted = logic
        .plugin
        .iter()
        .flat_map(|plugin| plugin.reach.patch.clone());
    logic
        .patches
        .iter()
        .filter_map(PatchItem::kind)
        .chain(granted)
}

impl Rights {
    pub(super) fn add_reach(&mut self, logic: &Logic) {
        for kind in patched_kinds(logic) {
            self.grant_kind(&kind, "", &["patch"]);
        }
        for patch in logic.patches.iter().filter(|patch| patch.kind().is_none()) {
            self.warnings.insert(format!(
                "{}: {} takes its kind from a template, so grant the rights for that kind yourself",
                logic.entry, patch.label
            ));
        }

        let hosts = logic.plugin.iter().flat_map(|plugin| &plugin.reach.hosts);
        for header in hosts.flat_map(|host| &host.headers) {
            let scope = if header.namespace.is_some() {
                Scope::Work
            } else {
                Scope::Home
            };
            self.grant_one(scope, "", "secrets", &header.secret, &["get"]);
        }
    }
}
