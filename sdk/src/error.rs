//! Why there is no plan.

use std::{
    fmt::{self, Display},
    time::Duration,
};

/// A result whose error is shown in the CR's status.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. `?` turns any other error into a permanent one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The same input fails the same way, so the host waits for a change or a resync.
    Permanent(String),
    /// It may pass by itself, so the host retries with backoff.
    Transient(String),
    /// The same, but the host waits this long first, unless the CR is edited.
    Delayed(String, Duration),
}

impl Error {
    /// A failure that only a change can mend.
    pub fn permanent(message: impl Display) -> Self {
        Self::Permanent(message.to_string())
    }

    /// A failure that is worth retrying.
    pub fn transient(message: impl Display) -> Self {
        Self::Transient(message.to_string())
    }

    /// A failure that is worth retrying, but no sooner than after `delay`.
    pub fn retry_after(message: impl Display, delay: Duration) -> Self {
        Self::Delayed(message.to_string(), delay)
    }

    /// Names the step in which this happened.
    #[must_use]
    pub fn during(self, step: impl Display) -> Self {
        match self {
            Self::Permanent(message) => Self::Permanent(format!("{step}: {message}")),
            Self::Transient(message) => Self::Transient(format!("{step}: {message}")),
            Self::Delayed(message, delay) => Self::Delayed(format!("{step}: {message}"), delay),
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Permanent(message) | Self::Transient(message) | Self::Delayed(message, _)) =
            self;
        f.write_str(message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::permanent(error)
    }
}
