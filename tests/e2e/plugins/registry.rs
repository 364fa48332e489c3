//! Plugins and Motifs from a real registry.

use super::*;

#[test]
fn a_pushed_plugin_and_motif_run_follow_their_tag_and_outlast_the_registry() {
    let lab = probe_lab("registry", "", "");
    let (server, address) = start_registry(&lab);
    let user = |login: &str, cache: &str| {
        let mut command = konsort();
        command
            .current_dir(lab.path(""))
            .env("DOCKER_CONFIG", lab.path(login))
            .env("KONSORT_CACHE", lab.path(cache));
        command
    };
    let push = |login, file: &str, name: &str| {
        run(user(login, "author").args([
            "plugin",
            "push",
            file,
            &format!("oci://{address}/{name}:1"),
        ]))
    };
    push("nobody", "probe.wasm", "probe").fails_with("cannot push");
    let pinned = push("docker", "probe.wasm", "probe").ok().trim().to_owned();
    lab.motif("piece", "resources: {serviceAccounts: [{}]}");
    push("docker", "piece.yaml", "piece").ok();

    let plugin = probed("", "").replace("./probe.wasm", &format!("'oci://{address}/probe:1'"));
    lab.katalog(&[
        ("thing", &plugin),
        (
            "other",
            &format!("imports: [{{motif: 'oci://{address}/piece:1'}}]"),
        ),
    ]);
    lab.define("Other", json!({})).put("Other", "b", json!({}));
    lab.put("Thing", "a", json!({}));
    let flags = format!("{} --tag-period 1s", lab.kubeconfig("konsort", None));
    let mut host = Host::start(user("docker", "host"), &lab, &flags);
    lab.wait("ServiceAccount", "b-sa", |_| true);
    until("the pulled plugin runs", || lab.on_version(0) == 1);
    lab.write_bytes("probe.wasm", &probe(1, "good"));
    push("docker", "probe.wasm", "probe").ok();
    until("the moved tag is followed", || lab.on_version(1) == 1);
    host.stop();

    let pull = |reference: &str| {
        run(user("docker", "reader").args(["plugin", "pull", reference, "-o", "pulled"]))
    };
    pull(&pinned).ok();
    assert!(std::fs::read(lab.path("pulled")).unwrap() == probe(0, "good"));
    pull(&format!("oci://{address}/probe@sha256:{}", "0".repeat(64))).fails_with("cannot pull");

    // The registry itself now gives other bytes than the digest stands for.
    let digest =
        run(user("", "author").args(["plugin", "inspect", "probe.wasm", "-o", "json"])).ok();
    let digest = digest.parse::<Value>().unwrap()["digest"].text()["sha256:".len()..].to_owned();
    let blob = format!(
        "registry/docker/registry/v2/blobs/sha256/{}/{digest}/data",
        &digest[..2]
    );
    lab.write_bytes(&blob, &probe(2, "good"));
    pull(&format!("oci://{address}/probe:1")).fails_with("digest");

    drop(server);
    let host = Host::start(user("docker", "host"), &lab, &flags);
    lab.put("Thing", "later", json!({}));
    lab.wait_for("ConfigMap", "later", json!({"data": {"version": "01"}}));
    assert_has(&host.log(), "using the cached copy");
}
