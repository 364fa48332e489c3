//! Orkestra's `Simulate` files.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde_json::Value;

/// One offline run, and what it should do.
#[derive(Debug)]
pub struct Simulation {
    /// `metadata.name`.
    pub name: String,
    /// The Katalog.
    pub katalog: PathBuf,
    /// Files of CRs. The first CR of each kind is reconciled, and the rest merely exist.
    pub resources: Vec<PathBuf>,
    /// Files of CRDs, for their defaults and types.
    pub definitions: Vec<PathBuf>,
    /// How many reconciles to run.
    pub cycles: usize,
    /// The serve target for all CRs.
    pub target: Option<String>,
    /// What is expected of all entries together.
    pub expect: Expectation,
    /// What is expected of single entries.
    pub expect_of: BTreeMap<String, Expectation>,
    /// What happens after those first cycles.
    pub steps: Vec<Step>,
    /// The file that it is written in.
    pub file: PathBuf,
    /// Whether `external` calls are skipped.
    pub skips_calls: bool,
}

/// Things that happen, in the order of these fields. Then the CRs are reconciled again.
#[derive(Debug)]
pub struct Step {
    /// Its `name`, or else its position.
    pub name: String,
    /// The entry whose CR is meant, where there are several.
    pub entry: Option<String>,
    /// The time that passes.
    pub wait: Duration,
    /// Objects to store, or to merge into those that exist.
    pub apply: Vec<Value>,
    /// Objects that become ready, each as `Kind/name`, or as `Kind` for all of a kind.
    pub ready: Vec<String>,
    /// Objects that fail.
    pub fail: Vec<String>,
    /// A merge patch for the CR.
    pub edit: Option<Value>,
    /// Objects that someone deletes.
    pub delete: Vec<String>,
    /// Whether the CR is deleted.
    pub deletes_resource: bool,
    /// What should follow.
    pub expect: Expectations,
}

/// One `expect`.
#[derive(Debug, Default)]
pub struct Expectations {
    /// Of all entries together.
    pub all: Expectation,
    /// Of single entries.
    pub by_entry: BTreeMap<String, Expectation>,
}

/// What a run should do.
#[derive(Debug, Default)]
pub struct Expectation {
    /// It stops writing before the last cycle ends.
    pub steady: bool,
    /// It writes nothing from this cycle on.
    pub steady_at: Option<usize>,
    /// No reconcile fails.
    pub no_errors: bool,
    /// Writes that must happen.
    pub operations: Vec<Operation>,
    /// Writes that must not.
    pub absent: Vec<Operation>,
    /// Objects that must exist, each with some of its fields.
    pub objects: Vec<Value>,
    /// Objects that must not, each as `Kind/name` or `Kind`.
    pub no_objects: Vec<String>,
    /// Fields of the CR's status.
    pub status: Option<Value>,
    /// Conditions of the CR. Of a `message`, a part is enough.
    pub conditions: Vec<Value>,
    /// Events, each with its `reason` and perhaps a part of its `message`.
    pub events: Vec<Value>,
    /// A part of the message with which the CR is denied.
    pub denied: Option<String>,
}

/// Describes writes.
#[derive(Debug)]
pub struct Operation {
    /// The cycle, from 1.
    pub cycle: Option<usize>,
    /// `create`, `apply`, `update`, `patch` or `delete`.
    pub verb: Option<String>,
    /// The resource name, such as `deployments`.
    pub resource: String,
    /// The object's name.
    pub name: Option<String>,
    /// The least number of them.
    pub count: usize,
}
