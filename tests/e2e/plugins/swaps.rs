//! New revisions: shadow runs, refusals, canaries, and `konsort diff`.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

/// A lab whose CRs have all been reconciled by version 0 of the probe.
fn settled(name: &str, reconciler: &str, count: usize) -> (Lab, Host) {
    let lab = probe_lab(name, reconciler, "");
    (0..count).for_each(|n| drop(lab.put("Thing", &format!("t{n}"), json!({}))));
    let host = lab.host("");
    lab.all_ready("Thing", count);
    (lab, host)
}

fn assert_serving(lab: &Lab, version: &str, value: &str) {
    lab.put("Thing", "t0", json!({"value": value}));
    let map = lab.wait_for(
        "ConfigMap",
        "t0",
        json!({"data": {"value": json!(value).to_string()}}),
    );
    assert_eq!(map["data"]["version"], version);
    lab.ready("Thing", "t0");
}

#[test]
fn twenty_swaps_under_steady_changes_lose_no_update() {
    let (lab, host) = settled("twenty", "workers: 4, resync: 1h", 5);
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        // Each edit is awaited, and there is no resync within the test's patience to hide a lost one.
        let editor = scope.spawn(|| {
            let edits = (0..)
                .take_while(|_| !is_done.load(Ordering::Relaxed))
                .inspect(|n| {
                    let name = format!("t{}", n % 5);
                    lab.put("Thing", &name, json!({"value": n}));
                    lab.wait_for(
                        "ConfigMap",
                        &name,
                        json!({"data": {"value": n.to_string()}}),
                    );
                });
            edits.count()
        });
        let swaps = scope.spawn(|| {
            for version in 1..=20 {
                lab.write_bytes("probe.wasm", &probe(version, "good"));
                until("every CR is on the new version", || {
                    lab.on_version(version) == 5
                });
            }
        });
        let swapped = swaps.join();
        is_done.store(true, Ordering::Relaxed);
        assert!(swapped.is_ok() && editor.join().unwrap() >= 20);
    });
    lab.all_ready("Thing", 5);
    assert_has(
        &host.route("/metrics").1,
        r#"konsort_revisions_total{result="promoted",step=""} 20"#,
    );
    assert!(
        lab.writes()
            .iter()
            .all(|write| write.verb != "delete" && write.resource != "events")
    );
}

