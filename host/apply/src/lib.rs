//! What a plan means for each object: whose it is, whether to write it, and when it is pruned.
//!
//! This crate does no I/O. The live host looks objects up in a cluster, and `konsort simulate` looks
//! them up in memory. Both then ask an [`Owner`] what to do, so the two cannot disagree.

mod decision;
mod lifetime;
mod owner;
mod ownership;

pub use decision::{Decision, Found, Removal, WAVES, wave};
pub use lifetime::Lifetime;
pub use owner::Owner;
pub use ownership::{Claim, controller_reference, marked_owner, refers_to};
