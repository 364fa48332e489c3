//! Templates for single strings, in Go's syntax or Jinja's, with Orkestra's functions or Helm's.
//!
//! Go text is parsed once and lowered to minijinja, which is the only evaluator. Wherever the two
//! languages differ (printing, comparing, indexing, ranging) the lowered code calls a function with
//! Go's meaning.

mod assignment;
mod context;
mod engine;
mod error;
mod format;
mod go;
mod jinja;
mod json;
mod limits;
mod nesting;
mod notes;
mod output;
mod render;
mod suggest;
mod syntax;
mod tags;
mod template;

pub use context::{Context, UserNotes};
pub use error::{ParseError, RenderError};
pub use format::{print::to_text, yaml::to_yaml};
pub use limits::{MAX_FUEL, MAX_OUTPUT};
pub use notes::{
    GENERATED, RANDOM_NOTES, clock_minutes, helm_function_names, note_names, type_name,
};
pub use suggest::nearest;
pub use syntax::Syntax;
pub use template::{References, Template};
