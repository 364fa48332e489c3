//! One word for how a CR is doing, for people.

use std::{collections::BTreeMap, time::Duration};

use konsort_apply::{Wait, is_reconciled};
use konsort_domain::{Manifest, ObjectId, marks};
use konsort_kordinator::Key;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::{Controller, key_of, key_of_id};

/// What a CR's last reconcile did not write, which its status cannot show.
pub(super) enum Hold {
    /// Anything at all, for this reason.
    Gate(String),
    /// These objects.
    Waits(Vec<Wait>),
    /// Anything before this time, as its plugin has asked, unless a person changes the CR.
    Delay { until: Instant, asked_for: Wishes },
}

/// What a person has asked of a CR: its generation, and whether it is to go without its clean-up.
type Wishes = (Option<i64>, bool);

fn wishes(resource: &Value) -> Wishes {
    (
        resource["metadata"]["generation"].as_i64(),
        resource.annotation(marks::ABANDON).is_some(),
    )
}

impl Hold {
    pub(super) fn delay(delay: Duration, resource: &Value) -> Self {
        Self::Delay {
            until: Instant::now() + delay,
            asked_for: wishes(resource),
        }
    }
}

/// How a CR is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum State {
    /// It has not been reconciled yet.
    New,
    /// It is on its way to working.
    Waiting,
    /// It is being deleted.
    Deleting,
    /// It is reconciled, and its children are ready.
    Working,
    /// Its reconcile fails, or one of its children has.
    Failing,
    /// Something else keeps rewriting its children.
    Contested,
    /// A person has paused it.
    Paused,
    /// A gate or a guard keeps it from being reconciled.
    Gated,
}

impl State {
    /// The four groups that states are counted in.
    pub const GROUPS: [&str; 4] = ["failing", "progressing", "paused", "working"];

    /// Its name in routes.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Waiting => "waiting",
            Self::Deleting => "deleting",
            Self::Working => "working",
            Self::Failing => "failing",
            Self::Contested => "contested",
            Self::Paused => "paused",
            Self::Gated => "gated",
        }
    }

    /// Which of the [`GROUPS`](Self::GROUPS) it is in.
    pub fn group(self) -> &'static str {
        match self {
            Self::Failing | Self::Contested => "failing",
            Self::New | Self::Waiting | Self::Deleting => "progressing",
            Self::Paused | Self::Gated => "paused",
            Self::Working => "working",
        }
    }
}

impl Controller {
    pub(super) fn hold(&self, key: &Key, hold: Option<Hold>) {
        let mut holds = self.holds.lock();
        match hold {
            Some(hold) => holds.insert(key.clone(), hold),
            None => holds.remove(key),
        };
    }

    /// How long a CR must still wait before it is tried again.
    pub(super) fn rest_of_delay(&self, key: &Key, resource: &Value) -> Option<Duration> {
        match self.holds.lock().get(key)? {
            Hold::Delay { until, asked_for } if *asked_for == wishes(resource) => {
                until.checked_duration_since(Instant::now())
            }
            _ => None,
        }
    }

    /// The objects of a CR that wait for others.
    pub fn waits(&self, resource: &Value) -> Vec<Wait> {
        match self.holds.lock().get(&key_of(resource)) {
            Some(Hold::Waits(waits)) => waits.clone(),
            Some(Hold::Gate(_) | Hold::Delay { .. }) | None => Vec::new(),
        }
    }

    fn unready_child(&self, owner: &ObjectId) -> Option<String> {
        let mut children = self.children(owner).into_iter();
        children.find_map(|(id, cause)| Some(format!("{}/{}: {}", id.kind, id.name, cause?)))
    }

    /// What another replica has said of a CR that it has.
    pub(super) fn told_state(&self, resource: &Value) -> Option<(State, String)> {
        let sharding = self.context.sharding.as_ref()?;
        let told = sharding.told_state(&self.name, &key_of(resource).to_string());
        told.filter(|_| !self.context.has(&resource.id()))
    }

    /// The CRs of this replica that do not work, and whose status does not say so.
    pub(crate) fn unwritten_states(&self) -> Vec<(String, State, String)> {
        let mut states = BTreeMap::new();
        if !self.writes_conditions() {
            for packed in self.own_resources() {
                if let Some(cause) = self.unready_child(&packed.id) {
                    states.insert(key_of_id(&packed.id), (State::Waiting, cause));
                }
            }
            for (key, message) in self.failures.lock().iter() {
                states.insert(key.clone(), (State::Failing, message.clone()));
            }
        }
        for (key, hold) in self.holds.lock().iter() {
            if let Hold::Gate(reason) = hold {
                states.insert(key.clone(), (State::Gated, reason.clone()));
            }
        }
        let states = states.into_iter();
        states
            .map(|(key, (state, why))| (key.to_string(), state, why))
            .collect()
    }

    /// How a CR is doing, and why. It goes by this host's memory where the status cannot tell.
    pub fn state(&self, resource: &Value) -> (State, String) {
        let key = key_of(resource);
        let message_if = |kind: &str, status: &str| {
            let condition = resource
                .condition(kind)
                .filter(|found| found["status"] == status)?;
            self.writes_conditions()
                .then(|| condition["message"].text().to_owned())
        };

        if resource.is_terminating() {
            return (
                State::Deleting,
                message_if("Ready", "False").unwrap_or_default(),
            );
        }
        if marks::is_paused(resource) {
            return (State::Paused, format!("{} is true", marks::PAUSED));
        }
        if let Some(Hold::Gate(reason)) = self.holds.lock().get(&key) {
            return (State::Gated, reason.clone());
        }
        if let Some(told) = self.told_state(resource) {
            return told;
        }
        if let Some(message) = message_if("Contested", "True") {
            return (State::Contested, message);
        }

        let observed = &resource["status"]["observedGeneration"];
        let is_edited = observed.as_i64().is_some_and(|seen| seen > 0)
            && *observed != resource["metadata"]["generation"];
        if is_edited && self.writes_conditions() {
            return (
                State::Waiting,
                "its latest edit has not been reconciled yet".into(),
            );
        }
        if let Some(message) = self
            .failures
            .lock()
            .get(&key)
            .cloned()
            .or_else(|| message_if("Stalled", "True"))
        {
            return (State::Failing, message);
        }

        if !self.writes_conditions() {
            return match self.unready_child(&resource.id()) {
                Some(cause) => (State::Waiting, cause),
                None => (State::Working, String::new()),
            };
        }
        match (
            resource.condition("Ready"),
            message_if("ChildrenReady", "False"),
        ) {
            (None, _) => (State::New, String::new()),
            (Some(ready), _) if !is_reconciled(resource) => {
                (State::Failing, ready["message"].text().into())
            }
            (Some(_), Some(cause)) => (State::Waiting, cause),
            (Some(_), None) => (State::Working, String::new()),
        }
    }
}
