//! Each limit from both sides, and what a misbehaving plugin cannot do to its host.

use std::process::Command;

use axum::{Router, routing::get};
use tokio::sync::watch;

use super::*;

#[test]
fn a_plugin_that_traps_or_loops_fails_only_its_own_cr() {
    let lab = probe_lab("traps", "workers: 4", "limits: {timeout: 1s}");
    let _host = lab.host("");
    let cases = [
        (
            "trap",
            json!("trap"),
            "the plugin probe trapped: wasm `unreachable`",
        ),
        (
            "spin",
            json!("spin"),
            "the plugin probe ran past its time limit of 1s",
        ),
        ("panic", json!({"panic": "no such tier"}), "no such tier"),
        ("transient", json!({"transient": "not yet"}), "not yet"),
    ];
    for (name, act, cause) in cases {
        lab.put("Thing", name, json!({}));
        lab.ready("Thing", name);
        lab.put("Thing", name, json!({"act": act}));
        lab.failing("Thing", name, cause);
        assert!(lab.get("ConfigMap", name).is_some(), "a failed plan pruned");
    }
    lab.put("Thing", "fine", json!({}));
    lab.ready("Thing", "fine");
    lab.put("Thing", "trap", json!({}));
    lab.ready("Thing", "trap");
}

#[test]
fn spinning_plugins_stall_neither_another_crd_nor_the_health_routes() {
    let lab = probe_lab("spinning", "", "");
    let spinning = probed("workers: 8, timeout: 1h", "limits: {timeout: 1h}");
    lab.define("Other", json!({}))
        .katalog(&[("thing", &spinning), ("other", &probed("", ""))]);
    let host = lab.host("");
    host.wait_state("thing", "started");
    (0..8).for_each(|n| drop(lab.put("Thing", &format!("t{n}"), json!({"act": "spin"}))));
    host.wait_for("/katalog/thing", json!({"workersActive": 8}));
    lab.put("Other", "b", json!({}));
    lab.ready("Other", "b");
    assert_eq!(
        (
            host.route("/health").0,
            host.json("/katalog/thing")["workersActive"].take()
        ),
        (200, json!(8))
    );
}

#[test]
fn calls_past_an_entrys_share_or_the_hosts_wait_their_turn() {
    // Each call is a request that the server holds until the gate opens.
    let gate = watch::Sender::new(false);
    let held = gate.clone();
    let hold = async move || drop(held.subscribe().wait_for(|&is_open| is_open).await);
    let server = serve(Router::new().route("/", get(hold)));
    let entry = probed(
        "workers: 40, timeout: 1h",
        &format!("grants: {{http: ['{server}']}}, limits: {{timeout: 1h}}"),
    );
    let entries = [
        ("one", "One"),
        ("two", "Two"),
        ("three", "Three"),
        ("four", "Four"),
    ];
    let lab = probe_lab("slots", "", "");
    for (_, kind) in entries {
        lab.define(kind, json!({}));
    }
    lab.katalog(&entries.map(|(name, _)| (name, &*entry)));
    let host = lab.host("");
    for ((name, kind), in_flight) in entries.into_iter().zip([32, 64, 96, 96]) {
        let spec = json!({"act": {"http": format!("http://{server}/")}});
        (0..40).for_each(|n| drop(lab.put(kind, &format!("{name}-{n}"), spec.clone())));
        host.wait_for(&format!("/katalog/{name}"), json!({"workersActive": 40}));
        until("the calls have arrived", || {
            gate.receiver_count() >= in_flight
        });
        assert_eq!(gate.receiver_count(), in_flight, "{name}");
    }
    gate.send_replace(true);
    entries.iter().for_each(|(_, kind)| lab.all_ready(kind, 40));
}

#[test]
fn memory_plan_size_handles_host_calls_and_log_lines_are_limited() {
    let lab = probe_lab("limits", "", "limits: {memory: 48Mi, timeout: 60s}");
    let host = lab.host("");
    lab.ask(json!({"allocate": 40})).unwrap();
    lab.assert_refused(
        json!({"allocate": 48}),
        "went past its memory limit of 48 MiB",
    );
    lab.ask(json!({"inflate": 512})).unwrap();
    lab.assert_refused(
        json!({"inflate": 8200}),
        "passed more than 8 MiB to the host",
    );
    lab.ask(json!({"timers": 500})).unwrap();
    lab.assert_refused(json!({"timers": 501}), "held more than 1000 WASI handles");
    lab.ask(json!({"calls": 1000})).unwrap();
    lab.assert_refused(json!({"calls": 1001}), "made more than 1000 host calls");

    let logged = |start: &str| {
        host.lines()
            .into_iter()
            .find(|line| line["message"].text().starts_with(start))
    };
    lab.ask(json!({"log": 100})).unwrap();
    assert_eq!(
        logged("probe line 99 x").unwrap()["message"].text().len(),
        1024
    );
    assert_eq!(logged("dropped"), None);
    lab.ask(json!({"log": 5000})).unwrap();
    assert!(
        logged("dropped this call's log past 100 lines").is_some()
            && logged("probe line 100 ").is_none()
    );
}

