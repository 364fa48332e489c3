//! One CR's cycle: read, plan, apply, report and finalize.
//!
//! ```text
//! watch ─► Controller ─► kordinator ─► Cycle ─► Program ─► Plan ─► applier ─► status
//! ```
//!
//! Each entry of a Katalog has one [`Controller`]. Of rollouts it knows only which program a CR gets:
//! the accepted one, or a [`Candidate`].

mod caches;
mod candidate;
mod capture;
mod context;
mod controller;
mod controllers;
mod diff;
pub mod entry_state;
mod reader;
mod schedule;
mod shadow;
mod sharding;

pub use candidate::{Candidate, Observation, Others};
pub use capture::capture;
pub use context::Context;
pub use controller::{Controller, LastResult, State};
pub use controllers::Controllers;
pub use diff::diff;
pub use konsort_apply::is_reconciled;
pub use shadow::{Shadow, Trial, dry_run, list_resources};
