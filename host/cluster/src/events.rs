//! Kubernetes Events.

use k8s_openapi::{
    api::core::v1::{self as core, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use konsort_apply::clip;
use konsort_domain::{Event, Manifest};
use serde_json::{Value, json};

use crate::{Cluster, resource::Resource};

const COMPONENT: &str = "konsort";
/// Leaves room for a random suffix in a name of 253 characters.
const MAX_STEM: usize = 200;

impl Cluster {
    /// Raises an Event on an object. A failure is only logged: no reconcile depends on it.
    pub async fn raise(&self, about: &Value, event: &Event) {
        let object = json!(core_event(about, event, Timestamp::now()));
        if let Err(error) = self
            .api()
            .create(&Resource::builtin("Event"), &object)
            .await
        {
            tracing::debug!(%error, "an Event was lost");
        }
    }
}

fn core_event(about: &Value, event: &Event, now: Timestamp) -> core::Event {
    let stem: String = about.name().chars().take(MAX_STEM).collect();
    let name = format!(
        "{}.{:016x}",
        stem.trim_end_matches(['.', '-']),
        rand::random::<u64>()
    );
    core::Event {
        metadata: ObjectMeta {
            name: Some(name),
            namespace: Some(about.namespace().unwrap_or("default").into()),
            ..ObjectMeta::default()
        },
        involved_object: ObjectReference {
            api_version: Some(about["apiVersion"].text().into()),
            kind: Some(about["kind"].text().into()),
            name: Some(about.name().into()),
            namespace: about.namespace().map(Into::into),
            uid: Some(about.uid().into()),
            ..ObjectReference::default()
        },
        type_: Some(if event.warning { "Warning" } else { "Normal" }.into()),
        reason: Some(event.reason.clone()),
        message: Some(clip(&event.message)),
        source: Some(EventSource {
            component: Some(COMPONENT.into()),
            host: None,
        }),
        reporting_component: Some(COMPONENT.into()),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        count: Some(1),
        ..core::Event::default()
    }
}
