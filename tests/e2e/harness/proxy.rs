//! A proxy on loopback in front of the real API server, which fails in the ways that a test asks for.

use std::sync::Arc;

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::*;

/// What happens to one request.
pub enum Fault {
    None,
    /// It is answered with this status and a `Retry-After` of one second.
    Status(u16),
    /// It is never answered.
    Hang,
    /// It is carried out, and then answered with 500.
    LostAnswer,
}

/// What happens to the events of watches.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    Open,
    /// They wait until the flow changes.
    Held,
    /// The watches that are open now never say anything again.
    Silenced,
    /// The watches that are open now end with 410, and what was held is lost.
    Expired,
}

type Rule = Box<dyn FnMut(&str, &str) -> Fault + Send>;

struct Shared {
    cluster: Arc<Cluster>,
    rule: Mutex<Rule>,
    flow: watch::Sender<Flow>,
}

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
    server: tokio::task::JoinHandle<()>,
}

impl Proxy {
    pub fn new(lab: &Lab) -> Self {
        let shared = Arc::new(Shared {
            cluster: lab.cluster.clone(),
            rule: Mutex::new(Box::new(|_, _| Fault::None)),
            flow: watch::Sender::new(Flow::Open),
        });
        let listener = RUNTIME
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let (url, routes) = (
            format!("http://{}", listener.local_addr().unwrap()),
            Router::new().fallback(forward).with_state(shared.clone()),
        );
        Self {
            url,
            shared,
            server: RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() }),
        }
    }

    /// Decides each request from its method and its path with the query.
    pub fn rule(&self, rule: impl FnMut(&str, &str) -> Fault + Send + 'static) {
        *self.shared.rule.lock() = Box::new(rule);
    }

    pub fn heal(&self) {
        self.rule(|_, _| Fault::None);
    }

    pub fn flow(&self, flow: Flow) {
        self.shared.flow.send_replace(flow);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.abort();
    }
}

async fn forward(State(shared): State<Arc<Shared>>, request: Request) -> Response {
    let (mut parts, body) = request.into_parts();
    let path = parts.uri.to_string();
    let fault = shared.rule.lock()(parts.method.as_str(), &path);
    match fault {
        Fault::None | Fault::LostAnswer => {}
        Fault::Hang => std::future::pending().await,
        Fault::Status(code) => {
            let status = json!({
                "kind": "Status",
                "apiVersion": "v1",
                "status": "Failure",
                "code": code,
                "message": "an injected fault",
            });
            return (
                axum::http::StatusCode::from_u16(code).unwrap(),
                [("retry-after", "1")],
                axum::Json(status),
            )
                .into_response();
        }
    }
    parts.headers.remove("host");
    let body = axum::body::to_bytes(body, usize::MAX)
        .await
        .unwrap_or_default();
    let answer = shared
        .cluster
        .client
        .request(parts.method, format!("{}{path}", shared.cluster.url))
        .headers(parts.headers)
        .body(body)
        .send()
        .await;
    let Some(answer) = answer.ok().filter(|_| !matches!(fault, Fault::LostAnswer)) else {
        return axum::http::StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    let (status, json) = (answer.status(), [("content-type", "application/json")]);
    if !path.contains("watch=true") {
        return (status, json, answer.bytes().await.unwrap_or_default()).into_response();
    }

    let events = stream::unfold(
        Some((answer.bytes_stream().boxed(), shared.flow.subscribe())),
        |state| async {
            let (mut events, mut flow) = state?;
            let mut is_held = *flow.borrow() == Flow::Held;
            loop {
                tokio::select! {
                    biased;
                    changed = flow.changed() => changed.ok()?,
                    chunk = events.next(), if !is_held => return Some((chunk?, Some((events, flow)))),
                }
                let now = *flow.borrow();
                match now {
                    Flow::Silenced => std::future::pending().await,
                    Flow::Expired => {
                        let gone = json!({
                            "type": "ERROR",
                            "object": {
                                "kind": "Status",
                                "status": "Failure",
                                "reason": "Expired",
                                "message": "too old",
                                "code": 410,
                            },
                        });
                        return Some((Ok(Bytes::from(format!("{gone}\n"))), None));
                    }
                    _ => is_held = now == Flow::Held,
                }
            }
        },
    );
    (status, json, Body::from_stream(events)).into_response()
}
