//! Scaffolds operators and plugins, and builds plugins.

mod build;
mod error;
mod language;
mod scaffold;

pub use build::build;
pub use error::Error;
pub use language::Language;
pub use scaffold::{World, new_operator, new_plugin, new_plugin_in};
