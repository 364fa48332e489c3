//! An entry's state, as others see it.

use std::time::{Duration, SystemTime};

use crate::stats::Totals;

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

/// How an entry is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// Its workers are not running yet.
    #[default]
    Pending,
    /// Its workers are running, and have had no success so far.
    Started,
    /// It has had a success.
    Healthy,
    /// Some of its CRs keep failing, or its CRD or a dependency's has gone.
    Degraded,
}

impl Health {
    /// Every state.
    pub const ALL: [Self; 4] = [Self::Pending, Self::Started, Self::Healthy, Self::Degraded];

    /// The one name of this state, in routes, logs and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Started => "started",
            Self::Healthy => "healthy",
            Self::Degraded => "degraded",
        }
    }

    /// Whether nothing is wrong with the entry, and it waits for nothing.
    pub fn is_up(self) -> bool {
        matches!(self, Self::Started | Self::Healthy)
    }
}

/// One entry at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// Its name.
    pub name: String,
    /// Its state.
    pub health: Health,
    /// Why it is pending or degraded.
    pub reason: Option<String>,
    /// The state of its CRD and watch.
    pub source: Source,
    /// Whether it has left the Katalog.
    pub retired: bool,
    /// The entries that it depends on.
    pub dependencies: Vec<Dependency>,
    /// When its workers last started, and how long ago that is, if they are running.
    pub started: Option<(SystemTime, Duration)>,
    /// The size of its pool now.
    pub workers: usize,
    /// The reconciles in flight.
    pub busy: usize,
    /// Its resync period now.
    pub resync: Duration,
    /// Whether the pool is at its autoscaled size.
    pub autoscaled: bool,
    /// The CRs that wait for a worker.
    pub queue_depth: usize,
    /// All its CRs.
    pub resources: usize,
    /// Those of them whose last reconcile failed.
    pub failing: usize,
    /// The 95th percentile of the latest reconciles' durations.
    pub latency_p95: Duration,
    /// The share of the latest reconciles that failed, from 0 to 100.
    pub error_percent: f64,
    /// Its counters.
    pub totals: Totals,
}

/// One of an entry's dependencies.
#[derive(Clone, Debug)]
pub struct Dependency {
    /// The other entry's name.
    pub name: String,
    /// What is needed of it.
    pub need: Need,
    /// Its state.
    pub health: Health,
    /// Whether the need is met.
    pub satisfied: bool,
}
