//! What the API server is told to send to the webhooks.

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{
        MatchCondition, RuleWithOperations, ServiceReference, ValidatingWebhook,
        WebhookClientConfig,
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use konsort_cluster::{Patch, Resource};
use konsort_domain::{Failure, Labels, Manifest, marks};
use konsort_katalog::model::{DeletionLabel, Entry};
use konsort_revision::Revision;
use serde_json::{Value, json};

use crate::{
    Webhooks,
    certificate::Certificate,
    hook::{CONVERT_PATH, Hook, PROTECT_PATH},
};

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

pub(crate) fn definition_resource() -> Resource {
    Resource::of::<CustomResourceDefinition>()
}

pub(crate) fn definition_name(entry: &Entry) -> String {
    format!("{}.{}", entry.plural, entry.kind.group())
}

/// The names of the CRDs that must point at this host.
pub(crate) fn converted_definitions(revision: &Revision) -> Vec<String> {
    let entries = revision.programs.iter().map(|program| &program.entry);
    let updated = entries.filter(|entry| {
        entry
            .conversion
            .as_ref()
            .is_some_and(|conversion| conversion.updates_crd)
    });
    updated.map(|entry| definition_name(entry)).collect()
}

fn failure_policy(fails_open: bool) -> String {
    if fails_open { "Ignore" } else { "Fail" }.into()
}

fn only_if(name: &str, expression: impl Into<String>) -> Option<Vec<MatchCondition>> {
    Some(vec![MatchCondition {
        name: name.into(),
        expression: expression.into(),
    }])
}

fn rule(resource: (&str, &str, &str), operations: &[&str]) -> Option<Vec<RuleWithOperations>> {
    let (group, version, plural) = resource;
    Some(vec![RuleWithOperations {
        api_groups: Some(vec![group.into()]),
        api_versions: Some(vec![version.into()]),
        resources: Some(vec![plural.into()]),
        operations: Some(
            operations
                .iter()
                .map(|&operation| operation.into())
                .collect(),
        ),
        scope: Some("*".into()),
    }])
}

fn resource_of(entry: &Entry) -> (&str, &str, &str) {
    (entry.kind.group(), entry.kind.version(), &entry.plural)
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
            let mut wanted = Vec::new();
            for entry in revision.programs.iter().map(|program| &program.entry) {
                if has_rules(entry, hook) {
                    let mut webhook = json!(self.webhook(entry, hook.path(), certificate));
                    // A `MutatingWebhook` has the same fields, and this one more.
                    if hook == Hook::Mutate {
                        webhook["reinvocationPolicy"] = "Never".into();
                    }
                    wanted.push(webhook);
                }
                if hook == Hook::Validate {
                    wanted.extend(
                        self.protections(entry, certificate)
                            .iter()
                            .map(|webhook| json!(webhook)),
                    );
                }
            }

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
        self.point_definitions_here(revision, certificate).await
    }

    async fn point_definitions_here(
        &self,
        revision: &Revision,
        certificate: &Certificate,
    ) -> Result<(), Failure> {
        let client = self.client_config(CONVERT_PATH, certificate);
        let mut wanted = json!({
            "strategy": "Webhook",
            "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]},
        });
        let unchanged = wanted.clone();
        for other_way in ["url", "service"] {
            wanted
                .map_at(&["webhook", "clientConfig"])
                .entry(other_way)
                .or_insert(Value::Null);
        }

        let (api, resource) = (self.cluster.api(), definition_resource());
        for name in converted_definitions(revision) {
            let id = resource.id(None, &name);
            // One that is missing is followed, and seen to when it comes.
            if api
                .get(&resource, &id)
                .await?
                .is_some_and(|live| live["spec"]["conversion"] != unchanged)
            {
                api.patch(
                    &resource,
                    &id,
                    Patch::Merge(&json!({"spec": {"conversion": wanted}})),
                )
                .await?;
            }
        }
        Ok(())
    }

    /// The webhook for edits of an entry's CRs. Every default is spelt out, so that what is stored can be compared with it.
    fn webhook(&self, entry: &Entry, path: &str, certificate: &Certificate) -> ValidatingWebhook {
        let group = entry.kind.group();
        let namespace = entry.namespace.as_deref().or(self.cluster.namespace());
        let by_name = namespace.map(|name| ("kubernetes.io/metadata.name".into(), name.into()));
        ValidatingWebhook {
            name: format!(
                "{}.{}.konsort.dev",
                entry.plural,
                if group.is_empty() { "core" } else { group }
            ),
            client_config: self.client_config(path, certificate),
            rules: rule(resource_of(entry), &["CREATE", "UPDATE"]),
            namespace_selector: Some(selector(Labels::from_iter(by_name))),
            object_selector: Some(selector(entry.label_selector.clone())),
            match_conditions: only_if("is-an-edit", IS_AN_EDIT),
            match_policy: Some("Equivalent".into()),
            failure_policy: Some(failure_policy(!self.settings.fails_closed)),
            side_effects: "None".into(),
            timeout_seconds: Some(TIMEOUT_SECONDS),
            admission_review_versions: vec!["v1".into()],
        }
    }

    /// The API server calls each only for what it may refuse, so little else stops while no host answers.
    fn protections(&self, entry: &Entry, certificate: &Certificate) -> Vec<ValidatingWebhook> {
        let protection = entry.protection;
        let named = |purpose: &str, fails_open: bool| {
            let usual = self.webhook(entry, PROTECT_PATH, certificate);
            ValidatingWebhook {
                name: format!("{purpose}.{}", usual.name),
                failure_policy: Some(failure_policy(fails_open)),
                ..usual
            }
        };

        let mut all = Vec::new();
        if protection.guards_namespaces {
            all.push(named("namespaces", protection.namespaces_fail_open));
        }
        if let Some(label) = protection.keeps_resources {
            let operations: &[&str] = match label {
                DeletionLabel::Removable => &["DELETE"],
                DeletionLabel::Strict => &["DELETE", "UPDATE"],
            };
            let has_label = |object: &str| {
                format!(
                    "{object}.metadata.?labels[?'{}'].orValue('') == 'true'",
                    marks::DELETION_PROTECTION
                )
            };
            let loses_label = format!(
                "{} && (request.operation == 'DELETE' || !({}))",
                has_label("oldObject"),
                has_label("object")
            );
            all.push(ValidatingWebhook {
                rules: rule(resource_of(entry), operations),
                match_conditions: only_if("loses-protection", loses_label),
                ..named("deletion", protection.deletion_fails_open)
            });
        }
        if protection.keeps_crd && entry.kind.builtin().is_none() {
            let is_ours = format!(
                "oldObject.metadata.name == {}",
                json!(definition_name(entry))
            );
            all.push(ValidatingWebhook {
                rules: rule(
                    ("apiextensions.k8s.io", "v1", "customresourcedefinitions"),
                    &["DELETE"],
                ),
                match_conditions: only_if("is-this-crd", is_ours),
                namespace_selector: Some(selector(Labels::new())),
                object_selector: Some(selector(Labels::new())),
                ..named("definition", protection.deletion_fails_open)
            });
        }
        all
    }

    fn client_config(&self, path: &str, certificate: &Certificate) -> WebhookClientConfig {
        let port = self.settings.port;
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
