//! What a reconciler wants to be true.

use std::time::Duration;

use serde_json::{Map, Value};

use crate::{Manifest, ObjectId, SecretValue, merge_patch};

/// The most objects that one plan may list.
pub const MAX_OBJECTS: usize = 5000;

/// Everything that should follow from one request. Children that it does not list are pruned.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    /// The children.
    pub objects: Vec<Planned>,
    /// Children to delete now, although they would not be pruned.
    pub remove: Vec<ObjectId>,
    /// A merge patch for the CR's status. Its `conditions` merge by type.
    pub status: Map<String, Value>,
    /// A merge patch for the CR itself.
    pub patch: Map<String, Value>,
    /// Raised if carrying out this plan changes anything, so a settled CR raises none.
    pub events: Vec<Event>,
    /// When to run again, even if nothing changes.
    pub requeue_after: Option<Duration>,
    /// How long to wait before carrying it out.
    pub pause: Duration,
    /// On deletion: what is still awaited. `None` lets the CR go.
    pub awaiting: Option<String>,
}

impl Plan {
    /// Adds `other`, whose status and patch win where both have a path.
    pub fn extend(&mut self, other: Plan) {
        self.objects.extend(other.objects);
        self.remove.extend(other.remove);
        overlay(&mut self.status, other.status);
        overlay(&mut self.patch, other.patch);
        self.events.extend(other.events);
        self.pause += other.pause;
        self.awaiting = self.awaiting.take().or(other.awaiting);
        if let Some(delay) = other.requeue_after {
            self.requeue_within(delay);
        }
    }

    /// Runs again after `delay` at the latest.
    pub fn requeue_within(&mut self, delay: Duration) {
        self.requeue_after = Some(
            self.requeue_after
                .map_or(delay, |earlier| earlier.min(delay)),
        );
    }

    /// The CR as it will be once [`patch`](Self::patch) is stored.
    pub fn patched(&self, resource: &Value) -> Value {
        let mut resource = resource.clone();
        merge_patch(&mut resource, &Value::Object(self.patch.clone()));
        resource
    }
}

/// Combines two merge patches. Unlike applying one, this keeps nulls, and joins lists of conditions.
fn overlay(base: &mut Map<String, Value>, top: Map<String, Value>) {
    for (key, value) in top {
        match (base.get_mut(&key), value) {
            (Some(Value::Object(below)), Value::Object(above)) => overlay(below, above),
            (Some(Value::Array(below)), Value::Array(above)) if key == "conditions" => {
                below.extend(above)
            }
            (_, value) => {
                base.insert(key, value);
            }
        }
    }
}

/// One child in a plan.
#[derive(Clone, Debug, PartialEq)]
pub struct Planned {
    /// The manifest. Under [`Policy::Keep`] only its identity counts.
    pub object: Value,
    /// When it is written.
    pub policy: Policy,
    /// Whether it outlives the plan and the CR.
    pub retain: bool,
    /// Whether it lives as long as the CR, whatever its policy.
    pub pinned: bool,
    /// Whether an apply may take fields from other managers.
    pub force: bool,
    /// Whether it takes over an object that is no one's. Only the host sets this.
    pub adopt: bool,
    /// For a Secret: keys whose values the host puts together.
    pub secret_values: Vec<SecretValue>,
}

impl Planned {
    /// An object under the given policy.
    pub fn new(object: Value, policy: Policy) -> Self {
        Self {
            object,
            policy,
            retain: false,
            pinned: false,
            force: true,
            adopt: false,
            secret_values: Vec::new(),
        }
    }

    /// The object's identity.
    pub fn id(&self) -> ObjectId {
        self.object.id()
    }
}

/// When a planned object is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Created when absent, and updated when it differs.
    Apply,
    /// Created once in the CR's life; then never updated, pruned or made again.
    CreateOnce,
    /// Created whenever it is absent; otherwise used as it is, whoever made it.
    CreateIfAbsent,
    /// Neither created, updated nor pruned.
    Keep,
}

/// What a [`Policy`] asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Create the object.
    Create,
    /// Update it, if it differs.
    Update,
    /// Leave its contents alone.
    Leave,
}

impl Policy {
    /// The action for an object that `exists` or not, and was `made_before` for this CR or not.
    pub fn action(self, exists: bool, made_before: bool) -> Action {
        match self {
            Self::Apply if exists => Action::Update,
            Self::CreateOnce if made_before => Action::Leave,
            Self::Apply | Self::CreateOnce | Self::CreateIfAbsent if !exists => Action::Create,
            _ => Action::Leave,
        }
    }
}

/// A Kubernetes Event on the CR.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// `Warning` rather than `Normal`.
    pub warning: bool,
    /// One word in upper camel case.
    pub reason: String,
    /// What happened.
    pub message: String,
}

impl Event {
    /// A `Normal` event.
    pub fn normal(reason: &str, message: impl Into<String>) -> Self {
        Self {
            warning: false,
            reason: reason.into(),
            message: message.into(),
        }
    }

    /// A `Warning` event.
    pub fn warning(reason: &str, message: impl Into<String>) -> Self {
        Self {
            warning: true,
            ..Self::normal(reason, message)
        }
    }
}
