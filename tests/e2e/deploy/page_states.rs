//! The Control Center shows what is wrong, and nothing that is not so.

use super::{browser::Browser, *};

const ENTRY: &str = r#"
    validation: {rules: [{field: spec.broken, notExists: true, message: it is broken}]}
    operatorBox:
      preReconcile: {when: [{field: spec.gated, notExists: true}]}
      onReconcile:
        jobs: [{id: first, name: first, image: tools, when: [{field: spec.ordered}]}]
        configMaps: [{after: [first]}]"#;

#[test]
fn counts_filter_and_the_place_in_a_list_is_kept() {
    let lab = Lab::new("states");
    lab.define("Thing", json!({}))
        .define("Quiet", json!({}))
        .define("Parent", json!({}));
    let parent = "operatorBox: {onReconcile: {custom: [{apiVersion: states.test/v1, kind: Quiet, metadata: {name: inner}}]}}";
    lab.katalog(&[
        ("thing", ENTRY),
        ("quiet", "operatorBox: {status: {conditions: false}}"),
        ("parent", parent),
    ]);
    for n in 0..40 {
        lab.put(
            "Thing",
            &format!("t{n:02}"),
            json!({"broken": ([7, 21, 38].contains(&n)).then_some(true)}),
        );
    }
    lab.put("Thing", "ordered", json!({"ordered": true}));
    lab.put("Parent", "outer", json!({}));
    let mut host = lab.host("");
    lab.ready("Thing", "t00");
    lab.put("Thing", "t00", json!({"gated": true}));
    host.wait_for("/katalog/thing/cr/states/t00", json!({"state": "gated"}));
    host.wait_for(
        "/katalog/quiet/cr/states/inner",
        json!({"state": "working"}),
    );

    let browser = Browser::open(&format!("http://{}/", host.address));
    browser.choose("3 failing");
    browser.wait_for("main", "1–3 of 3");
    browser.wait_for(".counts", "1 paused");
    browser.photograph("counts");
    browser.choose("states/t21");
    browser.wait_for(".notice", "it is broken");
    browser.send("back", json!({}));
    browser.wait_for("main", "1–3 of 3");

    // The search keeps the focus while its card moves down the page, and up again.
    browser.press("/");
    for shown in ["1–25 of 43", "1–3 of 3"] {
        browser.evaluate("document.querySelector('[data-group=failing]').click()");
        browser.wait_for("main", shown);
        assert_eq!(browser.evaluate("document.activeElement.type"), "search");
    }

    browser.choose("3 failing");
    browser.press("/t");
    browser.wait_for("main", "1–25 of 43");
    browser.choose("Next");
    browser.wait_for("main", "26–43 of 43");
    browser.send("refresh", json!({}));
    browser.wait_for("main", "26–43 of 43");
    assert_eq!(
        browser.evaluate("document.querySelector('input').value"),
        "t"
    );

    // The focus stays on its CR while rows move around it.
    browser.evaluate("[...document.links].find((link) => link.text == 'states/t30').focus()");
    lab.delete("Thing", "t27");
    browser.wait_for("main", "26–42 of 42");
    assert_eq!(
        browser.evaluate("document.activeElement.textContent"),
        "states/t30"
    );

    browser.evaluate("location.hash = '#/thing/states/ordered'");
    browser.wait_for(".tree li", "waits for Job/first");
    browser.evaluate("location.hash = '#/parent/states/outer'");
    browser.choose("states/inner");
    browser.wait_for("h1", "states/inner");

    host.stop();
    browser.wait_for("#offline", "may no longer be true");
    browser.wait_for("main.stale", "states/inner");
    browser.wait_for("#summary", "no answer");
}

#[test]
fn a_rollouts_page_shows_its_steps_its_crs_and_its_refusal() {
    let entry = "operatorBox: {reconciler: {workers: 1, rollout: {steps: [1], bake: 1h}}, onReconcile: {configMaps: [{data: {v: one}}]}}";
    let (lab, host) = Lab::running("page-rollout", entry);
    for name in ["a", "b", "c"] {
        lab.put("Thing", name, json!({}));
    }
    lab.all_ready("Thing", 3);
    let browser = Browser::open(&format!("http://{}/", host.address));

    // This edit changes no plan, and is in the history all the same.
    lab.edit("katalog.yaml", "workers: 1", "workers: 2");
    until("the history has the edit", || {
        host.json("/katalog/thing")["revision"]["history"]
            .items()
            .len()
            == 2
    });

    lab.edit("katalog.yaml", "v: one", "v: two");
    browser.wait_for(".notice", "thing: step 1 of 2, on 1 of 3 CRs");
    browser.choose("See the rollout");
    browser.wait_for("[aria-current]", "step 1: rolling out");
    browser.wait_for("li a", "Thing page-rollout/");
    browser.photograph("rollout");

    lab.rollout("abort").ok();
    let refused = eventually("it is refused", || {
        Some(host.json("/health")["refused"].take()).filter(Value::is_object)
    });
    browser.wait_for(
        ".notice.degraded",
        &format!("{} serves in its place", &refused["serving"].text()[..19]),
    );
    browser.wait_for(".notice.degraded", &refused["digest"].text()[..19]);
}

#[test]
fn a_targets_plugin_is_shown_with_its_grants() {
    let lab = Lab::new("page-grants");
    let hooks = "{hooks: {plugin: ./probe.wasm, grants: {http: [api.example.com]}}}";
    lab.write_bytes("probe.wasm", &probe(1, "good"));
    lab.define("Thing", json!({}));
    lab.thing(&format!(
        "serve: {{target: {{large: {{primary: true, operatorBox: {{reconciler: {hooks}}}}}}}}}"
    ));
    let host = lab.host("");

    let browser = Browser::open(&format!("http://{}/#/thing", host.address));

    browser.wait_for("td", "large: http: api.example.com");
}

#[test]
fn any_replica_shows_who_holds_what() {
    let lab = Lab::new("page-shards");
    lab.define("Thing", json!({}))
        .thing("operatorBox: {onReconcile: {configMaps: [{}]}}");
    let hosts = lab.replicas();
    let name = lab.names_on(&hosts[2], "Thing").next().unwrap();
    lab.put("Thing", &name, json!({}));

    let browser = Browser::open(&format!("http://{}/", hosts[1].address));
    browser.wait_for(".counts", "1 working");
    browser.wait_for("main", "(this one)");
    let held = Vec::from_iter(hosts[2].shards().iter().map(u8::to_string));
    browser.wait_for("main", &held.join(", "));
    browser.photograph("shards");
    browser.choose(&format!("page-shards/{name}"));
    browser.wait_for(
        "main",
        &format!("shard {}, held by", lab.shard_of("Thing", &name, 6)),
    );
    browser.wait_for(".tree", &format!("{name}-config"));
}
