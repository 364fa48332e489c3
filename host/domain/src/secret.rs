//! Secret values that a planner describes, and the host puts together.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{Failure, Manifest, Planned};

/// A Secret's decoded values.
pub type SecretData = BTreeMap<String, Vec<u8>>;

/// No object in a cluster is larger.
const MAX_SIZE: usize = 1 << 20;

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

impl Planned {
    /// The values of this Secret's [`secret_values`](Self::secret_values).
    ///
    /// A random one is taken from `live` if it is there, and else from `generate`, which gets a length
    /// and an alphabet. `other` gives the values of another Secret by its name.
    pub fn assemble(
        &self,
        live: &SecretData,
        generate: impl Fn(u32, &str) -> String,
        other: impl Fn(&str) -> SecretData,
    ) -> Result<SecretData, Failure> {
        let literal = secret_data(&self.object);
        let (mut made, mut size) = (SecretData::new(), 0);
        let mut values: Vec<_> = self.secret_values.iter().collect();
        values.sort_by_key(|value| {
            value
                .parts
                .iter()
                .any(|part| matches!(part, Part::Key { .. }))
        });
        for recipe @ SecretValue { key, parts } in values {
            if let Some(kept) = live.get(key).filter(|_| recipe.is_random()) {
                made.insert(key.clone(), kept.clone());
                continue;
            }
            let mut value = Vec::new();
            for part in parts {
                value.extend(match part {
                    Part::Text(text) => text.clone().into_bytes(),
                    Part::Random { length, alphabet } => generate(*length, alphabet).into_bytes(),
                    Part::Key { secret, key } => {
                        let is_own = secret == self.object.name();
                        let found = if is_own {
                            made.get(key).or(literal.get(key)).cloned()
                        } else {
                            other(secret).remove(key)
                        };
                        found.ok_or_else(|| {
                            Failure::transient(format!("the Secret {secret} has no key `{key}`"))
                        })?
                    }
                });
                if size + value.len() > MAX_SIZE {
                    return Err(Failure::permanent(format!(
                        "with `{key}`, its values are over 1 MiB"
                    )));
                }
            }
            size += value.len();
            made.insert(key.clone(), value);
        }
        Ok(made)
    }

    /// The keys of this Secret that are another's value and nothing else, each with that `<secret>/<key>`.
    pub fn copies(&self) -> impl Iterator<Item = (&str, String)> {
        self.secret_values
            .iter()
            .filter_map(|value| match value.parts.as_slice() {
                [Part::Key { secret, key }] => {
                    Some((value.key.as_str(), format!("{secret}/{key}")))
                }
                _ => None,
            })
    }

    /// Whether this Secret is made from another one's values, and so must be written after it.
    pub fn is_derived(&self) -> bool {
        let mut parts = self.secret_values.iter().flat_map(|value| &value.parts);
        parts.any(|part| matches!(part, Part::Key { secret, .. } if secret != self.object.name()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_cannot_multiply_a_secret_past_its_limit() {
        let secret = serde_json::json!({"metadata": {"name": "s"}, "stringData": {"big": "x".repeat(400_000)}});
        let copies = |count: usize| {
            let parts = vec![Part::Key {
                secret: "s".into(),
                key: "big".into(),
            }];
            let secret_values = (0..count)
                .map(|n| SecretValue {
                    key: n.to_string(),
                    parts: parts.clone(),
                })
                .collect();
            let planned = Planned {
                secret_values,
                ..Planned::new(secret.clone(), crate::Policy::Apply)
            };
            planned.assemble(
                &SecretData::new(),
                |_, _| String::new(),
                |_| SecretData::new(),
            )
        };
        assert!(copies(2).is_ok() && copies(3).is_err());
    }
}
