//! The grammar of Katalogs and Motifs, as data. It drives both the check and the JSON Schema.

mod admission;
mod calls;
pub(crate) mod common;
pub(crate) mod documents;
pub(crate) mod e2e;
mod gateway;
pub(crate) mod grammar;
mod operator_box;
mod resources;
mod schema;
pub(crate) mod simulation;
mod workloads;

pub use schema::json_schema;
