//! A resource type's server: one locked-down pod, its Service, its credentials and its data.

use std::borrow::Cow;

use konsort_contract::{label_value, parse_bytes};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use crate::{
    Error, Kind, MotifRequest, Object, Plan, Result, SecretValue,
    objects::{self, Container},
};

/// On a claim: the version of the server that wrote its data.
const DATA_VERSION: &str = "konsort.dev/data-version";
/// A StatefulSet's pods carry its name in a label, with 11 characters added.
const MAX_NAME: usize = 52;

/// The kinds that [`Server::plan`] makes.
pub const KINDS: [Kind; 5] =
    [Kind::SECRET, Kind::PERSISTENT_VOLUME_CLAIM, Kind::STATEFUL_SET, Kind::SERVICE, Kind::NETWORK_POLICY];

/// An input that people write with or without quotes, such as `17` or `"2.15"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Version(String);

impl Version {
    /// A version by its text.
    pub fn new(text: &str) -> Self {
        Self(text.into())
    }

    /// Its text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The image for this version, from `(version, image)` pairs.
    pub fn image<'a>(&self, images: &[(&str, &'a str)]) -> Result<&'a str> {
        let known = || images.iter().map(|&(version, _)| version).collect::<Vec<_>>().join(", ");
        let found = images.iter().find(|(version, _)| *version == self.0);
        found
            .map(|&(_, image)| image)
            .ok_or_else(|| Error::permanent(format!("version {} is not one of {}", self.0, known())))
    }
}

impl<'de> Deserialize<'de> for Version {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer)
            .map(|value| Self(value.as_str().map_or_else(|| value.to_string(), Into::into)))
    }
}

impl JsonSchema for Version {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Version".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": "string"})
    }
}

/// Refuses a `replicas` input other than 1.
pub fn check_replicas(replicas: u32) -> Result<()> {
    match replicas {
        1 => Ok(()),
        _ => Err(Error::permanent(format!(
            "replicas must be 1, not {replicas}: this type runs one server, and does not replicate"
        ))),
    }
}

/// Builds the objects of one instance. They pass the `restricted` Pod Security level.
pub struct Server<'a> {
    request: &'a MotifRequest,
    uid: u32,
    port: u16,
    objects: Vec<Object>,
}

impl<'a> Server<'a> {
    /// A server that runs as this user, and can be reached on this port alone.
    pub fn new(request: &'a MotifRequest, uid: u32, port: u16) -> Result<Self> {
        let name = &request.instance.name;
        if name.len() > MAX_NAME || name.contains('.') || !name.starts_with(|c: char| c.is_ascii_lowercase())
        {
            return Err(Error::permanent(format!(
                "`{name}` cannot name a server: it must start with a letter, and have no dots and at most {MAX_NAME} characters"
            )));
        }
        Ok(Self { request, uid, port, objects: Vec::new() })
    }

    /// The name of the server's own Secret. It is kept apart from the connection Secret, which an
    /// external instance overwrites.
    pub fn credentials_name(&self) -> String {
        format!("{}-credentials", self.request.instance.name)
    }

    fn claim_name(&self) -> String {
        format!("{}-data", self.request.instance.name)
    }

