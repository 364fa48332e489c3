//! The Helm chart, with the real binary in its pods.

use crate::{
    harness::*,
    image::BUSYBOX,
    lab::{NodeLab, fetch},
    stand_ins,
};

/// The name of the chart's objects, which follows that of the starter's Katalog.
const NAME: &str = "konsort-websites";

const ADMISSION: &str = "\
      validation: {rules: [{field: spec.replicas, max: 3, message: at most 3 replicas}]}
      mutation: {rules: [{field: spec.image, default: 'localhost/busybox:1'}]}
      operatorBox:";

/// Installs or upgrades the chart with the Katalog in the lab's folder.
fn release(lab: &NodeLab) {
    lab.write_bytes(
        "values.yaml",
        lab.konsort("generate values").ok().as_bytes(),
    );
    let mut helm =
        lab.helm("upgrade --install --wait --timeout=150s --values=values.yaml operator");
    run(helm.arg(project("deploy/chart"))).ok();
}

/// What the API server would store of a Website. No reconcile has a part in that.
fn admit(lab: &NodeLab, spec: Value) -> Ran {
    let website = json!({"apiVersion": "example.com/v1", "kind": "Website", "metadata": {"name": "trial"}, "spec": spec});
    lab.write_bytes("trial.json", website.to_string().as_bytes());
    run(&mut lab.kubectl("create --dry-run=server -o json -f trial.json"))
}

/// Waits until exactly one of these pods says that it leads, and the Lease agrees.
#[track_caller]
fn leader(lab: &NodeLab, pods: &[Value]) -> Value {
    eventually("one replica leads", || {
        let mut leaders = Vec::new();
        for pod in pods {
            let metrics = fetch(&format!(
                "http://{}:8081/metrics",
                pod["status"]["podIP"].text()
            ))?;
            if metrics
                .lines()
                .any(|line| line.starts_with("konsort_leader 1"))
            {
                leaders.push(pod);
            }
        }

        let holder = run(lab
            .kubectl("get lease -o jsonpath={.spec.holderIdentity}")
            .arg(NAME))
        .stdout;
        match leaders[..] {
            [leader] if holder.starts_with(leader.name()) => Some(leader.clone()),
            _ => None,
        }
    })
}

/// Each pod's container, which a restart would replace.
fn containers(pods: &[Value]) -> Vec<&Value> {
    pods.iter()
        .map(|pod| &pod["status"]["containerStatuses"][0]["containerID"])
        .collect()
}

pub fn two_replicas_admit_lead_and_take_a_new_katalog_without_a_restart() {
    stand_ins::konsort_host();
    let lab = NodeLab::new("chart");
    // The pods must do with the rights that the chart gives them.
    lab.delete("ClusterRoleBinding", &lab.name);
    lab.konsort("init").ok();
    lab.edit("katalog.yaml", "operatorBox:", ADMISSION);

    release(&lab);
    lab.learn("websites.example.com");
    let replicas = lab.ready_pods("Deployment", NAME, 2);
    let first_leader = leader(&lab, &replicas);

    // The CRD requires an image, so only the webhook's default lets these pass its schema.
    until("the webhooks answer", || {
        admit(&lab, json!({"replicas": 4}))
            .stderr
            .contains("at most 3 replicas")
    });
    let admitted: Value = admit(&lab, json!({"replicas": 3})).ok().parse().unwrap();
    assert_eq!(admitted["spec"], json!({"image": BUSYBOX, "replicas": 3}));

    let mut get_hooks = lab.kubectl("get -o json validatingwebhookconfiguration");
    let hooks: Value = run(get_hooks.arg(NAME)).ok().parse().unwrap();
    assert_includes(
        &hooks["webhooks"][0]["clientConfig"],
        json!({"url": null, "service": {"name": NAME}}),
    );

    lab.put("Website", "hello", json!({"image": BUSYBOX}));
    lab.ready_pods("Deployment", "hello", 1);
    lab.children_ready("Website", "hello", "True");

    lab.edit("katalog.yaml", "port: 80\n", "port: 81\n");
    release(&lab);
    lab.wait_for(
        "Service",
        "hello",
        json!({"spec": {"ports": [{"port": 81}]}}),
    );
    assert_eq!(
        containers(&lab.pods("Deployment", NAME)),
        containers(&replicas)
    );

    // Whichever replica leads next runs the new Katalog.
    lab.delete("Pod", first_leader.name());
    lab.wait_gone("Pod", first_leader.name());
    leader(&lab, &lab.ready_pods("Deployment", NAME, 2));
    lab.put("Website", "later", json!({"image": BUSYBOX}));
    lab.wait_for(
        "Service",
        "later",
        json!({"spec": {"ports": [{"port": 81}]}}),
    );

    let mut forbidden = lab.requests();
    assert!(!forbidden.is_empty());
    forbidden.retain(|request| request.code == 403);
    assert!(forbidden.is_empty(), "{forbidden:#?}");
}
