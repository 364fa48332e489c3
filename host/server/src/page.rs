//! The files of the Control Center and of the gateway's page. They are written by hand, and need no build.

use axum::{
    Router,
    http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    routing::get,
};

/// Each file's name and text.
macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../page/", $name)))),*]
    };
}

type Files = &'static [(&'static str, &'static str)];

const SHARED: Files = files!["style.css", "icon.svg", "dom.js", "parts.js"];
const CONTROL_CENTER: Files = files![
    "center/index.html",
    "center/main.js",
    "center/graph.js",
    "center/overview.js",
    "center/list.js",
    "center/entry.js",
    "center/resource.js",
    "center/rollout.js"
];
const SELF_SERVICE: Files = files![
    "portal/index.html",
    "portal/main.js",
    "portal/api.js",
    "portal/form.js",
    "portal/views.js"
];

/// No outside request, no inline script, and no string that becomes markup.
const POLICY: &str = "default-src 'self'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub(crate) fn control_center<S: Clone + Send + Sync + 'static>() -> Router<S> {
    routes(CONTROL_CENTER)
}

pub(crate) fn self_service() -> Router {
    routes(SELF_SERVICE)
}

fn routes<S: Clone + Send + Sync + 'static>(own: Files) -> Router<S> {
    let mut routes = Router::new();
    for &(name, text) in SHARED.iter().chain(own) {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("/".into(), "text/html; charset=utf-8"),
            Some("css") => (format!("/page/{name}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/page/{name}"), "image/svg+xml"),
            _ => (format!("/page/{name}"), "text/javascript; charset=utf-8"),
        };
        let headers = [
            (CONTENT_TYPE, kind),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
        ];
        routes = routes.route(&path, get((headers, text)));
    }
    routes
}
