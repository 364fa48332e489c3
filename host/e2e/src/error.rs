//! Why a test cannot be run.

use std::io;

/// A test cannot be run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A step before or between the checks failed.
    #[error("cannot {step}: {cause}")]
    Step {
        /// What was tried.
        step: String,
        /// What was said of it.
        cause: String,
    },
    /// A file or a port could not be had.
    #[error("cannot set the test up: {0}")]
    Setup(#[from] io::Error),
}

impl Error {
    pub(crate) fn during(step: impl Into<String>) -> impl FnOnce(String) -> Self {
        move |cause| Self::Step {
            step: step.into(),
            cause,
        }
    }
}
