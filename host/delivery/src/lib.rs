//! Takes a revision from its files to the live CRs.
//!
//! `konsort-rollout` decides, and this crate does the I/O: it follows the files, runs the shadow, moves
//! CRs and stores the outcome. A refusal at any stage leaves the accepted revision serving.

mod access;
mod candidate;
mod files;
mod follower;
mod history;
mod last_good;
mod leader;
mod shadow;
mod standby;

use std::{convert::Infallible, sync::Arc};

pub use access::missing_rights;
pub use files::{Source, log_warnings};
pub use history::{History, Refused, Swap};
use konsort_cluster::Report;
use konsort_controller::{Controllers, Others};
use konsort_kordinator::Snapshot;
use konsort_revision::{Attempt, Revision};
use konsort_rollout::Refusal;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{files::Loaded, leader::Leader};

/// The revision that this host would need, and has neither in its files nor from the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Lack {
    Nothing,
    Candidate,
    Accepted,
}

/// Keeps the serving revision in step with the files, and opens the pools while this host leads or shares the CRs.
pub struct Delivery {
    source: Source,
    controllers: Controllers,
    leading: watch::Receiver<bool>,
    /// The revision that the controllers plan with.
    active: watch::Sender<Arc<Revision>>,
    history: Mutex<History>,
    lack: Mutex<Lack>,
}

impl Delivery {
    /// Starts the watches for a revision. Nothing is reconciled until [`run`](Self::run) has accepted one.
    pub async fn start(
        source: Source,
        controllers: Controllers,
        leading: watch::Receiver<bool>,
        revision: Arc<Revision>,
    ) -> Self {
        let delivery = Self {
            source,
            controllers,
            leading,
            active: watch::Sender::new(revision.clone()),
            history: Mutex::default(),
            lack: Mutex::new(Lack::Nothing),
        };
        delivery.close_pools();
        delivery.activate(revision).await;
        delivery
    }

    /// Runs until it is dropped. `first` is what the files held at the start.
    pub async fn run(&self, first: Attempt) -> Infallible {
        let name = self.revision().name.clone();
        let (publish, files) = watch::channel(files::check(&first, &name));
        tokio::select! {
            never = self.source.follow(first, &name, publish) => never,
            never = self.lead_or_stand_by(files) => never,
        }
    }

    /// The controllers that it feeds.
    pub fn controllers(&self) -> &Controllers {
        &self.controllers
    }

    /// The revision that plans.
    pub fn revision(&self) -> Arc<Revision> {
        self.active.borrow().clone()
    }

    /// The accepted revision, unless this host has only one that is untried or refused.
    pub fn accepted(&self) -> Option<Arc<Revision>> {
        self.has_accepted().then(|| self.revision())
    }

    /// The revision that plans, whenever it changes.
    pub fn revisions(&self) -> watch::Receiver<Arc<Revision>> {
        self.active.subscribe()
    }

    /// What has become of new revisions.
    pub fn history(&self) -> History {
        self.history.lock().clone()
    }

    /// What this replica tells the others, given the state of its own entries.
    pub fn report(&self, entries: &[Snapshot]) -> Report {
        let lack = *self.lack.lock();
        self.controllers
            .report(entries, lack != Lack::Accepted, lack != Lack::Nothing)
    }

    fn note_lack(&self, lack: Lack) {
        let earlier = std::mem::replace(&mut *self.lack.lock(), lack);
        if lack == Lack::Candidate && earlier != lack {
            tracing::warn!("a rollout waits until this replica's files have its candidate too");
        }
    }

    fn is_sharded(&self) -> bool {
        self.controllers.context().shards().is_some()
    }

    /// What becomes of the CRs that a candidate does not cover.
    fn others(&self) -> Others {
        if self.has_accepted() {
            Others::Accepted
        } else {
            Others::Untouched
        }
    }

    /// Stops all reconciles. They start again once this host may write, and has established the right revision.
    pub fn close_pools(&self) {
        let reason = if *self.leading.borrow() || self.is_sharded() {
            "waiting for a revision to be accepted"
        } else {
            "standing by"
        };
        self.controllers.context().kordinator.pause(reason);
    }

    fn open_pools(&self) {
        if *self.leading.borrow() {
            self.controllers.context().kordinator.open();
        }
    }

    async fn lead_or_stand_by(&self, files: watch::Receiver<Loaded>) -> Infallible {
        let context = self.controllers.context();
        let record = context.records.follow(&context.cluster);
        let mut leading = self.leading.clone();
        loop {
            let is_leading = *leading.borrow_and_update();
            self.close_pools();
            // The pools are closed, so this moves no CR. A leader carries on from the stored progress.
            self.controllers.forget_candidates();
            let mut files = files.clone();
            files.mark_changed();
            record.mark_changed();
            let play_role = async {
                if is_leading {
                    Leader::run(self, files, &record).await
                } else {
                    self.stand_by(files, &record).await
                }
            };
            tokio::select! {
                never = play_role => return never,
                Ok(()) = leading.changed() => {}
            }
        }
    }

    async fn activate(&self, revision: Arc<Revision>) {
        self.controllers.activate(&revision).await;
        self.active.send_if_modified(|active| {
            let is_new = active.digest != revision.digest;
            *active = revision;
            is_new
        });
    }

    /// A refusal, with the digest of what serves in its place.
    fn refused(&self, refusal: Refusal) -> Refused {
        let serving = match self.accepted() {
            Some(accepted) => {
                let program = refusal
                    .entry
                    .as_ref()
                    .and_then(|entry| accepted.program(entry));
                program
                    .map_or(&accepted.digest, |program| &program.entry.digest)
                    .clone()
            }
            None => "nothing".into(),
        };
        Refused { refusal, serving }
    }

    /// Whether the active revision is the accepted one, and so may run while another is tried or refused.
    fn has_accepted(&self) -> bool {
        let active = self.revision();
        self.controllers
            .context()
            .records
            .with(|state| state.revision.is_empty() || state.revision == active.digest)
    }
}
