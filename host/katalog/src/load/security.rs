//! `security`: deletion protection and namespace protection.

use sha2::Digest;

use super::{Loader, compose::RawEntry};
use crate::{
    model::{DeletionLabel, NamespaceGuard, Protection},
    node::Node,
};

/// A block under `security`, which is on once it exists.
fn enabled<'a>(raw: &'a RawEntry, key: &str) -> Option<&'a Node> {
    let block = raw.shared(&format!("security.{key}"))?;
    (block.flag("enabled") != Some(false)).then_some(block)
}

fn fails_open(block: &Node) -> bool {
    block
        .text("failurePolicy")
        .is_some_and(|policy| policy.eq_ignore_ascii_case("Ignore"))
}

pub(super) fn protection(raw: &RawEntry) -> Protection {
    let mut protection = Protection::default();
    if let Some(block) = enabled(raw, "deletionProtection") {
        let is_kept_on =
            |key: &str| raw.node.flag(&format!("deletionProtection.{key}")) != Some(false);
        let label = if block.flag("strictMode") == Some(true) && is_kept_on("strictMode") {
            DeletionLabel::Strict
        } else {
            DeletionLabel::Removable
        };
        protection.keeps_crd = is_kept_on("protectCRD");
        protection.keeps_resources = is_kept_on("protectCRs").then_some(label);
        protection.deletion_fails_open = fails_open(block);
    }
    if let Some(block) = enabled(raw, "namespaceProtection") {
        protection.guards_namespaces = true;
        protection.namespaces_fail_open = fails_open(block);
    }
    protection
}

/// The entry's own allow list replaces the Katalog's. Both of their deny lists hold.
pub(super) fn guard_of(raw: &RawEntry, operator_box: &Node) -> NamespaceGuard {
    let mut guard = NamespaceGuard {
        allowed: operator_box.texts("allowedNamespaces"),
        restricted: operator_box.texts("restrictedNamespaces"),
    };
    if let Some(shared) = enabled(raw, "namespaceProtection") {
        if guard.allowed.is_empty() {
            guard.allowed = shared.texts("allowedNamespaces");
        }
        guard
            .restricted
            .extend(shared.texts("restrictedNamespaces"));
    }
    guard
}

impl Loader<'_> {
    /// Adds the Katalog's protections to the entry's digest, since its plans rest on them.
    pub(super) fn note_security(&mut self, raw: &RawEntry) {
        for key in ["deletionProtection", "namespaceProtection"] {
            if let Some(block) = enabled(raw, key) {
                self.scope.digest.update(block.to_json().to_string());
            }
        }
        if let Some(own) = raw.node.get("deletionProtection")
            && raw.shared("security.deletionProtection").is_none()
        {
            self.warn(own.span, "this has no effect by itself")
                .help("turn it on with `security: {deletionProtection: {enabled: true}}`");
        }
    }
}
