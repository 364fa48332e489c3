//! Health, metrics, the Control Center, the webhooks and the gateway. Only the gateway changes anything.

mod admission;
mod children;
mod entries;
mod gateway;
mod metrics;
mod page;
mod resources;
mod shards;
mod tls;

use std::sync::Arc;

pub use admission::serve_webhooks;
use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::get,
};
pub use gateway::{TlsFiles, serve_gateway};
use konsort_kordinator::Source;
use konsort_operator::Operator;
use serde_json::{Value, json};
use tokio::net::TcpListener;

type Shared = State<Arc<Operator>>;

/// Serves an operator's routes until it is dropped.
pub async fn serve(listener: TcpListener, operator: Arc<Operator>) -> std::io::Result<()> {
    let routes = page::control_center()
        .route("/health", get(health))
        .route("/ready", get(ready))
        .route("/metrics", get(metrics::scrape))
        .route("/resources", get(resources::of_all_entries))
        .route("/katalog", get(entries::all))
        .route("/katalog/{crd}", get(entries::one))
        .route("/katalog/{crd}/health", get(entries::health))
        .route("/katalog/{crd}/cr", get(resources::all))
        .route("/katalog/{crd}/cr/{*key}", get(resources::one));
    axum::serve(listener, routes.with_state(operator)).await
}

/// Serves only what probes and scrapers need. Nothing here names a CR, or quotes one.
pub async fn serve_probes(listener: TcpListener, operator: Arc<Operator>) -> std::io::Result<()> {
    let brief = async |State(operator): Shared| {
        answer(
            true,
            json!({"healthy": entries::problem(&operator).is_none()}),
        )
    };
    let routes = Router::new()
        .route("/health", get(brief))
        .route("/ready", get(ready))
        .route("/metrics", get(metrics::scrape));
    axum::serve(listener, routes.with_state(operator)).await
}

fn answer(is_fine: bool, body: Value) -> Response {
    (
        if is_fine {
            StatusCode::OK
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        },
        Json(body),
    )
        .into_response()
}

fn not_found(what: String) -> Response {
    (
        StatusCode::NOT_FOUND,
        Json(json!({"error": format!("there is no {what}")})),
    )
        .into_response()
}

/// The liveness probe. It is 200 whatever the entries do, since a restart would mend none of them.
async fn health(State(operator): Shared) -> Response {
    let problem = entries::problem(&operator);
    let watch = |watch: konsort_operator::WatchHealth| {
        json!({
            "apiVersion": watch.kind.api_version,
            "kind": watch.kind.kind,
            "ageSeconds": watch.age.as_secs_f64(),
            "error": watch.error,
        })
    };
    let watches: Vec<_> = operator.watches().into_iter().map(watch).collect();
    let status = if problem.is_none() {
        "healthy"
    } else {
        "degraded"
    };
    answer(
        true,
        json!({
            "status": status,
            "healthy": problem.is_none(),
            "degradedReason": problem,
            "failingCount": entries::current(&operator).iter().map(|entry| entry.failing).sum::<usize>(),
            "refused": entries::refusal(&operator, None),
            "missingRights": operator.missing_rights(),
            "watches": watches,
        }),
    )
}

/// Whether every cache has had its first list, and any webhooks have a certificate. An entry's health has no part in this.
fn is_ready(operator: &Operator) -> bool {
    // A list of CRs that must be converted needs this host's own webhook, which no call reaches until it is ready.
    let revision = operator.revision();
    let converts = |name: &str| {
        revision
            .program(name)
            .is_some_and(|program| program.entry.conversion.is_some())
    };
    operator
        .snapshot()
        .iter()
        .all(|entry| entry.retired || entry.source != Source::Syncing || converts(&entry.name))
        && operator
            .certificate()
            .is_none_or(|certificate| certificate.borrow().is_some())
}

async fn ready(State(operator): Shared) -> Response {
    let is_ready = is_ready(&operator);
    answer(is_ready, json!({"ready": is_ready}))
}
