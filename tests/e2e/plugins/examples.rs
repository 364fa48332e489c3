//! The examples do what they say.

use super::*;

/// A lab with an example's CRDs and files.
fn example(name: &str) -> Lab {
    let lab = Lab::new(&format!("example-{name}"));
    lab.example(name);
    lab.install_generated("");
    lab
}

#[test]
fn a_shop_gets_its_cache_from_a_motif_and_a_status_page_is_all_wasm() {
    let lab = example("shop");
    let _host = lab.host("");
    lab.put("Shop", "books", json!({"image": "shop"}));
    lab.wait("Shop", "books", is_reconciled);
    assert!(selects(
        &lab.must("Service", "books-sessions"),
        &lab.must("StatefulSet", "books-sessions")
    ));
    let secret = lab.must("Secret", "books-sessions-app");
    let url = format!(
        "redis://default:{}@books-sessions.example-shop.svc:6379/0",
        secret_value(&secret, "password")
    );
    assert_eq!(secret_value(&secret, "url"), url);
    assert_has(
        &lab.must("Deployment", "books")["spec"].to_string(),
        "REDIS_URL",
    );

    lab.put(
        "StatusPage",
        "board",
        json!({"title": "Books", "deployments": ["books"]}),
    );
    lab.wait_for(
        "StatusPage",
        "board",
        json!({"status": {"summary": "0 of 1 up"}}),
    );
    lab.mark_ready("Deployment", "books");
    lab.wait_for(
        "StatusPage",
        "board",
        json!({"status": {"summary": "1 of 1 up"}}),
    );
    assert_has(
        lab.must("ConfigMap", "board")["data"]["index.html"].text(),
        "books: up",
    );
    assert!(selects(
        &lab.must("Service", "board"),
        &lab.must("Deployment", "board")
    ));
}

#[test]
fn a_release_migrates_bakes_and_goes_live() {
    let lab = example("release");
    let _host = lab.host("");
    let phase = |phase: &str| lab.wait_for("Release", "web", json!({"status": {"phase": phase}}));
    lab.put(
        "Release",
        "web",
        json!({"image": "web:2", "replicas": 3, "migrate": ["up"], "bakeSeconds": 1}),
    );
    phase("Migrating");
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    let time = "2026-01-01T00:00:00Z";
    let status = json!({"succeeded": 1, "startTime": time, "completionTime": time, "conditions": conditions});
    lab.patch_part("Job", "web-migrate-1", "status", json!({"status": status}));
    phase("Starting");
    lab.mark_ready("Deployment", "web-canary");
    phase("Live");
    assert_eq!(lab.must("Deployment", "web")["spec"]["replicas"], 3);
    lab.wait_gone("Deployment", "web-canary");
}

#[test]
fn a_plugin_in_python_reconciles() {
    let lab = example("python");
    let _host = lab.host("");
    lab.put("Subnet", "office", json!({"cidr": "192.0.2.0/26"}));
    lab.wait_for(
        "ConfigMap",
        "office",
        json!({"data": {"gateway": "192.0.2.1", "netmask": "255.255.255.192"}}),
    );
    lab.put("Subnet", "office", json!({"cidr": "nonsense"}));
    lab.failing(
        "Subnet",
        "office",
        "spec.cidr: 'nonsense' does not appear to be",
    );
}
