//! What all of an operator's controllers share.

use std::sync::Arc;

use konsort_cluster::{Cluster, Error, Shards, Term, TermGuard};
use konsort_domain::{Kind, ObjectId, Slots};
use konsort_kordinator::Kordinator;
use konsort_records::{Note, Records, Selection};
use parking_lot::RwLock;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::{candidate::Observation, sharding::Sharding};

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
    pub(crate) sharding: Option<Sharding>,
}

/// The right to write one CR and its children.
pub(crate) struct Permit {
    /// Its writes are behind the fence of the CR's shard, or else of the leader's Lease.
    pub cluster: Cluster,
    term: Option<(Arc<Term>, TermGuard)>,
}

impl Permit {
    /// Runs some work, which is dropped if the shard is lost. That also ends a plugin's calls to the outside.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let Some((term, _)) = &self.term else {
            return Some(work.await);
        };
        tokio::select! {
            biased;
            () = term.ended() => None,
            done = work => Some(done),
        }
    }
}

impl Context {
    /// This replica's part in the shards, if the operator has any.
    pub fn shards(&self) -> Option<&Shards> {
        Some(&self.sharding.as_ref()?.shards)
    }

    /// Whether this host has a CR. Without shards it has them all, whether it leads or not.
    pub fn has(&self, id: &ObjectId) -> bool {
        self.if_own(id, || ()).is_some()
    }

    /// Calls `act` if this host has a CR, which is not handed over meanwhile.
    pub(crate) fn if_own<T>(&self, id: &ObjectId, act: impl FnOnce() -> T) -> Option<T> {
        match &self.sharding {
            Some(sharding) => sharding.if_open(id, |_| act()),
            None => Some(act()),
        }
    }

    /// `None` is a CR of another replica.
    pub(crate) fn permit(&self, id: &ObjectId) -> Option<Permit> {
        let Some(sharding) = &self.sharding else {
            return Some(Permit {
                cluster: self.cluster.clone(),
                term: None,
            });
        };
        let term = sharding.if_open(id, Arc::clone)?;
        let guard = term.enter()?;
        Some(Permit {
            cluster: self.cluster.during(&term),
            term: Some((term, guard)),
        })
    }

    /// A cluster that has the children of these slots. With shards they are listed for the purpose.
    pub async fn view(&self, slots: Slots) -> Cluster {
        if self.sharding.is_none() {
            return self.cluster.clone();
        }
        let view = self.cluster.view(slots);
        view.watch_children(&self.recorded_kinds()).await;
        view
    }

    /// Every kind of child that was ever planned.
    pub fn recorded_kinds(&self) -> Vec<Kind> {
        self.records
            .with(|state| state.kinds.iter().cloned().collect())
    }

    pub(crate) async fn record(&self, note: Note) -> Result<(), Error> {
        match self.sharding {
            Some(_) => self.records.leave_note(note).await,
            None => self.records.store_note(note).await,
        }
    }

    /// The kinds that an entry no longer plans, and of which children may be left.
    pub(crate) fn dropped_kinds(&self, selection: &Selection) -> Vec<Kind> {
        self.records.with(|state| {
            if state.unpruned_kinds.is_empty() {
                return Vec::new();
            }
            let dropped = state.unpruned_kinds.get(&selection.key());
            dropped.into_iter().flatten().cloned().collect()
        })
    }

    /// Takes kinds off that list. Only the leader may call this.
    pub(crate) async fn forget_kinds(
        &self,
        selection: &Selection,
        pruned: &[Kind],
    ) -> Result<(), Error> {
        let forget = self.records.update(|state| {
            if let Some(kinds) = state.unpruned_kinds.get_mut(&selection.key()) {
                kinds.retain(|kind| !pruned.contains(kind));
            }
            state.unpruned_kinds.retain(|_, kinds| !kinds.is_empty());
        });
        forget.await
    }

    /// Tells of every reconcile and deletion from now on, until the receiver is dropped.
    ///
    /// With shards it tells only of deletions. Reconciles are in each replica's report.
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
