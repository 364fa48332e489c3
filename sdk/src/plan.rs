//! What a plugin wants to be true.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    about::Kind,
    error::{Error, Result},
    secret::SecretValue,
};

/// Everything that should follow from one request.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Plan {
    /// The children.
    pub objects: Vec<Object>,
    /// Children to delete now: their kind, namespace and name.
    pub remove: Vec<(Kind, Option<String>, String)>,
    /// A merge patch for the CR's status.
    pub status: Value,
    /// A merge patch for the CR itself.
    pub patch: Value,
    /// Fields for objects that the CR does not own.
    pub patches: Vec<Object>,
    /// Raised if carrying out the plan changes anything.
    pub events: Vec<Event>,
    /// When to run again.
    pub requeue_after: Option<Duration>,
    /// From `finalize`: what is still awaited.
    pub awaiting: Option<String>,
    /// The first value that would not serialize. It fails the plan, so that the builders need no `?`.
    error: Option<Error>,
}

impl Plan {
    /// A plan with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a child: an [`Object`], or anything that serializes to a manifest.
    #[must_use]
    pub fn with(mut self, object: impl Into<Object>) -> Self {
        self.add(object);
        self
    }

    /// Like [`with`](Self::with), for loops.
    pub fn add(&mut self, object: impl Into<Object>) {
        self.objects.push(object.into());
    }

    /// Adds the objects, status and events of another plan, such as a motif's.
    #[must_use]
    pub fn and(mut self, other: Plan) -> Self {
        self.objects.extend(other.objects);
        self.remove.extend(other.remove);
        self.patches.extend(other.patches);
        self.events.extend(other.events);
        self.requeue_after = match (self.requeue_after, other.requeue_after) {
            (Some(own), Some(theirs)) => Some(own.min(theirs)),
            (own, theirs) => own.or(theirs),
        };
        self.awaiting = self.awaiting.or(other.awaiting);
        self.error = self.error.or(other.error);
        self.status(other.status).patch(other.patch)
    }

    /// Deletes a child in the CR's namespace now, even a retained one.
    #[must_use]
    pub fn without(mut self, kind: Kind, name: impl Into<String>) -> Self {
        self.remove.push((kind, None, name.into()));
        self
    }

    /// Sets status fields. Those left out keep their values, and a null clears one.
    #[must_use]
    pub fn status(mut self, fields: impl Serialize) -> Self {
        let fields = self.serialize(fields);
        overlay(&mut self.status, fields);
        self
    }

    /// Changes the CR's own spec, labels or annotations.
    #[must_use]
    pub fn patch(mut self, changes: impl Serialize) -> Self {
        let changes = self.serialize(changes);
        overlay(&mut self.patch, changes);
        self
    }

    /// Sets fields on an object that the CR does not own, for as long as the plan has them. Needs `grants.patch`.
    ///
    /// `fields` is a manifest with the object's kind and name. The object is awaited, and never made or deleted.
    #[must_use]
    pub fn patch_object(mut self, fields: impl Into<Object>) -> Self {
        self.patches.push(fields.into());
        self
    }

    /// Raises a `Normal` Event, if the plan changes anything.
    #[must_use]
    pub fn event(mut self, reason: &str, message: impl Into<String>) -> Self {
        self.events.push(Event {
            warning: false,
            reason: reason.into(),
            message: message.into(),
        });

        self
    }

    /// Raises a `Warning` Event, if the plan changes anything.
    #[must_use]
    pub fn warning(mut self, reason: &str, message: impl Into<String>) -> Self {
        self.events.push(Event {
            warning: true,
            reason: reason.into(),
            message: message.into(),
        });

        self
    }

    /// Runs again after `delay`, even if nothing changes.
    #[must_use]
    pub fn requeue_after(self, delay: Duration) -> Self {
        Self {
            requeue_after: Some(delay),
            ..self
        }
    }

    /// From `finalize`: keeps the CR, and says in its status what is awaited.
    #[must_use]
    pub fn awaiting(self, what: impl Into<String>) -> Self {
        Self {
            awaiting: Some(what.into()),
            ..self
        }
    }

    /// The manifest with this kind and name, for tests.
    pub fn object(&self, kind: &str, name: &str) -> Option<&Value> {
        self.find(kind, name).map(|object| &object.manifest)
    }

    /// The planned object with this kind and name.
    pub fn find(&self, kind: &str, name: &str) -> Option<&Object> {
        self.objects.iter().find(|object| {
            object.manifest["kind"] == kind && object.manifest["metadata"]["name"] == name
        })
    }

