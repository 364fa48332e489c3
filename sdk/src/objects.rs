//! Small builders for common objects. [`Object::merge`] adds what they lack, and any `Serialize` value
//! is an object too.

use konsort_contract::{container_name, label_value};
use serde_json::{Map, Value, json};

use crate::{about::Kind, plan::Object, secret::SecretValue};

/// An object with only its kind and name.
pub fn named(kind: &Kind, name: &str) -> Object {
    json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}}).into()
}

/// A ConfigMap.
pub fn config_map<K: Into<String>, V: Into<String>>(
    name: &str,
    data: impl IntoIterator<Item = (K, V)>,
) -> Object {
    let data: Map<_, _> = data
        .into_iter()
        .map(|(key, value)| (key.into(), value.into().into()))
        .collect();

    named(&Kind::CONFIG_MAP, name).merge(json!({"data": data}))
}

/// A Secret whose values the host puts together.
pub fn secret<K: Into<String>>(
    name: &str,
    values: impl IntoIterator<Item = (K, SecretValue)>,
) -> Object {
    let mut secret = named(&Kind::SECRET, name);
    secret.secret_values = values
        .into_iter()
        .map(|(key, value)| (key.into(), value))
        .collect();

    secret
}

/// The label that selects the pods of one workload.
pub(crate) fn selector(kind: &Kind, name: &str) -> Value {
    json!({"konsort.dev/workload": label_value(&format!("{name}.{}", kind.kind.to_lowercase()))})
}

/// A Deployment of one container.
pub fn deployment(name: &str, replicas: u32, container: Container) -> Object {
    let selector = selector(&Kind::DEPLOYMENT, name);
    let template = json!({"metadata": {"labels": selector}, "spec": container.into_pod(name)});
    named(&Kind::DEPLOYMENT, name).merge(
        json!({"spec": {"replicas": replicas, "selector": {"matchLabels": selector}, "template": template}}),
    )
}

/// A Job of one container. Its spec cannot change, so it is only ever created.
pub fn job(name: &str, container: Container) -> Object {
    let mut pod = container.into_pod(name);
    pod["restartPolicy"] = "OnFailure".into();

    named(&Kind::JOB, name)
        .merge(json!({"spec": {"template": {"spec": pod}}}))
        .if_absent()
}

/// A Service in front of the Deployment of the name `deployment`.
pub fn service(name: &str, deployment: &str, port: u16, target_port: u16) -> Object {
    let ports = json!([{"port": port, "targetPort": target_port, "protocol": "TCP"}]);
    named(&Kind::SERVICE, name).merge(
        json!({"spec": {"selector": selector(&Kind::DEPLOYMENT, deployment), "ports": ports}}),
    )
}

/// Whether an observed workload is ready, and all its pods run its current spec.
///
/// [`readiness`](crate::readiness) judges any kind, and says why an object is not ready.
pub fn is_rolled_out(workload: &Value) -> bool {
    // Even one that wants no pod has not rolled out before its controller has seen it.
    let has_generation = workload["metadata"]["generation"].as_u64() > Some(0);
    let is_unseen = has_generation && workload["status"]["observedGeneration"].is_null();

    !is_unseen && konsort_contract::is_rolled_out(workload)
}

/// One container, and the volumes that it mounts.
#[derive(Clone, Debug)]
pub struct Container {
    fields: Map<String, Value>,
    volumes: Vec<Value>,
}

impl Container {
    /// A container that runs this image.
    pub fn new(image: &str) -> Self {
        let empty = Self {
            fields: Map::new(),
            volumes: Vec::new(),
        };

        empty.set("image", image)
    }

    /// Sets any field of the container, such as `args` or `readinessProbe`.
    #[must_use]
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(key.into(), value.into());
        self
    }

    /// Appends to any list of the container, such as `env`.
    #[must_use]
    pub fn push(mut self, key: &str, item: Value) -> Self {
        if let Some(Value::Array(items)) = self.fields.get_mut(key) {
            items.push(item);
        } else {
            self.fields.insert(key.into(), json!([item]));
        }

        self
    }

    /// Declares a TCP port.
    #[must_use]
    pub fn port(self, port: u16) -> Self {
        self.push("ports", json!({"containerPort": port, "protocol": "TCP"}))
    }

    /// Sets a variable.
    #[must_use]
    pub fn env(self, name: &str, value: impl Into<String>) -> Self {
        self.push("env", json!({"name": name, "value": value.into()}))
    }

    /// Sets a variable from a key of a Secret.
    #[must_use]
    pub fn secret_env(self, name: &str, secret: &str, key: &str) -> Self {
        self.push(
            "env",
            json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}),
        )
    }

    /// Mounts a volume. `source` is as in a pod, such as `{"emptyDir": {}}`.
    #[must_use]
    pub fn mount(mut self, name: &str, path: &str, source: Value) -> Self {
        let volume = Object::from(source).merge(json!({"name": name}));
        self.volumes.push(volume.manifest);
        self.push("volumeMounts", json!({"name": name, "mountPath": path}))
    }

    /// Mounts a ConfigMap.
    #[must_use]
    pub fn mount_config(self, config_map: &str, path: &str) -> Self {
        self.mount(
            &container_name(config_map),
            path,
            json!({"configMap": {"name": config_map}}),
        )
    }

    /// Runs a shell script, which ends at its first error.
    #[must_use]
    pub fn script(self, script: &str) -> Self {
        self.set("command", konsort_contract::archive::shell(script))
    }

    /// Its fields. Its volumes are added to `volumes`, unless one of that name is there.
    pub(crate) fn into_fields(self, volumes: &mut Vec<Value>) -> Value {
        for volume in self.volumes {
            if volumes.iter().all(|known| known["name"] != volume["name"]) {
                volumes.push(volume);
            }
        }
        self.fields.into()
    }

    pub(crate) fn take(&mut self, key: &str) -> Option<Value> {
        self.fields.remove(key)
    }

    pub(crate) fn into_pod(self, name: &str) -> Value {
        let Self {
            mut fields,
            volumes,
        } = self;
        fields
            .entry("name")
            .or_insert_with(|| container_name(name).into());
        if volumes.is_empty() {
            json!({"containers": [fields]})
        } else {
            json!({"containers": [fields], "volumes": volumes})
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workload_has_rolled_out_once_its_current_pods_are_available() {
        let up = json!({"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1});
        let seen = |generation: u32| json!({"metadata": {"generation": 2}, "status": {"observedGeneration": generation}});

        for (fields, expected) in [
            (json!({}), true),
            (seen(2), true),
            (seen(1), false),
            (json!({"metadata": {"generation": 1}}), false),
            (json!({"status": {"replicas": 2}}), false),
            (json!({"spec": {"minReadySeconds": 5}}), false),
            (
                json!({"spec": {"minReadySeconds": 5}, "status": {"availableReplicas": 1}}),
                true,
            ),
        ] {
            let workload = named(&Kind::DEPLOYMENT, "web")
                .merge(json!({"status": up}))
                .merge(fields)
                .manifest;
            assert_eq!(is_rolled_out(&workload), expected, "{workload}");
        }
    }
}
