//! What the API server is told to send to the webhooks.

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{
        MatchCondition, RuleWithOperations, ServiceReference, ValidatingWebhook,
        WebhookClientConfig,
    },
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use konsort_cluster::Patch;
use konsort_domain::{Failure, Labels, Manifest};
use konsort_katalog::model::Entry;
use konsort_revision::Revision;
use serde_json::{Value, json};

use crate::{Webhooks, certificate::Certificate, hook::Hook};

const TIMEOUT_SECONDS: i32 = 5;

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
    let mut parts = entry.all_logic().flat_map(|logic| &logic.parts);
    match hook {
        Hook::Mutate => parts.any(|part| !part.mutation.is_empty()),
        Hook::Validate => parts.any(|part| !part.validation.is_empty()),
    }
}

fn selector(labels: Labels) -> LabelSelector {
    LabelSelector {
        match_labels: (!labels.is_empty()).then_some(labels),
        match_expressions: None,
    }
}

impl Webhooks {
    /// In a cluster the configurations are the chart's, so that they go with it and no host can bring them back.
    pub(crate) async fn configure(
        &self,
        revision: &Revision,
        certificate: &Certificate,
    ) -> Result<(), Failure> {
        let api = self.cluster.api();
        for hook in Hook::ALL {
            let entries = revision.programs.iter().map(|program| &program.entry);
            let wanted: Vec<_> = entries
                .filter(|entry| has_rules(entry, hook))
                .map(|entry| self.webhook(entry, hook, certificate))
                .collect();

            let resource = hook.resource();
            let id = resource.id(None, &self.configuration);
            match api.get(&resource, &id).await? {
                Some(live) if live["webhooks"].items() == wanted => {}
                Some(_) => {
                    api.patch(&resource, &id, Patch::Merge(&json!({"webhooks": wanted})))
                        .await?;
                }
                None if self.settings.direct_host.is_none() => {
                    return Err(Failure::transient(format!(
                        "{id} does not exist; the chart and the bundle have it"
                    )));
                }
                None => {
                    let object = json!({
                        "apiVersion": resource.kind.api_version,
                        "kind": id.kind,
                        "metadata": {"name": id.name},
                        "webhooks": wanted,
                    });
                    api.create(&resource, &object).await?;
                }
            }
        }
        Ok(())
    }

    /// Every default is spelt out, so that what is stored can be compared with this.
    fn webhook(&self, entry: &Entry, hook: Hook, certificate: &Certificate) -> Value {
        let group = entry.kind.group();
        let namespace = entry.namespace.as_deref().or(self.cluster.namespace());
        let by_name = namespace.map(|name| ("kubernetes.io/metadata.name".into(), name.into()));
        let mut webhook = json!(ValidatingWebhook {
            name: format!(
                "{}.{}.konsort.dev",
                entry.plural,
                if group.is_empty() { "core" } else { group }
            ),
            client_config: self.client_config(hook, certificate),
            rules: Some(vec![RuleWithOperations {
                api_groups: Some(vec![group.into()]),
                api_versions: Some(vec![entry.kind.version().into()]),
                resources: Some(vec![entry.plural.clone()]),
                operations: Some(vec!["CREATE".into(), "UPDATE".into()]),
                scope: Some("*".into()),
            }]),
            namespace_selector: Some(selector(Labels::from_iter(by_name))),
            object_selector: Some(selector(entry.label_selector.clone())),
            match_conditions: Some(vec![MatchCondition {
                name: "is-an-edit".into(),
                expression: IS_AN_EDIT.into()
            }]),
            match_policy: Some("Equivalent".into()),
            failure_policy: Some(
                if self.settings.fails_closed {
                    "Fail"
                } else {
                    "Ignore"
                }
                .into()
            ),
            side_effects: "None".into(),
            timeout_seconds: Some(TIMEOUT_SECONDS),
            admission_review_versions: vec!["v1".into()],
        });
        // A `MutatingWebhook` has the same fields, and this one more.
        if hook == Hook::Mutate {
            webhook["reinvocationPolicy"] = "Never".into();
        }
        webhook
    }

    fn client_config(&self, hook: Hook, certificate: &Certificate) -> WebhookClientConfig {
        let port = self.settings.port;
        let path = hook.path();
        let mut config = WebhookClientConfig {
            ca_bundle: Some(ByteString(certificate.authorities.clone())),
            ..WebhookClientConfig::default()
        };
        match &self.settings.direct_host {
            Some(ipv6) if ipv6.contains(':') => {
                config.url = Some(format!("https://[{ipv6}]:{port}{path}"))
            }
            Some(host) => config.url = Some(format!("https://{host}:{port}{path}")),
            None => {
                config.service = Some(ServiceReference {
                    name: self.service.name.clone(),
                    namespace: self.service.namespace.clone().unwrap_or_default(),
                    port: Some(port.into()),
                    path: Some(path.into()),
                });
            }
        }
        config
    }
}
