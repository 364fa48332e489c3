//! Wires Konsort's parts into one running [`Operator`].
//!
//! ```text
//! files ─ Delivery ─► Revision ─► Controllers ◄─ kordinator ◄─ watches
//!             ▲ Election              └─► Plan ─► applier
//! ```
//!
//! The `konsort` binary starts one from its flags. A Rust program starts one with a [`Builder`], and can
//! add its own [`Reconciler`](konsort_domain::Reconciler)s, which then run beside YAML and Wasm entries.

mod builder;
mod compat;
mod operator;
mod options;

pub use builder::{BuildError, Builder, compile_if_asked, own_program};
pub use compat::*;
pub use konsort_cluster::WatchHealth;
pub use operator::{Operator, StartError};
pub use options::Options;