    fn serialize(&mut self, value: impl Serialize) -> Value {
        match serde_json::to_value(value) {
            Ok(value) => value,
            Err(error) => {
                self.error.get_or_insert(error.into());
                Value::Null
            }
        }
    }

    /// This plan, unless something in it would not serialize.
    pub(crate) fn checked(self) -> Result<Self> {
        let in_object = self
            .objects
            .iter()
            .chain(&self.patches)
            .find_map(|object| object.error.as_ref());
        match self.error.as_ref().or(in_object) {
            Some(error) => Err(error.clone()),
            None => Ok(self),
        }
    }
}

/// Merges maps at any depth. Nulls stay, since this builds a patch.
fn overlay(base: &mut Value, top: Value) {
    match (base, top) {
        (Value::Object(below), Value::Object(above)) => {
            for (key, value) in above {
                if value.is_object()
                    && let Some(known) = below.get_mut(&key)
                {
                    overlay(known, value);
                } else {
                    below.insert(key, value);
                }
            }
        }
        (_, Value::Null) => {}
        (base, top) => *base = top,
    }
}

/// One child in a plan.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Object {
    /// The manifest. With no namespace, it goes into the CR's.
    pub manifest: Value,
    /// When it is written.
    pub policy: Policy,
    /// Whether it outlives the plan and the CR.
    pub retain: bool,
    /// For a patch: whether it may take a field that another manager has set.
    pub force: bool,
    /// For a Secret: the keys that the host fills in.
    pub secret_values: Vec<(String, SecretValue)>,
    error: Option<Error>,
}

impl<T: Serialize> From<T> for Object {
    fn from(manifest: T) -> Self {
        match serde_json::to_value(manifest) {
            Ok(manifest) => Self {
                manifest,
                ..Self::default()
            },
            Err(error) => Self {
                error: Some(error.into()),
                ..Self::default()
            },
        }
    }
}

impl Object {
    /// Creates it once in the CR's life; then it is never updated, pruned or made again.
    #[must_use]
    pub fn once(self) -> Self {
        Self {
            policy: Policy::CreateOnce,
            ..self
        }
    }

    /// Creates it whenever it is absent, and otherwise uses it as it is.
    #[must_use]
    pub fn if_absent(self) -> Self {
        Self {
            policy: Policy::CreateIfAbsent,
            ..self
        }
    }

    /// Leaves it as it is: neither created, updated nor pruned.
    #[must_use]
    pub fn keep(self) -> Self {
        Self {
            policy: Policy::Keep,
            ..self
        }
    }

    /// Lets it outlive the plan and the CR.
    #[must_use]
    pub fn retained(self) -> Self {
        Self {
            retain: true,
            ..self
        }
    }

    /// Lets a [patch](Plan::patch_object) take a field that another manager has set.
    #[must_use]
    pub fn forced(self) -> Self {
        Self {
            force: true,
            ..self
        }
    }

    /// Merges `fields` into the manifest. Maps merge, and anything else replaces.
    #[must_use]
    pub fn merge(mut self, fields: Value) -> Self {
        overlay(&mut self.manifest, fields);
        self
    }

    /// Puts it into another namespace, which `grants.namespaces` must allow.
    #[must_use]
    pub fn in_namespace(self, namespace: &str) -> Self {
        self.merge(serde_json::json!({"metadata": {"namespace": namespace}}))
    }

    /// Sets an annotation.
    #[must_use]
    pub fn annotation(self, key: &str, value: impl Into<String>) -> Self {
        self.merge(serde_json::json!({"metadata": {"annotations": {key: value.into()}}}))
    }

    /// Sets a label.
    #[must_use]
    pub fn label(self, key: &str, value: &str) -> Self {
        let labels = Map::from_iter([(key.into(), value.into())]);
        self.merge(serde_json::json!({"metadata": {"labels": labels}}))
    }
}

/// When a planned object is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Policy {
    /// Created when absent, and updated when it differs.
    #[default]
    Apply,
    /// See [`Object::once`].
    CreateOnce,
    /// See [`Object::if_absent`].
    CreateIfAbsent,
    /// See [`Object::keep`].
    Keep,
}

/// A Kubernetes Event on the CR.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// `Warning` rather than `Normal`.
    pub warning: bool,
    /// One word in upper camel case.
    pub reason: String,
    /// What happened.
    pub message: String,
}
