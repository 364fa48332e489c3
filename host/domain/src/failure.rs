//! Why a request gave no plan.

use std::fmt::Display;

/// What the host does about a [`Failure`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureClass {
    /// May pass by itself: retried with backoff.
    Transient,
    /// The same input fails the same way: waits for a change or a resync.
    Permanent,
    /// A validation rule refused the CR, which is no fault of its entry.
    Denied,
    /// A gate is closed: nothing is written, not even status.
    Gated,
}

/// The reason that a CR has no plan, in words for its status. It never holds a Secret's value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    /// What to do about it.
    pub class: FailureClass,
    /// The failed step and its cause.
    pub message: String,
}

impl Failure {
    /// A failure of the given class.
    pub fn new(class: FailureClass, message: impl Display) -> Self {
        Self {
            class,
            message: message.to_string(),
        }
    }

    /// A failure that is worth retrying.
    pub fn transient(message: impl Display) -> Self {
        Self::new(FailureClass::Transient, message)
    }

    /// A failure that only a change can mend.
    pub fn permanent(message: impl Display) -> Self {
        Self::new(FailureClass::Permanent, message)
    }

    /// Names the step in which this happened.
    #[must_use]
    pub fn during(self, step: impl Display) -> Self {
        Self::new(self.class, format_args!("{step}: {}", self.message))
    }
}
