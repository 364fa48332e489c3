//! Files and plugins to one immutable revision, and the rights that it needs.
//!
//! ```text
//! Katalog, Motifs, plugins ─ Loader ─► Revision ─► one Program for each entry ─► Plan
//! ```
//!
//! This crate does not know kube. Live runs, shadow runs and offline commands all plan through it.

mod library;
mod loader;
mod native;
mod program;
mod revision;
pub mod rights;
mod system_schema;

pub use loader::{Attempt, Loader};
pub use native::NativeReconcilers;
pub use program::{Program, keep_children};
pub use revision::Revision;
