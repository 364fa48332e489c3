//! How new logic goes live.

use std::{fmt, time::Duration};

use super::selector::LabelSelector;

/// How new logic goes live.
#[derive(Clone, Debug, Default)]
pub struct Rollout {
    /// The most children that it may delete.
    pub max_deletes: Option<usize>,
    /// A digest that goes live although its shadow run is refused.
    pub accept: Option<String>,
    /// `canary` and `bake` as they were written. [`steps`](Self::steps) holds them too.
    pub canary: Option<(u8, Duration)>,
    /// The steps in which it reaches the CRs. With none, all get it at once, and are not watched.
    pub steps: Option<Steps>,
}

/// The steps of a rollout, and what each must pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Steps {
    /// How many CRs have the new logic by each step. The last step, to all, is not listed.
    pub sizes: Vec<Amount>,
    /// The CRs to take before the others.
    pub first: Option<LabelSelector>,
    /// How long a step's CRs must stay working.
    pub bake: Duration,
    /// How long a step's CRs may take to be working again.
    pub deadline: Duration,
    /// How many CRs may break without failing the step.
    pub max_broken: Amount,
}

/// A number of CRs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    /// This many.
    Count(usize),
    /// This share of all.
    Percent(u8),
}

impl Amount {
    /// How many of `total` this is, rounded up, and at most all of them.
    pub fn of(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count.min(total),
            Self::Percent(percent) => total
                .saturating_mul(percent.into())
                .div_ceil(100)
                .min(total),
        }
    }

    /// How many of `total` this is, rounded down, and at most all of them.
    pub fn of_rounded_down(self, total: usize) -> usize {
        match self {
            Self::Count(count) => count.min(total),
            Self::Percent(percent) => (total.saturating_mul(percent.into()) / 100).min(total),
        }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent) => write!(f, "{percent}%"),
        }
    }
}
