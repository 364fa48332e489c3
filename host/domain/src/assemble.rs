//! Puts a planned Secret's values together.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::{
    failure::Failure,
    object::Manifest,
    plan::Planned,
    secret::{Part, SecretData, SecretValue, secret_data},
};

/// No object in a cluster is larger.
const MAX_SIZE: usize = 1 << 20;
/// What `konsort render` shows for a generated value.
const PLACEHOLDER: &[u8] = b"<generated>";
/// All but what RFC 3986 calls unreserved.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// Whether what comes between these is the password of a URL: `scheme://user:` before it, and `@` after it.
fn is_userinfo(before: &[u8], after: Option<&Part>) -> bool {
    let is_before_host = matches!(after, Some(Part::Text(text)) if text.starts_with('@'));
    is_before_host && before.ends_with(b":") && before.windows(3).any(|three| three == b"://")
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
        let mut made = SecretData::new();
        let mut size = 0;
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
            for (at, part) in parts.iter().enumerate() {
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
                        let found = found.ok_or_else(|| {
                            Failure::transient(format!("the Secret {secret} has no key `{key}`"))
                        })?;
                        let is_placeholder = found == PLACEHOLDER;
                        if is_userinfo(&value, parts.get(at + 1)) && !is_placeholder {
                            percent_encode(&found, RESERVED).to_string().into_bytes()
                        } else {
                            found
                        }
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
