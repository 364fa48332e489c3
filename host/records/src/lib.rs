//! What an operator remembers across restarts, in two ConfigMaps in the host's namespace.
//!
//! `konsort-<katalog>-state` holds a [`State`], and `konsort-<katalog>-revision` holds the files of the
//! accepted revision and of the one before it. Every later release reads these, so a field is never renamed or removed.

mod archive;
mod files;
mod find;
mod follow;
mod note;
mod request;
mod state;

pub use files::StoredFiles;
pub use follow::{Follower, Version};
use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use konsort_cluster::{Api, Error, Patch, Resource};
use konsort_domain::{ObjectId, marks};
pub use note::Note;
pub use request::{Reply, Request};
use serde_json::{Value, json};
pub use state::{Selection, State};
use tokio::sync::{Mutex, watch};

const STATE_KEY: &str = "state.json";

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
        if let Some(stored) = State::of(&json!(self.read(&self.state_id).await?)) {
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

        self.write_state(&state).await?;
        self.state.send_replace(state);
        Ok(())
    }

    /// Reads the state as a client does, for whom a missing right is an error. `None` is no such operator.
    pub async fn fetch(&self) -> Result<Option<State>, Error> {
        let record = self.api.get(&self.config_maps, &self.state_id).await?;
        Ok(record.as_ref().and_then(State::of))
    }

    /// Leaves a request for the leader, or with `None` takes it back.
    pub async fn set_request(&self, request: Option<&Request>) -> Result<(), Error> {
        let text = request.map(|request| json!(request).to_string());
        let patch = json!({"metadata": {"annotations": {request::REQUEST: text}}});
        self.api
            .patch(&self.config_maps, &self.state_id, Patch::Merge(&patch))
            .await?;
        Ok(())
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

    async fn write_state(&self, state: &State) -> Result<(), Error> {
        let mut record = empty(&self.state_id);
        record.data = Some([(STATE_KEY.into(), format!("{:#}", json!(state)))].into());
        self.write(&self.state_id, &record).await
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
