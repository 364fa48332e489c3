//! What a plan means for each object: whose it is, whether to write it, and when it is pruned. And what
//! the outcome means for the status of its CR.
//!
//! This crate does no I/O. The live host looks objects up in a cluster, and `konsort simulate` looks
//! them up in memory. Both then ask an [`Owner`] what to do, so the two cannot disagree.

mod after;
mod backups;
mod conditions;
mod decision;
mod lifetime;
mod memory;
mod order;
mod owner;
mod ownership;
mod readiness;
mod runs;
mod status;

pub use after::{Wait, held_back, with_waits};
pub use backups::{BACKUP_FAILING, backup_condition, backups_in, settle_backups};
pub use conditions::{Findings, contested, is_reconciled};
pub use decision::{Decision, Found, Removal};
pub use lifetime::Lifetime;
pub use memory::{is_claim, is_generated_credential};
pub use order::{WAVES, needs, used_by_pods, wave};
pub use owner::Owner;
pub use ownership::{Claim, controller_reference, marked_owner, refers_to};
pub use readiness::{by_rule, describe_child, with_others};
pub use runs::{counts_on_success, is_another_run};
pub use status::{Condition, StatusUpdate, clip};
