//! The `generic` webhooks: intents that are signed, in place of a token.

use std::sync::Arc;

use axum::{
    Json,
    body::Bytes,
    extract::{self, rejection::BytesRejection},
    http::{HeaderMap, Method, StatusCode, Uri},
};
use ring::hmac;
use serde_json::Value;

use crate::{
    apply::{Flags, apply},
    caller::Caller,
    refusal::{Refusal, json_object, whole},
    state::State,
};

const SIGNATURE: &str = "X-Signature-256";

pub(crate) async fn route(
    extract::State(state): extract::State<Arc<State>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Refusal> {
    let revision = state.operator.accepted()?;
    let mut intakes = revision.gateway.iter().flat_map(|gateway| &gateway.intakes);
    let Some(intake) = intakes.find(|intake| intake.path == uri.path()) else {
        return Err(Refusal::not_found("such route"));
    };
    if method != Method::POST {
        return Err(Refusal::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "a webhook takes POST",
        ));
    }

    let body = whole(body)?;
    let is_signed = state
        .secrets
        .value(&intake.key)
        .zip(signature(&headers))
        .is_some_and(|(key, signature)| {
            hmac::verify(
                &hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes()),
                &body,
                &signature,
            )
            .is_ok()
        });
    if !is_signed {
        return Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            format_args!("{SIGNATURE} is missing or wrong"),
        ));
    }

    let name = intake.name.clone();
    let caller = Caller::admit(state, revision, name.clone(), Some(name))?;
    // The signature does not cover the query, so no flag is read from it.
    apply(&caller, &json_object(&body)?, Flags::default())
        .await
        .map(Json)
}

fn signature(headers: &HeaderMap) -> Option<Vec<u8>> {
    let text = headers.get(SIGNATURE)?.to_str().ok()?;
    hex::decode(text.strip_prefix("sha256=")?).ok()
}
