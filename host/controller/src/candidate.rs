//! A program that is on trial, and what is seen of the CRs meanwhile.

use std::sync::Arc;

use konsort_domain::{Manifest, Standing};
use konsort_revision::Program;
use serde_json::Value;

/// A program that is not accepted yet, and the CRs that get it. It prunes nothing.
#[derive(Clone)]
pub struct Candidate {
    pub(crate) digest: String,
    /// Absent on a replica whose files do not have it yet.
    pub(crate) program: Option<Arc<Program>>,
    has_uid: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    pub(crate) others: Others,
}

/// What becomes of the CRs that a [`Candidate`] does not cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Others {
    /// They get the accepted program.
    Accepted,
    /// They are left as they are, since this host does not have the accepted program.
    Untouched,
}

impl Candidate {
    /// A program for the CRs whose UID passes `has_uid`.
    pub fn new(
        program: Arc<Program>,
        has_uid: impl Fn(&str) -> bool + Send + Sync + 'static,
        others: Others,
    ) -> Self {
        Self {
            digest: program.entry.digest.clone(),
            program: Some(program),
            has_uid: Arc::new(has_uid),
            others,
        }
    }

    /// A program that this replica lacks. Its CRs are left as they are, since another replica may have moved them.
    pub fn missing(
        digest: String,
        has_uid: impl Fn(&str) -> bool + Send + Sync + 'static,
        others: Others,
    ) -> Self {
        Self {
            digest,
            program: None,
            has_uid: Arc::new(has_uid),
            others,
        }
    }

    /// A deletion cannot be undone, so it is always the accepted program's.
    pub(crate) fn covers(&self, resource: &Value) -> bool {
        (self.has_uid)(resource.uid()) && !resource.is_terminating()
    }
}

/// Something that happened to a CR.
#[derive(Clone, Debug)]
pub enum Observation {
    /// A reconcile has ended.
    Reconciled {
        /// The CR's UID.
        uid: String,
        /// The digest of the program that it had.
        digest: String,
        /// How the CR is doing now.
        standing: Standing,
    },
    /// The CR has gone, or is going.
    Gone {
        /// Its UID.
        uid: String,
    },
}
