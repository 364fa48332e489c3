//! What the kordinator is told, and what it calls.

use std::{collections::BTreeMap, fmt, sync::Arc, time::Duration};

use async_trait::async_trait;

use crate::Snapshot;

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

/// The state of an entry's CRD and watch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    /// The first list is not complete.
    #[default]
    Syncing,
    /// The cache is full.
    Ready,
    /// The CRD is being deleted, and its CRs with it.
    Terminating,
    /// There is no such CRD.
    Missing,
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

/// One entry's schedule.
#[derive(Clone)]
pub struct EntrySpec {
    /// Its name.
    pub name: String,
    /// What reconciles its CRs.
    pub handler: Arc<dyn Handler>,
    /// The entries that must be up first.
    pub depends_on: Vec<(String, Need)>,
    /// How many reconciles run at once.
    pub workers: usize,
    /// The most workers that each of these targets may take.
    pub shares: BTreeMap<String, usize>,
    /// The time between reconciles of an unchanged CR, give or take a tenth. Zero is never.
    pub resync: Duration,
    /// How long one reconcile may take.
    pub timeout: Duration,
    /// Failures in a row that make it degraded.
    pub failure_threshold: usize,
    /// The waits between retries.
    pub backoff: Backoff,
    /// A second size for the pool.
    pub autoscale: Option<Autoscale>,
    /// Whether it has left the Katalog, and only finishes deletions.
    pub retired: bool,
}

/// What a dependant needs of another entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Its workers are up.
    Started,
    /// It has also reconciled a CR.
    Healthy,
}

impl Need {
    /// The Katalog's word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Started => "started",
            Self::Healthy => "healthy",
        }
    }
}

/// Exponential backoff.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    /// The first wait.
    pub initial: Duration,
    /// The longest wait.
    pub max: Duration,
    /// The growth at each failure.
    pub multiplier: f64,
}

impl Backoff {
    /// The wait after this many earlier failures in a row.
    pub(crate) fn delay(self, earlier: u32) -> Duration {
        let seconds = self.initial.as_secs_f64() * self.multiplier.powf(earlier.into());
        Duration::try_from_secs_f64(seconds)
            .unwrap_or(self.max)
            .min(self.max.max(self.initial))
    }
}

/// Says whether a pool should be at its other size, given its entry's name and every entry's state.
pub type Trigger = Arc<dyn Fn(&str, &[Snapshot]) -> bool + Send + Sync>;

/// A second size for a pool, and when it applies.
#[derive(Clone)]
pub struct Autoscale {
    /// Asked at every interval.
    pub trigger: Trigger,
    /// The time between checks.
    pub interval: Duration,
    /// How long the trigger must be false before the baseline returns.
    pub cooldown: Duration,
    /// The workers while it applies.
    pub workers: usize,
    /// The resync period while it applies.
    pub resync: Duration,
}
