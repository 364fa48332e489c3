//! Further containers, scheduling keys, DaemonSets, and which pods a Service selects.

use crate::harness::*;

fn reconciling(blocks: &str) -> Folder {
    Folder::with(&format!(
        "operatorBox:\n  onReconcile:\n{}",
        indent(blocks, 4)
    ))
}

#[test]
fn a_workload_takes_further_containers_and_scheduling_keys() {
    let rendered = reconciling(
        "
        daemonSets:
          - image: agent
            rollingUpdate: {maxUnavailable: 2}
            initContainers: [{name: setup, image: tools, command: [prepare]}]
            sidecars: [{name: proxy, image: proxy, port: 9000, env: {A: b}}]
            podAnnotations: {team: ops}
            tolerations: [{operator: Exists}]
            affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}}
            topologySpreadConstraints: [{topologyKey: zone}]",
    )
    .render(json!({}));

    let spec = &rendered.get("DaemonSet", "a-daemonset")["spec"];
    assert_eq!(spec["replicas"], Value::Null);
    assert_eq!(spec["updateStrategy"]["rollingUpdate"]["maxUnavailable"], 2);
    assert_includes(
        &spec["template"],
        json!({
            "metadata": {"annotations": {"team": "ops"}},
            "spec": {
                "initContainers": [{"name": "setup", "command": ["prepare"]}],
                "containers": [
                    {"image": "agent"},
                    {"name": "proxy", "ports": [{"containerPort": 9000}], "env": [{"name": "A", "value": "b"}]},
                ],
                "tolerations": [{"operator": "Exists"}],
                "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1}]}},
                "topologySpreadConstraints": [{"topologyKey": "zone", "maxSkew": 1, "labelSelector": spec["selector"]}],
            },
        }),
    );
}

#[test]
fn a_sidecar_does_not_keep_a_job_from_ending() {
    let rendered = reconciling("jobs: [{image: tools, sidecars: [{name: proxy, image: proxy}]}]")
        .render(json!({}));

    let pod = &rendered.get("Job", "a-job")["spec"]["template"]["spec"];
    assert_eq!(pod["containers"].items().len(), 1);
    assert_includes(
        &pod["initContainers"],
        json!([{"name": "proxy", "restartPolicy": "Always"}]),
    );
}

#[test]
fn two_containers_of_one_name_are_refused() {
    reconciling("deployments: [{name: web, image: web, sidecars: [{name: web, image: proxy}]}]")
        .try_render(json!({}))
        .fails_with("two containers are both called `web`");
}

#[test]
fn a_service_selects_the_pods_of_a_custom_workload() {
    let folder = reconciling(
        "
        custom:
          - apiVersion: apps/v1
            kind: Deployment
            metadata: {name: web}
            spec:
              selector: {matchLabels: {app: web}}
              template:
                metadata: {labels: {app: web}}
                spec: {containers: [{name: web, image: web, ports: [{containerPort: 80}]}]}
        services: [{port: 80}]",
    );

    let rendered = folder.render(json!({}));

    assert!(selects(
        rendered.get("Service", "a-svc"),
        rendered.get("Deployment", "web")
    ));
    assert_eq!(folder.try_render(json!({})).stderr, "");
}

#[test]
fn a_selector_that_matches_no_planned_pod_draws_a_warning() {
    let workload = "deployments: [{image: web, labels: {app: web}}]";
    for selecting in [
        "services: [{port: 80, selector: {app: wbe}}]",
        "pdb: [{maxUnavailable: 1, selector: {app: wbe}}]",
    ] {
        let mistaken = reconciling(&format!("{workload}\n{selecting}"));
        assert_has(
            &mistaken.try_render(json!({})).stderr,
            "selects none of the pods",
        );

        mistaken.edit("katalog.yaml", "wbe", "web");
        assert_eq!(mistaken.try_render(json!({})).stderr, "");
    }
}
