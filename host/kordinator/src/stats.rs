//! What an entry has done so far.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, SystemTime},
};

use crate::work::{Key, Verdict};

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
    /// The failures in a row of each CR that fails now, added up.
    pub consecutive_failures: usize,
    /// The latest message of a CR that fails now.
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

/// A CR whose last reconcile failed.
struct Failing {
    in_a_row: usize,
    error: String,
    /// Its place among all the entry's failures.
    order: u64,
}

#[derive(Default)]
pub(crate) struct Stats {
    totals: Totals,
    failing: HashMap<Key, Failing>,
    /// The latest durations, and whether each failed.
    recent: VecDeque<(Duration, bool)>,
    has_succeeded_elsewhere: bool,
}

impl Stats {
    pub fn totals(&self) -> Totals {
        Totals {
            last_error: self.last_error().map(Into::into),
            ..self.totals.clone()
        }
    }

    pub fn has_succeeded(&self) -> bool {
        self.totals.successes > 0 || self.has_succeeded_elsewhere
    }

    pub fn note_success_elsewhere(&mut self) {
        self.has_succeeded_elsewhere = true;
    }

    /// How many CRs fail now.
    pub fn failing(&self) -> usize {
        self.failing.len()
    }

    pub fn consecutive_failures(&self) -> usize {
        self.totals.consecutive_failures
    }

    pub fn last_error(&self) -> Option<&str> {
        Some(
            &self
                .failing
                .values()
                .max_by_key(|failing| failing.order)?
                .error,
        )
    }

    pub fn record_start(&mut self, waited: Duration) {
        self.totals.activations.observe(waited);
    }

    /// A CR no longer fails, or has gone.
    pub fn forget(&mut self, key: &Key) {
        if let Some(failing) = self.failing.remove(key) {
            self.totals.consecutive_failures -= failing.in_a_row;
        }
    }

    pub fn forget_all(&mut self) {
        self.failing.clear();
        self.totals.consecutive_failures = 0;
    }

    pub fn record(&mut self, key: &Key, verdict: &Verdict, took: Duration) {
        match verdict {
            Verdict::Done => {
                self.forget(key);
                self.totals.successes += 1;
                self.totals.gated = None;
            }
            Verdict::Transient(error) | Verdict::Permanent(error) => {
                self.totals.failures += 1;
                self.totals.consecutive_failures += 1;
                let earlier = self.failing.get(key).map_or(0, |failing| failing.in_a_row);
                let failing = Failing {
                    in_a_row: earlier + 1,
                    error: error.clone(),
                    order: self.totals.failures,
                };
                self.failing.insert(key.clone(), failing);
            }
            Verdict::Denied => {
                self.forget(key);
                self.totals.denials += 1;
            }
            Verdict::Gated(reason) => {
                self.forget(key);
                self.totals.gated = Some(reason.clone());
                return;
            }
            Verdict::Skipped => return,
        }

        let totals = &mut self.totals;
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
