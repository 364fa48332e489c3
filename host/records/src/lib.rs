//! What an operator remembers across restarts, in two ConfigMaps in the host's namespace.
//!
//! `konsort-<katalog>-state` holds a [`State`], and `konsort-<katalog>-revision` holds the files of the
//! accepted revision. Every later release reads these, so a field is never renamed or removed.

mod archive;
mod state;

use k8s_openapi::{
    ByteString, api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use konsort_artifacts::Snapshot;
use konsort_cluster::{Api, Error, Patch, Resource};
use konsort_domain::{ObjectId, marks};
use serde_json::{Value, json};
pub use state::{Selection, State};
use tokio::sync::{Mutex, watch};

const STATE_KEY: &str = "state.json";
const DIGEST_KEY: &str = "digest";
const FILES_KEY: &str = "files.json.gz";
/// Leaves room below a ConfigMap's 1 MiB.
const MAX_STORED: usize = 900 << 10;

/// One operator's records.
pub struct Records {
    api: Api,
    config_maps: Resource,
    state_id: ObjectId,
    revision_id: ObjectId,
    /// What is known to be stored, or could not be for lack of rights.
    state: watch::Sender<State>,
    writing: Mutex<()>,
}

impl Records {
    /// The records of the Katalog with this name. Nothing is read yet.
    pub fn new(api: Api, namespace: &str, katalog: &str) -> Self {
        let config_maps = Resource::builtin("ConfigMap");
        let id = |suffix| {
            config_maps.id(
                Some(namespace),
                &format!("{}-{suffix}", marks::operator_name(katalog)),
            )
        };
        Self {
            api,
            state_id: id("state"),
            revision_id: id("revision"),
            config_maps,
            state: watch::Sender::default(),
            writing: Mutex::default(),
        }
    }

    /// The namespace that they are in, which is the host's own.
    pub fn namespace(&self) -> &str {
        self.state_id.namespace.as_deref().unwrap_or_default()
    }

    /// Reads the state again, since another host may have led meanwhile.
    pub async fn refresh(&self) -> Result<State, Error> {
        let _writing = self.writing.lock().await;
        let data = self.read(&self.state_id).await?.data.unwrap_or_default();
        if let Some(text) = data.get(STATE_KEY)
            && let Ok(stored) = serde_json::from_str(text)
        {
            self.state.send_replace(stored);
        }
        Ok(self.with(State::clone))
    }

    /// Looks at the state, with no request.
    pub fn with<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.state.borrow())
    }

    /// Waits until something holds of the state.
    pub async fn wait_until(&self, holds: impl FnMut(&State) -> bool) {
        // This fails only once the sender is dropped, and `self` has it.
        let _ = self.state.subscribe().wait_for(holds).await;
    }

    /// Stores a change to the state, if it is one.
    pub async fn update(&self, change: impl FnOnce(&mut State)) -> Result<(), Error> {
        let _writing = self.writing.lock().await;
        let mut state = self.with(State::clone);
        change(&mut state);
        if self.with(|stored| *stored == state) {
            return Ok(());
        }

        let mut record = empty(&self.state_id);
        record.data = Some([(STATE_KEY.into(), format!("{:#}", json!(state)))].into());
        self.write(&self.state_id, &record).await?;
        self.state.send_replace(state);
        Ok(())
    }

    /// Stores the files of the accepted revision, or that they are too large.
    pub async fn store_files(
        &self,
        digest: &str,
        snapshot: Option<&Snapshot>,
    ) -> Result<(), Error> {
        let mut record = empty(&self.revision_id);
        record.data = Some([(DIGEST_KEY.into(), digest.into())].into());
        match snapshot.and_then(archive::pack) {
            Some(packed) if packed.len() <= MAX_STORED => {
                record.binary_data = Some([(FILES_KEY.into(), ByteString(packed))].into());
            }
            _ => tracing::info!(
                "this revision is too large to keep for a new pod; pull its plugins from OCI to have that"
            ),
        }
        self.write(&self.revision_id, &record).await
    }

    /// The files of the accepted revision, if they were small enough to keep.
    pub async fn stored_files(&self) -> Result<Option<Snapshot>, Error> {
        let data = self
            .read(&self.revision_id)
            .await?
            .binary_data
            .unwrap_or_default();
        Ok(data
            .get(FILES_KEY)
            .and_then(|packed| archive::unpack(&packed.0)))
    }

    /// The object on which Events about the whole operator are raised.
    pub async fn event_target(&self) -> Result<Value, Error> {
        let metadata = self.read(&self.state_id).await?.metadata;
        Ok(json!(ConfigMap {
            metadata,
            ..ConfigMap::default()
        }))
    }

    /// A record that is missing is empty. So is one that this host may not read.
    async fn read(&self, id: &ObjectId) -> Result<ConfigMap, Error> {
        let found = match self.api.get(&self.config_maps, id).await {
            Err(error) if error.code() == Some(403) => {
                tracing::warn!(%error, "running without records: a restart forgets retired kinds and the last good revision");
                None
            }
            found => found?,
        };
        Ok(found
            .and_then(|object| serde_json::from_value(object).ok())
            .unwrap_or_else(|| empty(id)))
    }

    async fn write(&self, id: &ObjectId, record: &ConfigMap) -> Result<(), Error> {
        match self
            .api
            .patch(&self.config_maps, id, Patch::apply(&json!(record)))
            .await
        {
            Ok(_) => Ok(()),
            Err(error) if matches!(error.code(), Some(403 | 404)) => {
                tracing::warn!(%error, "a record was not stored");
                Ok(())
            }
            Err(error) => Err(error),
        }
    }
}

fn empty(id: &ObjectId) -> ConfigMap {
    let metadata = ObjectMeta {
        name: Some(id.name.clone()),
        namespace: id.namespace.clone(),
        ..ObjectMeta::default()
    };
    ConfigMap {
        metadata,
        ..ConfigMap::default()
    }
}
