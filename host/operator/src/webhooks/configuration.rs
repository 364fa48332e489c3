//! What the API server is told to send to the webhooks.

use base64::{Engine, prelude::BASE64_STANDARD};
use konsort_cluster::Patch;
use konsort_domain::{Failure, Manifest, marks};
use konsort_katalog::model::{Entry, Part};
use serde_json::{Value, json};

use super::{Certificate, Hook, Settings};
use crate::Operator;

/// The API server itself decides this, so deleting a CR and removing a finalizer work with no host running.
/// An update counts if it changes anything outside metadata and status, or else labels or annotations alone.
const IS_AN_EDIT: &str = "\
request.operation != 'UPDATE' || !has(object.metadata.deletionTimestamp) && (
  object.exists(key, !(key in ['metadata', 'status']) && !(key in oldObject && object[key] == oldObject[key]))
  || oldObject.exists(key, key != 'status' && !(key in object))
  || object.metadata.?labels != oldObject.metadata.?labels
  || object.metadata.?annotations != oldObject.metadata.?annotations
    && object.metadata.?finalizers == oldObject.metadata.?finalizers)";

fn has_rules(entry: &Entry, hook: Hook) -> bool {
    let has = |part: &Part| {
        if hook == Hook::Mutate {
            !part.mutation.is_empty()
        } else {
            !part.validation.is_empty()
        }
    };
    entry.all_logic().flat_map(|logic| &logic.parts).any(has)
}

impl Operator {
    /// Every default is spelt out, so that what is stored can be compared with this.
    fn webhook(
        &self,
        entry: &Entry,
        hook: Hook,
        settings: &Settings,
        certificate: &Certificate,
    ) -> Value {
        let mut client = match &settings.direct_host {
            Some(host) if host.contains(':') => {
                json!({"url": format!("https://[{host}]:{}{}", settings.port, hook.path())})
            }
            Some(host) => {
                json!({"url": format!("https://{host}:{}{}", settings.port, hook.path())})
            }
            None => {
                let (name, namespace) = (
                    marks::operator_name(&self.revision().name),
                    &self.options.records_namespace,
                );
                json!({"service": {
                    "name": name,
                    "namespace": namespace,
                    "port": settings.port,
                    "path": hook.path(),
                }})
            }
        };
        client["caBundle"] = BASE64_STANDARD.encode(&certificate.authorities).into();
        let selector = |labels: Value| {
            if labels == json!({}) {
                labels
            } else {
                json!({"matchLabels": labels})
            }
        };
        let namespace = entry.namespace.as_deref().or(self.namespace());
        let by_name = namespace.map_or(
            json!({}),
            |name| json!({"kubernetes.io/metadata.name": name}),
        );
        let group = entry.kind.group();
        let mut webhook = json!({
            "name": format!("{}.{}.konsort.dev", entry.plural, if group.is_empty() { "core" } else { group }),
            "clientConfig": client,
            "rules": [{
                "apiGroups": [group], "apiVersions": [entry.kind.version()], "resources": [entry.plural],
                "operations": ["CREATE", "UPDATE"], "scope": "*",
            }],
            "namespaceSelector": selector(by_name),
            "objectSelector": selector(json!(entry.label_selector)),
            "matchConditions": [{"name": "is-an-edit", "expression": IS_AN_EDIT}],
            "matchPolicy": "Equivalent",
            "failurePolicy": if settings.fails_closed { "Fail" } else { "Ignore" },
            "sideEffects": "None",
            "timeoutSeconds": 5,
            "admissionReviewVersions": ["v1"],
        });
        if hook == Hook::Mutate {
            webhook["reinvocationPolicy"] = "Never".into();
        }
        webhook
    }

    /// In a cluster the configurations are the chart's, so that they go with it and no host can bring them back.
    pub(super) async fn configure_webhooks(
        &self,
        settings: &Settings,
        name: &str,
        certificate: &Certificate,
    ) -> Result<(), Failure> {
        let (api, revision) = (self.host.cluster.api(), self.revision());
        for hook in Hook::ALL {
            let entries = revision
                .programs
                .iter()
                .map(|program| &program.entry)
                .filter(|entry| has_rules(entry, hook));
            let wanted: Vec<_> = entries
                .map(|entry| self.webhook(entry, hook, settings, certificate))
                .collect();
            let resource = hook.resource();
            let id = resource.id(None, name);
            match api.get(&resource, &id).await? {
                Some(live) if live["webhooks"].items() == wanted => {}
                Some(_) => drop(
                    api.patch(&resource, &id, Patch::Merge(&json!({"webhooks": wanted})))
                        .await?,
                ),
                None if settings.direct_host.is_none() => {
                    return Err(Failure::transient(format!(
                        "{id} does not exist; the chart and the bundle have it"
                    )));
                }
                None => {
                    let (version, metadata) = (&resource.kind.api_version, json!({"name": name}));
                    let object = json!({
                        "apiVersion": version,
                        "kind": id.kind,
                        "metadata": metadata,
                        "webhooks": wanted,
                    });
                    api.create(&resource, &object).await?;
                }
            }
        }
        Ok(())
    }
}
