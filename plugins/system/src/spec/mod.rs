//! The body of a `system.yaml`.

mod component;
mod foreign;
mod resource;

use std::collections::BTreeMap;

pub use component::{
    Component, ComponentInstance, ComponentSecret, ComponentType, Probes, SecretSource,
};
pub use resource::{Placement, Resource};

use konsort_sdk::{contract::SecretStore, prelude::*};

/// The one environment of a component that lists no `instances`.
pub const DEFAULT_ENVIRONMENT: &str = "dev";
/// The settings that may name a bucket, each with the key that does.
const ARCHIVE_KEYS: [(&str, &str); 2] = [("backup", "to"), ("restore", "from")];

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
    pub environments: ByEnvironment<EnvironmentSpec>,
    pub gateway: Option<Gateway>,
    pub secret_store: Option<SecretStore>,
    #[serde(default, deserialize_with = "or_empty")]
    pub components: BTreeMap<String, Component>,
    #[serde(default, deserialize_with = "or_empty")]
    pub apis: BTreeMap<String, Api>,
    #[serde(default, deserialize_with = "or_empty")]
    pub resources: BTreeMap<String, Resource>,
}

/// The Gateway to which HTTPRoutes attach.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gateway {
    pub name: String,
    pub namespace: String,
}

impl Default for Gateway {
    fn default() -> Self {
        Self {
            name: "traefik-gateway".into(),
            namespace: "kube-system".into(),
        }
    }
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
pub struct EnvironmentSpec {
    #[serde(rename = "description")]
    _description: Option<String>,
    /// The pattern of its exposed components' host names.
    pub host: Option<String>,
    /// For each of its databases.
    pub backup: Option<Settings>,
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

impl Spec {
    /// Reads a body, and gives the keys in it that only other tools read.
    pub fn read(body: &Value) -> Result<(Self, Vec<String>)> {
        let mut body = body.clone();
        let ignored = foreign::take_keys(&mut body)?;
        Ok((konsort_sdk::parse("spec", &body)?, ignored))
    }

    pub fn environment(&self, name: &str) -> Option<&EnvironmentSpec> {
        self.environments.get(name)?.as_ref()
    }

    /// Where a resource is in an environment, with all that its motif is to be given.
    pub fn placement(&self, resource: &Resource, environment: &str) -> Placement {
        let mut placement = resource.placement(environment);
        let settings = &mut placement.settings;
        let shared = self
            .environment(environment)
            .and_then(|own| own.backup.as_ref());
        if settings.get("backup") == Some(&Value::Bool(false)) {
            settings.remove("backup");
        } else if let Some(shared) = shared.filter(|_| resource.kind == "database") {
            let own = settings.remove("backup").unwrap_or_default();
            settings.insert("backup".into(), Object::from(shared).merge(own).manifest);
        }

        for (input, key) in ARCHIVE_KEYS {
            if let Some(Value::Object(fields)) = settings.get_mut(input)
                && let Some(bucket) = fields
                    .get(key)
                    .and_then(|name| self.resources.get(name.as_str()?))
                && let Some(location) = bucket.placement(environment).location()
            {
                fields.entry("s3").or_insert(location);
            }
        }
        placement
    }

    /// The resources that exist in an environment, each with the alphabetically first running component that needs it.
    ///
    /// A component also needs the buckets that hold the backups of what it uses.
    pub fn users(&self, environment: &str) -> BTreeMap<&str, &str> {
        let mut users = BTreeMap::new();
        for (user, component) in &self.components {
            if component.instance(environment).is_none() {
                continue;
            }
            let mut needed = component.uses.clone();
            while let Some(name) = needed.pop() {
                if let Some((name, resource)) = self.resources.get_key_value(&name)
                    && !users.contains_key(name.as_str())
                {
                    users.insert(name.as_str(), user.as_str());
                    needed.extend(self.placement(resource, environment).archives());
                }
            }
        }
        users
    }
}

pub fn namespace(system: &str, environment: &str) -> String {
    format!("{system}-{environment}")
}
