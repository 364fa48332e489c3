//! Why a template does not parse or does not render, and how that passes through minijinja.

use std::error::Error as _;

use minijinja::{Error, ErrorKind};

use crate::limits::{MAX_FUEL, MAX_OUTPUT};

/// A template does not parse.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// What is wrong.
    pub message: String,
    /// How to mend it, if that is known.
    pub help: Option<String>,
}

impl ParseError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
        }
    }
}

/// A template failed for this context. The message holds no value from the context.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RenderError {
    /// It ran too long.
    #[error("the template ran past its limit of {MAX_FUEL} steps")]
    Fuel,
    /// It produced too much.
    #[error("the template's output is past the limit of {MAX_OUTPUT} bytes")]
    Output,
    /// An action failed.
    #[error("{0}")]
    Action(String),
}

/// An action's failure.
pub(crate) fn fail(message: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}

/// Carries a [`RenderError`] through minijinja.
pub(crate) fn abort(error: RenderError) -> Error {
    Error::from(ErrorKind::InvalidOperation).with_source(error)
}

/// How a run ended early.
pub(crate) enum Stop {
    /// An action failed. In a user's note that gives empty text.
    Failed(String),
    /// It was [`abort`]ed, which ends its callers too.
    Aborted(RenderError),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        let carried = error
            .source()
            .and_then(|source| source.downcast_ref::<RenderError>());
        match (error.kind(), carried) {
            (ErrorKind::OutOfFuel, _) => Self::Aborted(RenderError::Fuel),
            (ErrorKind::WriteFailure, _) => Self::Aborted(RenderError::Output),
            (_, Some(carried)) => Self::Aborted(carried.clone()),
            (kind, None) => match error.detail() {
                Some(detail) => Self::Failed(detail.into()),
                None => Self::Failed(kind.to_string()),
            },
        }
    }
}

impl From<Stop> for RenderError {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Failed(message) => Self::Action(message),
            Stop::Aborted(error) => error,
        }
    }
}
