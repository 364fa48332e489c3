//! Secret values that a planner describes, and the host puts together.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{marks, object::Manifest};

/// A Secret's decoded values.
pub type SecretData = BTreeMap<String, Vec<u8>>;

/// A Secret key whose value the planner describes, but never sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SecretValue {
    /// The key.
    pub key: String,
    /// The value's pieces. A value with a random piece is made once, and then kept.
    pub parts: Vec<Part>,
}

impl SecretValue {
    /// Whether it has a random piece.
    pub fn is_random(&self) -> bool {
        self.parts
            .iter()
            .any(|part| matches!(part, Part::Random { .. }))
    }
}

/// A piece of a [`SecretValue`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    /// Literal text.
    Text(String),
    /// `length` random characters of `alphabet`.
    Random {
        /// How many characters.
        length: u32,
        /// The characters to draw from.
        alphabet: String,
    },
    /// The value of a key of a Secret in the same plan and namespace.
    Key {
        /// The Secret's name.
        secret: String,
        /// The key.
        key: String,
    },
}

/// A Secret's values, from both `data` and `stringData`. Invalid base64 is left out.
pub fn secret_data(secret: &Value) -> SecretData {
    let pairs = |field: &str| secret[field].as_object().into_iter().flatten();
    let encoded = pairs("data")
        .filter_map(|(key, value)| Some((key.clone(), BASE64_STANDARD.decode(value.text()).ok()?)));
    encoded
        .chain(pairs("stringData").map(|(key, value)| (key.clone(), value.text().into())))
        .collect()
}

/// Removes a Secret's values, and everything made from them. Other objects stay as they are.
pub fn redact(object: &mut Value) {
    if object["kind"] != "Secret" || object["apiVersion"] != "v1" {
        return;
    }
    object
        .map_at(&[])
        .retain(|key, _| key != "data" && key != "stringData");
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove(marks::APPLIED);
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
}
