//! The Control Center's files. They are written by hand, and need no build.

use axum::{
    Router,
    http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    routing::get,
};

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: &[(&str, &str, &str)] = &[
    (
        "/",
        "text/html; charset=utf-8",
        include_str!("../page/index.html"),
    ),
    (
        "/page/style.css",
        "text/css; charset=utf-8",
        include_str!("../page/style.css"),
    ),
    (
        "/page/icon.svg",
        "image/svg+xml",
        include_str!("../page/icon.svg"),
    ),
    ("/page/main.js", SCRIPT, include_str!("../page/main.js")),
    ("/page/dom.js", SCRIPT, include_str!("../page/dom.js")),
    ("/page/graph.js", SCRIPT, include_str!("../page/graph.js")),
    ("/page/views.js", SCRIPT, include_str!("../page/views.js")),
];
/// No outside request, no inline script, and no string that becomes markup.
const POLICY: &str =
    "default-src 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES
        .iter()
        .fold(Router::new(), |routes, &(path, kind, text)| {
            let headers = [
                (CONTENT_TYPE, kind),
                (CONTENT_SECURITY_POLICY, POLICY),
                (X_CONTENT_TYPE_OPTIONS, "nosniff"),
                (CACHE_CONTROL, "no-cache"),
            ];
            routes.route(path, get((headers, text)))
        })
}
