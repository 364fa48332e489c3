//! Who may write, as Leases decide it.
//!
//! A holder may write for two thirds of a Lease's duration, counted from before it sent its last
//! successful renewal. Anyone else waits the whole duration from after it saw that renewal. Neither reads
//! the other's clock.

mod balance;
mod client;
mod election;
mod layout;
mod ledger;
mod roster;
mod shards;
mod term;

use std::time::Duration;

pub use election::Election;
pub use roster::{Replica, Report, Roster};
pub use shards::Shards;
pub use term::{Term, TermGuard};

/// The times that follow from a Lease's duration.
#[derive(Clone, Copy, Debug)]
struct Timing {
    duration: Duration,
}

impl Timing {
    /// How often a Lease is read and renewed.
    fn period(self) -> Duration {
        self.duration * 2 / 15
    }

    /// How long a renewal lets its sender write.
    fn permission(self) -> Duration {
        self.duration * 2 / 3
    }

    /// How long an answer is waited for.
    fn patience(self) -> Duration {
        self.duration / 3
    }
}
