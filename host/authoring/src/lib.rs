//! Scaffolds operators and plugins, and builds plugins.

mod build;
mod error;
mod scaffold;

pub use build::build;
pub use error::Error;
pub use scaffold::{World, new_operator, new_plugin};
