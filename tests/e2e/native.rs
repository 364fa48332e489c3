//! `examples/native`: a Rust program's own reconciler under the kordinator.

use std::process::Command;

use crate::harness::*;

#[test]
fn a_native_reconciler_gets_pools_health_and_metrics_beside_yaml_and_wasm() {
    let lab = Lab::new("native");
    lab.example("native");
    lab.install(&lab.path("crds.yaml"));
    lab.kubeconfig("konsort", None);
    let mut program = Command::new(build_folder().join("native-operator"));
    program
        .env("KUBECONFIG", lab.path("konsort.kubeconfig"))
        .env("KONSORT_CACHE", lab.path("cache"))
        .env("LISTEN", "127.0.0.1:0");
    let host = Host::spawn(program, &lab).ready();

    lab.put("Project", "billing", json!({"team": "platform"}));
    lab.put("Team", "platform", json!({"members": []}));
    lab.failing("Team", "platform", "a team needs at least one member");
    let waiting = host.wait_state("project", "pending");
    assert_eq!(waiting["reason"], "waiting for team to be healthy");
    assert_eq!(lab.get("ConfigMap", "billing-plan"), None);

    run(lab
        .cluster
        .kubectl()
        .args(["apply", "-n", "native", "-f"])
        .arg(lab.path("crs.yaml")))
    .ok();
    let roster = json!({"data": {"members": "lead\non-call"}});
    lab.wait_for("ConfigMap", "platform-roster", roster.clone());
    lab.wait_for("ConfigMap", "billing-plan", json!({"data": {"seats": "2"}}));
    host.wait_for("/katalog/team", json!({"state": "healthy", "workers": 4}));
    assert_has(
        &host.route("/metrics").1,
        r#"controller_workers_active{crd="team"} 4"#,
    );

    lab.delete("ConfigMap", "platform-roster");
    lab.wait_for("ConfigMap", "platform-roster", roster);

    // The cache is empty, so the program must compile this plugin in a child of its own.
    let import = "      imports: [{motif: cache}]\n      dependsOn:";
    lab.edit("katalog.yaml", "      dependsOn:", import);
    lab.wait("StatefulSet", "billing-cache", |_| true);
}

#[test]
fn the_example_is_under_a_hundred_lines() {
    let source = std::fs::read_to_string(project("examples/native/src/main.rs")).unwrap();
    assert!(source.lines().count() < 100);
}
