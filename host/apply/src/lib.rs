//! What a plan means for each object: whose it is, whether to write it, and when it is pruned.
//!
//! This crate does no I/O. The live host looks objects up in a cluster, and `konsort simulate` looks
//! them up in memory. Both then ask an [`Owner`] what to do, so the two cannot disagree.

mod decision;
mod lifetime;
mod memory;
mod order;
mod owner;
mod ownership;

pub use decision::{Decision, Found, Removal};
pub use lifetime::Lifetime;
pub use memory::{is_claim, is_generated_credential};
pub use order::{WAVES, needs, used_by_pods, wave};
pub use owner::Owner;
pub use ownership::{Claim, controller_reference, marked_owner, refers_to};
