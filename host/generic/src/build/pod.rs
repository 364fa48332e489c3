//! The pod of any workload.

use konsort_contract::{Used, container_name, injected};
use konsort_domain::{Failure, Manifest, marks, merge_patch};
use konsort_katalog::model::{Block, ProfileClass};
use serde_json::{Value, json};

use super::{
    Builder, each, filled,
    network::{all_ports, port_name},
    non_empty, or,
};
use crate::selectors;

/// Each key of `envFrom`, and how one variable refers to such an object.
const ENV_SOURCES: [(&str, &str); 2] = [
    ("secretRef", "secretKeyRef"),
    ("configMapRef", "configMapKeyRef"),
];

impl Builder<'_> {
    /// A pod's `metadata` and `spec`.
    pub(super) fn pod(&mut self, workload: &Value) -> Result<Value, Failure> {
        let fields = self.fields;
        let is_job = matches!(self.resource.block, Block::Job | Block::CronJob);
        let mut labels = fields["labels"].clone();
        merge_patch(&mut labels, &selectors::of_workload(self.owner, workload));
        labels[marks::LONG_RUNNING] = (!is_job).then_some("true").into();
        Ok(json!({
            "metadata": {"labels": labels},
            "spec": {
                "containers": [self.container(workload)?],
                "restartPolicy": is_job.then(|| or(&fields["restartPolicy"], "OnFailure")),
                "serviceAccountName": filled(&fields["serviceAccountName"]),
                "nodeSelector": fields["nodeSelector"],
                "imagePullSecrets": non_empty(fields["imagePullSecrets"].items().iter().filter_map(filled).map(|name| json!({"name": name})).collect()),
                "securityContext": self.profiled(ProfileClass::PodSecurity, &fields["podSecurity"])?,
                "volumes": each(&fields["volumes"], volume),
            },
        }))
    }

    fn container(&mut self, workload: &Value) -> Result<Value, Failure> {
        let fields = self.fields;
        let image = self.required(fields, "image")?.text();
        let listed = all_ports(fields);
        let ports = listed.iter().filter_map(|&port| {
            let number = port.get("containerPort").or(port.get("port"))?;
            Some(json!({
                "name": port_name(fields, port, number, listed.len()),
                "containerPort": number,
                "protocol": or(&port["protocol"], "TCP"),
            }))
        });
        let ports = non_empty(ports.collect());
        let claims = fields["volumeClaimTemplates"].items().iter();
        let claim_mounts = claims.map(|claim| {
            json!({
                "name": or(&claim["name"], "data"),
                "mountPath": or(&claim["mountPath"], "/data"),
            })
        });
        let own_mounts = fields["volumeMounts"].items();
        let claim_mounts = claim_mounts.filter(|claim| {
            own_mounts
                .iter()
                .all(|own| own["mountPath"] != claim["mountPath"])
        });
        let explicit = fields.get("resources").map(
            |resources| json!({"requests": resources["requests"], "limits": resources["limits"]}),
        );

        Ok(json!({
            "name": container_name(workload.name()),
            "image": filled(&fields["tag"]).map_or_else(|| image.into(), |tag| format!("{}:{tag}", repository(image))),
            "imagePullPolicy": fields["imagePullPolicy"],
            "command": fields["command"],
            "args": fields["args"],
            "workingDir": filled(&fields["workingDirectory"]),
            "env": self.env()?,
            "envFrom": self.env_from(),
            "resources": or(&self.profile(ProfileClass::Resources, &fields["resources"])?, explicit),
            "startupProbe": self.probe("startup", &ports)?,
            "livenessProbe": self.probe("liveness", &ports)?,
            "readinessProbe": self.probe("readiness", &ports)?,
            "ports": ports,
            "securityContext": self.profiled(ProfileClass::ContainerSecurity, &fields["securityContext"])?,
            "volumeMounts": non_empty(own_mounts.iter().cloned().chain(claim_mounts).collect()),
        }))
    }

    /// The entry's own variables, then single keys from `envFrom`, then those of the resources it uses.
    fn env(&self) -> Result<Value, Failure> {
        let mut env = self.fields["env"].items().to_vec();
        for (key, reference) in ENV_SOURCES {
            for source in self.fields["envFrom"][key].items() {
                env.extend(source["keys"].items().iter().map(|key| {
                    json!({
                        "name": format!("{}{}{}", source["prefix"].text(), key.text(), source["suffix"].text()),
                        "valueFrom": {reference: {
                            "name": source["name"],
                            "key": key,
                            "optional": source["optional"],
                        }},
                    })
                }));
            }
        }
        let uses: Vec<_> = self
            .resource
            .uses
            .iter()
            .map(|(name, kind, contract)| Used {
                name,
                kind,
                contract,
            })
            .collect();
        let own: Vec<_> = env.iter().map(|variable| variable["name"].text()).collect();
        let injected = injected(self.owner.name(), &uses, &own).map_err(Failure::permanent)?;
        env.extend(injected.iter().map(|variable| variable.to_env()));
        Ok(non_empty(env))
    }

    fn env_from(&self) -> Value {
        let whole = ENV_SOURCES.into_iter().flat_map(|(key, _)| {
            let sources = self.fields["envFrom"][key]
                .items()
                .iter()
                .filter(|source| source.get("keys").is_none());
            sources.map(move |source| {
                json!({
                    "prefix": filled(&source["prefix"]),
                    key: {"name": source["name"], "optional": source["optional"]},
                })
            })
        });
        non_empty(whole.collect())
    }

    fn probe(&mut self, name: &str, ports: &Value) -> Result<Value, Failure> {
        let Some(written) = self.fields["probes"].get(name) else {
            return Ok(Value::Null);
        };
        let mut probe = self
            .profiles
            .get(ProfileClass::Probes, "standard")
            .cloned()
            .unwrap_or_default();
        merge_patch(&mut probe, &self.profiled(ProfileClass::Probes, written)?);
        probe
            .map_at(&[])
            .retain(|key, _| !["type", "path", "port", "command"].contains(&key.as_str()));

        let port = || {
            let port = written.get("port").or(ports[0].get("containerPort"));
            port.ok_or_else(|| {
                Failure::permanent(format!(
                    "probes.{name} needs a port, its own or the container's"
                ))
            })
        };
        let implied = if written.get("command").is_some() {
            "exec"
        } else {
            filled(&written["path"]).map_or("tcp", |_| "http")
        };
        match filled(&written["type"]).unwrap_or(implied) {
            "exec" => probe["exec"] = json!({"command": self.required(written, "command")?}),
            "http" => {
                probe["httpGet"] = json!({"path": or(&written["path"], "/"), "port": port()?})
            }
            _ => probe["tcpSocket"] = json!({"port": port()?}),
        }
        Ok(probe)
    }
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

/// An image without its tag or digest. A colon before the last slash is a registry's port.
fn repository(image: &str) -> &str {
    let name = image.rfind('/').unwrap_or(0);
    image[name..]
        .find([':', '@'])
        .map_or(image, |end| &image[..name + end])
}
