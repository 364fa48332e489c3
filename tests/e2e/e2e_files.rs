//! `konsort e2e`.

use crate::harness::*;

const CHECKS: &str = r#"
    apiVersion: orkestra.orkspace.io/v1
    kind: E2E
    metadata: {name: checks}
    spec:
      katalog: katalog.yaml
      cr: cr.json
      expect:
        - name: absence at once
          after: cr-applied
          timeout: 3s
          resources: [{kind: Deployment, name: web, namespace: $NAME, count: 0}]
        - name: children
          resources: [{kind: Deployment, namespace: $NAME, count: 1}]
          kubectl:
            get: [{kind: Thing, name: a, namespace: $NAME, field: .status.phase, equals: Up}]
            port-forward: [{service: orkestra-runtime, port: 8080, path: /health, statusCode: 200, outputContains: healthy}]
            auth: [{verb: get, resource: secrets, as: nobody, equals: "no"}]
        - name: an action runs once
          kubectl:
            patch: [{kind: Thing, name: a, namespace: $NAME, type: json, patch: [{op: add, path: /spec/list/-, value: x}]}]
            get: [{kind: Deployment, name: web, namespace: $NAME, field: .spec.replicas, equals: 2}]
        - {name: no pod is ready, timeout: 1s, resources: [{kind: Deployment, name: web, namespace: $NAME, ready: true}]}
        - {name: an error is no absence, timeout: 1s, resources: [{kind: Deploymnet, name: web, count: 0}]}
        - {name: empty text counts, timeout: 1s, commands: [{run: echo x, equals: ""}]}
        - name: a status hides no assertion
          timeout: 1s
          kubectl: {port-forward: [{service: orkestra-runtime, path: /health, statusCode: 200, outputContains: nothing}]}
        - {name: skipped, when: [{field: "{{ add 1 1 }}", equals: 3}], commands: [{run: "false"}]}
        - name: the list has one more
          commands: [{run: "kubectl get thing a -n $NAME -o jsonpath='{.spec.list}'", equals: '["a","x"]'}]
        - {name: gone, after: cr-deleted, resources: [{kind: Thing, namespace: $NAME, count: 0}]}"#;

#[test]
fn a_check_passes_only_on_evidence_and_the_run_leaves_nothing_behind() {
    // On the shared cluster, kubectl would take `Thing` for another test's kind.
    let lab = Lab::on(Cluster::without_controllers(), "e2e-file");
    lab.thing(
        "operatorBox:
           onReconcile: {deployments: [{name: web, image: web, replicas: '{{ len .spec.list }}'}]}
           status: {fields: [{path: phase, value: Up}]}",
    );
    lab.write(
        "cr.json",
        &lab.resource("Thing", "a", json!({"list": ["a"]}))
            .to_string(),
    )
    .write("e2e.yaml", CHECKS);
    let command = format!("e2e {}", lab.kubeconfig("konsort", None));

    let ran = lab.konsort(&command);

    let verdicts: Vec<_> = ran
        .stdout
        .lines()
        .filter(|line| !line.starts_with("    "))
        .map(str::trim)
        .collect();
    let expected = [
        "checks",
        "FAILED: absence at once",
        "passed: children",
        "passed: an action runs once",
        "FAILED: no pod is ready",
        "FAILED: an error is no absence",
        "FAILED: empty text counts",
        "FAILED: a status hides no assertion",
        "skipped: skipped",
        "passed: the list has one more",
        "passed: gone",
    ];
    assert_eq!(verdicts, expected, "{ran:#?}");
    ran.fails_with("5 of 9 checks failed");
    assert_eq!(
        lab.get("CustomResourceDefinition", "things.e2e-file.test"),
        None
    );
    assert_eq!(lab.get("ConfigMap", "konsort-e2e-file-state"), None);

    lab.apply(json!({"kind": "ConfigMap", "metadata": {"name": "konsort-e2e-file-state"}}));
    lab.konsort(&command)
        .fails_with("this operator is installed here");
    lab.must("ConfigMap", "konsort-e2e-file-state");
}
