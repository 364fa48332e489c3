//! What an operator remembers across restarts, in two ConfigMaps in the host's namespace.
//!
//! Every later release reads these, so a field is never renamed or removed.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{Read, Write},
    path::PathBuf,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use konsort_artifacts::Snapshot;
use konsort_cluster::{Api, Error, Filter, Patch, Resource};
use konsort_contract::Contract;
use konsort_domain::{Kind, Labels, Manifest, marks};
use konsort_katalog::model::Entry;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};

const STATE_KEY: &str = "state.json";
const FILES_KEY: &str = "files.json.gz";
/// Leaves room below a ConfigMap's 1 MiB.
const MAX_STORED: usize = 900 << 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct State {
    /// Every kind of child ever planned, so that it is still pruned once no template names it.
    pub kinds: BTreeSet<Kind>,
    /// Those of them that were ever planned where no owner reference can reach, and are listed at a deletion.
    pub loose_kinds: BTreeSet<Kind>,
    /// The entries that have put finalizers on CRs, so that those are released even if the entry goes.
    pub owners: BTreeMap<String, Subject>,
    /// The contract of each resource type that has gone live.
    pub contracts: BTreeMap<String, Contract>,
    /// The digest of the last good revision, and of each of its entries.
    pub revision: String,
    pub entries: BTreeMap<String, String>,
    /// A revision whose canary failed, and why.
    pub rolled_back: Option<(String, String)>,
}

/// The CRs that an entry watches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Subject {
    pub kind: Kind,
    pub plural: String,
    pub namespace: Option<String>,
    pub labels: Labels,
    pub fields: Labels,
    /// The Katalog's own finalizers that were ever put on them.
    pub finalizers: BTreeSet<String>,
}

impl Subject {
    /// With no finalizers, so that two subjects are equal when one watch serves both.
    pub fn of(entry: &Entry) -> Self {
        Self {
            kind: entry.kind.clone(),
            plural: entry.plural.clone(),
            namespace: entry.namespace.clone(),
            labels: entry.label_selector.clone(),
            fields: entry.field_selector.clone(),
            finalizers: BTreeSet::new(),
        }
    }

    pub fn filter(&self) -> Filter {
        let Self {
            namespace,
            labels,
            fields,
            ..
        } = self.clone();
        Filter {
            namespace,
            labels,
            fields,
            metadata_only: false,
        }
    }

    /// Whether an edit can take a CR out of its sight.
    pub fn has_selectors(&self) -> bool {
        !self.labels.is_empty() || !self.fields.is_empty()
    }

    /// Its key among the `owners`.
    pub fn key(&self) -> String {
        format!("{}.{}", self.plural, self.kind.group())
    }
}

#[derive(Serialize, Deserialize)]
struct StoredFiles {
    /// Base64 contents by path.
    files: BTreeMap<PathBuf, String>,
    pins: BTreeMap<String, String>,
}

pub(crate) struct Records {
    api: Api,
    maps: Resource,
    namespace: String,
    stem: String,
    /// What is known to be stored, or could not be for lack of rights.
    state: watch::Sender<State>,
    writing: Mutex<()>,
}

impl Records {
    pub fn new(api: Api, namespace: &str, katalog: &str) -> Self {
        let (maps, stem) = (
            Resource::builtin("ConfigMap"),
            marks::operator_name(katalog),
        );
        Self {
            api,
            maps,
            namespace: namespace.into(),
            stem,
            state: watch::Sender::default(),
            writing: Mutex::default(),
        }
    }

    pub fn stub(&self, suffix: &str) -> Value {
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": format!("{}-{suffix}", self.stem), "namespace": self.namespace},
        })
    }

    /// A host that may not read its records runs without them.
    pub async fn read(&self, suffix: &str) -> Result<Value, Error> {
        match self.api.get(&self.maps, &self.stub(suffix).id()).await {
            Err(error) if error.code() == Some(403) => {
                tracing::warn!(%error, "running without records: a restart forgets retired kinds and the last good revision");
                Ok(Value::Null)
            }
            found => Ok(found?.unwrap_or_default()),
        }
    }

    async fn write(&self, record: &Value) -> Result<(), Error> {
        match self
            .api
            .patch(&self.maps, &record.id(), Patch::apply(record))
            .await
        {
            Err(error) if matches!(error.code(), Some(403 | 404)) => {
                tracing::warn!(%error, "a record was not stored")
            }
            written => drop(written?),
        }
        Ok(())
    }

    /// Reads the state again, since another host may have led meanwhile.
    pub async fn refresh(&self) -> Result<State, Error> {
        let _writing = self.writing.lock().await;
        if let Ok(stored) =
            serde_json::from_str(self.read("state").await?["data"][STATE_KEY].text())
        {
            self.state.send_replace(stored);
        }
        Ok(self.with(State::clone))
    }

    pub fn with<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.state.borrow())
    }

    pub async fn wait_until(&self, holds: impl FnMut(&State) -> bool) {
        drop(self.state.subscribe().wait_for(holds).await);
    }

    /// Stores a change, if it is one.
    pub async fn update(&self, change: impl FnOnce(&mut State)) -> Result<(), Error> {
        let _writing = self.writing.lock().await;
        let mut state = self.with(State::clone);
        change(&mut state);
        if self.with(|stored| *stored != state) {
            let mut record = self.stub("state");
            record["data"] = json!({STATE_KEY: format!("{:#}", json!(state))});
            self.write(&record).await?;
            self.state.send_replace(state);
        }
        Ok(())
    }

    /// Stores the files of the last good revision, or that they are too large.
    pub async fn store_files(
        &self,
        digest: &str,
        snapshot: Option<&Snapshot>,
    ) -> Result<(), Error> {
        let mut record = self.stub("revision");
        record["data"] = json!({"digest": digest});
        match snapshot
            .and_then(pack)
            .filter(|packed| packed.len() <= MAX_STORED)
        {
            Some(packed) => {
                record["binaryData"] = json!({FILES_KEY: BASE64_STANDARD.encode(packed)})
            }
            None => tracing::info!(
                "this revision is too large to keep for a new pod; pull its plugins from OCI to have that"
            ),
        }
        self.write(&record).await
    }

    pub async fn stored_files(&self) -> Result<Option<Snapshot>, Error> {
        Ok(unpack(
            self.read("revision").await?["binaryData"][FILES_KEY].text(),
        ))
    }
}

fn pack(snapshot: &Snapshot) -> Option<Vec<u8>> {
    let files = snapshot
        .files
        .iter()
        .map(|(path, bytes)| (path.clone(), BASE64_STANDARD.encode(bytes)))
        .collect();
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder
        .write_all(
            &serde_json::to_vec(&StoredFiles {
                files,
                pins: snapshot.pins.clone(),
            })
            .ok()?,
        )
        .ok()?;
    encoder.finish().ok()
}

fn unpack(encoded: &str) -> Option<Snapshot> {
    let mut json = Vec::new();
    GzDecoder::new(&BASE64_STANDARD.decode(encoded).ok()?[..])
        .take(16 << 20)
        .read_to_end(&mut json)
        .ok()?;
    let StoredFiles { files, pins } = serde_json::from_slice(&json).ok()?;
    let files = files
        .into_iter()
        .map(|(path, text)| Some((path, BASE64_STANDARD.decode(text).ok()?.into())));
    Some(Snapshot {
        files: files.collect::<Option<_>>()?,
        pins,
    })
}
