//! A resource type's server: one locked-down pod, its Service, its credentials, its data and its backups.

mod backup;
mod claim;
mod credentials;
mod inputs;
mod moment;
mod pod;

pub use backup::{Archive, Backup, BackupLog, Location, Restore};
pub use credentials::Credentials;
pub use inputs::{Compute, Version, check_replicas};
use konsort_contract::{container_name, label_value};
use serde_json::{Value, json};

use crate::{
    about::Kind,
    error::{Error, Result},
    instance::Instance,
    objects::{self, Container},
    plan::{Object, Plan},
    request::MotifRequest,
    secret::SecretValue,
};

/// A StatefulSet's pods carry its name in a label, with 11 characters added.
const MAX_NAME: usize = 52;
/// Where the clients of Istio's ambient mode, and those of Linkerd, arrive.
pub const MESH_PORTS: [u16; 2] = [15008, 4143];

/// The kinds that [`Server::plan`] makes.
pub const KINDS: [Kind; 5] = [
    Kind::SECRET,
    Kind::PERSISTENT_VOLUME_CLAIM,
    Kind::STATEFUL_SET,
    Kind::SERVICE,
    Kind::NETWORK_POLICY,
];

/// The labels of an instance's objects.
pub fn labels(instance: &Instance) -> Value {
    json!({
        "app.kubernetes.io/name": label_value(&instance.resource),
        "app.kubernetes.io/part-of": label_value(&instance.system),
        "app.kubernetes.io/managed-by": "konsort",
    })
}

/// What a server speaks, so that a service mesh need not guess.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// Anything in which the client speaks first.
    #[default]
    Tcp,
    /// HTTP.
    Http,
    /// The server speaks first, so a proxy that waits for the client would stall.
    ServerFirst,
}

