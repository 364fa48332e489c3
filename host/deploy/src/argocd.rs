//! A health check for Argo CD, which does not read a CR's conditions without one.

use k8s_openapi::{api::core::v1::ConfigMap, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use konsort_katalog::model::Entry;
use konsort_revision::Revision;
use serde_json::{Value, json};

const CHECK: &str = include_str!("health.lua");

/// The part of the ConfigMap `argocd-cm` that gives each entry's CRs a health.
///
/// An entry that writes no conditions gets no check, since its CRs would be progressing for ever.
pub fn argocd_health(revision: &Revision) -> Value {
    let entries = revision.programs.iter().map(|program| &program.entry);
    let data = entries.filter(|entry| has_conditions(entry)).map(|entry| {
        let key = format!(
            "resource.customizations.health.{}_{}",
            entry.kind.group(),
            entry.kind.kind
        );
        (key, CHECK.to_owned())
    });
    json!(ConfigMap {
        metadata: ObjectMeta {
            name: Some("argocd-cm".into()),
            ..ObjectMeta::default()
        },
        data: Some(data.collect()),
        ..ConfigMap::default()
    })
}

fn has_conditions(entry: &Entry) -> bool {
    let has_room = !entry.schema.lacks(&["status", "conditions"]);
    entry.status.enabled && entry.status.conditions && has_room && entry.kind.builtin().is_none()
}
