//! Helm waits for a CR as it does for a Deployment.

use crate::{harness::*, image::BUSYBOX, lab::NodeLab};

const ENTRY: &str = r#"
    operatorBox:
      status: {ready: children}
      onReconcile:
        deployments: [{name: "{{ .metadata.name }}", image: "{{ .spec.image }}"}]"#;

pub fn install_with_wait_waits_for_the_pods_of_a_cr() {
    let lab = NodeLab::new("waits");
    lab.thing(ENTRY);
    lab.install_generated("");
    lab.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: thing, version: 1.0.0}",
    );
    let resource = lab.resource(
        "Thing",
        "{{ .Release.Name }}",
        json!({"image": "{{ .Values.image }}"}),
    );
    lab.write("chart/templates/thing.yaml", &resource.to_string());
    let install = |name: &str, image: &str, timeout: &str| {
        run(&mut lab.helm(&format!(
            "install {name} ./chart --wait --timeout {timeout} --set image={image}"
        )))
    };

    // A CR that no host has seen yet must not pass either.
    install("early", BUSYBOX, "3s").fails_with("early");
    let _host = lab.host("");
    install("broken", "localhost/missing:1", "10s").fails_with("broken");

    install("good", BUSYBOX, "4m").ok();
    assert_eq!(
        lab.must("Deployment", "good")["status"]["availableReplicas"],
        1
    );
}
