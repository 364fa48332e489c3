//! One reconcile: what it is for, what carries it out, and how it ends.

use std::{fmt, sync::Arc, time::Duration};

use async_trait::async_trait;

/// Names one CR within its entry.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(Arc<str>);

impl Key {
    /// The key of a CR.
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Self(namespace.map_or_else(
            || name.into(),
            |namespace| format!("{namespace}/{name}").into(),
        ))
    }

    /// The namespace and the name.
    pub fn parts(&self) -> (Option<&str>, &str) {
        self.0
            .split_once('/')
            .map_or((None, &self.0), |(namespace, name)| (Some(namespace), name))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The part of a pool that a CR's work goes to.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// The CR is being deleted. This lane stays open while the entry waits or is stopped.
    Deletion,
    /// The CR has no target.
    #[default]
    Main,
    /// The CR has this target, whose share of the workers may be capped.
    Target(Arc<str>),
}

/// Why a CR is queued.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The CR, or something that it reads, changed.
    Change,
    /// One of its children changed. This is held back while the CR is [contested](Work::contested).
    Child,
    /// Nothing is known to have changed, so it goes behind all changes.
    Resync,
}

/// Carries out one reconcile: reads, calls a reconciler, and applies its plan.
#[async_trait]
pub trait Handler: Send + Sync {
    /// Never called twice at once for one key. A panic counts as a transient failure.
    async fn handle(&self, work: &Work) -> Outcome;

    /// Reports a reconcile that timed out or panicked, and so could not do that itself.
    async fn aborted(&self, work: &Work, reason: &str);
}

/// One call of a [`Handler`].
#[derive(Clone, Debug)]
pub struct Work {
    /// The CR.
    pub key: Key,
    /// Whether its children are being rewritten in a loop, so that it has been slowed.
    pub contested: bool,
}

/// How a reconcile ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// What it means for health and retries.
    pub verdict: Verdict,
    /// When to run again, even with no change.
    pub requeue_after: Option<Duration>,
    /// Whether it undid someone else's change to a child.
    pub repaired: bool,
    /// Whether its own writes may call for more, so that the CR runs again.
    pub follow_up: bool,
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        Self {
            verdict,
            ..Self::default()
        }
    }
}

/// The result of a reconcile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Verdict {
    /// It succeeded.
    #[default]
    Done,
    /// It failed, and is retried with backoff.
    Transient(String),
    /// It failed, and waits for a change or a resync.
    Permanent(String),
    /// A rule refused the CR, which is neither a success nor a failure of the entry.
    Denied,
    /// A gate was closed.
    Gated(String),
    /// There was nothing to do, or newer data is on its way.
    Skipped,
}