    fn live_claim(&self) -> Option<&'a Value> {
        self.request.child(&Kind::PERSISTENT_VOLUME_CLAIM, &self.claim_name())
    }

    /// Adds the server's own Secret, and gives a reference to each of its keys.
    pub fn credentials<const N: usize>(&mut self, values: [(&str, SecretValue); N]) -> [SecretValue; N] {
        let references = values.each_ref().map(|(key, _)| SecretValue::key(self.credentials_name(), *key));
        self.add(objects::secret(&self.credentials_name(), values).retained());
        references
    }

    /// Adds the connection Secret, with the contract's keys.
    pub fn connection<const N: usize>(&mut self, values: [(&str, SecretValue); N]) {
        self.add(objects::secret(&self.request.instance.secret_name(), values).retained());
    }

    /// Adds any other object.
    pub fn add(&mut self, object: Object) {
        self.objects.push(object);
    }

    /// The version that wrote the data which exists already, retained data too.
    pub fn data_version(&self) -> Option<&'a str> {
        self.live_claim()?["metadata"]["annotations"][DATA_VERSION].as_str()
    }

    /// Adds a retained claim, and gives it as a source for [`Container::mount`]. It can grow, but not shrink.
    pub fn claim(&mut self, size: &str, class: Option<&str>, version: &str) -> Result<Value> {
        let bytes = parse_bytes(size).map_err(|error| Error::from(error).during("storage"))?;
        let mut spec =
            json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        let live = self.live_claim().map_or(&Value::Null, |claim| &claim["spec"]);
        if let Some(current) = live["resources"]["requests"]["storage"]
            .as_str()
            .filter(|current| parse_bytes(current).is_ok_and(|current| bytes < current))
        {
            return Err(Error::permanent(format!(
                "storage cannot shrink from {current} to {size}: the claim {} holds data",
                self.claim_name()
            )));
        }
        match (class, live["storageClassName"].as_str()) {
            (Some(wanted), Some(current)) if wanted != current => {
                return Err(Error::permanent(format!(
                    "storageClass cannot change from {current} to {wanted}: nothing moves the data"
                )));
            }
            // Once it is set the class is immutable, so it is never dropped from the apply either.
            (wanted, current) => {
                wanted.or(current).into_iter().for_each(|class| spec["storageClassName"] = class.into())
            }
        }
        let annotations = json!({DATA_VERSION: version, "argocd.argoproj.io/sync-options": "Delete=false"});
        let claim = objects::named(&Kind::PERSISTENT_VOLUME_CLAIM, &self.claim_name());
        self.add(claim.merge(json!({"metadata": {"annotations": annotations}, "spec": spec})).retained());
        Ok(json!({"persistentVolumeClaim": {"claimName": self.claim_name()}}))
    }

    /// The plan: all that was added, and a StatefulSet that runs `container` behind a Service.
    ///
    /// `probe` is a probe's action, such as `{"httpGet": …}`.
    pub fn plan(self, container: Container, probe: Value) -> Plan {
        let instance = &self.request.instance;
        let (name, selector) = (&instance.name, objects::selector(&Kind::STATEFUL_SET, &instance.name));
        let timed = |period: u32, failures: u32| {
            Object::from(&probe)
                .merge(json!({"periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures}))
                .manifest
        };
        let container = container
            .port(self.port)
            .set("startupProbe", timed(3, 200))
            .set("readinessProbe", timed(10, 3))
            .set("livenessProbe", timed(20, 6))
            .set("securityContext", json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}}));
        let pod = Object::from(container.into_pod(&instance.resource)).merge(json!({
            "automountServiceAccountToken": false,
            // A Service called `nats` or `postgres` would otherwise set variables that the server reads.
            "enableServiceLinks": false,
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": self.uid, "runAsGroup": self.uid, "fsGroup": self.uid,
                "fsGroupChangePolicy": "OnRootMismatch", "seccompProfile": {"type": "RuntimeDefault"},
            },
        }));
        let labels = json!({
            "app.kubernetes.io/name": label_value(&instance.resource),
            "app.kubernetes.io/part-of": label_value(&instance.system),
            "app.kubernetes.io/managed-by": "konsort",
        });
        let port = json!([{"port": self.port, "protocol": "TCP"}]);
        let own = [
            objects::named(&Kind::STATEFUL_SET, name).merge(json!({"spec": {
                "replicas": 1,
                "serviceName": name,
                // With the default, a pod that never gets ready would block the update that mends it.
                "podManagementPolicy": "Parallel",
                "selector": {"matchLabels": selector},
                "template": {"metadata": {"labels": Object::from(&labels).merge(selector.clone()).manifest}, "spec": pod.manifest},
            }})),
            objects::named(&Kind::SERVICE, name).merge(json!({"spec": {"selector": selector, "ports": port}})),
            objects::named(&Kind::NETWORK_POLICY, name)
                .merge(json!({"spec": {"podSelector": {"matchLabels": selector}, "policyTypes": ["Ingress"], "ingress": [{"ports": port}]}})),
        ];
        self.objects.into_iter().chain(own).fold(Plan::new(), |plan, object| {
            plan.with(object.merge(json!({"metadata": {"labels": labels}})))
        })
    }
}
