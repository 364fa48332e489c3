//! Runs E2E files: starts an operator against a cluster, and checks what kubectl and its routes then say.
//!
//! A check passes only on evidence. An error of kubectl is never taken for an absent object, nor a missing status for a
//! ready one.

mod assertions;
mod checks;
mod dev_server;
mod error;
mod forward;
mod host;
mod kubectl;
mod run;
mod settings;

pub use error::Error;
pub use run::{Outcome, run};
pub use settings::Settings;
