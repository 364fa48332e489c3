//! An entry's `watch`: other objects whose changes requeue its CRs.

use konsort_cluster::{Filter, ObjectEvent, Task};
use konsort_domain::{Kind, Manifest};
use konsort_katalog::model::{Watch, WatchKey};
use konsort_kordinator::{Cause, Key};
use serde_json::Value;

use super::Controller;

impl Controller {
    pub(super) fn start_watch(&self, watch: Watch) -> Task {
        let filter = Filter {
            namespace: watch.namespace.clone(),
            fields: watch
                .name
                .iter()
                .map(|name| ("metadata.name".into(), name.clone()))
                .collect(),
            ..Filter::default()
        };
        let inbox = self.inbox.clone();
        let own_kind = self.selection.kind.clone();
        self.context
            .cluster
            .follow(watch.kind.clone(), filter, move |event| {
                let (verb, object) = match event {
                    ObjectEvent::Found(_) => return,
                    ObjectEvent::Created(object) => ("create", object),
                    ObjectEvent::Updated(object) => ("update", object),
                    ObjectEvent::Deleted(object) | ObjectEvent::Missing(object) => {
                        ("delete", object)
                    }
                };
                if !watch.on.iter().any(|on| on == verb) {
                    return;
                }

                match referenced(&watch.key, &own_kind, object) {
                    Some((namespace, name)) => {
                        // Only the key that fits the CRD's scope is known to the queue.
                        inbox.wake(&Key::new(namespace, name), Cause::Change);
                        inbox.wake(&Key::new(None, name), Cause::Change);
                    }
                    None => inbox.wake_all(Cause::Change),
                }
            })
    }
}

/// The namespace and name of the one CR that an object points to, if it does.
fn referenced<'a>(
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
    if let Some(name) = labelled.or(key.name.as_deref()) {
        return Some((key.namespace.as_deref().or(object.namespace()), name));
    }

    let owners = object["metadata"]["ownerReferences"].items();
    let owner = owners
        .iter()
        .find(|owner| owner.kind().same_kind(own_kind))?;
    Some((object.namespace(), owner["name"].text()))
}
