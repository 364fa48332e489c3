//! Rollouts across restarts, replicas and releases.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use super::*;

#[test]
fn every_replica_admits_by_the_accepted_revision_alone() {
    let rules = |max: u32, image: &str| {
        let rule = format!(
            "{{field: spec.size, max: {max}, message: over {max}, when: [{{field: spec.size, exists: true}}]}}"
        );
        format!(
            "validation: {{rules: [{rule}]}}\n{}",
            entry(image, "canary: 50%, bake: 1s")
        )
    };
    let serving = |port: u16| {
        format!("--leader-elect --webhook-host 127.0.0.1 --webhook-listen 127.0.0.1:{port}")
    };
    let (lab, _leader) = working("replicas", 1, &serving(0));
    lab.thing(&rules(5, "v1"));
    lab.await_rollout().ok();

    let certificate = secret_value(&lab.must("Secret", "konsort-replicas-webhook"), "tls.crt");
    let authority = reqwest::Certificate::from_pem(certificate.as_bytes()).unwrap();
    let client = reqwest::Client::builder()
        .tls_certs_only([authority])
        .no_proxy()
        .build()
        .unwrap();
    let answer = |port: u16| {
        let review = json!({"request": {"uid": "u", "object": lab.resource("Thing", "new", json!({"size": 9}))}});
        let request = client
            .post(format!("https://127.0.0.1:{port}/validate"))
            .json(&review);
        RUNTIME
            .block_on(async { request.send().await?.text().await })
            .unwrap()
    };
    let port = free_port();
    let standby = lab.host(&serving(port));

    lab.thing(&rules(3, "v2"));
    standby.wait_for("/katalog", json!({"rollout": {"phase": "stepping"}}));
    assert_has(&answer(port), "over 5");
    lab.rollout("abort").ok();
    standby.refusal("it was aborted");
    assert_has(&answer(port), "over 5");

    // This one has never had the accepted revision in its files.
    let late_port = free_port();
    let _late = lab.host(&serving(late_port));
    until("the new standby has the accepted rule", || {
        let answer = answer(late_port);
        assert!(!answer.contains("over 3"));
        answer.contains("over 5")
    });

    lab.rollout("resume").ok();
    lab.bring_up("v2", 1);
    until("both have the new rule", || {
        [port, late_port]
            .iter()
            .all(|&port| answer(port).contains("over 3"))
    });
}

#[test]
fn a_promotion_that_is_cut_short_lets_no_later_revision_skip_its_steps() {
    let (lab, mut host) = working("cut", 4, "");
    host.stop();
    let proxy = Proxy::new(&lab);
    let mut host = lab.start_behind(&proxy, "").ready();
    lab.await_rollout().ok();

    // The revision record is written, and the state record never is.
    let is_stored = Arc::new(AtomicBool::new(false));
    proxy.rule(move |method, path| match method {
        "PATCH" if path.contains("konsort-cut-revision") => {
            is_stored.store(true, Ordering::Relaxed);
            Fault::None
        }
        "PATCH" if is_stored.load(Ordering::Relaxed) => Fault::Hang,
        _ => Fault::None,
    });
    let old = lab.must("ConfigMap", "konsort-cut-revision");
    lab.thing(&entry("v2", ""));
    lab.wait("ConfigMap", "konsort-cut-revision", |record| {
        record["data"] != old["data"]
    });
    lab.thing(&entry("v3", "steps: [1], bake: 1s, deadline: 3s"));
    host.kill();

    let _host = lab.host("");
    lab.await_rollout().fails_with("its canary failed");
    lab.wait_on_image("v2", 4);
    let moved_twice = |deployment: &&Value| deployment["metadata"]["generation"] != 2;
    assert_eq!(lab.list("Deployment").iter().filter(moved_twice).count(), 1);
}

#[test]
fn a_host_that_lacks_the_accepted_revision_still_takes_steps() {
    let (lab, mut host) = working("unkept", 3, "");
    host.stop();
    // So it is with a revision that is too large to keep.
    lab.patch(
        "ConfigMap",
        "konsort-unkept-revision",
        json!({"binaryData": null}),
    );
    lab.thing(&entry("v2", "steps: [1], bake: 1s"));
    let _host = lab.host("");
    lab.wait_on_image("v2", 1);
    until("the step waits for its pod", || {
        lab.progress()["entries"][0]["awaiting"]
            .to_string()
            .contains("Deployment/")
    });
    assert_eq!(lab.touched(), 1);

    lab.bring_up("v2", 1);
    lab.bring_up("v2", 3);
    lab.await_rollout().ok();
}

#[test]
fn a_canary_that_the_first_release_rolled_back_stays_refused() {
    let (lab, mut host) = working("released", 2, "");
    lab.thing(&entry("v2", "canary: 50%"));
    let progress = lab.wait_for_step(1);
    lab.rollout("abort").ok();
    lab.await_rollout().fails_with("aborted");
    host.stop();

    // The record, with only the fields that the first release wrote.
    let stored = lab.must("ConfigMap", "konsort-released-state");
    let mut state: Value = stored["data"]["state.json"].text().parse().unwrap();
    let fields = [
        "kinds",
        "looseKinds",
        "owners",
        "contracts",
        "revision",
        "entries",
    ];
    state
        .map_at(&[])
        .retain(|key, _| fields.contains(&key.as_str()));
    state["rolledBack"] = json!([
        progress["candidate"],
        "its canary failed on Thing released/t0: invalid"
    ]);
    let record =
        json!({"metadata": {"annotations": null}, "data": {"state.json": state.to_string()}});
    lab.patch("ConfigMap", "konsort-released-state", record);

    let before = lab.list("Deployment");
    let host = lab.host("");
    let refused = host.refusal("its canary failed on Thing released/t0: invalid");
    assert_includes(
        &refused,
        json!({"step": "canary", "digest": progress["entries"][0]["digest"]}),
    );
    host.wait_state("thing", "healthy");
    assert_eq!(lab.list("Deployment"), before);
}
