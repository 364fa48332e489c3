//! Who sends a request, and what they may do.

use std::sync::Arc;

use axum::{
    extract::FromRequestParts,
    http::{StatusCode, header::AUTHORIZATION, request::Parts},
};
use konsort_katalog::model::{Gateway, Surface, TokenSource, Verb};
use konsort_revision::Revision;
use ring::digest::{SHA256, digest};
use subtle::ConstantTimeEq;

use crate::{rate::PER_SECOND, refusal::Refusal, state::State};

/// Someone who has proved a token's name.
pub(crate) struct Caller {
    pub state: Arc<State>,
    /// The one revision by which all of this request is judged.
    pub revision: Arc<Revision>,
    pub token: String,
    /// The `sub` of an OIDC token, or a webhook's name.
    pub source: Option<String>,
}

/// The value of a variable that holds a token.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Takes as long wherever the two differ, and whatever their lengths.
fn is_same(shown: &str, known: &str) -> bool {
    let [shown, known] = [shown, known].map(|text| digest(&SHA256, text.as_bytes()));
    shown.as_ref().ct_eq(known.as_ref()).into()
}

/// The name that a bearer token proves, and its subject.
async fn identify(
    state: &State,
    gateway: &Gateway,
    shown: &str,
) -> Result<(String, Option<String>), Refusal> {
    for token in &gateway.tokens {
        let known = match &token.source {
            TokenSource::Variable(name) => variable(name),
            TokenSource::Secret(stored) => state.secrets.value(stored),
            TokenSource::Oidc(_) => None,
        };
        if known.is_some_and(|known| is_same(shown, &known)) {
            return Ok((token.name.clone(), None));
        }
    }

    for token in &gateway.tokens {
        if let TokenSource::Oidc(oidc) = &token.source
            && let Some(subject) = state.issuers.subject(oidc, shown).await?
        {
            return Ok((token.name.clone(), Some(subject)));
        }
    }
    Err(Refusal::new(
        StatusCode::UNAUTHORIZED,
        "this token is not known, or no longer valid",
    ))
}

impl FromRequestParts<Arc<State>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &Arc<State>) -> Result<Self, Refusal> {
        let revision = state.operator.accepted()?;
        let Some(gateway) = revision.gateway.as_ref().filter(|gateway| gateway.has_api) else {
            return Err(Refusal::not_found(
                "API here: the Katalog does not turn it on",
            ));
        };

        let header = parts
            .headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok());
        let shown = match header.and_then(|header| header.split_once(' ')) {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("Bearer") => token.trim(),
            _ => {
                return Err(Refusal::new(
                    StatusCode::UNAUTHORIZED,
                    "send a token as `Authorization: Bearer TOKEN`",
                ));
            }
        };
        let (token, source) = identify(state, gateway, shown).await?;

        let mut parameters = parts.uri.query().unwrap_or_default().split('&');
        if parameters.any(|parameter| parameter.starts_with("cluster=")) {
            return Err(Refusal::bad_request(
                "`cluster` is not supported: this gateway writes only to its own cluster",
            ));
        }
        Self::admit(state.clone(), revision, token, source)
    }
}

impl Caller {
    /// The caller of this name, unless it has made too many requests.
    pub fn admit(
        state: Arc<State>,
        revision: Arc<Revision>,
        token: String,
        source: Option<String>,
    ) -> Result<Self, Refusal> {
        if !state.rates.admit(&token) {
            let message = format!("this token is over the limit of {PER_SECOND} requests a second");
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message));
        }
        Ok(Self {
            state,
            revision,
            token,
            source,
        })
    }

    /// Whether it may do this to a target's CRs in a namespace.
    pub fn may(&self, verb: Verb, surface: &Surface, namespace: Option<&str>) -> bool {
        surface.grants.get(&self.token).is_some_and(|grant| {
            let is_in_place = grant.namespaces.is_empty()
                || namespace
                    .is_some_and(|namespace| grant.namespaces.iter().any(|own| own == namespace));
            is_in_place && grant.resources.contains(&verb)
        })
    }

    pub fn check(
        &self,
        verb: Verb,
        surface: &Surface,
        namespace: Option<&str>,
    ) -> Result<(), Refusal> {
        if self.may(verb, surface, namespace) {
            return Ok(());
        }
        Err(self.lacks(verb))
    }

    /// Whether it may do this to a target's place in the catalog.
    pub fn may_browse(&self, verb: Verb, surface: &Surface) -> bool {
        surface
            .grants
            .get(&self.token)
            .is_some_and(|grant| grant.schema.contains(&verb))
    }

    pub fn lacks(&self, verb: Verb) -> Refusal {
        Refusal::forbidden(format_args!(
            "the token `{}` may not {} this",
            self.token,
            verb.as_str()
        ))
    }

    /// Logs one attempt to write. It names no value.
    pub fn audit(
        &self,
        verb: &str,
        target: &str,
        resource: &str,
        outcome: Result<StatusCode, &Refusal>,
    ) {
        let status = outcome.unwrap_or_else(|refusal| refusal.status).as_u16();
        tracing::info!(
            token = self.token,
            source = self.source,
            verb,
            target,
            cr = resource,
            status,
            "audit"
        );
    }
}
