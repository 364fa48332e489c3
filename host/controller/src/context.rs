//! What all of an operator's controllers share.

use konsort_cluster::Cluster;
use konsort_kordinator::Kordinator;
use konsort_records::Records;
use parking_lot::RwLock;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::candidate::Observation;

/// What all of an operator's controllers share.
pub struct Context {
    /// The connection and its caches.
    pub cluster: Cluster,
    /// Decides when each CR is reconciled.
    pub kordinator: Kordinator,
    /// What is remembered across restarts.
    pub records: Records,
    pub(crate) finalizer: String,
    pub(crate) observer: RwLock<Option<UnboundedSender<Observation>>>,
}

impl Context {
    /// Tells of every reconcile and deletion from now on, until the receiver is dropped.
    pub fn observe(&self) -> UnboundedReceiver<Observation> {
        let (sender, receiver) = mpsc::unbounded_channel();
        *self.observer.write() = Some(sender);
        receiver
    }

    /// Builds the observation only if someone listens.
    pub(crate) fn tell_observer(&self, observation: impl FnOnce() -> Observation) {
        if let Some(observer) = &*self.observer.read()
            && !observer.is_closed()
        {
            let _ = observer.send(observation());
        }
    }
}
