//! The webhooks' routes, over TLS.

use std::{io, sync::Arc};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::StatusCode,
    routing::post,
};
use konsort_domain::Failure;
use konsort_operator::Operator;
use konsort_webhooks::{CONVERT_PATH, Hook, PROTECT_PATH};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::{Shared, tls::Tls};

/// A review holds an object twice, and the API server takes objects of up to 3 MiB.
const MAX_REVIEW: usize = 7 << 20;
/// The API server converts a whole list in one review.
const MAX_CONVERSION: usize = 128 << 20;

type Answer = Result<Json<Value>, (StatusCode, String)>;

/// Serves an operator's webhooks until it is dropped.
pub async fn serve_webhooks(listener: TcpListener, operator: Arc<Operator>) -> io::Result<()> {
    let Some(certificate) = operator.certificate() else {
        return Ok(());
    };
    let mut routes = Router::new().route(PROTECT_PATH, post(protect));
    for hook in Hook::ALL {
        let answer = async move |State(operator): Shared, Json(review): Json<Value>| {
            operator
                .admit(hook, &review)
                .await
                .map(Json)
                .map_err(unavailable)
        };
        routes = routes.route(hook.path(), post(answer));
    }
    let routes = routes.layer(DefaultBodyLimit::max(MAX_REVIEW)).route(
        CONVERT_PATH,
        post(convert).layer(DefaultBodyLimit::max(MAX_CONVERSION)),
    );
    axum::serve(Tls::new(listener, certificate), routes.with_state(operator)).await
}

fn unavailable(failure: Failure) -> (StatusCode, String) {
    (StatusCode::SERVICE_UNAVAILABLE, failure.message)
}

async fn protect(State(operator): Shared, Json(review): Json<Value>) -> Answer {
    let revision = operator.accepted().map_err(unavailable)?;
    Ok(Json(konsort_webhooks::protect(&review, &revision)))
}

/// No revision can be tried, let alone accepted, until its CRs can be listed. So this waits for none.
async fn convert(State(operator): Shared, Json(review): Json<Value>) -> Answer {
    let answer = konsort_webhooks::convert(review, &operator.revision());
    answer
        .map(Json)
        .map_err(|failure| (StatusCode::BAD_REQUEST, failure.message))
}
