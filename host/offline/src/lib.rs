//! `render` and `simulate`: plans with no cluster, against a [`World`] of objects in memory.
//!
//! A simulation carries plans out by the decisions of `konsort-apply`, as the live host does.

pub mod simulate;
mod world;

pub use world::{World, rendered};
