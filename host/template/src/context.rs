//! What a template sees.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde_json::Value;

use crate::template::Template;

/// The name under which lowered code and notes find the context.
pub(crate) const ROOT: &str = "_root";

/// A Katalog's own functions, by name.
pub type UserNotes = BTreeMap<String, Template>;

/// A CR, with further roots such as `.inputs` laid over it. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Context {
    pub(crate) scope: Arc<Scope>,
}

#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub(crate) resource: Arc<Value>,
    pub(crate) roots: Vec<(Arc<str>, Arc<Value>)>,
    pub(crate) notes: Arc<UserNotes>,
    pub(crate) now: Timestamp,
    pub(crate) offline: bool,
    /// How many user notes are running.
    pub(crate) note_depth: usize,
}

impl Context {
    /// A context for `resource`. When `offline`, random notes give [`GENERATED`](crate::GENERATED).
    pub fn new(resource: Arc<Value>, notes: Arc<UserNotes>, now: Timestamp, offline: bool) -> Self {
        let scope = Scope {
            resource,
            roots: Vec::new(),
            notes,
            now,
            offline,
            note_depth: 0,
        };

        Self {
            scope: Arc::new(scope),
        }
    }

    /// This context with one more root.
    #[must_use]
    pub fn with(&self, root: &str, value: impl Into<Arc<Value>>) -> Self {
        let mut scope = Scope::clone(&self.scope);
        scope.roots.push((root.into(), value.into()));
        Self {
            scope: Arc::new(scope),
        }
    }

    /// The time that clock notes and conditions use.
    pub fn now(&self) -> Timestamp {
        self.scope.now
    }

    /// The value at a dotted path, or null. A key with dots in it, such as a label's, is found too.
    pub fn lookup(&self, path: &str) -> &Value {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        let root = match self.scope.root(first) {
            Some(root) => root,
            None => &self.scope.resource[first],
        };

        descend(root, rest)
    }
}

fn descend<'a>(value: &'a Value, path: &str) -> &'a Value {
    if path.is_empty() {
        return value;
    }

    // A key may hold dots itself, so each dot in turn is tried as its end.
    let dots = path.match_indices('.').map(|(at, _)| at);
    for end in dots.chain([path.len()]) {
        let (key, rest) = path.split_at(end);
        let Some(next) = step_into(value, key) else {
            continue;
        };

        let found = descend(next, rest.strip_prefix('.').unwrap_or(rest));
        if !found.is_null() {
            return found;
        }
    }

    &Value::Null
}

/// A map's value by its key, or a list's item by its index.
pub(crate) fn step_into<'a>(value: &'a Value, step: &str) -> Option<&'a Value> {
    match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        other => other.get(step),
    }
}

impl Scope {
    pub(crate) fn root(&self, name: &str) -> Option<&Arc<Value>> {
        self.roots
            .iter()
            .rev()
            .find(|(root, _)| **root == *name)
            .map(|(_, value)| value)
    }

    /// The document that holds `path`, and the rest of the path within it.
    pub(crate) fn locate<'a, 'p>(&'a self, path: &'p [&'p str]) -> (&'a Arc<Value>, &'p [&'p str]) {
        if let [first, rest @ ..] = path
            && let Some(root) = self.root(first)
        {
            return (root, rest);
        }

        (&self.resource, path)
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut all = self.resource.as_object().cloned().unwrap_or_default();
        for (name, value) in &self.roots {
            all.insert(name.to_string(), Value::clone(value));
        }

        Value::Object(all)
    }
}
