//! One loaded version of an operator.

use std::sync::Arc;

use konsort_artifacts::Snapshot;
use konsort_domain::Manifest;
use konsort_katalog::model::Gateway;
use serde_json::Value;

use crate::program::Program;

/// A loaded Katalog with its plugins. It never changes.
pub struct Revision {
    /// The Katalog's name.
    pub name: String,
    /// The Katalog's own version.
    pub version: String,
    /// The digest of all that was read.
    pub digest: String,
    /// The entries, each after those that it depends on.
    pub programs: Vec<Arc<Program>>,
    /// Its gateway, if that is on.
    pub gateway: Option<Gateway>,
    /// What was read, if that is small enough to store.
    pub snapshot: Option<Snapshot>,
    pub(crate) fingerprint: String,
    pub(crate) follows_tags: bool,
}

impl Revision {
    /// A digest of what was read that is the same wherever the files are, unlike [`digest`](Self::digest).
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// Whether it names an OCI tag, which can move.
    pub fn follows_tags(&self) -> bool {
        self.follows_tags
    }

    /// Whether some entry does not work without the host's webhooks.
    pub fn needs_webhooks(&self) -> bool {
        self.programs
            .iter()
            .any(|program| program.entry.needs_webhooks())
    }

    /// An entry by its name.
    pub fn program(&self, name: &str) -> Option<&Arc<Program>> {
        self.programs
            .iter()
            .find(|program| program.entry.name == name)
    }

    /// The entry that reconciles an object's kind.
    pub fn program_for(&self, object: &Value) -> Option<&Arc<Program>> {
        let kind = object.kind();
        self.programs
            .iter()
            .find(|program| program.entry.kind.same_kind(&kind))
    }
}
