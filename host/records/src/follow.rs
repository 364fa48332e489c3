//! Follows the state record as other hosts and people change it.

use std::{sync::Arc, time::Duration};

use konsort_cluster::{Cluster, Error, Filter, Resources};
use konsort_domain::Manifest;
use serde_json::Value;
use tokio::sync::Notify;

use crate::{
    Records,
    note::add_notes,
    request::{REQUEST, Request},
    state::State,
};

/// How often a host that may not watch the record reads it.
const POLL_PERIOD: Duration = Duration::from_secs(5);

/// A watch of the state record.
pub struct Follower<'a> {
    records: &'a Records,
    cache: Resources,
    changed: Arc<Notify>,
}

/// One version of the state record.
pub struct Version(pub(crate) Value);

impl Version {
    /// The last command that someone gave, which may have been answered already.
    pub fn request(&self) -> Option<Request> {
        serde_json::from_str(self.0.annotation(REQUEST)?).ok()
    }
}

impl Records {
    /// Starts to watch the state record.
    pub fn follow(&self, cluster: &Cluster) -> Follower<'_> {
        let filter = Filter {
            namespace: self.state_id.namespace.clone(),
            fields: [("metadata.name".into(), self.state_id.name.clone())].into(),
            ..Filter::default()
        };
        let changed = Arc::new(Notify::new());
        let notify = changed.clone();
        let cache = cluster.watch(Arc::new(self.config_maps.clone()), filter, move |_| {
            notify.notify_one()
        });
        Follower {
            records: self,
            cache,
            changed,
        }
    }

    /// Writes the state again if the cluster has lost it, and says whether it had. Only the leader may call this.
    pub async fn repair(&self, version: &Version) -> Result<bool, Error> {
        let _writing = self.writing.lock().await;
        let known = self.with(State::clone);
        if State::of(&version.0).unwrap_or_default() == known {
            return Ok(false);
        }
        // The watch may only be behind our own writes.
        let Ok(record) = self.api.get(&self.config_maps, &self.state_id).await else {
            return Ok(false);
        };
        let record = record.unwrap_or_default();
        let mut expected = known.clone();
        add_notes(&record, &mut expected);
        if State::of(&record) == Some(expected) {
            return Ok(false);
        }
        self.write_state(&known).await.map(|()| true)
    }

    /// Takes the state from a version that another host wrote. Only a host that does not lead may call this.
    pub fn adopt(&self, version: &Version) {
        if let Some(state) = State::of(&version.0) {
            self.state.send_replace(state);
        }
    }
}

impl Follower<'_> {
    /// Has the next call of [`changed`](Self::changed) give the record as it is.
    pub fn mark_changed(&self) {
        self.changed.notify_one();
    }

    /// Waits until the record may have changed, and gives it.
    pub async fn changed(&self) -> Version {
        let Records {
            api,
            config_maps,
            state_id,
            ..
        } = self.records;
        // Rights that an earlier release generated allow only a `get`.
        while self.cache.listed().await.is_err() {
            tokio::time::sleep(POLL_PERIOD).await;
            if let Ok(Some(record)) = api.get(config_maps, state_id).await {
                return Version(record);
            }
        }
        self.changed.notified().await;
        Version(
            self.cache
                .get(state_id.namespace.as_deref(), &state_id.name)
                .unwrap_or_default(),
        )
    }
}
