//! All that runs an operator, for `kubectl apply`. A test keeps it equal to what the chart makes by default.

use konsort_domain::marks;
use konsort_revision::rights::Rights;
use konsort_webhooks::Hook;
use serde_json::{Value, json};

use crate::{Package, package::applied_server_side, rbac, rbac::ACCOUNT};

const FLAGS: [&str; 7] = [
    "run",
    "--leader-elect",
    "--log-format=json",
    "--listen=127.0.0.1:8080",
    "--probe-listen=:8081",
    "--bundle=/etc/konsort",
    "--webhook-listen=:9443",
];

const GATEWAY_PORT: u16 = 8082;

impl Package<'_> {
    /// The manifests, in the order to apply them.
    pub fn bundle(&self, image: &str) -> Vec<Value> {
        let katalog = &self.revision.name;
        let target = self.target;
        let name = marks::operator_name(katalog);
        let labels =
            json!({"app.kubernetes.io/name": "konsort", "app.kubernetes.io/instance": name});
        let object = |api_version: &str, kind: &str, body: Value| {
            let metadata = json!({"name": name, "namespace": target.namespace, "labels": labels});
            let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
            konsort_domain::merge_patch(&mut object, &body);
            object
        };
        let configuration = |hook: Hook| {
            let kind = hook.resource().kind;
            let name = marks::cluster_wide_name(katalog, target.confinement());
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}})
        };
        let selector = json!({"matchLabels": labels});
        let template = json!({"metadata": {"labels": labels}, "spec": self.pod(image, &selector)});
        let ports = json!([{"name": "probes", "port": 8081}, {"name": "webhooks", "port": 9443}]);
        let files = json!({"data": self.texts, "binaryData": self.binaries});
        let own = [
            applied_server_side(object("v1", "ConfigMap", files)),
            object(
                "v1",
                "Service",
                json!({"spec": {"selector": labels, "ports": ports}}),
            ),
            object(
                "policy/v1",
                "PodDisruptionBudget",
                json!({"spec": {"maxUnavailable": 1, "selector": selector}}),
            ),
            object(
                "apps/v1",
                "Deployment",
                json!({"spec": {"replicas": 2, "selector": selector, "template": template}}),
            ),
        ];
        // A Service of its own can be made public without the probes and the webhooks.
        let gateway = self.revision.gateway.as_ref().map(|_| {
            let ports = json!([{"name": "gateway", "port": 8080, "targetPort": "gateway"}]);
            let spec = json!({"type": "ClusterIP", "selector": labels, "ports": ports});
            let own_name = format!("{}-gateway", &name[..name.floor_char_boundary(55)]);
            object(
                "v1",
                "Service",
                json!({"metadata": {"name": own_name}, "spec": spec}),
            )
        });
        let access = rbac(
            katalog,
            &Rights::of(self.revision, target.setting(true)),
            target,
        );
        self.definitions()
            .chain(access)
            .chain(Hook::ALL.map(configuration))
            .chain(own)
            .chain(gateway)
            .collect()
    }

    fn pod(&self, image: &str, selector: &Value) -> Value {
        let confinement = self
            .target
            .confinement()
            .map(|namespace| format!("--namespace={namespace}"));
        let has_gateway = self.revision.gateway.is_some();
        let mut ports = vec![
            json!({"name": "probes", "containerPort": 8081}),
            json!({"name": "webhooks", "containerPort": 9443}),
        ];
        ports
            .extend(has_gateway.then(|| json!({"name": "gateway", "containerPort": GATEWAY_PORT})));
        let flags = FLAGS
            .map(String::from)
            .into_iter()
            .chain(has_gateway.then(|| format!("--gateway-listen=:{GATEWAY_PORT}")))
            .chain(confinement)
            .chain(self.sources.iter().cloned());
        let probe =
            |path: &str| json!({"httpGet": {"path": path, "port": "probes"}, "timeoutSeconds": 5});
        json!({
            "serviceAccountName": ACCOUNT,
            "enableServiceLinks": false,
            // The image names its user by number, and OpenShift refuses an id that it did not choose.
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "topologySpreadConstraints": [{
                "maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway",
                "labelSelector": selector,
            }],
            "containers": [{
                "name": "konsort",
                "image": image,
                "args": flags.collect::<Value>(),
                "env": [{"name": "KONSORT_CACHE", "value": "/var/cache/konsort"}],
                "ports": ports,
                "startupProbe": {
                    "httpGet": {"path": "/health", "port": "probes"},
                    "periodSeconds": 2,
                    "failureThreshold": 300,
                },
                "livenessProbe": probe("/health"),
                "readinessProbe": probe("/ready"),
                "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
                "securityContext": {
                    "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]},
                },
                "volumeMounts": [
                    {"name": "bundle", "mountPath": "/etc/konsort", "readOnly": true},
                    {"name": "cache", "mountPath": "/var/cache/konsort"},
                ],
            }],
            "volumes": [
                {"name": "bundle", "configMap": {"name": marks::operator_name(&self.revision.name)}},
                {"name": "cache", "emptyDir": {}},
            ],
        })
    }
}
