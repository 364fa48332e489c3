//! The tokens and signing keys that are kept in Secrets. Every replica follows them, and the leader writes them.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use jiff::Timestamp;
use konsort_cluster::{Filter, Patch, Resource, Task};
use konsort_domain::{Failure, Manifest, ObjectId, marks, secret_data};
use konsort_katalog::model::{SecretKey, StoredToken};
use konsort_operator::Operator;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;

const RETRY: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(86_400);

#[derive(Default)]
pub(crate) struct Secrets(Mutex<HashMap<SecretKey, String>>);

impl Secrets {
    pub fn value(&self, token: &StoredToken) -> Option<String> {
        self.0.lock().get(&token.place).cloned()
    }

    pub async fn keep(&self, operator: &Operator) -> Infallible {
        let changed = Arc::new(Notify::new());
        let mut revisions = operator.revisions();
        let mut leading = operator.leading();
        let mut watches = HashMap::new();
        let mut last_failure = None;
        loop {
            let revision = revisions.borrow_and_update().clone();
            leading.mark_unchanged();
            let tokens: Vec<_> = revision
                .gateway
                .iter()
                .flat_map(|gateway| gateway.stored_tokens())
                .collect();
            let is_wanted = |place: &SecretKey| tokens.iter().any(|token| token.place == *place);
            watches.retain(|place, _| is_wanted(place));
            self.0.lock().retain(|place, _| is_wanted(place));

            let mut pause = LONGEST_PAUSE;
            let mut failure = None;
            for token in &tokens {
                let id = id_of(token, operator);
                watches
                    .entry(token.place.clone())
                    .or_insert_with(|| follow(&id, operator, changed.clone()));
                match self.refresh(token, &id, operator).await {
                    Ok(next) => pause = pause.min(next),
                    Err(error) => {
                        pause = RETRY;
                        failure = Some(error);
                    }
                }
            }
            if let Some(error) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!(%error, "a token of the gateway cannot be read; trying again");
            }
            last_failure = failure;

            tokio::select! {
                () = changed.notified() => {}
                Ok(()) = revisions.changed() => {}
                Ok(()) = leading.changed() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Reads one token, after making or rotating it if that is due. Gives the time until it is next due.
    async fn refresh(
        &self,
        token: &StoredToken,
        id: &ObjectId,
        operator: &Operator,
    ) -> Result<Duration, Failure> {
        let api = operator.cluster().api();
        let resource = Resource::builtin("Secret");
        let key = &token.place.key;
        let mut secret = api.get(&resource, id).await?;

        let is_due = secret
            .as_ref()
            .is_none_or(|secret| time_left(token, secret).is_zero());
        if is_due && operator.is_leader() {
            let object = json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": id.name, "annotations": {generated_at(key): Timestamp::now().to_string()}},
                "stringData": {key: hex::encode(rand::random::<[u8; 32]>())},
            });
            let patch = if secret.is_some() {
                Patch::Merge(&object)
            } else {
                Patch::apply(&object)
            };
            secret = Some(api.patch(&resource, id, patch).await?);
            tracing::info!(secret = %id, key, "made a new token for the gateway");
        }

        let bytes = secret
            .as_ref()
            .and_then(|secret| secret_data(secret).remove(key));
        let value = bytes
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .filter(|text| !text.trim().is_empty());
        let mut known = self.0.lock();
        match value {
            Some(value) => known.insert(token.place.clone(), value.trim().into()),
            None => known.remove(&token.place),
        };
        Ok(secret
            .map_or(LONGEST_PAUSE, |secret| time_left(token, &secret))
            .max(RETRY))
    }
}

fn id_of(token: &StoredToken, operator: &Operator) -> ObjectId {
    let namespace = token.place.namespace.as_deref().unwrap_or(operator.home());
    Resource::builtin("Secret").id(Some(namespace), &token.place.name)
}

fn follow(id: &ObjectId, operator: &Operator, changed: Arc<Notify>) -> Task {
    let filter = Filter {
        namespace: id.namespace.clone(),
        fields: [("metadata.name".into(), id.name.clone())].into(),
        ..Filter::default()
    };
    operator
        .cluster()
        .follow(Resource::builtin("Secret").kind, filter, move |_| {
            changed.notify_one()
        })
}

/// The annotation that says when a key's value was made. One Secret may hold several tokens.
fn generated_at(key: &str) -> String {
    let short = konsort_contract::label_value(&format!("generated-at.{key}"));
    format!("konsort.dev/{short}")
}

/// The time until a Secret needs a new value for this token.
fn time_left(token: &StoredToken, secret: &Value) -> Duration {
    if secret["data"].get(&token.place.key).is_none() {
        return Duration::ZERO;
    }
    let Some(lifetime) = token.rotate_after else {
        return LONGEST_PAUSE;
    };
    let stamp = secret
        .annotation(&generated_at(&token.place.key))
        .or(secret.annotation(marks::GENERATED_AT));
    let made = stamp
        .unwrap_or(secret["metadata"]["creationTimestamp"].text())
        .parse::<Timestamp>();
    let age = Timestamp::now().duration_since(made.unwrap_or_default());
    lifetime.saturating_sub(age.try_into().unwrap_or_default())
}
