//! Which of a plan's objects wait for which.

use crate::ObjectId;

/// Some objects are written only while some others are up to date and ready.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dependency {
    /// What must be ready.
    pub prerequisites: Vec<ObjectId>,
    /// What is kept as it is until then.
    pub dependents: Vec<ObjectId>,
}