#[test]
fn a_bad_plugin_is_refused_while_the_old_one_serves_also_in_a_new_pod() {
    let (lab, mut host) = settled("refusals", "", 2);
    let serving = host.json("/katalog/thing")["revision"]["digest"].take();
    let cases = [
        (
            probe(1, "good")[..50_000].to_vec(),
            "load",
            "cannot compile it",
        ),
        (
            b"\0asm\x0d\0\x01\0".to_vec(),
            "load",
            "exports neither world",
        ),
        (
            plugin("examples/search/plugin"),
            "load",
            "it is a motif, but a reconciler is needed",
        ),
        (
            edited(probe(1, "good"), "@1.0.0", "@1.1.0"),
            "load",
            "@1.1.0, and this host has konsort:plugin@1.0.0",
        ),
        (probe(1, "fail"), "shadow", "this build always fails"),
    ];
    for (bytes, step, reason) in cases {
        lab.write_bytes("probe.wasm", &bytes);
        assert_eq!(host.refusal(reason)["step"], step);
        assert_serving(&lab, "00", reason);
    }
    let refused = host.json("/katalog/thing")["revision"]["refused"].take();
    let digests = format!(r#"refused={},serving={serving}"#, refused["digest"]);
    assert_has(&host.route("/metrics").1, &digests);
    let event = format!(
        "{} was refused, and {} keeps serving",
        refused["digest"].text(),
        serving.text()
    );
    until("an Event has both digests", || {
        lab.list("Event")
            .iter()
            .any(|all| all["message"].text().contains(&event))
    });

    for (bytes, reason) in [
        (probe(1, "fail"), "always fails"),
        (b"\0asm".to_vec(), "not a Wasm component"),
    ] {
        host.kill();
        lab.write_bytes("probe.wasm", &bytes);
        let mut command = konsort();
        command.env("KONSORT_CACHE", lab.path(&format!("empty-{}", bytes.len())));
        host = Host::start(command, &lab, &lab.kubeconfig("konsort", None));
        host.refusal(reason);
        assert_serving(&lab, "00", reason);
    }
    lab.write_bytes("probe.wasm", &probe(2, "good"));
    until("the mended plugin serves", || lab.on_version(2) == 2);
}

#[test]
fn a_revision_that_would_delete_too_much_waits_to_be_accepted() {
    let (lab, host) = settled("deletes", "", 12);
    lab.write_bytes("probe.wasm", &probe(1, "none"));
    let refused = host.refusal("it would delete 12 of 12 children, and `rollout.maxDeletes` is 10");
    lab.thing(&probed("rollout: {maxDeletes: 11}", ""));
    host.refusal("`rollout.maxDeletes` is 11");
    assert_eq!(lab.on_version(0), 12);
    lab.thing(&probed(
        &format!("rollout: {{accept: {}}}", refused["digest"]),
        "",
    ));
    until("the children are pruned", || lab.on_version(0) == 0);
}

#[test]
fn an_edited_katalog_is_refused_for_a_dry_run_a_right_or_a_contract() {
    let entry = |blocks: &str| format!("operatorBox: {{onReconcile: {{{blocks}}}}}");
    let lab = Lab::new("shadow");
    lab.define("Thing", json!({}))
        .thing(&entry("configMaps: [{}]"));
    let rights = json!({
        "apiGroups": ["", "shadow.test"],
        "resources": ["configmaps", "events", "things", "things/status"],
        "verbs": ["*"],
    });
    lab.restrict(json!([rights]));
    let host = lab.host("--namespace shadow");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    let writes = || {
        lab.writes()
            .iter()
            .filter(|write| write.resource != "events")
            .count()
    };
    let before = writes();
    lab.thing(&entry("configMaps: [{data: {'not a key': x}}]"));
    host.refusal("a valid config key");
    lab.thing(&entry("configMaps: [{}], secrets: [{data: {a: b}}]"));
    host.refusal("this host lacks the right to create secrets");
    assert_eq!(writes(), before);

    let lab = Lab::new("contract");
    lab.define("Thing", json!({}))
        .thing("imports: [{motif: ./search.wasm}]");
    lab.write_bytes("search.wasm", &plugin("examples/search/plugin"));
    let host = lab.host("");
    host.wait_state("thing", "started");
    lab.write_bytes(
        "search.wasm",
        &edited(plugin("examples/search/plugin"), "MEILI_URL", "MEILI_URI"),
    );
    host.refusal("it changes the released contract of `search`");
}

#[test]
fn a_cr_that_needs_http_is_untested_and_not_failed() {
    let server = serve(axum::Router::new().fallback(async || "hello"));
    let lab = probe_lab("untested", "", &format!("grants: {{http: ['{server}']}}"));
    let host = lab.host("");
    lab.ask(json!({"http": format!("http://{server}/")}))
        .unwrap();
    let diff = lab.konsort(&format!("diff {}", lab.kubeconfig("konsort", None)));
    assert_has(&diff.stdout, "1 untested, 0 failing");
    assert_eq!(diff.code, Some(1));
    lab.write_bytes("probe.wasm", &probe(1, "good"));
    until("the new version serves", || lab.on_version(1) == 1);
    assert!(host.lines().iter().any(|line| line["untested"] == 1));
}

#[test]
fn a_canary_moves_a_stable_subset_and_prunes_nothing_until_it_is_promoted() {
    let canary = |bake: &str| format!("rollout: {{canary: 20%, bake: {bake}}}");
    let (lab, host) = settled("canary", &canary("1h"), 10);
    let members = |version: u32| {
        lab.write_bytes("probe.wasm", &probe(version, "good"));
        until("the canary runs", || lab.on_version(version) == 2);
        let moved = lab
            .list("ConfigMap")
            .into_iter()
            .filter(|map| map["data"]["version"] == format!("0{version}"));
        moved.map(|map| map.name().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(members(1), members(2));
    assert_eq!(lab.on_version(0), 8);

    let running = || host.json("/katalog/thing")["revision"]["canary"].take();
    let earlier = running();
    lab.write_bytes("probe.wasm", &probe(3, "none"));
    until("a canary that plans nothing runs", || {
        ![&earlier, &Value::Null].contains(&&running())
    });
    host.wait_for(
        "/katalog/thing",
        json!({"queueDepth": 0, "workersActive": 0}),
    );
    assert!(lab.writes().iter().all(|write| write.verb != "delete"));

    lab.thing(&probed(&canary("1s"), ""));
    until("it is promoted, and prunes", || {
        lab.on_version(0) + lab.on_version(2) == 0
    });
}

#[test]
fn a_canary_that_fails_on_apply_is_rolled_back() {
    let (lab, mut host) = settled("rollback", "rollout: {canary: 10%, bake: 1h}", 10);
    lab.write_bytes("probe.wasm", &probe(1, "live"));
    assert_eq!(
        host.refusal("its canary failed on Thing rollback/t")["step"],
        "canary"
    );
    lab.all_ready("Thing", 10);
    let failed = || {
        lab.writes()
            .iter()
            .filter(|write| write.code == 422)
            .map(|write| write.name.clone())
            .collect()
    };
    let names: Vec<_> = failed();
    assert_eq!(
        (
            lab.on_version(0),
            names.iter().all(|name| *name == names[0])
        ),
        (10, true)
    );

    // A restart does not try it again.
    host.stop();
    let host = lab.host("");
    let refused = host.refusal("its canary failed");
    assert_eq!(failed(), names);

    lab.thing(&probed(
        &format!("rollout: {{canary: 10%, accept: {}}}", refused["digest"]),
        "",
    ));
    host.wait_for(
        "/katalog/thing",
        json!({"revision": {"digest": refused["digest"], "refused": null}}),
    );
}

#[test]
fn another_cr_takes_the_place_of_a_canary_that_goes_before_it_has_passed() {
    let slow = "resync: 1h, queue: {retryBackoff: {initial: 1h, max: 1h}}";
    let lab = probe_lab(
        "redrawn",
        &format!("rollout: {{canary: 10%, bake: 1s}}, {slow}"),
        "",
    );
    let proxy = Proxy::new(&lab);
    let host = lab.start_behind(&proxy, "").ready();
    (0..2).for_each(|n| drop(lab.put("Thing", &format!("t{n}"), json!({}))));
    lab.all_ready("Thing", 2);
    let serving = || host.json("/katalog/thing")["revision"]["digest"].take();
    let old = serving();
    proxy.rule(
        |_, path| match path.contains("/configmaps/t") && !path.contains("dryRun") {
            true => Fault::Status(500),
            false => Fault::None,
        },
    );
    lab.write_bytes("probe.wasm", &probe(1, "good"));
    let struggling = || {
        let found = eventually("a canary fails", || {
            lab.list("Thing").into_iter().find(|cr| !is_ready(cr))
        });
        found.name().to_owned()
    };
    lab.delete("Thing", &struggling());
    let heir = struggling();
    assert_eq!(serving(), old);
    proxy.heal();
    lab.put("Thing", &heir, json!({"value": "again"}));
    until("it is promoted", || serving() != old);
}

#[test]
fn diff_shows_each_change_hides_secrets_and_has_kubectls_exit_codes() {
    let entry = |word: &str, more: &str| {
        let secret = format!("secrets: [{{data: {{same: kept-value, token: {word}-value}}}}]");
        format!(
            "operatorBox: {{onReconcile: {{configMaps: [{{data: {{word: {word}}}}}], {secret}, {more}}}}}"
        )
    };
    let (lab, mut host) = Lab::running("diff", &entry("old", "serviceAccounts: [{}]"));
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    host.stop();
    let (command, writes) = (
        format!("diff {}", lab.kubeconfig("konsort", None)),
        lab.writes().len(),
    );
    assert_has(
        &lab.konsort(&command).ok(),
        "1 CRs: 0 to create, 0 to change, 0 to delete",
    );

    let ran = lab
        .thing(&entry("new", "services: [{port: 80}]"))
        .konsort(&command);
    assert_eq!(ran.code, Some(1));
    for part in [
        "change ConfigMap diff/a-config (of Thing diff/a)",
        "-  word: old\n+  word: new\n",
        "   same: (hidden)\n-  token: (hidden)\n+  token: (hidden, new value)\n",
        "1 to create, 2 to change, 1 to delete",
    ] {
        assert_has(&ran.stdout, part);
    }
    assert!(
        ["-value", "bmV3LXZhbHVl", "b2xkLXZhbHVl"]
            .iter()
            .all(|value| !ran.stdout.contains(value))
    );
    let mut coloured = konsort();
    coloured
        .current_dir(lab.path(""))
        .env_remove("NO_COLOR")
        .env("CLICOLOR_FORCE", "1");
    assert_has(
        &run(coloured.args(command.split(' '))).stdout,
        "\x1b[32m+  word: new",
    );

    let ran = lab
        .thing("validation: {rules: [{field: spec.team, message: name a team}]}")
        .konsort(&command);
    assert!(
        ran.code == Some(1) && ran.stdout.starts_with("deny Thing diff/a: name a team\n"),
        "{ran:?}"
    );
    assert_eq!(
        lab.thing(&entry("new", "services: [{port: 0}]"))
            .konsort(&command)
            .code,
        Some(2)
    );
    assert_eq!(lab.writes().len(), writes);
}
