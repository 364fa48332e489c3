//! What planning leads to besides its plan, and what a plugin may do to others' objects and servers.

use std::{sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{Failure, Kind, Manifest, secret_data};

/// In a reconciler's [`inputs`](crate::Description::inputs): the JSON Schemas of its CR's `spec` and `status`.
pub const RESOURCE_SCHEMAS: &str = "x-konsort-resource";

/// What the host and a planner tell each other about one plan.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Effects {
    /// Fields to set on objects that the CR does not own.
    pub patches: Vec<ObjectPatch>,
    /// With a failure: how long to wait before the next try.
    pub retry_after: Option<Duration>,
    /// Why a plan that is only tried could not be made.
    pub unsent: Option<Unsent>,
    /// Whether a plugin that cleans up may be called yet.
    pub finalizer: Finalizer,
    /// Whether a plugin's call is recorded or replayed.
    pub tape: Tape,
}

/// An HTTP request that only a live run may send.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unsent {
    /// It only reads, but its grant does not allow that in shadow.
    Read,
    /// It would write: its method and URL.
    Write(String),
}

/// Whether a CR is held until its clean-up has run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finalizer {
    /// It is, or that does not matter.
    #[default]
    Settled,
    /// It is not, so nothing may be made outside the cluster.
    Absent,
    /// The planner has stopped for that reason. It is to be asked again once the finalizer is stored.
    Wanted,
}

/// One call of a plugin, with all that the host told it, as JSON.
#[derive(Clone, Debug, Default)]
pub enum Tape {
    /// Nothing is recorded.
    #[default]
    Off,
    /// The call is written here. It is null until there has been one.
    Recording(Value),
    /// Files and HTTP are answered from here.
    Replaying(Arc<Value>),
}

/// Fields to set on someone else's object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ObjectPatch {
    /// The object's kind and name, and those fields.
    pub manifest: Value,
    /// Whether it may take a field that another manager has set.
    pub force: bool,
}

impl ObjectPatch {
    /// Fails for what would mark, own or delete the object.
    pub fn new(mut manifest: Value, force: bool) -> Result<Self, Failure> {
        let id = manifest.id();
        let refused = |cause: &str| Err(Failure::permanent(format!("the patch of {id} {cause}")));
        if id.kind.is_empty() || id.name.is_empty() || id.name.contains(['/', '%', '?', '#']) {
            return refused("needs a kind and a valid name");
        }
        if manifest.get("status").is_some() {
            return refused("cannot set status");
        }
        for (key, entries) in manifest["metadata"].as_object().into_iter().flatten() {
            let mut names = entries
                .as_object()
                .into_iter()
                .flat_map(|entries| entries.keys());
            match key.as_str() {
                "name" | "namespace" => {}
                "labels" | "annotations" if !names.any(|name| name.starts_with("konsort.dev/")) => {
                }
                _ => {
                    return refused(
                        "may set, of its metadata, only labels and annotations outside konsort.dev/",
                    );
                }
            }
        }

        // A key that is applied through `stringData` could never be given up.
        if id.is_secret() && manifest.get("stringData").is_some() {
            let values = secret_data(&manifest).into_iter();
            manifest["data"] = values
                .map(|(key, value)| (key, BASE64_STANDARD.encode(value)))
                .collect();
            manifest.map_at(&[]).remove("stringData");
        }
        Ok(Self { manifest, force })
    }
}

/// The grants that let a plugin change what is not its own.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Reach {
    /// The hosts of `grants.http` that have settings.
    pub hosts: Vec<HostGrant>,
    /// The kinds that it may patch.
    pub patch: Vec<Kind>,
}

/// The settings of one granted host.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct HostGrant {
    /// The host, with an optional port.
    pub host: String,
    /// Whether GET and HEAD are sent in shadow too.
    pub reads_in_shadow: bool,
    /// The headers that the host adds.
    pub headers: Vec<GrantedHeader>,
}

/// A header whose value the plugin never sees.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GrantedHeader {
    /// Its name.
    pub name: String,
    /// What comes before the Secret's value.
    pub prefix: String,
    /// The Secret's namespace, if that is not the host's own.
    pub namespace: Option<String>,
    /// The Secret's name.
    pub secret: String,
    /// The key in it.
    pub key: String,
}
