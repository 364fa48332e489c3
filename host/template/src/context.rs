//! What a template sees.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use minijinja::value::{Enumerator, Object};
use serde_json::Value;

use crate::{Template, engine, json::Json};

/// The name under which lowered code and notes find the context.
pub(crate) const ROOT: &str = "_root";

/// A Katalog's own functions, by name.
pub type UserNotes = BTreeMap<String, Template>;

/// A CR, with further roots such as `.inputs` laid over it. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Context(Arc<Scope>);

#[derive(Clone, Debug)]
pub(crate) struct Scope {
    resource: Arc<Value>,
    roots: Vec<(Arc<str>, Arc<Value>)>,
    pub(crate) notes: Arc<UserNotes>,
    pub(crate) now: Timestamp,
    pub(crate) offline: bool,
}

impl Context {
    /// A context for `resource`. When `offline`, random notes give [`GENERATED`](crate::GENERATED).
    pub fn new(resource: Arc<Value>, notes: Arc<UserNotes>, now: Timestamp, offline: bool) -> Self {
        Self(Arc::new(Scope {
            resource,
            roots: Vec::new(),
            notes,
            now,
            offline,
        }))
    }

    /// This context with one more root.
    #[must_use]
    pub fn with(&self, root: &str, value: impl Into<Arc<Value>>) -> Self {
        let mut scope = Scope::clone(&self.0);
        scope.roots.push((root.into(), value.into()));
        Self(Arc::new(scope))
    }

    /// The time that clock notes and conditions use.
    pub fn now(&self) -> Timestamp {
        self.0.now
    }

    /// The value at a dotted path, or null. A key with dots in it, such as a label's, is found too.
    pub fn lookup(&self, path: &str) -> &Value {
        let (first, rest) = path.split_once('.').unwrap_or((path, ""));
        let root = self
            .0
            .root(first)
            .map_or(&self.0.resource[first], AsRef::as_ref);
        descend(root, rest)
    }

    pub(crate) fn of(scope: Arc<Scope>) -> Self {
        Self(scope)
    }

    pub(crate) fn to_value(&self) -> minijinja::Value {
        minijinja::Value::from_dyn_object(self.0.clone())
    }
}

fn descend<'a>(value: &'a Value, path: &str) -> &'a Value {
    if path.is_empty() {
        return value;
    }
    let ends = path
        .match_indices('.')
        .map(|(at, _)| at)
        .chain([path.len()]);
    let mut found = ends.filter_map(|end| {
        let (key, rest) = path.split_at(end);
        let next = value
            .get(key)
            .or_else(|| value.get(key.parse::<usize>().ok()?))?;
        Some(descend(next, rest.strip_prefix('.').unwrap_or(rest)))
    });
    found.find(|value| !value.is_null()).unwrap_or(&Value::Null)
}

impl Scope {
    fn root(&self, name: &str) -> Option<&Arc<Value>> {
        self.roots
            .iter()
            .rev()
            .find(|(root, _)| **root == *name)
            .map(|(_, value)| value)
    }

    /// The document that holds `path`, and the rest of the path within it.
    pub(crate) fn locate<'a, 'p>(&'a self, path: &'p [&'p str]) -> (&'a Arc<Value>, &'p [&'p str]) {
        let overlay = path
            .split_first()
            .and_then(|(first, rest)| Some((self.root(first)?, rest)));
        overlay.unwrap_or((&self.resource, path))
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut all = self.resource.as_object().cloned().unwrap_or_default();
        all.extend(
            self.roots
                .iter()
                .map(|(name, value)| (name.to_string(), Value::clone(value))),
        );
        Value::Object(all)
    }
}

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<minijinja::Value> {
        if key == ROOT {
            return Some(minijinja::Value::from_dyn_object(self.clone()));
        }
        if let Some(value) = self.root(key) {
            return Some(Json::view(value, value, Vec::new));
        }
        match self.resource.get(key) {
            Some(value) => Some(Json::view(&self.resource, value, || vec![key.into()])),
            None => self
                .notes
                .contains_key(key)
                .then(|| engine::user_note_function(key.into())),
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        let own = self
            .resource
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key.as_str());
        Enumerator::Values(
            own.chain(self.roots.iter().map(|(name, _)| &**name))
                .map(Into::into)
                .collect(),
        )
    }
}
