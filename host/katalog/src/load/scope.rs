//! What the loader knows of the place that it has reached.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use konsort_domain::Schema;
use konsort_template::{RANDOM_NOTES, UserNotes};
use sha2::Sha256;

use crate::model::{Cast, Profiles};

/// The keys of a template's context that are not the CR's own.
pub(super) const ADDED_ROOTS: [&str; 8] = [
    "inputs", "children", "cross", "metrics", "health", "item", "index", "value",
];
pub(super) const RESOURCE_ROOTS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// What is known about the entry, and the place in it, that is being loaded.
#[derive(Default)]
pub(super) struct Scope {
    pub schema: Arc<Schema>,
    pub notes: Arc<UserNotes>,
    pub note_names: BTreeSet<String>,
    /// User notes that call a random note.
    pub random_notes: BTreeSet<String>,
    pub profiles: Arc<Profiles>,
    /// The context roots that the user notes read, and those read so far in this `operatorBox`.
    pub note_roots: BTreeSet<String>,
    pub roots: BTreeSet<String>,
    pub unique_paths: BTreeSet<String>,
    /// Everything that the entry's plans depend on.
    pub digest: Sha256,
    /// Inside a Motif: its inputs, and their casts.
    pub inputs: Option<Vec<(String, Cast)>>,
    /// Inside an entry with `forEach`: its `as`.
    pub alias: Option<String>,
    /// Inside `readyWhen`, where `.self` is the live object.
    pub has_self: bool,
    /// The types of the status conditions so far in this `operatorBox`, and in its imports.
    pub condition_types: BTreeSet<String>,
    pub allows_random: bool,
    pub forces_conflicts: bool,
    pub cron_window: Option<Duration>,
}

impl Scope {
    pub fn is_random_note(&self, name: &str) -> bool {
        RANDOM_NOTES.contains(&name) || self.random_notes.contains(name)
    }

    pub fn is_context_root(&self, root: &str) -> bool {
        ADDED_ROOTS.contains(&root)
            || RESOURCE_ROOTS.contains(&root)
            || self.alias.as_deref() == Some(root)
            || (self.has_self && root == "self")
    }
}
