//! One container of a pod.

use konsort_contract::Contract;
use konsort_domain::{Failure, Manifest, PlanSize, merge_patch};
use konsort_katalog::model::ProfileClass;
use serde_json::{Value, json};

use super::{
    Builder,
    network::{all_ports, port_name},
    values::{filled, non_empty, or},
};

/// Each key of `envFrom`, and how one variable refers to such an object.
const ENV_SOURCES: [(&str, &str); 2] = [
    ("secretRef", "secretKeyRef"),
    ("configMapRef", "configMapKeyRef"),
];

impl Builder<'_> {
    pub(super) fn container(
        &mut self,
        name: &str,
        fields: &Value,
        uses: &[(String, String, Contract)],
    ) -> Result<Value, Failure> {
        let image = self.required(fields, "image")?.text();
        let image = match filled(&fields["tag"]) {
            Some(tag) => format!("{}:{tag}", repository(image)),
            None => image.into(),
        };

        let ports = container_ports(fields);
        let explicit = fields.get("resources").map(
            |resources| json!({"requests": resources["requests"], "limits": resources["limits"]}),
        );

        Ok(json!({
            "name": name,
            "image": image,
            "imagePullPolicy": fields["imagePullPolicy"],
            "command": fields["command"],
            "args": fields["args"],
            "workingDir": filled(&fields["workingDirectory"]),
            "env": self.env(fields, uses)?,
            "envFrom": env_from(fields),
            "resources": or(&self.profile(ProfileClass::Resources, &fields["resources"])?, explicit),
            "startupProbe": self.probe(fields, "startup", &ports)?,
            "livenessProbe": self.probe(fields, "liveness", &ports)?,
            "readinessProbe": self.probe(fields, "readiness", &ports)?,
            "ports": ports,
            "securityContext": self.profiled(ProfileClass::ContainerSecurity, &fields["securityContext"])?,
            "volumeMounts": volume_mounts(fields),
        }))
    }

    /// The item's own variables, then single keys from `envFrom`, then those of the resources it uses.
    fn env(&self, fields: &Value, uses: &[(String, String, Contract)]) -> Result<Value, Failure> {
        let mut env = fields["env"].items().to_vec();
        // One template for all of `env` gives a map.
        for (name, value) in fields["env"].as_object().into_iter().flatten() {
            env.push(json!({"name": name, "value": value}));
        }

        // Each key repeats its source's name and prefix, so this can grow far past the fields.
        let mut size = PlanSize::default();
        for (key, reference) in ENV_SOURCES {
            for source in fields["envFrom"][key].items() {
                let prefix = source["prefix"].text();
                let suffix = source["suffix"].text();
                for key in source["keys"].items() {
                    let variable = json!({
                        "name": format!("{prefix}{}{suffix}", key.text()),
                        "valueFrom": {reference: {
                            "name": source["name"],
                            "key": key,
                            "optional": source["optional"],
                        }},
                    });
                    size.add_value(&variable)?;
                    env.push(variable);
                }
            }
        }

        let own: Vec<_> = env.iter().map(|variable| variable["name"].text()).collect();
        let injected = self
            .instances
            .variables(self.owner.name(), uses, self.positions, &own)?;
        env.extend(injected.iter().map(|variable| variable.to_env()));
        Ok(non_empty(env))
    }

    fn probe(&mut self, fields: &Value, name: &str, ports: &Value) -> Result<Value, Failure> {
        let Some(written) = fields["probes"].get(name) else {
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
            match filled(&written["path"]) {
                Some(_) => "http",
                None => "tcp",
            }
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

/// The sources that list no `keys`, and so are taken whole.
fn env_from(fields: &Value) -> Value {
    let mut whole = Vec::new();
    for (key, _) in ENV_SOURCES {
        for source in fields["envFrom"][key].items() {
            if source.get("keys").is_none() {
                // One template for the whole list gives bare names.
                let name = if source.is_string() {
                    source
                } else {
                    &source["name"]
                };
                whole.push(json!({
                    "prefix": filled(&source["prefix"]),
                    key: {"name": name, "optional": source["optional"]},
                }));
            }
        }
    }
    non_empty(whole)
}

fn container_ports(fields: &Value) -> Value {
    let listed = all_ports(fields);
    let mut ports = Vec::new();
    for port in &listed {
        if let Some(number) = port.get("containerPort").or(port.get("port")) {
            ports.push(json!({
                "name": port_name(fields, port, number, listed.len()),
                "containerPort": number,
                "protocol": or(&port["protocol"], "TCP"),
            }));
        }
    }
    non_empty(ports)
}

/// The item's own mounts, then one for each claim template whose path they leave free.
fn volume_mounts(fields: &Value) -> Value {
    let own = fields["volumeMounts"].items();
    let mut mounts = own.to_vec();
    for claim in fields["volumeClaimTemplates"].items() {
        let path = or(&claim["mountPath"], "/data");
        if own.iter().all(|mount| mount["mountPath"] != path) {
            mounts.push(json!({"name": or(&claim["name"], "data"), "mountPath": path}));
        }
    }
    non_empty(mounts)
}

/// An image without its tag or digest. A colon before the last slash is a registry's port.
fn repository(image: &str) -> &str {
    let name = image.rfind('/').unwrap_or(0);
    image[name..]
        .find([':', '@'])
        .map_or(image, |end| &image[..name + end])
}
