//! `external`, and `cross` with a `source`, against servers of the test's own.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use axum::{
    Router,
    http::{HeaderMap, Method, StatusCode, Uri, header::LOCATION},
    response::IntoResponse,
};
use parking_lot::Mutex;

use crate::harness::*;

/// Answers each request with a description of it, and remembers its method and its path.
struct Echo {
    address: String,
    status: Arc<AtomicU16>,
    heard: Arc<Mutex<Vec<String>>>,
}

impl Echo {
    fn start() -> Self {
        let (status, heard) = (
            Arc::new(AtomicU16::new(200)),
            Arc::new(Mutex::new(Vec::new())),
        );
        let (own_status, own_heard) = (status.clone(), heard.clone());
        let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: String| {
            own_heard.lock().push(format!("{method} {}", uri.path()));
            if let Some(other) = uri.path().strip_prefix("/to/") {
                return (StatusCode::FOUND, [(LOCATION, format!("http://{other}/"))])
                    .into_response();
            }
            let header = |name: &str| headers.get(name).map(|value| value.to_str().unwrap());
            let echo = json!({"padding": "x".repeat(5000), "sent": body, "bearer": header("authorization"), "zkey": header("x-key")});
            (
                StatusCode::from_u16(own_status.load(Ordering::SeqCst)).unwrap(),
                echo.to_string(),
            )
                .into_response()
        };
        Self {
            address: serve(Router::new().fallback(answer)),
            status,
            heard,
        }
    }

    fn count(&self, request: &str) -> usize {
        self.heard
            .lock()
            .iter()
            .filter(|heard| *heard == request)
            .count()
    }
}

#[test]
fn calls_see_each_other_carry_their_credentials_and_are_cached_apart() {
    let echo = Echo::start();
    let entry = r#"
        resync: 1s
        validation:
          external: [{name: early, url: "http://ECHO/early", auth: {env: KEY, header: X-Key}}]
          rules: [{field: external.early.status, equals: "200"}]
        operatorBox:
          onReconcile:
            external:
              - {name: login, url: "http://ECHO/login", method: POST, body: "{{ .metadata.name }}", cacheFor: 1h}
              - {name: next, url: "http://ECHO/next", token: "{{ .external.login.sent }}"}
              - {name: stored, url: "http://ECHO/stored", auth: {secretRef: {name: api, namespace: $NAME, key: token}}}
              - {name: never, url: "http://ECHO/never", when: [{field: spec.missing}]}
            configMaps:
              - data:
                  all: "{{ .external.early.zkey }}, {{ .external.next.bearer }}, {{ .external.never.called }}"
                  stored: '{{ eq .external.stored.bearer "Bearer hunter2" }}'
                  length: "{{ len .external.next.body }}""#;
    let lab = Lab::new("outside-calls");
    lab.apply(
        json!({"kind": "Secret", "metadata": {"name": "api"}, "stringData": {"token": "hunter2"}}),
    );
    lab.define("Thing", json!({}))
        .thing(&entry.replace("ECHO", &echo.address));
    let mut command = konsort();
    command.env("KEY", "key");
    let host = Host::start(command, &lab, &lab.kubeconfig("konsort", None)).ready();

    for name in ["a", "b"] {
        lab.put("Thing", name, json!({}));
        let data = json!({"all": format!("key, Bearer {name}, false"), "stored": "true", "length": "4096"});
        lab.wait_for(
            "ConfigMap",
            &format!("{name}-config"),
            json!({"data": data}),
        );
    }
    host.resyncs(2);

    assert_eq!(
        (echo.count("POST /login"), echo.count("GET /never")),
        (2, 0)
    );
    assert!(!host.log().contains("hunter2"));
}

#[test]
fn an_outage_prunes_nothing_and_is_not_cached() {
    let echo = Echo::start();
    let entry = r#"
        resync: 1s
        operatorBox:
          onReconcile:
            external:
              - {name: health, url: "http://ECHO/", continueOnError: true}
              - {name: needed, url: "http://ECHO/needed", cacheFor: 1h, when: [{field: spec.needs}]}
            configMaps: [{when: [{field: external.health.status, equals: "200"}]}]
          status: {fields: [{path: error, value: "{{ .external.health.error }}"}]}"#;
    let (lab, host) = Lab::running("outage", &entry.replace("ECHO", &echo.address));
    lab.put("Thing", "a", json!({}));
    let child = lab.wait("ConfigMap", "a-config", |_| true);

    echo.status.store(503, Ordering::SeqCst);
    lab.wait_for("Thing", "a", json!({"status": {"error": "HTTP 503"}}));
    host.resyncs(2);
    assert_eq!(lab.must("ConfigMap", "a-config").uid(), child.uid());

    lab.put("Thing", "b", json!({"needs": true}));
    lab.failing("Thing", "b", "external needed: HTTP 503");
    echo.status.store(200, Ordering::SeqCst);
    lab.ready("Thing", "b");
}

