//! OpenID Connect tokens, checked against the keys that their issuer publishes.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jsonwebtoken::{
    DecodingKey, Validation, dangerous,
    jwk::{Jwk, JwkSet},
};
use konsort_domain::{Failure, HttpCall, Manifest};
use konsort_katalog::model::Oidc;
use konsort_template::to_text;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use crate::signatures;

/// How long keys are used before they are asked for again.
const KEY_LIFETIME: Duration = Duration::from_secs(600);
/// How long keys are used while their issuer does not answer.
const MAX_KEY_AGE: Duration = Duration::from_secs(3600);
/// Anyone can show a token with an unknown key, so the issuer is asked no more often than this.
const MIN_PAUSE: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

/// The keys of each issuer that the Katalog names.
#[derive(Default)]
pub(crate) struct Issuers(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Keys>>>>);

#[derive(Default)]
struct Keys {
    /// The keys, and when they came.
    known: Option<(JwkSet, Instant)>,
    asked_at: Option<Instant>,
}

impl Keys {
    fn not_older_than(&self, age: Duration) -> Option<&JwkSet> {
        self.known
            .as_ref()
            .filter(|(_, at)| at.elapsed() < age)
            .map(|(keys, _)| keys)
    }
}

impl Issuers {
    /// The subject of a token, if it is valid and says all that it must. It fails if there are no keys to tell by.
    pub async fn subject(&self, oidc: &Oidc, token: &str) -> Result<Option<String>, Failure> {
        // Nothing here is believed. It only says whose keys to check the token with.
        let Ok(unchecked) = dangerous::insecure_decode::<Value>(token) else {
            return Ok(None);
        };
        if unchecked.claims["iss"] != *oidc.issuer {
            return Ok(None);
        }

        let mut validation = Validation::new(unchecked.header.alg);
        validation.validate_nbf = true;
        validation.validate_aud = oidc.audience.is_some();
        validation.set_issuer(&[&oidc.issuer]);
        validation.set_required_spec_claims(&["exp", "iss"]);
        if let Some(audience) = &oidc.audience {
            validation.set_audience(&[audience]);
            validation.required_spec_claims.insert("aud".into());
        }

        signatures::install();
        let keys = self
            .keys(&oidc.issuer, unchecked.header.kid.as_deref())
            .await?;
        let Some(checked) = keys
            .iter()
            .find_map(|key| jsonwebtoken::decode::<Value>(token, key, &validation).ok())
        else {
            return Ok(None);
        };
        let claims = checked.claims;
        let says = |(name, wanted): &(String, String)| {
            !claims[name].is_null() && to_text(&claims[name]) == *wanted
        };
        Ok(oidc
            .claims
            .iter()
            .all(says)
            .then(|| claims["sub"].text().into()))
    }

    /// An issuer's keys of this id, or all of them.
    async fn keys(&self, issuer: &str, id: Option<&str>) -> Result<Vec<DecodingKey>, Failure> {
        let slot = self.0.lock().entry(issuer.into()).or_default().clone();
        let mut keys = slot.lock().await;

        let has_key = keys
            .not_older_than(KEY_LIFETIME)
            .is_some_and(|set| id.is_none_or(|id| set.find(id).is_some()));
        if !has_key && keys.asked_at.is_none_or(|at| at.elapsed() >= MIN_PAUSE) {
            keys.asked_at = Some(Instant::now());
            match fetch_keys(issuer).await {
                Ok(set) => keys.known = Some((set, Instant::now())),
                Err(error) => tracing::warn!(issuer, %error, "an issuer's keys cannot be fetched"),
            }
        }

        let Some(set) = keys.not_older_than(MAX_KEY_AGE) else {
            return Err(Failure::transient(
                "the keys of this token's issuer cannot be fetched",
            ));
        };
        let meant = set
            .keys
            .iter()
            .filter(|key| id.is_none() || key.common.key_id.as_deref() == id);
        Ok(meant
            .filter_map(|key| DecodingKey::from_jwk(key).ok())
            .collect())
    }
}

async fn fetch_keys(issuer: &str) -> Result<JwkSet, Failure> {
    let discovery = fetch(&format!(
        "{}/.well-known/openid-configuration",
        issuer.trim_end_matches('/')
    ))
    .await?;
    if discovery["issuer"] != issuer {
        return Err(Failure::permanent(
            "its discovery document names another issuer",
        ));
    }
    let published = fetch(discovery["jwks_uri"].text()).await?;
    let keys = published["keys"]
        .items()
        .iter()
        .filter_map(|key| Jwk::deserialize(key).ok());
    Ok(JwkSet {
        keys: keys.collect(),
    })
}

async fn fetch(url: &str) -> Result<Value, Failure> {
    let call = HttpCall {
        method: "GET".into(),
        url: url.into(),
        ..HttpCall::default()
    };
    let sent = konsort_http::send(call, |destination| {
        if destination.is_private() {
            return Ok(());
        }
        Err(Failure::permanent("keys are fetched only over HTTPS"))
    });
    let reply = tokio::time::timeout(FETCH_TIMEOUT, sent)
        .await
        .map_err(Failure::transient)??;
    if reply.status != 200 {
        return Err(Failure::transient(format!("HTTP {}", reply.status)));
    }
    serde_json::from_slice(&reply.body).map_err(Failure::transient)
}
