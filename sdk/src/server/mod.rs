//! A resource type's server: one locked-down pod, its Service, its credentials and its data.

mod inputs;

pub use inputs::{Compute, Version, check_replicas};
use konsort_contract::{label_value, parse_bytes};

use serde_json::{Value, json};

use crate::{
    about::Kind,
    error::{Error, Result},
    objects::{self, Container},
    plan::{Object, Plan},
    request::MotifRequest,
    secret::SecretValue,
};

/// On a claim: the version of the server that wrote its data.
const DATA_VERSION: &str = "konsort.dev/data-version";
/// A StatefulSet's pods carry its name in a label, with 11 characters added.
const MAX_NAME: usize = 52;

/// The kinds that [`Server::plan`] makes.
pub const KINDS: [Kind; 5] = [
    Kind::SECRET,
    Kind::PERSISTENT_VOLUME_CLAIM,
    Kind::STATEFUL_SET,
    Kind::SERVICE,
    Kind::NETWORK_POLICY,
];

/// Builds the objects of one instance. They pass the `restricted` Pod Security level.
pub struct Server<'a> {
    request: &'a MotifRequest,
    /// `None` if the cluster assigns it.
    uid: Option<u32>,
    port: u16,
    objects: Vec<Object>,
    aliases: Vec<String>,
    /// Annotations for the claim.
    remembered: Value,
}

impl<'a> Server<'a> {
    /// A server that runs as this user, and can be reached on this port alone.
    pub fn new(request: &'a MotifRequest, uid: u32, port: u16) -> Result<Self> {
        let name = &request.instance.name;
        if name.len() > MAX_NAME
            || name.contains('.')
            || !name.starts_with(|c: char| c.is_ascii_lowercase())
        {
            return Err(Error::permanent(format!(
                "`{name}` cannot name a server: it must start with a letter, and have no dots and at most {MAX_NAME} characters"
            )));
        }

        Ok(Self {
            request,
            uid: Some(uid),
            port,
            objects: Vec::new(),
            aliases: Vec::new(),
            remembered: json!({}),
        })
    }

    /// Names no user or group in the pod, for a cluster that assigns its own, as OpenShift does.
    ///
    /// On any other cluster, an image that starts as root is then refused.
    pub fn let_cluster_assign_user(&mut self) {
        self.uid = None;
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
        self.request
            .child(&Kind::PERSISTENT_VOLUME_CLAIM, &self.claim_name())
    }

    /// Adds the server's own Secret, and gives a reference to each of its keys.
    pub fn credentials<const N: usize>(
        &mut self,
        values: [(&str, SecretValue); N],
    ) -> [SecretValue; N] {
        let references = values
            .each_ref()
            .map(|(key, _)| SecretValue::key(self.credentials_name(), *key));
        self.add(objects::secret(&self.credentials_name(), values).retained());
        references
    }

    /// Adds the connection Secret, with the contract's keys.
    ///
    /// If the server's own Secret loses a value that this one holds whole, the host restores it from here.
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

    /// Refuses a version below the one that wrote the data.
    pub fn check_upgrade(&self, version: &Version) -> Result<()> {
        let numbers = |text: &str| {
            text.split('.')
                .map(|part| part.parse().unwrap_or(0))
                .collect::<Vec<u64>>()
        };
        let wanted = version.as_str();
        if let Some(written) = self.data_version()
            && numbers(written) > numbers(wanted)
        {
            return Err(Error::permanent(format!(
                "version {wanted} cannot read the data that version {written} wrote"
            )));
        }

        Ok(())
    }

    /// Gives `value`, or else the one that the data was first made with. It is kept in an annotation of the claim.
    pub fn remember(&mut self, annotation: &str, value: String) -> String {
        let earlier = self
            .live_claim()
            .and_then(|claim| claim["metadata"]["annotations"][annotation].as_str());
        let value = earlier.map_or(value, Into::into);
        self.remembered[annotation] = value.as_str().into();
        value
    }

    /// Adds a second Service, `<instance>-<suffix>`.
    pub fn alias(&mut self, suffix: &str) {
        self.aliases
            .push(format!("{}-{suffix}", self.request.instance.name));
    }

