//! `components.NAME`.

use std::collections::BTreeMap;

use konsort_sdk::{prelude::*, server::Compute};

use super::{ByEnvironment, DEFAULT_ENVIRONMENT, or_empty, unquoted};

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ComponentType {
    #[default]
    Service,
    Website,
    Library,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Component {
    #[serde(rename = "type")]
    pub kind: ComponentType,
    #[serde(rename = "description")]
    _description: Option<String>,
    pub image: Option<String>,
    #[serde(deserialize_with = "unquoted")]
    pub port: Option<u16>,
    #[serde(deserialize_with = "unquoted")]
    pub replicas: Option<u32>,
    #[serde(deserialize_with = "or_empty")]
    pub env: BTreeMap<String, Value>,
    #[serde(deserialize_with = "or_empty")]
    pub uses: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    pub provides: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    pub consumes: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    pub probes: Probes,
    #[serde(deserialize_with = "unquoted")]
    pub user: Option<u32>,
    /// The path of each writable folder, by its name.
    pub volumes: Option<BTreeMap<String, String>>,
    pub resources: Option<Compute>,
    #[serde(deserialize_with = "or_empty")]
    pub secret_refs: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    pub secrets: Vec<ComponentSecret>,
    pub expose: Option<Expose>,
    pub metrics: Option<String>,
    pub instances: Option<ByEnvironment<ComponentInstance>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ComponentInstance {
    pub image: Option<String>,
    #[serde(deserialize_with = "unquoted")]
    pub replicas: Option<u32>,
    #[serde(deserialize_with = "or_empty")]
    pub env: BTreeMap<String, Value>,
    pub resources: Option<Compute>,
    #[serde(deserialize_with = "or_empty")]
    pub secrets: Vec<ComponentSecret>,
}

impl Component {
    /// How it runs in an environment, if it does.
    pub fn instance(&self, environment: &str) -> Option<ComponentInstance> {
        if self.kind == ComponentType::Library {
            return None;
        }

        let own = match &self.instances {
            Some(instances) => instances.get(environment)?.clone().unwrap_or_default(),
            None if environment == DEFAULT_ENVIRONMENT => ComponentInstance::default(),
            None => return None,
        };

        let mut secrets = self.secrets.clone();
        secrets.retain(|shared| own.secrets.iter().all(|secret| secret.name != shared.name));
        secrets.extend(own.secrets);

        Some(ComponentInstance {
            secrets,
            resources: own.resources.or(self.resources.clone()),
            image: own.image.or(self.image.clone()),
            replicas: own.replicas.or(self.replicas),
            env: self.env.clone().into_iter().chain(own.env).collect(),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Probes {
    pub liveness: Option<String>,
    pub readiness: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Expose {
    /// What stands for `{component}` in the environment's `host`.
    pub host: Option<String>,
}

/// A Secret whose keys become variables.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ComponentSecret {
    pub name: String,
    generate: Option<Vec<String>>,
    #[serde(default, deserialize_with = "unquoted")]
    length: Option<u32>,
    remote: Option<RemoteKeys>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RemoteKeys {
    pub keys: Vec<String>,
    pub path: Option<String>,
    pub refresh_interval: Option<String>,
}

pub enum SecretSource<'a> {
    Generated {
        keys: &'a [String],
        length: Option<u32>,
    },
    Store(&'a RemoteKeys),
}

impl ComponentSecret {
    pub fn source(&self) -> Result<SecretSource<'_>> {
        match (&self.generate, &self.remote) {
            (Some(keys), None) => Ok(SecretSource::Generated {
                keys,
                length: self.length,
            }),
            (None, Some(_)) if self.length.is_some() => {
                Err(Error::permanent("only `generate` takes a `length`"))
            }
            (None, Some(remote)) => Ok(SecretSource::Store(remote)),
            _ => Err(Error::permanent("it needs either `generate` or `remote`")),
        }
    }
}
