//! An entry's `watch`: other objects whose changes requeue its CRs.

use std::sync::Arc;

use konsort_cluster::{Filter, Sighting, Task};
use konsort_domain::{Kind, Manifest};
use konsort_katalog::model::{Watch, WatchKey};
use konsort_kordinator::{Cause, Key};
use serde_json::Value;

use crate::Runner;

pub(crate) fn start(runner: &Arc<Runner>, watch: Watch) -> Task {
    let fields = watch
        .name
        .iter()
        .map(|name| ("metadata.name".into(), name.clone()))
        .collect();
    let filter = Filter {
        namespace: watch.namespace.clone(),
        fields,
        ..Filter::default()
    };
    let (inbox, own_kind) = (runner.inbox.clone(), runner.subject.kind.clone());
    runner
        .host
        .cluster
        .follow(watch.kind.clone(), filter, move |sighting| {
            let (verb, object) = match sighting {
                Sighting::Found(_) => return,
                Sighting::Created(object) => ("create", object),
                Sighting::Updated(object) => ("update", object),
                Sighting::Deleted(object) | Sighting::Missing(object) => ("delete", object),
            };
            match named(&watch.key, &own_kind, object) {
                _ if !watch.on.iter().any(|on| on == verb) => {}
                // Only the key that fits the CRD's scope is known to the queue.
                Some((namespace, name)) => [namespace, None]
                    .iter()
                    .for_each(|&namespace| inbox.wake(&Key::new(namespace, name), Cause::Change)),
                None => inbox.wake_all(Cause::Change),
            }
        })
}

/// The namespace and name of the one CR that an object points to, if it does.
fn named<'a>(
    key: &'a WatchKey,
    own_kind: &Kind,
    object: &'a Value,
) -> Option<(Option<&'a str>, &'a str)> {
    let labelled = key
        .label
        .as_ref()
        .and_then(|label| object.label(label).or(object.annotation(label)));
    if let Some((namespace, name)) = labelled.and_then(|value| value.split_once('/')) {
        return Some((Some(namespace), name));
    }
    let owner = || {
        object["metadata"]["ownerReferences"]
            .items()
            .iter()
            .find(|owner| owner.kind().same_kind(own_kind))
    };
    let configured = labelled
        .or(key.name.as_deref())
        .map(|name| (key.namespace.as_deref().or(object.namespace()), name));
    configured.or_else(|| Some((object.namespace(), owner()?["name"].text())))
}
