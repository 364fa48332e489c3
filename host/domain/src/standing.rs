//! How a CR is doing.

/// How a CR is doing after a reconcile. Each cause is in words for people.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The reconcile succeeded, and every child is ready.
    Working,
    /// The reconcile succeeded, and a child is not ready yet.
    Waiting(String),
    /// The reconcile succeeded, and a child is not ready because a container has crashed.
    Crashing(String),
    /// The reconcile failed, and is tried again.
    Retrying(String),
    /// It will not work until something is changed.
    Stalled(String),
    /// It was left alone, since it is paused or its gate is closed.
    Untouched,
}

/// What a CR's `Ready` condition stands for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReadyMeans {
    /// The last reconcile succeeded.
    #[default]
    Reconciled,
    /// The last reconcile succeeded, and every child is ready.
    Children,
}
