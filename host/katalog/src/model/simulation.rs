//! Orkestra's `Simulate` files.

use std::{collections::BTreeMap, path::PathBuf};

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
