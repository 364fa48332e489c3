//! An instance that runs elsewhere: its keys are synced from a secret store.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    contract::Contract,
    error::Error,
    label::label_value,
    names::{instance_name, secret_name},
};

/// The External Secrets store that holds external instances' keys.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretStore {
    /// The store's name.
    pub name: String,
    /// `ClusterSecretStore` when absent.
    pub kind: Option<String>,
}

/// Where in the store an instance's keys are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Remote {
    /// `{system}-{env}-{resource}` when absent.
    pub path: Option<String>,
    /// `1h` when absent.
    pub refresh_interval: Option<String>,
}

/// One external instance.
#[derive(Clone, Copy, Debug)]
pub struct External<'a> {
    /// The system's name.
    pub system: &'a str,
    /// The environment's name.
    pub env: &'a str,
    /// The resource's name.
    pub resource: &'a str,
    /// The namespace of its users.
    pub namespace: &'a str,
    /// The store to read.
    pub store: &'a SecretStore,
    /// The place in that store.
    pub remote: &'a Remote,
}

impl External<'_> {
    /// The ExternalSecret that fills the connection Secret.
    ///
    /// One entry per key under `Retain` makes a missing key fail the whole sync, and `Orphan` lets the
    /// Secret outlive this object.
    pub fn external_secret(&self, contract: &Contract) -> Result<Value, Error> {
        let name = secret_name(&instance_name(self.system, self.resource));
        let path = self.path()?;
        let entry = |key| json!({"secretKey": key, "remoteRef": {"key": path, "property": key}});

        Ok(json!({
            "apiVersion": "external-secrets.io/v1",
            "kind": "ExternalSecret",
            "metadata": {
                "name": name,
                "namespace": self.namespace,
                "labels": {
                    "app.kubernetes.io/name": self.resource,
                    "app.kubernetes.io/part-of": label_value(self.system),
                    "app.kubernetes.io/managed-by": "konsort",
                },
            },
            "spec": {
                "refreshInterval": self.refresh_interval()?,
                "secretStoreRef": {
                    "name": self.store.name,
                    "kind": self.store.kind.as_deref().unwrap_or("ClusterSecretStore"),
                },
                "target": {"name": name, "creationPolicy": "Orphan", "deletionPolicy": "Retain"},
                "data": contract.keys.iter().map(entry).collect::<Vec<_>>(),
            },
        }))
    }

    fn path(&self) -> Result<String, Error> {
        let pattern = self
            .remote
            .path
            .as_deref()
            .unwrap_or("{system}-{env}-{resource}");

        let path = pattern
            .replace("{system}", self.system)
            .replace("{env}", self.env)
            .replace("{resource}", self.resource);

        if path.contains(['{', '}']) {
            Err(Error::Placeholder(pattern.into()))
        } else {
            Ok(path)
        }
    }

    fn refresh_interval(&self) -> Result<&str, Error> {
        let interval = self.remote.refresh_interval.as_deref().unwrap_or("1h");
        let is_term = |term: &str| {
            term.strip_suffix(['h', 'm', 's'])
                .is_some_and(|number| number.parse::<u32>().is_ok())
        };

        if interval == "0"
            || (!interval.is_empty() && interval.split_inclusive(['h', 'm', 's']).all(is_term))
        {
            Ok(interval)
        } else {
            Err(Error::RefreshInterval(interval.into()))
        }
    }
}
