//! Inputs that most servers take.

use std::{borrow::Cow, collections::BTreeMap};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::{
    error::{Error, Result},
    objects::Container,
};

/// An input that people write with or without quotes, such as `17` or `"2.15"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Version(String);

impl Version {
    /// A version by its text.
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The image for this version, from `(version, image)` pairs.
    pub fn image<'a>(&self, images: &[(&str, &'a str)]) -> Result<&'a str> {
        if let Some(&(_, image)) = images.iter().find(|(version, _)| *version == self.0) {
            return Ok(image);
        }

        let known: Vec<_> = images.iter().map(|&(version, _)| version).collect();

        Err(Error::permanent(format!(
            "version {} is not one of {}",
            self.0,
            known.join(", ")
        )))
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            unquoted => Ok(Self(unquoted.to_string())),
        }
    }
}

impl JsonSchema for Version {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Version".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": "string"})
    }
}

/// Refuses a `replicas` input other than 1.
pub fn check_replicas(replicas: u32) -> Result<()> {
    match replicas {
        1 => Ok(()),
        _ => Err(Error::permanent(format!(
            "replicas must be 1, not {replicas}: this type runs one server, and does not replicate"
        ))),
    }
}

/// A container's `resources`. By default it requests 100m of CPU and 256Mi, and is limited to 512Mi.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compute {
    #[serde(default)]
    requests: BTreeMap<String, Value>,
    #[serde(default)]
    limits: BTreeMap<String, Value>,
}

impl Default for Compute {
    fn default() -> Self {
        Self {
            requests: [
                ("cpu".into(), "100m".into()),
                ("memory".into(), "256Mi".into()),
            ]
            .into(),
            limits: [("memory".into(), "512Mi".into())].into(),
        }
    }
}

impl Compute {
    /// The memory limit in bytes, if there is one.
    pub fn memory_limit(&self) -> Option<u64> {
        match self.limits.get("memory")? {
            Value::String(size) => konsort_contract::parse_bytes(size).ok(),
            bytes => bytes.as_u64(),
        }
    }
}

impl Container {
    /// Sets `resources` for a program in Go, which learns of its memory limit only from `GOMEMLIMIT`.
    #[must_use]
    pub fn go_memory(self, resources: &Compute) -> Self {
        let container = self.set("resources", resources.clone());
        match resources.memory_limit() {
            // That variable does not count the program's own code, which is resident too.
            Some(limit) => container.env("GOMEMLIMIT", (limit / 4 * 3).to_string()),
            None => container,
        }
    }
}

impl From<Compute> for Value {
    fn from(compute: Compute) -> Self {
        json!(compute)
    }
}
