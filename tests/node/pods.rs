//! What a CR's status says of pods that really run.

use crate::{harness::*, image::BUSYBOX, lab::NodeLab};

const ENTRY: &str = r#"
    operatorBox:
      onReconcile:
        deployments:
          - {name: "{{ .metadata.name }}", image: "{{ .spec.image }}", replicas: 2}"#;

pub fn children_are_ready_only_when_their_pods_are() {
    let lab = NodeLab::new("pods");
    lab.define("Thing", json!({})).thing(ENTRY);
    let _host = lab.host("");

    lab.put("Thing", "a", json!({"image": "localhost/missing:1"}));
    let waiting = lab.condition(
        "Thing",
        "a",
        "ChildrenReady",
        "False",
        "ImagePullBackOff: cannot pull localhost/missing:1",
    );
    assert_has(
        waiting.condition("Reconciling").unwrap()["message"].text(),
        "Deployment/a: 0 of 2 available: pod a-",
    );

    lab.put("Thing", "a", json!({"image": BUSYBOX}));
    lab.ready_pods("Deployment", "a", 2);
    lab.children_ready("Thing", "a", "True");

    // However often the pods' status changed, the Deployment was written once for each spec.
    let mut writes = lab.writes();
    writes.retain(|write| write.resource == "deployments" && write.code < 300);
    assert_eq!(writes.len(), 2, "{writes:#?}");
}
