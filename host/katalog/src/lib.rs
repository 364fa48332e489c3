//! Reads Katalogs and Motifs of any dialect into one checked model.
//!
//! ```text
//! bytes ─ yaml ─► Node ─ shape ─► checked Node ─ dialect ─► one spelling ─ load ─► model
//! ```
//!
//! Every node remembers where it came from, and every step goes on after a fault, so one run reports
//! all errors, each with its line. Files and plugins come through a [`Library`].

mod diagnostic;

mod library;
mod load;
pub mod model;
mod node;
mod shape;
mod violations;
mod yaml;

pub use diagnostic::{Diagnostic, Report, Severity};
pub use konsort_template::to_yaml;
pub use library::{FoundMotif, Library, LibraryError};
pub use load::{
    Loaded, is_simulation, load, load_checked_manifests, load_e2e, load_manifests, load_simulation,
};
pub use shape::json_schema;
pub use violations::refusals;
pub use yaml::MAX_FILE_SIZE;
