//! Why a file could not be read.

/// A file is not YAML that Konsort can read.
#[derive(Debug)]
pub(crate) struct ParseError {
    pub message: String,
    pub help: Option<String>,
    /// A byte offset into the decoded text.
    pub offset: Option<usize>,
}

impl ParseError {
    pub(super) fn new(message: impl Into<String>, help: &str, offset: Option<usize>) -> Self {
        Self {
            help: Some(help.into()),
            ..Self::without_help(message, offset)
        }
    }

    pub(super) fn without_help(message: impl Into<String>, offset: Option<usize>) -> Self {
        Self {
            message: message.into(),
            help: None,
            offset,
        }
    }
}
