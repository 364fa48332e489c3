//! What an entry has done so far.

use std::{
    collections::VecDeque,
    time::{Duration, SystemTime},
};

use crate::Verdict;

/// The upper bounds of a [`Histogram`], in seconds.
pub const DURATION_BUCKETS: [f64; 12] = [
    0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0,
];
/// How many of the latest reconciles the latency and the error rate cover.
const WINDOW: usize = 256;

/// Counts of durations.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// How many fell into each of [`DURATION_BUCKETS`], and then how many were longer.
    pub counts: [u64; DURATION_BUCKETS.len() + 1],
    /// Their sum, in seconds.
    pub sum: f64,
}

impl Histogram {
    pub(crate) fn observe(&mut self, duration: Duration) {
        self.counts[DURATION_BUCKETS.partition_point(|&bound| bound < duration.as_secs_f64())] += 1;
        self.sum += duration.as_secs_f64();
    }
}

/// An entry's counters, since the process started.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// Reconciles that succeeded.
    pub successes: u64,
    /// Reconciles that failed.
    pub failures: u64,
    /// Reconciles that a rule refused.
    pub denials: u64,
    /// Failures since the last success.
    pub consecutive_failures: usize,
    /// The latest failure's message, until the next success.
    pub last_error: Option<String>,
    /// Why a gate was closed, until the next success.
    pub gated: Option<String>,
    /// When the latest reconcile ended.
    pub last_reconcile: Option<SystemTime>,
    /// How long reconciles took.
    pub durations: Histogram,
    /// How long the entry waited each time before its workers started.
    pub activations: Histogram,
}

#[derive(Default)]
pub(crate) struct Stats {
    pub totals: Totals,
    /// The latest durations, and whether each failed.
    recent: VecDeque<(Duration, bool)>,
}

impl Stats {
    pub fn record(&mut self, verdict: &Verdict, took: Duration) {
        let totals = &mut self.totals;
        match verdict {
            Verdict::Done => {
                totals.successes += 1;
                totals.consecutive_failures = 0;
                totals.last_error = None;
                totals.gated = None;
            }
            Verdict::Transient(error) | Verdict::Permanent(error) => {
                totals.failures += 1;
                totals.consecutive_failures += 1;
                totals.last_error = Some(error.clone());
            }
            Verdict::Denied => totals.denials += 1,
            Verdict::Gated(reason) => {
                totals.gated = Some(reason.clone());
                return;
            }
            Verdict::Skipped => return,
        }
        totals.last_reconcile = Some(SystemTime::now());
        totals.durations.observe(took);
        if self.recent.len() == WINDOW {
            self.recent.pop_front();
        }
        self.recent.push_back((
            took,
            matches!(verdict, Verdict::Transient(_) | Verdict::Permanent(_)),
        ));
    }

    pub fn latency_p95(&self) -> Duration {
        let mut durations: Vec<_> = self.recent.iter().map(|&(took, _)| took).collect();
        durations.sort();
        durations
            .get((durations.len() * 95).div_ceil(100).saturating_sub(1))
            .copied()
            .unwrap_or_default()
    }

    pub fn error_percent(&self) -> f64 {
        100.0 * self.recent.iter().filter(|&&(_, failed)| failed).count() as f64
            / self.recent.len().max(1) as f64
    }
}
