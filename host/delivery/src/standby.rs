//! A standby's part: it follows the accepted revision, so that its webhooks and caches are the leader's.

use std::{convert::Infallible, sync::Arc, time::Duration};

use konsort_revision::Revision;
use tokio::{sync::watch, time::sleep};

use crate::{Delivery, files::Loaded, follower::Follower};

/// How soon the accepted revision is asked for again, if it could not be had.
const RETRY: Duration = Duration::from_secs(5);

impl Delivery {
    pub(crate) async fn stand_by(
        &self,
        mut files: watch::Receiver<Loaded>,
        record: &konsort_records::Follower<'_>,
    ) -> Infallible {
        let records = &self.controllers.context().records;
        let mut follower = self.is_sharded().then(|| Follower::new(self));
        loop {
            let loaded = files.borrow_and_update().clone();
            if let Some(revision) = self.find_accepted(loaded.as_ref().ok()).await {
                let is_new = self.revision().digest != revision.digest;
                self.history.lock().note_serving(&revision, is_new);
                self.activate(revision).await;
            }

            let progress = records.with(|state| state.rollout.clone());
            if let Some(follower) = &mut follower {
                follower.follow(&progress, loaded.as_deref().ok());
            }
            let refused = loaded
                .err()
                .or(progress.refusal.clone())
                .map(|refusal| self.refused(refusal));
            self.history.lock().note_progress(&progress);
            self.history.lock().refused = refused;

            tokio::select! {
                Ok(()) = files.changed() => {}
                version = record.changed() => records.adopt(&version),
                () = sleep(RETRY), if !self.has_accepted() => {}
            }
        }
    }

    /// The accepted revision, from this host's files or from the cluster, unless it is active already.
    async fn find_accepted(&self, in_files: Option<&Arc<Revision>>) -> Option<Arc<Revision>> {
        let records = &self.controllers.context().records;
        let accepted = records.with(|state| state.revision.clone());
        // Until a first revision is accepted, any that loads will do.
        if let Some(revision) =
            in_files.filter(|revision| accepted.is_empty() || revision.digest == accepted)
        {
            let is_noted = !self.history.lock().swaps.is_empty();
            return (!is_noted || self.revision().digest != revision.digest)
                .then(|| revision.clone());
        }
        if self.has_accepted() {
            return None;
        }

        // Loading it may take a while, and what is active has been replaced.
        self.close_pools();
        let stored = records
            .stored_files()
            .await
            .ok()
            .filter(|stored| stored.digest == accepted)?;
        self.source.load_stored(stored.accepted()?).await
    }
}