#[test]
fn a_crs_text_cannot_choose_the_host() {
    let (written, other) = (Echo::start(), Echo::start());
    let port = other.address.rsplit(':').next().unwrap();
    let calling = |url: &str| {
        Folder::with(&format!(
            "operatorBox: {{onReconcile: {{external: [{{name: a, url: '{url}'}}]}}}}"
        ))
    };

    for (url, text) in [
        (
            "{{ .spec.x }}".into(),
            format!("http://{}/?token=hunter2", other.address),
        ),
        ("http://127.0.0.1{{ .spec.x }}".into(), format!(":{port}")),
        (
            format!("http://{}{{{{ .spec.x }}}}", written.address),
            format!("@{}/", other.address),
        ),
        (
            format!("http://{}/{{{{ .spec.x }}}}", written.address),
            format!("to/{}", other.address),
        ),
    ] {
        let folder = calling(&url);
        let message = folder
            .try_render(json!({"x": text}))
            .fails_with(&format!("--allow-http {}", other.address));
        assert!(!message.contains("hunter2"));
        assert_eq!(other.heard.lock().len(), 0, "{url}");

        folder
            .konsort(&format!(
                "render --cr cr.json --allow-http {} --allow-http {}",
                other.address, written.address
            ))
            .ok();
        assert_eq!(other.heard.lock().drain(..).count(), 1, "{url}");
    }
}

#[test]
fn only_a_live_run_posts() {
    let echo = Echo::start();
    let lab = Lab::new("no-posts");
    let calls = format!(
        "[{{name: a, url: 'http://{0}/'}}, {{name: b, url: 'http://{0}/', method: POST}}]",
        echo.address
    );
    lab.define("Thing", json!({})).thing(&format!(
        "operatorBox: {{onReconcile: {{external: {calls}}}}}"
    ));
    lab.put("Thing", "a", json!({}));

    lab.render(json!({}));
    assert_has(
        &lab.konsort(&format!("diff {}", lab.kubeconfig("konsort", None)))
            .stdout,
        "1 untested",
    );
    let simulation = "{apiVersion: orkestra.orkspace.io/v1, kind: Simulate, metadata: {name: a}, spec: {katalog: katalog.yaml, cr: cr.json, skipExternal: true}}";
    lab.write("simulate.yaml", simulation)
        .konsort("simulate")
        .ok();

    assert_eq!(*echo.heard.lock(), ["GET /", "GET /"]);
}

#[test]
fn other_protocols_are_refused_by_name() {
    for protocol in [
        "prometheus",
        "redis",
        "postgres",
        "mongo",
        "kafka",
        "grpc",
        "nats",
        "mqtt",
    ] {
        Folder::with(&format!("operatorBox: {{onReconcile: {{external: [{{name: a, url: x, protocol: {protocol}}}]}}}}"))
            .konsort("validate")
            .fails_with(&format!("the protocol `{protocol}` is not supported"));
    }
}

#[test]
fn cross_reads_another_host_and_tells_its_outage_from_absence() {
    let (theirs, mut their_host) = Lab::running(
        "cross-source",
        "operatorBox: {status: {fields: [{path: phase, value: Up}]}}",
    );
    let entry = r#"
        resync: 1s
        operatorBox:
          cross: [{crd: thing, as: other, selector: {namespace: cross-source}, source: {host: "http://HOST", protocol: cr}}]
          onReconcile:
            configMaps: [{data: {phase: "{{ .cross.other.status.phase }}"}, when: [{field: cross.other.found, equals: true}]}]"#;
    let lab = Lab::new("cross-reader");
    lab.define("Reader", json!({}))
        .katalog(&[("reader", &entry.replace("HOST", &their_host.address))]);
    let _host = lab.host("");
    lab.put("Reader", "a", json!({}));
    lab.ready("Reader", "a");
    assert_eq!(lab.get("ConfigMap", "a-config"), None);

    theirs.put("Thing", "a", json!({}));
    lab.wait_for("ConfigMap", "a-config", json!({"data": {"phase": "Up"}}));

    their_host.stop();
    lab.failing("Reader", "a", "cross other: cannot call");
    lab.must("ConfigMap", "a-config");
}
