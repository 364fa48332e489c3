//! The pod of any workload.

use konsort_contract::{container_name, order_by_references};
use konsort_domain::{Failure, Manifest, PlanSize, marks, merge_patch};
use konsort_katalog::model::{Block, ProfileClass};
use serde_json::{Value, json};

use super::{
    Builder,
    values::{each, filled, non_empty, or},
};
use crate::labels;

impl Builder<'_> {
    /// A pod's `metadata` and `spec`.
    pub(super) fn pod(&mut self, workload: &Value) -> Result<Value, Failure> {
        let fields = self.fields;
        let is_job = matches!(self.resource.block, Block::Job | Block::CronJob);
        let own_labels = labels::of_workload(self.owner, workload);
        let mut labels = fields["labels"].clone();
        merge_patch(&mut labels, &own_labels);
        labels[marks::LONG_RUNNING] = (!is_job).then_some("true").into();

        let name = container_name(workload.name());
        let mut containers = vec![self.container(&name, fields, &self.resource.uses)?];
        let mut init_containers = self.further_containers("initContainers")?;
        for mut sidecar in self.further_containers("sidecars")? {
            if is_job {
                // Kubernetes stops such a container when the others have ended, so the Job can end.
                sidecar["restartPolicy"] = "Always".into();
                init_containers.push(sidecar);
            } else {
                containers.push(sidecar);
            }
        }
        check_names(containers.iter().chain(&init_containers))?;

        let pull_secrets = fields["imagePullSecrets"]
            .items()
            .iter()
            .filter_map(filled)
            .map(|name| json!({"name": name}));
        let mut pod = json!({
            "metadata": {"labels": labels},
            "spec": {
                "restartPolicy": is_job.then(|| or(&fields["restartPolicy"], "OnFailure")),
                "serviceAccountName": filled(&fields["serviceAccountName"]),
                "nodeSelector": fields["nodeSelector"],
                "imagePullSecrets": non_empty(pull_secrets.collect()),
                "securityContext": self.profiled(ProfileClass::PodSecurity, &fields["podSecurity"])?,
                "volumes": each(&fields["volumes"], volume),
                "tolerations": each(&fields["tolerations"], Value::clone),
                "affinity": fields["affinity"],
                "topologySpreadConstraints": each(&fields["topologySpreadConstraints"], |written| spread(written, &own_labels)),
            },
        });
        pod["spec"]["containers"] = containers.into();
        pod["spec"]["initContainers"] = non_empty(init_containers);
        if fields["podAnnotations"]
            .as_object()
            .is_some_and(|annotations| !annotations.is_empty())
        {
            pod["metadata"]["annotations"] = fields["podAnnotations"].clone();
        }
        Ok(pod)
    }

    /// The containers of `sidecars` or `initContainers`.
    fn further_containers(&mut self, key: &str) -> Result<Vec<Value>, Failure> {
        let mut containers = Vec::new();
        let mut size = PlanSize::default();
        for (at, fields) in self.fields[key].items().iter().enumerate() {
            let container = self
                .further_container(fields)
                .map_err(|failure| failure.during(format_args!("{key}[{at}]")))?;
            size.add_value(&container)?;
            containers.push(container);
        }
        Ok(containers)
    }

    fn further_container(&mut self, fields: &Value) -> Result<Value, Failure> {
        let mut uses = Vec::new();
        for name in fields["uses"].items().iter().filter_map(filled) {
            let Some(used) = self
                .resource
                .shared_uses
                .iter()
                .find(|(known, ..)| known == name)
            else {
                return Err(Failure::permanent(format!(
                    "uses: the Katalog does not give `{}` to this workload",
                    name.escape_debug()
                )));
            };
            uses.push(used.clone());
        }

        let name = self.required(fields, "name")?.text();
        let mut container = self.container(name, fields, &uses)?;
        if let Value::Array(env) = &mut container["env"] {
            order_by_references(env);
        }
        Ok(container)
    }
}

fn check_names<'a>(containers: impl Iterator<Item = &'a Value>) -> Result<(), Failure> {
    let mut names: Vec<_> = containers
        .map(|container| container["name"].text())
        .collect();
    names.sort_unstable();
    match names.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(Failure::permanent(format!(
            "two containers are both called `{}`",
            pair[0].escape_debug()
        ))),
        None => Ok(()),
    }
}

/// A constraint that names no pods spreads the workload's own.
fn spread(written: &Value, own_labels: &Value) -> Value {
    let mut constraint = json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
    merge_patch(&mut constraint, written);
    constraint
        .map_at(&[])
        .entry("labelSelector")
        .or_insert_with(|| json!({"matchLabels": own_labels}));
    constraint
}

fn volume(written: &Value) -> Value {
    let mut volume = written.clone();
    if let Some(secret) = written.get("secret") {
        volume["secret"] = json!({
            "secretName": or(&secret["secretName"], secret["name"].clone()),
            "optional": secret["optional"],
        });
    }
    volume
}
