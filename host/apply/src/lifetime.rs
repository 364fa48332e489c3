//! How long a child lives.

use konsort_domain::{Manifest, marks};
use serde_json::Value;

/// When a child is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lifetime {
    /// When a plan no longer lists it.
    Plan,
    /// With its CR.
    Once,
    /// Never.
    Retained,
    /// After its CR, since it was made to clean up after it.
    Deletion,
}

impl Lifetime {
    /// The lifetime that is stored on an object.
    pub fn of(object: &Value) -> Self {
        match object.annotation(marks::LIFETIME) {
            None => Self::Plan,
            Some(marks::ONCE) => Self::Once,
            Some(marks::DELETION) => Self::Deletion,
            // A lifetime from a later release is safest kept.
            Some(_) => Self::Retained,
        }
    }

    /// The value of the annotation that stores it.
    pub(crate) fn annotation(self) -> Option<&'static str> {
        match self {
            Self::Plan => None,
            Self::Once => Some(marks::ONCE),
            Self::Retained => Some(marks::RETAINED),
            Self::Deletion => Some(marks::DELETION),
        }
    }
}
