//! Each grant from both sides, against servers and folders that the test makes.

use std::{
    net::{TcpListener, UdpSocket},
    sync::Arc,
};

use axum::{
    Router,
    extract::{Path, RawQuery},
    http::HeaderMap,
    response::Redirect,
    routing::get,
};
use parking_lot::Mutex;

use super::*;

fn config_map(name: &str, namespace: &str, value: &str) -> Value {
    let metadata = json!({"name": name, "namespace": namespace, "labels": {"probe": "yes"}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": value}})
}

#[test]
fn nothing_is_allowed_by_default() {
    let lab = probe_lab("ungranted", "", "");
    let _host = lab.host("");
    let server = serve(Router::new());
    lab.assert_refused(
        json!({"get": {"kind": "ConfigMap", "name": "x"}}),
        "is not in `grants.read`",
    );
    lab.assert_refused(json!({"list": "ConfigMap"}), "is not in `grants.read`");
    lab.assert_refused(
        json!({"http": format!("http://{server}/")}),
        "is not in `grants.http`",
    );
    lab.assert_refused(
        json!({"file": "katalog.yaml"}),
        "is not in a folder of `grants.files`",
    );
    lab.assert_refused(
        json!({"folder": "."}),
        "is not in a folder of `grants.files`",
    );
}

#[test]
fn wasi_gives_a_clock_and_random_numbers_and_nothing_that_was_granted_to_host_calls() {
    let (tcp, udp) = (
        TcpListener::bind("127.0.0.1:0").unwrap(),
        UdpSocket::bind("127.0.0.1:0").unwrap(),
    );
    let [tcp_port, udp_port] =
        [tcp.local_addr(), udp.local_addr()].map(|address| address.unwrap().port());
    let grants = format!("grants: {{files: [./data], http: ['127.0.0.1:{tcp_port}']}}");
    let lab = probe_lab("wasi", "", &format!("{grants}, limits: {{timeout: 60s}}"));
    lab.write_bytes("probe.wasm", &python_plugin("tests/e2e/files/wasi.py"))
        .write_bytes("data/a", b"");
    // Compiling Python can take longer than a host is given to start.
    lab.konsort("validate").ok();
    let mut command = konsort();
    command.env("WASI_TEST", "set");
    let _host = Host::start(command, &lab, &lab.kubeconfig("konsort", None)).ready();
    lab.put(
        "Thing",
        "a",
        json!({"folder": lab.path("data"), "tcp": tcp_port, "udp": udp_port}),
    );
    assert_includes(
        &lab.ready("Thing", "a")["status"],
        json!({
            "hasClock": true,
            "hasRandom": true,
            "variable": "unset",
            "folder": "FileNotFoundError",
            "tcp": "PermissionError",
            "udp": "PermissionError",
        }),
    );
}

#[test]
fn reads_are_granted_by_kind_and_namespace_and_a_change_requeues_the_reader() {
    let lab = probe_lab(
        "reads",
        "resync: 1h",
        "grants: {read: [{kind: ConfigMap}], namespaces: [reads-y*]}",
    );
    for namespace in ["reads", "reads-yes", "reads-no"] {
        lab.apply(json!({"kind": "Namespace", "metadata": {"name": namespace}}));
        lab.apply(config_map(namespace, namespace, "one"));
    }
    let _host = lab.host("");
    let read =
        |kind: &str, name: &str| json!({"get": {"kind": kind, "namespace": name, "name": name}});
    lab.assert_refused(
        read("Secret", "reads"),
        "Secret (v1) is not in `grants.read`",
    );
    lab.assert_refused(
        read("ConfigMap", "reads-no"),
        "the namespace reads-no is not in `grants.namespaces`",
    );
    assert_eq!(
        lab.ask(json!({"list": "ConfigMap"})).unwrap(),
        r#"["reads","reads-yes"]"#
    );
    assert_eq!(
        lab.ask(read("ConfigMap", "reads-yes")).unwrap(),
        r#"{"value":"one"}"#
    );
    lab.apply(config_map("reads-yes", "reads-yes", "two"));
    lab.wait_for(
        "ConfigMap",
        "a",
        json!({"data": {"result": r#"{"value":"two"}"#}}),
    );
}

#[test]
fn a_plan_that_oversteps_is_refused_whole() {
    let lab = probe_lab("plans", "", "grants: {namespaces: [plans-yes]}");
    lab.apply(json!({"kind": "Namespace", "metadata": {"name": "plans-yes"}}));
    let _host = lab.host("");
    let allowed = config_map("allowed", "plans-yes", "");
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "x"}});
    lab.assert_refused(
        json!({"plan": [allowed, secret]}),
        "Secret (v1) is not in `managedResources`",
    );
    lab.assert_refused(
        json!({"plan": [allowed, config_map("x", "default", "")]}),
        "`grants.namespaces`",
    );
    lab.assert_refused(
        json!({"patch": {"metadata": {"finalizers": []}}}),
        "a patch may change only the spec",
    );
    assert!(
        lab.writes()
            .iter()
            .all(|write| write.resource != "configmaps")
    );

    lab.ask(json!({"plan": [allowed]})).unwrap();
    lab.must("ConfigMap", "plans-yes/allowed");
    lab.ask(json!({"patch": {"metadata": {"labels": {"tier": "gold"}}}}))
        .unwrap();
    assert_eq!(lab.must("Thing", "a").label("tier"), Some("gold"));

    // A motif's kinds come with the motif, and its Secrets come back without their values.
    lab.ask(json!({"render": "cache"})).unwrap();
    lab.wait_for(
        "ConfigMap",
        "a",
        json!({"data": {"children": "[null,null]"}}),
    );
    assert_eq!(
        secret_value(&lab.must("Secret", "a-cache-app"), "password").len(),
        32
    );
}

#[test]
fn a_child_is_removed_only_in_a_granted_namespace() {
    let lab = probe_lab("removals", "", "");
    let entry = "
        operatorBox:
          reconciler:
            hooks:
              plugin: ./probe.wasm
              managedResources: [{kind: ConfigMap}]
              grants: {namespaces: [removals-yes]}
          onReconcile:
            configMaps:
              - {name: removals-no, namespace: removals-no}
              - {name: removals-yes, namespace: removals-yes, when: [{field: spec.act.remove, notEquals: removals-yes}]}";
    for namespace in ["removals-yes", "removals-no"] {
        lab.apply(json!({"kind": "Namespace", "metadata": {"name": namespace}}));
    }
    lab.katalog(&[("thing", entry)]);
    let _host = lab.host("");
    lab.ask(json!({"calls": 0})).unwrap();
    lab.assert_refused(
        json!({"remove": "removals-no"}),
        "the namespace removals-no is not in `grants.namespaces`",
    );
    lab.must("ConfigMap", "removals-no/removals-no");
    lab.must("ConfigMap", "removals-yes/removals-yes");
    lab.ask(json!({"remove": "removals-yes"})).unwrap();
    until("the child is gone", || {
        lab.get("ConfigMap", "removals-yes/removals-yes").is_none()
    });
}

#[test]
fn http_reaches_granted_hosts_alone_and_each_redirect_is_checked() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let [first, second, third] = ["first", "second", "third"].map(|name| {
        let heard = heard.clone();
        let whoami = async move |headers: HeaderMap| {
            heard.lock().push(name);
            format!("{name} {}", headers.contains_key("authorization"))
        };
        serve(
            Router::new()
                .route("/", get(whoami))
                .route(
                    "/to",
                    get(async |RawQuery(url): RawQuery| Redirect::to(&url.unwrap())),
                )
                .route("/loop", get(async || Redirect::to("/loop")))
                .route(
                    "/size/{size}",
                    get(async |Path(size): Path<usize>| "x".repeat(size)),
                ),
        )
    });
    let grants = format!("grants: {{http: ['{first}', '{second}']}}, limits: {{timeout: 60s}}");
    let lab = probe_lab("http", "", &grants);
    let _host = lab.host("");
    let call = |rest: &str| json!({"http": format!("http://{first}{rest}")});
    assert_eq!(lab.ask(call("/")).unwrap(), "10 bytes: first true");
    assert_eq!(
        lab.ask(call(&format!("/to?http://{second}/"))).unwrap(),
        "12 bytes: second false"
    );
    lab.assert_refused(
        json!({"http": format!("http://{third}/")}),
        &format!("{third} is not in `grants.http`"),
    );
    lab.assert_refused(
        call(&format!("/to?http://{third}/")),
        &format!("{third} is not in `grants.http`"),
    );
    lab.assert_refused(call("/loop"), "over 5 redirects");
    assert_has(&lab.ask(call("/size/4194304")).unwrap(), "4194304 bytes");
    lab.assert_refused(call("/size/4194305"), "over the limit of 4 MiB");
    assert!(!heard.lock().contains(&"third"));
}

#[test]
fn files_are_read_inside_granted_folders_alone() {
    let lab = probe_lab(
        "files",
        "",
        "grants: {files: [./data]}, limits: {timeout: 60s}",
    );
    lab.write_bytes("data/sub/a.txt", b"inside")
        .write_bytes("data-private/b.txt", b"outside");
    lab.write_bytes("data/most", &[b'x'; 4 << 20])
        .write_bytes("data/over", &vec![0; (4 << 20) + 1]);
    std::os::unix::fs::symlink("../data-private/b.txt", lab.path("data/link")).unwrap();
    let _host = lab.host("");
    assert_eq!(
        lab.ask(json!({"file": "data/sub/a.txt"})).unwrap(),
        "6 bytes: inside"
    );
    assert_eq!(
        lab.ask(json!({"folder": "./data"})).unwrap(),
        "link,most,over,sub"
    );
    assert_has(
        &lab.ask(json!({"file": "data/most"})).unwrap(),
        "4194304 bytes",
    );
    lab.assert_refused(json!({"file": "data/over"}), "at most 4 MiB");
    lab.assert_refused(
        json!({"file": "data-private/b.txt"}),
        "is not in a folder of `grants.files`",
    );
    lab.assert_refused(json!({"file": "data/../data-private/b.txt"}), "led outside");
    lab.assert_refused(json!({"file": "data/link"}), "led outside");
}

#[test]
fn hooks_add_their_plan_to_the_templates() {
    let folder = Folder::with(
        "
        operatorBox:
          reconciler: {hooks: {plugin: ./probe.wasm, managedResources: [{kind: ConfigMap}]}}
          onReconcile: {serviceAccounts: [{}]}",
    );
    folder.write_bytes("probe.wasm", &probe(0, "good"));
    assert_eq!(
        folder.render(json!({})).names(),
        ["ServiceAccount/a-sa", "ConfigMap/a"]
    );
}
