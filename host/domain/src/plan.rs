//! What a reconciler wants to be true.

use std::time::Duration;

use serde_json::{Map, Value};

use crate::{Failure, Manifest, ObjectId, Part, SecretValue, merge_patch};

/// The most objects that one plan may list.
pub const MAX_OBJECTS: usize = 5000;
/// The most bytes that one plan may hold, as [`PlanSize`] counts them.
pub const MAX_PLAN_SIZE: usize = 32 << 20;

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

/// Adds up a plan while it is made, so that one past [`MAX_PLAN_SIZE`] fails before it is whole.
#[derive(Debug, Default)]
pub struct PlanSize(usize);

impl PlanSize {
    /// What a value, and a map, count for besides their text. Small ones take far more memory than their JSON.
    const VALUE: usize = 32;
    const MAP: usize = 128;
    /// JSON is copied, compared and dropped by recursion. No CR that can be read is nearly this deep.
    const MAX_DEPTH: usize = 256;

    /// Counts a string.
    pub fn add_text(&mut self, text: &str) -> Result<(), Failure> {
        self.add_bytes(Self::VALUE + text.len())
    }

    /// Counts a value, and all that is in it.
    pub fn add_value(&mut self, value: &Value) -> Result<(), Failure> {
        self.add_nested(value, 0)
    }

    /// Counts one child.
    pub fn add_object(&mut self, planned: &Planned) -> Result<(), Failure> {
        for value in &planned.secret_values {
            self.add_text(&value.key)?;
            for part in &value.parts {
                match part {
                    Part::Text(text) | Part::Random { alphabet: text, .. } => {
                        self.add_text(text)?
                    }
                    Part::Key { secret, key } => {
                        self.add_text(secret)?;
                        self.add_text(key)?;
                    }
                }
            }
        }
        self.add_value(&planned.object)
    }

    /// Counts a part of the plan that was made elsewhere, as by a plugin.
    pub fn add_plan(&mut self, plan: &Plan) -> Result<(), Failure> {
        for planned in &plan.objects {
            self.add_object(planned)?;
        }
        for id in &plan.remove {
            self.add_text(&id.mark())?;
        }
        for event in &plan.events {
            self.add_text(&event.message)?;
        }

        self.add_map(&plan.status, 0)?;
        self.add_map(&plan.patch, 0)
    }

    fn add_nested(&mut self, value: &Value, depth: usize) -> Result<(), Failure> {
        if depth > Self::MAX_DEPTH {
            return Err(Failure::permanent(format!(
                "a value is nested more than {} levels deep",
                Self::MAX_DEPTH
            )));
        }

        self.add_text(value.text())?;
        if let Value::Object(map) = value {
            self.add_map(map, depth)?;
        }
        for item in value.items() {
            self.add_nested(item, depth + 1)?;
        }
        Ok(())
    }

    fn add_map(&mut self, map: &Map<String, Value>, depth: usize) -> Result<(), Failure> {
        self.add_bytes(Self::MAP)?;
        for (key, value) in map {
            self.add_bytes(key.len())?;
            self.add_nested(value, depth + 1)?;
        }
        Ok(())
    }

    fn add_bytes(&mut self, bytes: usize) -> Result<(), Failure> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 > MAX_PLAN_SIZE {
            return Err(Failure::permanent(format!(
                "the plan is over the limit of {} MiB",
                MAX_PLAN_SIZE >> 20
            )));
        }
        Ok(())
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
