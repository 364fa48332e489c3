//! An E2E file: a test of an operator in a cluster.

use std::{path::PathBuf, sync::Arc, time::Duration};

use konsort_template::UserNotes;
use serde_json::Value;

use super::condition::Conditions;

/// One test.
pub struct E2e {
    /// Its name.
    pub name: String,
    /// How long to wait before it starts.
    pub wait: Duration,
    /// The operator, unless the test has none.
    pub katalog: Option<PathBuf>,
    /// Files of CRDs.
    pub definitions: Vec<PathBuf>,
    /// Files that are applied before the operator starts, each with the wait after it.
    pub setup: Vec<(PathBuf, Duration)>,
    /// What must hold before the operator starts.
    pub awaited: Vec<E2eItem>,
    /// Files of CRs.
    pub resources: Vec<PathBuf>,
    /// The file's own functions.
    pub notes: Arc<UserNotes>,
    /// What must hold, in order.
    pub expect: Vec<E2eItem>,
    /// What is shown after any failure.
    pub on_failure: Vec<Check>,
}

/// One item of `expect`.
#[derive(Default)]
pub struct E2eItem {
    /// Its name.
    pub name: String,
    /// What must have happened first.
    pub after: Moment,
    /// Whether it applies.
    pub when: Conditions,
    /// How long to wait before its first try.
    pub wait: Duration,
    /// How long it is tried.
    pub timeout: Duration,
    /// What must all hold in one try.
    pub checks: Vec<Check>,
    /// What is shown if it fails.
    pub on_failure: Vec<Check>,
}

/// The points in a test.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Moment {
    /// The operator runs.
    #[default]
    SetupComplete,
    /// The CRs have been applied.
    Applied,
    /// The CRs have been deleted.
    Deleted,
}

/// One action or question.
pub struct Check {
    /// `resources`, `commands`, or its key under `kubectl`.
    pub sort: String,
    /// Its keys, as they were written.
    pub keys: Value,
    /// The folder at which its paths start.
    pub folder: PathBuf,
}
