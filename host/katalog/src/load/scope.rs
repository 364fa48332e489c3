//! What the loader knows of the place that it has reached.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use konsort_domain::Schema;
use konsort_template::{RANDOM_NOTES, UserNotes};
use sha2::Sha256;

use crate::{
    model::{Cast, Profiles},
    node::Node,
};

/// The keys of a template's context that are not the CR's own.
pub(super) const ADDED_ROOTS: [&str; 12] = [
    "external",
    "request",
    "_normalizeChanges",
    "lookup",
    "inputs",
    "children",
    "cross",
    "metrics",
    "health",
    "item",
    "index",
    "value",
];
pub(super) const RESOURCE_ROOTS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// What is known about the entry, and the place in it, that is being loaded.
#[derive(Default)]
pub(super) struct Scope {
    pub schema: Arc<Schema>,
    /// Whether that is from the entry's `schema`, and not from a `crdFile`.
    pub has_own_schema: bool,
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
    /// The `forEach`s around this place, outermost first.
    pub loops: Vec<Loop>,
    /// The paths that `normalize` sets, which a schema need not have.
    pub normalized: Vec<String>,
    /// Inside a template of `serve`, whose context is a request.
    pub reads_request: bool,
    /// The `as` of each `lookup`.
    pub lookups: Vec<String>,
    /// The `id` and `after` of the items so far in this part.
    pub links: Vec<Links>,
    /// Whether an import did not load, so that a name which refers to it is no further mistake.
    pub lacks_import: bool,
    /// Inside `readyWhen`, where `.self` is the live object.
    pub has_self: bool,
    /// The types of the status conditions so far in this `operatorBox`, and in its imports.
    pub condition_types: BTreeSet<String>,
    pub allows_random: bool,
    pub forces_conflicts: bool,
    pub cron_window: Option<Duration>,
}

/// One `forEach`.
pub(super) struct Loop {
    pub alias: Option<String>,
    /// The path of its list or map, from the CR if that is known.
    pub path: Vec<String>,
}

/// What one item is called, and what it waits for.
pub(super) struct Links {
    pub id: Option<Node>,
    pub after: Vec<Node>,
}

impl Scope {
    pub fn has_alias(&self, name: &str) -> bool {
        self.loops
            .iter()
            .any(|each| each.alias.as_deref() == Some(name))
    }

    /// A path from the CR, if `path` starts at an element of one of its lists or maps. There, `*` is any element.
    pub fn resolve(&self, path: &[&str]) -> Vec<String> {
        let owned = |steps: &[&str]| {
            steps
                .iter()
                .map(|&step| step.to_owned())
                .collect::<Vec<_>>()
        };
        let [root, rest @ ..] = path else {
            return Vec::new();
        };
        let is_named =
            |each: &&Loop| matches!(*root, "item" | "value") || each.alias.as_deref() == Some(root);
        let Some(each) = self.loops.iter().rev().find(is_named) else {
            return owned(path);
        };

        let steps: Vec<_> = each.path.iter().map(String::as_str).collect();
        // Over a map, the element is in `.value`.
        match (self.schema.type_at(&steps), *root == "value") {
            (Some("array"), false) | (Some("object"), true) => {
                [each.path.clone(), owned(&["*"]), owned(rest)].concat()
            }
            _ => Vec::new(),
        }
    }

    pub fn is_random_note(&self, name: &str) -> bool {
        RANDOM_NOTES.contains(&name) || self.random_notes.contains(name)
    }

    pub fn is_context_root(&self, root: &str) -> bool {
        ADDED_ROOTS.contains(&root)
            || RESOURCE_ROOTS.contains(&root)
            || self.has_alias(root)
            || (self.has_self && root == "self")
    }
}
