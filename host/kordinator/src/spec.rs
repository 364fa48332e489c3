//! How an entry is scheduled.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use crate::{
    health::{Need, Snapshot},
    work::Handler,
};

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