#[test]
fn values_cross_the_boundary_with_their_digits_and_types() {
    let lab = probe_lab("digits", "", r#"args: {echo: "{{ .spec.value }}"}"#);
    let _host = lab.host("");
    let value = json!([
        1_000_000,
        9_007_199_254_740_993_u64,
        "007",
        "1e3",
        "no",
        "{{ 1 }}\n---"
    ]);
    lab.put("Thing", "a", json!({"value": value}));
    lab.wait_for(
        "ConfigMap",
        "a",
        json!({"data": {"value": value.to_string(), "args": value.to_string()}}),
    );
}

/// A component of exactly this size, filled up with a custom section.
fn padded(mut bytes: Vec<u8>, size: usize) -> Vec<u8> {
    let length = size - bytes.len() - 6;
    let digits = (0..5).map(|at| (length >> (7 * at)) as u8 & 0x7f | if at < 4 { 0x80 } else { 0 });
    bytes.extend([0].into_iter().chain(digits).chain(*b"\x03pad"));
    bytes.resize(size, 0);
    bytes
}

#[test]
fn a_large_component_is_capped_compiled_once_and_freed() {
    let lab = probe_lab("large", "", "");
    let mut command = konsort();
    command.env("KONSORT_CACHE", lab.path("cache"));
    let host = Host::start(command, &lab, &lab.kubeconfig("konsort", None)).ready();
    lab.put("Thing", "a", json!({}));
    let builds = [1, 2].map(|version| padded(probe(version, "good"), 40 << 20));
    let swap = |round: usize| {
        lab.write_bytes("probe.wasm", &builds[round % 2]);
        until("the swap is done", || {
            lab.on_version(round as u32 % 2 + 1) == 1
        });
    };
    (0..2).for_each(swap);
    let (compiled, early) = (lab.files("cache/compiled"), host.memory("VmRSS"));
    (2..20).for_each(swap);
    assert_eq!(lab.files("cache/compiled"), compiled);
    assert!(
        host.memory("VmRSS") < early + (60 << 10),
        "{early} KiB grew to {}",
        host.memory("VmRSS")
    );
    until("only the serving plugin is mapped", || {
        let maps = host.mappings();
        compiled.keys().filter(|&name| maps.contains(name)).count() == 5
    });

    lab.write_bytes("probe.wasm", &padded(probe(3, "good"), (40 << 20) + 1));
    host.refusal("it is over the limit of 40 MiB");
}

/// Set KONSORT_TEST_CALLS for a longer run.
#[test]
fn calls_leave_nothing_behind_and_a_trap_affects_no_other() {
    let calls = std::env::var("KONSORT_TEST_CALLS").map_or(10_000, |count| count.parse().unwrap());
    let lab = probe_lab(
        "calls",
        "workers: 2, resync: 10ms",
        "limits: {timeout: 60s}",
    );
    (0..99).for_each(|n| drop(lab.put("Thing", &format!("t{n}"), json!({}))));
    lab.put("Thing", "trap", json!({"act": "trap"}));
    let host = lab.host("");
    let after = |goal: u64| {
        (1..=10).for_each(|tenth| {
            until("the calls are made", || {
                host.reconciles("thing") >= goal * tenth / 10
            })
        });
        (host.memory("RssAnon"), host.mappings().lines().count())
    };
    let (early, late) = (after(calls / 5), after(calls));
    assert!(
        late.0 < early.0 + 4096 && late.1 < early.1 + 32,
        "{early:?} grew to {late:?}"
    );
    let failures = host
        .lines()
        .into_iter()
        .filter(|line| line["message"] == "failed");
    assert_eq!(failures.count(), 1);
    lab.all_ready("Thing", 99);
}

#[test]
fn with_little_address_space_plugins_still_run() {
    let lab = probe_lab("cramped", "", "");
    let mut command = Command::new("sh");
    command
        .args(["-c", r#"ulimit -v 16777216 && exec "$@""#, "sh"])
        .arg(konsort().get_program());
    let host = Host::start(command, &lab, &lab.kubeconfig("konsort", None));
    lab.ask(json!({"allocate": 32})).unwrap();
    lab.assert_refused(json!({"allocate": 64}), "memory limit of 64 MiB");
    assert_has(&host.log(), "plugins are allocated on demand");
}
