//! A stand-in for the mock server that Orkestra's examples call.
//!
//! Its name resolves only inside a cluster, so the operator reaches it as its HTTP proxy.

use std::io;

use axum::{
    Json, Router,
    extract::{Path, Request},
    http::StatusCode,
    middleware::{self, Next},
    response::IntoResponse,
    routing::{get, post},
};
use serde_json::json;
use tokio::{net::TcpListener, task::JoinSet};

pub(crate) const NAME: &str = "orkestra-dev-server.orkestra-system.svc:9999";

/// It serves until it is dropped.
pub(crate) struct DevServer {
    pub url: String,
    _serving: JoinSet<io::Result<()>>,
}

impl DevServer {
    pub async fn start() -> io::Result<Self> {
        let status = async |Path(code): Path<u16>| {
            let code = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_REQUEST);
            (
                code,
                Json(json!({"status": if code.is_success() { "ok" } else { "unavailable" }})),
            )
        };
        let resource = async |Path(name): Path<String>| {
            Json(json!({"name": name, "ready": true, "status": "active"}))
        };
        let only_own = async |request: Request, next: Next| {
            if request
                .uri()
                .authority()
                .is_some_and(|authority| authority != NAME)
            {
                return (
                    StatusCode::BAD_GATEWAY,
                    "with --dev-server, no other server is reached by plain HTTP",
                )
                    .into_response();
            }
            next.run(request).await
        };
        let routes = Router::new()
            .route("/health", get(async || Json(json!({"status": "ok"}))))
            .route("/status/{code}", get(status))
            .route("/auth/token", post("dev-token-abc123"))
            .route("/resources/{name}", get(resource))
            .layer(middleware::from_fn(only_own));

        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let mut serving = JoinSet::new();
        serving.spawn(async move { axum::serve(listener, routes).await });
        Ok(Self {
            url,
            _serving: serving,
        })
    }
}
