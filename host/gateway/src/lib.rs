//! The gateway: turns a request with a token into a CR, through the API server.
//!
//! ```text
//! token ─► Caller ─┐
//! body ─► Draft ───┴─► rights ─► admission rules ─► server-side apply
//! ```
//!
//! A token may do only what a `tokens` map grants it, on the target that a CR belongs to. Every replica serves this.

mod admission;
mod apply;
mod caller;
mod catalog;
mod draft;
mod forms;
mod intake;
mod offer;
mod oidc;
mod paging;
mod rate;
mod refusal;
mod resources;
mod response;
mod secrets;
mod signatures;
mod state;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{DefaultBodyLimit, Request},
    http::{HeaderValue, StatusCode, header::CACHE_CONTROL},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use konsort_katalog::model::TokenSource;
use konsort_operator::Operator;
use konsort_revision::Revision;

use crate::{refusal::Refusal, state::State};

const MAX_BODY: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);

/// One host's gateway. It follows the operator's accepted revision.
pub struct Gateway(Arc<State>);

impl Gateway {
    /// The gateway of an operator.
    pub fn new(operator: Arc<Operator>) -> Self {
        Self(Arc::new(State::new(operator)))
    }

    /// Its API and its webhooks.
    pub fn routes(&self) -> Router {
        Router::new()
            .route("/api/v1/apply", post(apply::route))
            .route(
                "/api/v1/resources/{*path}",
                get(resources::read).delete(resources::delete),
            )
            .route("/api/v1/schema", get(catalog::schema))
            .route("/api/v1/raw-schema", get(catalog::raw_schema))
            .route("/api/v1/forms", get(forms::all))
            .route("/api/v1/forms/{target}/resources", get(forms::resources))
            .route("/api/v1/forms/{target}/shown", post(forms::shown))
            .method_not_allowed_fallback(async || {
                Refusal::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "this route takes another method",
                )
            })
            .fallback(intake::route)
            .layer(DefaultBodyLimit::max(MAX_BODY))
            .layer(middleware::from_fn(bounded))
            .with_state(self.0.clone())
    }

    /// Keeps the tokens that are in Secrets known, made and rotated, until it is dropped.
    pub async fn keep_tokens(&self) -> Infallible {
        self.0.secrets.keep(&self.0.operator).await
    }
}

/// The variables that a revision's tokens need, and this process lacks.
pub fn missing_variables(revision: &Revision) -> Vec<&str> {
    let tokens = revision.gateway.iter().flat_map(|gateway| &gateway.tokens);
    let names = tokens.filter_map(|token| match &token.source {
        TokenSource::Variable(name) => Some(name.as_str()),
        TokenSource::Secret(_) | TokenSource::Oidc(_) => None,
    });
    names
        .filter(|name| caller::variable(name).is_none())
        .collect()
}

async fn bounded(request: Request, next: Next) -> Response {
    let Ok(mut response) = tokio::time::timeout(TIMEOUT, next.run(request)).await else {
        return Refusal::new(StatusCode::GATEWAY_TIMEOUT, "the request took too long")
            .into_response();
    };
    response
        .headers_mut()
        .insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
