//! What a Simulate file can assert and play, and how `konsort simulate` reports it.

use std::fs;

use crate::harness::*;

const ENTRY: &str = r#"
    validation: {rules: [{field: spec.image, notSuffix: ":latest", message: pin the image}]}
    operatorBox:
      lookup: [{as: flags, kind: ConfigMap, name: flags}]
      onReconcile:
        secrets: [{name: key, once: true, rotateAfter: 30d, data: {key: "{{ randomHex 8 }}", user: app}}]
        deployments:
          - {name: web, image: "{{ .spec.image }}", env: {MODE: "{{ .lookup.flags.data.mode }}"}, restartOn: [other]}
      status:
        ready: children
        fields: [{path: image, value: "{{ .spec.image }}"}]"#;

fn operator() -> Folder {
    let folder = Folder::with(ENTRY);
    let resource = folder.resource("Thing", "a", json!({"image": "web:1"}));
    folder.write("cr.yaml", &resource.to_string());
    folder
}

fn write_simulation(folder: &Folder, file: &str, keys: &str) {
    let up = "../".repeat(file.matches('/').count());
    let head = format!(
        "apiVersion: orkestra.orkspace.io/v1\nkind: Simulate\nmetadata: {{name: '{file}'}}\n\
         spec:\n  katalog: {up}katalog.yaml\n  cr: {up}cr.yaml\n"
    );
    folder.write(file, &(head + &indent(keys, 2)));
}

fn simulate(keys: &str) -> Ran {
    let folder = operator();
    write_simulation(&folder, "simulate.yaml", keys);
    folder.konsort("simulate")
}

#[track_caller]
fn assert_fails(keys: &str, message: &str) {
    let ran = simulate(keys);
    assert_has(&ran.stdout, message);
    ran.fails_with("1 of 1 simulations failed");
}

#[test]
fn each_expectation_holds_when_it_is_right_and_fails_when_it_is_wrong() {
    for (expect, right, wrong, message) in [
        (
            "objects: [{kind: Deployment, metadata: {name: web}, spec: {replicas: X}}]",
            "1",
            "2",
            "-  replicas: 2\n    +  replicas: 1",
        ),
        (
            "objects: [{kind: Deployment, metadata: {name: X}}]",
            "web",
            "wbe",
            "did you mean `Deployment/web`?",
        ),
        (
            "objects: [{kind: Deployment, metadata: {name: web}, spec: {X: null}}]",
            "paused",
            "replicas",
            "Deployment/web differs",
        ),
        (
            "objects: [{kind: Secret, metadata: {name: key}, stringData: {user: X}}]",
            "app",
            "root",
            "Secret/key differs",
        ),
        (
            "noObjects: [X]",
            "Service",
            "Deployment/web",
            "did not expect",
        ),
        (
            "status: {image: 'X'}",
            "web:1",
            "web:2",
            "the status differs",
        ),
        (
            "conditions: [{type: Ready, status: 'X'}]",
            "False",
            "True",
            "the condition Ready differs",
        ),
        (
            "conditions: [{type: Reconciling, message: X}]",
            "Deployment/web",
            "Job",
            "the condition Reconciling differs",
        ),
        (
            "events: [{reason: X}]",
            "RestartSourceMissing",
            "Other",
            "expected the Event Other",
        ),
    ] {
        simulate(&format!("expect: {{{}}}", expect.replace('X', right))).ok();
        assert_fails(
            &format!("expect: {{{}}}", expect.replace('X', wrong)),
            message,
        );
    }
    assert_fails("expect: {denied: pin}", "the CR was accepted");
}

#[test]
fn steps_change_the_cr_its_children_other_objects_and_the_time() {
    simulate(
        "
        steps:
          - ready: Deployment/web
            expect: {conditions: [{type: Ready, status: 'True'}]}
          - edit: {spec: {image: 'web:2'}}
            expect: {status: {image: 'web:2'}, conditions: [{type: Ready, status: 'False'}]}
          - fail: Deployment
            expect: {conditions: [{type: Stalled, status: 'True'}]}
          - apply: [{kind: ConfigMap, metadata: {name: flags, namespace: demo}, data: {mode: fast}}]
            expect:
              objects:
                - kind: Deployment
                  metadata: {name: web}
                  spec: {template: {spec: {containers: [{env: [{name: MODE, value: fast}]}]}}}
          - delete: Deployment/web
            expect: {ops: [{verb: create, resource: deployments}]}
          - wait: 29d
            expect: {absent: [{resource: secrets}]}
          - wait: 2d
            expect: {ops: [{verb: update, resource: secrets, name: key}]}
          - edit: {spec: {image: 'web:latest'}}
            expect: {denied: pin the image, absent: [{resource: deployments}]}
          - delete: true
            expect: {noObjects: [Thing, Deployment]}",
    )
    .ok();
}

#[test]
fn a_name_that_can_mean_nothing_fails_with_the_nearest_one() {
    for (keys, near) in [
        ("expect: {absent: [{resource: deploymnets}]}", "deployments"),
        ("expect: {ops: [{resource: secrts}]}", "secrets"),
        ("expect: {noObjects: [Deploymnet]}", "Deployment"),
        ("expect: {crds: {thnig: {noErrors: true}}}", "thing"),
        ("steps: [{ready: Deployment/wbe}]", "Deployment/web"),
    ] {
        assert_fails(keys, &format!("did you mean `{near}`?"));
    }
    assert_fails("target: large", "no entry has the target `large`");
}

#[test]
fn a_folder_runs_every_simulation_and_reports_each_in_junit() {
    let folder = operator();
    write_simulation(&folder, "a.yaml", "expect: {noErrors: true}");
    write_simulation(&folder, "tests/b.yml", "expect: {status: {image: '<&>'}}");
    write_simulation(&folder, "tests/deep/c.yaml", "expect: {nosuch: true}");
    write_simulation(&folder, ".hidden/d.yaml", "expect: {nosuch: true}");

    let ran = folder.konsort("simulate . --junit report.xml");

    assert_has(&ran.stdout, "a.yaml passed\ntests/b.yml failed");
    ran.fails_with("2 of 3 simulations failed");
    let report = fs::read_to_string(folder.path("report.xml")).unwrap();
    assert_has(&report, r#"tests="3" failures="1" errors="1""#);
    assert_has(&report, "&lt;&amp;&gt;");

    Folder::with("")
        .konsort("simulate .")
        .fails_with("there is no file with `kind: Simulate`");
}

#[test]
fn the_web_app_example_is_one_short_katalog_whose_tests_pass() {
    let example = project("examples/webapp");
    let katalog = fs::read_to_string(example.join("katalog.yaml")).unwrap();
    assert!(katalog.lines().count() <= 100);

    let ran = run(konsort().arg("simulate").arg(example));

    assert_eq!(ran.stderr, "", "{}", ran.stdout);
    assert_eq!(ran.ok(), "basics passed\nmigration passed\n");
}
