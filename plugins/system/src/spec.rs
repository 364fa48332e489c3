//! The body of a `system.yaml`.

use std::collections::BTreeMap;

use konsort_sdk::{
    contract::{Remote, SecretStore},
    prelude::*,
};

/// The one environment of a component that lists no `instances`.
pub const DEFAULT_ENVIRONMENT: &str = "dev";

/// A value is absent where only its key was written.
pub type ByEnvironment<T> = BTreeMap<String, Option<T>>;
/// The keys that go to a type's motif.
pub type Settings = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Spec {
    pub system: Option<String>,
    pub owner: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    pub environments: ByEnvironment<Described>,
    pub secret_store: Option<SecretStore>,
    #[serde(default, deserialize_with = "or_empty")]
    pub components: BTreeMap<String, Component>,
    #[serde(default, deserialize_with = "or_empty")]
    pub apis: BTreeMap<String, Api>,
    #[serde(default, deserialize_with = "or_empty")]
    pub resources: BTreeMap<String, Resource>,
}

/// An empty YAML block is null.
fn or_empty<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// A number or a boolean, with or without quotes.
fn unquoted<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    let written = Value::deserialize(from)?;
    let bare = written.as_str().and_then(|text| text.parse().ok());
    T::deserialize(bare.unwrap_or(written)).map_err(serde::de::Error::custom)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Described {
    #[serde(rename = "description")]
    _description: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ComponentType {
    #[default]
    Service,
    Website,
    Library,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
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

        Some(ComponentInstance {
            image: own.image.or(self.image.clone()),
            replicas: own.replicas.or(self.replicas),
            env: self.env.clone().into_iter().chain(own.env).collect(),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ApiType {
    Openapi,
    Grpc,
    Graphql,
    Events,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Api {
    #[serde(rename = "type")]
    pub kind: ApiType,
    #[serde(rename = "description")]
    _description: Option<String>,
    pub broker: Option<String>,
}

#[derive(Deserialize)]
pub struct Resource {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub instances: ByEnvironment<Placement>,
    #[serde(flatten)]
    pub defaults: Placement,
}

/// Where and how large a resource is.
#[derive(Clone, Default, Deserialize)]
pub struct Placement {
    #[serde(default, deserialize_with = "unquoted")]
    pub external: Option<bool>,
    pub remote: Option<Remote>,
    #[serde(flatten)]
    pub settings: Settings,
}

impl Placement {
    pub fn is_external(&self) -> bool {
        self.external == Some(true)
    }
}

impl Resource {
    /// Each value from the instance, or else from the resource.
    pub fn placement(&self, environment: &str) -> Placement {
        let own = match self.instances.get(environment) {
            Some(Some(own)) => own.clone(),
            _ => Placement::default(),
        };
        let shared = self.defaults.clone();
        let own_remote = own.remote.unwrap_or_default();
        let shared_remote = shared.remote.unwrap_or_default();

        Placement {
            external: own.external.or(shared.external),
            remote: Some(Remote {
                path: own_remote.path.or(shared_remote.path),
                refresh_interval: own_remote
                    .refresh_interval
                    .or(shared_remote.refresh_interval),
            }),
            settings: shared.settings.into_iter().chain(own.settings).collect(),
        }
    }
}

impl Spec {
    /// The alphabetically first component that runs in an environment and uses a resource.
    pub fn first_user(&self, resource: &str, environment: &str) -> Option<&str> {
        let is_user = |component: &Component| {
            component.uses.iter().any(|used| used == resource)
                && component.instance(environment).is_some()
        };

        self.components
            .iter()
            .find(|(_, component)| is_user(component))
            .map(|(name, _)| name.as_str())
    }
}

pub fn namespace(system: &str, environment: &str) -> String {
    format!("{system}-{environment}")
}