/// Builds the objects of one instance. They pass the `restricted` Pod Security level.
pub struct Server<'a> {
    request: &'a MotifRequest,
    /// `None` if the cluster assigns it.
    uid: Option<u32>,
    port: u16,
    protocol: Protocol,
    secrets: Credentials<'a>,
    objects: Vec<Object>,
    aliases: Vec<String>,
    /// Annotations for the claim.
    remembered: Value,
    /// The init containers.
    steps: Vec<Container>,
    liveness: Option<Value>,
    grace_seconds: Option<u32>,
    backups: Plan,
    restored_from: Option<Archive>,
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
            protocol: Protocol::default(),
            secrets: Credentials::fixed(request),
            steps: Vec::new(),
            liveness: None,
            grace_seconds: None,
            backups: Plan::new(),
            restored_from: None,
        })
    }

    /// Names no user or group in the pod, for a cluster that assigns its own, as OpenShift does.
    ///
    /// On any other cluster, an image that starts as root is then refused.
    pub fn let_cluster_assign_user(&mut self) {
        self.uid = None;
    }

    /// Says what the server speaks.
    pub fn speak(&mut self, protocol: Protocol) {
        self.protocol = protocol;
    }

    /// Gives the liveness probe an action of its own.
    pub fn probe_liveness_with(&mut self, action: Value) {
        self.liveness = Some(action);
    }

    /// Gives the server longer than the usual 30 seconds to stop.
    pub fn allow_seconds_to_stop(&mut self, seconds: u32) {
        self.grace_seconds = Some(seconds);
    }

    /// Lets the CR's annotation `konsort.dev/rotate` replace the credentials. Call it before [`credentials`](Self::credentials).
    ///
    /// The pod is replaced, and the server must then take its credentials from their [new keys](Self::credential_key).
    pub fn rotate_on_request(&mut self) {
        let template = &self.live_stateful_set()["spec"]["template"];
        self.secrets = Credentials::rotating(self.request, template, self.is_serving());
    }

    /// Whether the credentials are no longer those with which the data was made.
    pub fn has_rotated(&self) -> bool {
        self.secrets.have_rotated()
    }

    fn live_stateful_set(&self) -> &'a Value {
        self.request
            .child(&Kind::STATEFUL_SET, &self.request.instance.name)
            .unwrap_or(&Value::Null)
    }

    fn is_serving(&self) -> bool {
        let live = self.live_stateful_set();
        !live.is_null() && objects::is_rolled_out(live)
    }

    /// The name of the server's own Secret. It is kept apart from the connection Secret, which an
    /// external instance overwrites.
    pub fn credentials_name(&self) -> String {
        self.secrets.name()
    }

    /// The key of that Secret from which the server reads this value. A rotation changes it.
    pub fn credential_key(&self, name: &str) -> String {
        self.secrets.key(name)
    }

    /// Adds the server's own Secret, and gives a reference to each of its keys.
    pub fn credentials<const N: usize>(
        &mut self,
        values: [(&str, SecretValue); N],
    ) -> [SecretValue; N] {
        let (secret, references) = self.secrets.own_secret(values);
        self.add(secret);
        references
    }

    /// Adds the connection Secret, with the contract's keys.
    ///
    /// If the server's own Secret loses a value that this one holds whole, the host restores it from here.
    pub fn connection<const N: usize>(&mut self, values: [(&str, SecretValue); N]) {
        self.add(self.secrets.connection_secret(values));
    }

    /// Adds any other object.
    pub fn add(&mut self, object: Object) {
        self.objects.push(object);
    }

    /// Adds a container that runs to its end each time that the pod starts. It must have a `name`.
    pub fn prepare(&mut self, container: Container) {
        self.steps.push(container);
    }

    /// Gives a helper the default `resources` unless it has its own, since a quota refuses a pod with none.
    fn sized(mut container: Container) -> Container {
        let resources = container
            .take("resources")
            .unwrap_or_else(|| Compute::default().into());
        container.set("resources", resources)
    }

    /// Adds a second Service, `<instance>-<suffix>`.
    pub fn alias(&mut self, suffix: &str) {
        self.aliases
            .push(format!("{}-{suffix}", self.request.instance.name));
    }

    /// The plan: all that was added, and a StatefulSet that runs `container` behind a Service.
    ///
    /// `probe` is a probe's action, such as `{"httpGet": …}`. The container may have its own for `startupProbe`.
    pub fn plan(mut self, container: Container, probe: Value) -> Plan {
        let name = &self.request.instance.name;
        let selector = objects::selector(&Kind::STATEFUL_SET, name);
        let labels = labels(&self.request.instance);

        let template = Object::from(json!({"metadata": {"labels": labels}})).merge(
            json!({"metadata": {"labels": selector}, "spec": self.pod_spec(container, &probe)}),
        );
        let template = self.for_mesh(self.secrets.mark(template));
        let mut stateful_set = objects::named(&Kind::STATEFUL_SET, name).merge(json!({"spec": {
            "replicas": 1,
            "serviceName": name,
            // With the default, a pod that never gets ready would block the update that mends it.
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": selector},
            "template": template.manifest,
        }}));
        if let Some(archive) = &self.restored_from {
            stateful_set = backup::with_need(stateful_set, archive, "restore.from");
        }

        let admitted = [self.port].into_iter().chain(MESH_PORTS);
        let admitted: Vec<_> = admitted
            .map(|port| json!({"port": port, "protocol": "TCP"}))
            .collect();
        let network_policy = objects::named(&Kind::NETWORK_POLICY, name).merge(json!({"spec": {
            "podSelector": {"matchLabels": selector},
            "policyTypes": ["Ingress"],
            "ingress": [{"ports": admitted}],
        }}));

        let mut plan = Plan::new().status(self.secrets.status());
        plan.objects = std::mem::take(&mut self.objects);
        plan.objects
            .extend([stateful_set, self.service(name, &selector), network_policy]);
        plan.objects.extend(
            self.aliases
                .iter()
                .map(|alias| self.service(alias, &selector)),
        );
        plan = plan.and(self.backups);

        for object in &mut plan.objects {
            let mut metadata = json!({"labels": labels});
            if Kind::PERSISTENT_VOLUME_CLAIM.describes(&object.manifest) {
                metadata["annotations"] = self.remembered.clone();
            }
            *object = std::mem::take(object).merge(json!({"metadata": metadata}));
        }
        plan
    }

    fn service(&self, name: &str, selector: &Value) -> Object {
        let protocol = match self.protocol {
            Protocol::Http => "http",
            Protocol::Tcp | Protocol::ServerFirst => "tcp",
        };
        let ports = json!([{"port": self.port, "protocol": "TCP", "appProtocol": protocol}]);
        let service = objects::named(&Kind::SERVICE, name)
            .merge(json!({"spec": {"selector": selector, "ports": ports}}));
        self.for_mesh(service)
    }

    /// Linkerd ignores `appProtocol: tcp`, and reads this on both the Service and the pod.
    fn for_mesh(&self, object: Object) -> Object {
        if self.protocol == Protocol::ServerFirst {
            object.annotation("config.linkerd.io/opaque-ports", self.port.to_string())
        } else {
            object
        }
    }

    /// A pod that runs `container`, with its port and its three probes.
    fn pod_spec(&mut self, mut container: Container, probe: &Value) -> Value {
        let startup = container
            .take("startupProbe")
            .unwrap_or_else(|| probe.clone());
        let name = container
            .take("name")
            .unwrap_or_else(|| container_name(&self.request.instance.resource).into());
        let liveness = self.liveness.as_ref().unwrap_or(probe);
        let container = container
            .set("name", name.clone())
            .port(self.port)
            .set("startupProbe", pod::probe(&startup, 3, 200))
            .set("readinessProbe", pod::probe(probe, 10, 3))
            .set("livenessProbe", pod::probe(liveness, 20, 6));

        let mut steps = Vec::new();
        for mut step in std::mem::take(&mut self.steps) {
            // The server's container is named after its resource, which may be called anything.
            let own = step.take("name").unwrap_or_default();
            let own = if own == name {
                format!("{}-first", name.as_str().unwrap_or_default()).into()
            } else {
                own
            };
            steps.push(Self::sized(step.set("name", own)));
        }

        let mut pod = pod::locked_down(self.uid, steps, container);
        if let Some(seconds) = self.grace_seconds {
            pod["terminationGracePeriodSeconds"] = seconds.into();
        }
        pod
    }
}
