//! How a CR is doing.

/// How a CR is doing after a reconcile. Each cause is in words for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The reconcile succeeded.
    Working,
    /// The reconcile failed, and is tried again.
    Retrying(String),
    /// It will not work until something is changed.
    Stalled(String),
    /// It was left alone.
    Untouched,
}
