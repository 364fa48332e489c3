//! Gives a planned Secret its values: literal, generated, kept, or taken from other Secrets.

use std::sync::atomic::Ordering;

use base64::{Engine, prelude::BASE64_STANDARD};
use konsort_apply::{is_generated_credential, marked_owner};
use konsort_domain::{
    Failure, Manifest, ObjectId, Part, Plan, Planned, SecretData, marks, secret_data,
};
use rand::seq::IndexedRandom;
use serde_json::{Map, Value};

use super::Applier;
use crate::{cached_child::CachedChild, error::Error, resource::Resource};

/// A reference costs a plan a few bytes, so the limit on a plan's size does not bound what it stands for.
const MAX_ASSEMBLED: usize = 8 << 20;

impl Applier<'_> {
    /// Everything goes under `data`: a key applied through `stringData` could never be removed.
    pub(super) async fn fill_secret(
        &self,
        secret: &mut Value,
        planned: &Planned,
        plan: &Plan,
        id: &ObjectId,
        live: Option<&CachedChild>,
    ) -> Result<(), Failure> {
        let mut values = secret_data(secret);
        let pairs = |field: &str| secret[field].as_object().into_iter().flatten();
        if let Some((key, _)) = pairs("data")
            .chain(pairs("stringData"))
            .find(|(key, value)| !value.is_string() || !values.contains_key(*key))
        {
            return Err(Failure::permanent(format!(
                "{id}: the value of `{key}` is not a string, or under `data` not base64"
            )));
        }
        if !planned.secret_values.is_empty() {
            let kept = self.kept_values(planned, plan, id, live).await?;
            let other = |name: &str| {
                let stored = self.own_child(&ObjectId {
                    name: name.into(),
                    ..id.clone()
                });
                stored.map_or_else(|| self.placeholders(planned), |child| values_of(&child))
            };
            let made = planned
                .assemble(&kept, generate, other)
                .map_err(|failure| failure.during(id))?;
            let size = made.values().map(Vec::len).sum();
            if self.assembled.fetch_add(size, Ordering::Relaxed) + size > MAX_ASSEMBLED {
                return Err(Failure::permanent(format!(
                    "{id}: the values made for this plan's Secrets are over {} MiB",
                    MAX_ASSEMBLED >> 20
                )));
            }
            values.extend(made);
        }
        if live.is_none()
            && planned.secret_values.is_empty()
            && self.is_new_password(planned, &values)
        {
            // A copy is held back with the Secret that guards data, which would else take its values from that copy.
            let has_same_values = |other: &&Planned| {
                ["data", "stringData"]
                    .iter()
                    .all(|key| other.object[key] == planned.object[key])
            };
            for guard in plan
                .objects
                .iter()
                .filter(|other| is_generated_credential(other))
                .filter(has_same_values)
            {
                self.check_no_lockout(guard, plan, &guard.id(), false)?;
            }
        }

        let copies: Map<_, _> = planned
            .copies()
            .map(|(key, source)| (key.into(), source.into()))
            .collect();
        if !copies.is_empty() {
            secret.set_annotation(marks::COPIES, Value::Object(copies).to_string());
        }
        secret
            .map_at(&[])
            .retain(|key, _| key != "stringData" && key != "data");
        if !values.is_empty() {
            secret["data"] = values
                .into_iter()
                .map(|(key, value)| (key, BASE64_STANDARD.encode(value)))
                .collect();
        }
        Ok(())
    }

    /// Whether a `once` Secret has values that were just made, and not taken from a copy. A certificate locks no data.
    fn is_new_password(&self, planned: &Planned, values: &SecretData) -> bool {
        let is_copy = |other: &CachedChild| other.id().is_secret() && values_of(other) == *values;
        planned.object.annotation(marks::GENERATED_AT).is_some()
            && planned.object["type"] != "kubernetes.io/tls"
            && !self.inventory().iter().any(|other| is_copy(other))
    }

    /// The values that a Secret has had. A generated one that is missing or blank is taken from a copy.
    async fn kept_values(
        &self,
        planned: &Planned,
        plan: &Plan,
        id: &ObjectId,
        live: Option<&CachedChild>,
    ) -> Result<SecretData, Failure> {
        let stored = live.map(values_of).unwrap_or_default();
        let random = planned
            .secret_values
            .iter()
            .filter(|value| value.is_random());
        let lost: Vec<_> = random
            .map(|value| &value.key)
            .filter(|&key| stored.get(key).is_none_or(Vec::is_empty))
            .collect();
        if lost.is_empty() {
            return Ok(stored);
        }

        // A new password would lock everyone out of the data, and then overwrite the old one's last copy.
        let mut kept = self.copied_from(id, plan).await?;
        kept.retain(|_, value| !value.is_empty());
        for key in lost.into_iter().filter(|&key| !kept.contains_key(key)) {
            // A key that a Secret merely lacks may be new in the plan.
            let was_emptied = stored.contains_key(key);
            if live.is_none() || was_emptied {
                self.check_no_lockout(planned, plan, id, was_emptied)?;
            }
        }
        kept.extend(stored.into_iter().filter(|(_, value)| !value.is_empty()));
        Ok(kept)
    }

    /// The values of a Secret that the plan's other Secrets hold copies of.
    ///
    /// Their stored marks decide, not the plan: one that newly refers to this Secret holds another's value.
    /// They are read from the server, since a cache that lags could lack them.
    async fn copied_from(&self, id: &ObjectId, plan: &Plan) -> Result<SecretData, Error> {
        let prefix = format!("{}/", id.name);
        let holds_copy = |other: &Planned| {
            other
                .copies()
                .any(|(_, source)| source.starts_with(&prefix))
                && other.object.namespace() == id.namespace.as_deref()
        };
        let holders: Vec<_> = plan
            .objects
            .iter()
            .filter(|other| holds_copy(other))
            .map(Planned::id)
            .collect();
        let mut found = SecretData::new();
        for holder in holders {
            let stored = self
                .cluster
                .api()
                .get(&Resource::builtin("Secret"), &holder)
                .await?;
            let Some(holder) =
                stored.filter(|stored| marked_owner(stored) == Some(&self.owner.mark))
            else {
                continue;
            };
            let sources: Value = holder
                .annotation(marks::COPIES)
                .and_then(|json| json.parse().ok())
                .unwrap_or_default();
            found.extend(secret_data(&holder).into_iter().filter_map(|(key, value)| {
                Some((
                    sources[&key].text().strip_prefix(&prefix)?.to_owned(),
                    value,
                ))
            }));
        }
        Ok(found)
    }

    /// A preview has not made the Secrets that others are derived from.
    fn placeholders(&self, planned: &Planned) -> SecretData {
        let parts = planned
            .secret_values
            .iter()
            .flat_map(|value| &value.parts)
            .filter(|_| self.is_preview);
        parts
            .filter_map(|part| match part {
                Part::Key { key, .. } => Some((key.clone(), b"preview".into())),
                _ => None,
            })
            .collect()
    }
}

fn values_of(child: &CachedChild) -> SecretData {
    secret_data(&child.child.unpack())
}

fn generate(length: u32, alphabet: &str) -> String {
    let alphabet: Vec<char> = alphabet.chars().collect();
    (0..length)
        .filter_map(|_| alphabet.choose(&mut rand::rng()))
        .collect()
}
