//! A reconciler that runs one pod for each CR.
//!
//! A test makes other builds of it, some with broken pods, by editing the text below in the component's bytes.

use std::hint::black_box;

use konsort_sdk::{objects::Container, prelude::*};

/// After the first word come the image's name and the pod's script, and then room for longer ones.
static BUILD: &str =
    "workload-build|busybox|touch /tmp/up; sleep 9999                                      |";

#[derive(Deserialize, JsonSchema)]
struct Workload {}

#[derive(Deserialize)]
struct Spec {}

impl Reconciler for Workload {
    type Spec = Spec;

    fn about() -> About {
        about!("workload").makes(Kind::DEPLOYMENT)
    }

    fn reconcile(&self, request: &Request<Spec>) -> Result<Plan> {
        let mut parts = black_box(BUILD).split('|').skip(1).map(str::trim);
        let image = format!("localhost/{}:1", parts.next().unwrap_or_default());
        let probe = json!({"exec": {"command": ["test", "-e", "/tmp/up"]}, "periodSeconds": 1, "timeoutSeconds": 10});
        let container = Container::new(&image)
            .set("command", json!(["sh", "-c", parts.next()]))
            .set("readinessProbe", probe);
        Ok(Plan::new().with(objects::deployment(&request.name, 1, container)))
    }
}

export_reconciler!(Workload);
