//! Ties the host together: revisions, the cycle of read, plan and apply, and how new revisions go live.
//!
//! ```text
//! files ─ Loader ─► Revision ─ shadow, canary ─► Runner ◄─ kordinator ◄─ watches
//!                                                  └─► Program ─► Plan ─► applier
//! ```

mod cycle;
mod diff;
mod finalize;
mod install;
mod loader;
pub mod offline;
mod operator;
mod program;
mod reader;
mod records;
mod report;
pub mod rights;
mod rollout;
mod runner;
mod schedule;
mod shadow;
pub mod simulate;
mod vanished;
mod view;
pub mod vitals;
mod watches;
pub mod webhooks;

pub use diff::diff;
pub use install::{install_definitions, install_samples};
pub use konsort_cluster::WatchHealth;
pub use loader::{Attempt, Loader, Revision};
pub use operator::{Operator, Options, StartError};
pub use program::Program;
pub use rollout::{Refusal, RolloutView, Swap};
pub use runner::Runner;
pub use shadow::Trial;