    /// Adds a retained claim, and gives it as a source for [`Container::mount`]. It can grow, but not shrink.
    pub fn claim(&mut self, size: &str, class: Option<&str>, version: &str) -> Result<Value> {
        let bytes = parse_bytes(size).map_err(|error| Error::from(error).during("storage"))?;
        let mut spec =
            json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        let live = self
            .live_claim()
            .map_or(&Value::Null, |claim| &claim["spec"]);

        if let Some(current) = live["resources"]["requests"]["storage"].as_str()
            && parse_bytes(current).is_ok_and(|current| bytes < current)
        {
            return Err(Error::permanent(format!(
                "storage cannot shrink from {current} to {size}: the claim {} holds data",
                self.claim_name()
            )));
        }

        let live_class = live["storageClassName"].as_str();
        if let (Some(wanted), Some(current)) = (class, live_class)
            && wanted != current
        {
            return Err(Error::permanent(format!(
                "storageClass cannot change from {current} to {wanted}: nothing moves the data"
            )));
        }

        // Once it is set the class is immutable, so it is never dropped from the apply either.
        if let Some(class) = class.or(live_class) {
            spec["storageClassName"] = class.into();
        }

        let annotations =
            json!({DATA_VERSION: version, "argocd.argoproj.io/sync-options": "Delete=false"});
        let claim = objects::named(&Kind::PERSISTENT_VOLUME_CLAIM, &self.claim_name());
        self.add(
            claim
                .merge(json!({"metadata": {"annotations": annotations}, "spec": spec}))
                .retained(),
        );

        Ok(json!({"persistentVolumeClaim": {"claimName": self.claim_name()}}))
    }

    /// The plan: all that was added, and a StatefulSet that runs `container` behind a Service.
    ///
    /// `probe` is a probe's action, such as `{"httpGet": …}`. The container may have its own for `startupProbe`.
    pub fn plan(self, container: Container, probe: Value) -> Plan {
        let instance = &self.request.instance;
        let name = &instance.name;
        let selector = objects::selector(&Kind::STATEFUL_SET, name);
        let labels = json!({
            "app.kubernetes.io/name": label_value(&instance.resource),
            "app.kubernetes.io/part-of": label_value(&instance.system),
            "app.kubernetes.io/managed-by": "konsort",
        });

        let pod_labels = Object::from(&labels).merge(selector.clone()).manifest;
        let stateful_set = objects::named(&Kind::STATEFUL_SET, name).merge(json!({"spec": {
            "replicas": 1,
            "serviceName": name,
            // With the default, a pod that never gets ready would block the update that mends it.
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": pod_labels}, "spec": self.pod_spec(container, &probe)},
        }}));

        let ports = json!([{"port": self.port, "protocol": "TCP"}]);
        let service = |name: &String| {
            objects::named(&Kind::SERVICE, name)
                .merge(json!({"spec": {"selector": selector, "ports": ports}}))
        };

        let network_policy = objects::named(&Kind::NETWORK_POLICY, name).merge(json!({"spec": {
            "podSelector": {"matchLabels": selector},
            "policyTypes": ["Ingress"],
            "ingress": [{"ports": ports}],
        }}));

        let mut all = self.objects;
        all.extend([stateful_set, service(name), network_policy]);
        all.extend(self.aliases.iter().map(service));

        let mut plan = Plan::new();
        for object in all {
            let mut metadata = json!({"labels": labels});
            if Kind::PERSISTENT_VOLUME_CLAIM.describes(&object.manifest) {
                metadata["annotations"] = self.remembered.clone();
            }

            plan.add(object.merge(json!({"metadata": metadata})));
        }

        plan
    }

    /// A locked-down pod that runs `container`, with its port and its three probes.
    fn pod_spec(&self, mut container: Container, probe: &Value) -> Value {
        let startup = container
            .take("startupProbe")
            .unwrap_or_else(|| probe.clone());
        let timed = |action: &Value, period: u32, failures: u32| {
            let timing =
                json!({"periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures});
            Object::from(action).merge(timing).manifest
        };

        let security = json!({
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        });

        let container = container
            .port(self.port)
            .set("startupProbe", timed(&startup, 3, 200))
            .set("readinessProbe", timed(probe, 10, 3))
            .set("livenessProbe", timed(probe, 20, 6))
            .set("securityContext", security);

        let mut pod_security = json!({
            "runAsNonRoot": true,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        });

        if let Some(uid) = self.uid {
            for field in ["runAsUser", "runAsGroup", "fsGroup"] {
                pod_security[field] = uid.into();
            }
        }

        let pod = container.into_pod(&self.request.instance.resource);
        let pod = Object::from(pod).merge(json!({
            "automountServiceAccountToken": false,
            // A Service called `nats` or `postgres` would otherwise set variables that the server reads.
            "enableServiceLinks": false,
            "securityContext": pod_security,
        }));

        pod.manifest
    }
}
