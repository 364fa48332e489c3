//! Keeps an entry's caches and queue in step with its CRD and its CRs.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
};

use konsort_cluster::{Definition, ObjectEvent, Resource, Resources};
use konsort_domain::Manifest;
use konsort_kordinator::{Cause, Source};
use konsort_records::{Selection, State};
use serde_json::Value;
use tokio::sync::watch;

use super::{Controller, ORPHAN_FINALIZER, cause_when_found, key_of};
use crate::{caches::Caches, candidate::Observation};

/// Follows the entry's CRD as it comes, changes and goes.
///
/// The controller owns this task, so the task never holds the controller while it waits.
pub(super) async fn follow_definition(
    controller: Weak<Controller>,
    mut configured: watch::Receiver<bool>,
) {
    let _ = configured.wait_for(|&is_configured| is_configured).await;
    let (mut definitions, _watch) = {
        let Some(controller) = controller.upgrade() else {
            return;
        };
        let selection = &controller.selection;
        controller
            .context
            .cluster
            .follow_definition(&selection.kind, &selection.plural)
    };

    loop {
        let known = definitions.borrow_and_update().clone();
        let serve = async {
            if let Some(definition) = known {
                fill_caches(&controller, definition).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            () = serve => {}
            changed = definitions.changed() => if changed.is_err() { return },
        }
    }
}

/// Watches the CRs of a definition and their children, and tells the kordinator once all are cached.
async fn fill_caches(weak: &Weak<Controller>, definition: Option<Definition>) {
    let Some(controller) = weak.upgrade() else {
        return;
    };
    let is_terminating = definition
        .as_ref()
        .is_some_and(|definition| definition.terminating);
    let Some(resources) = controller.watch_selected(definition) else {
        return;
    };
    let kinds = controller.child_kinds();
    let context = controller.context.clone();
    let inbox = controller.inbox.clone();
    let selection = controller.selection.clone();
    drop(controller);

    tokio::join!(resources.synced(), context.cluster.watch_children(&kinds));
    inbox.set_source(if is_terminating {
        Source::Terminating
    } else {
        Source::Ready
    });

    // That watch gets every object of the kind, so it waits until a finalizer may be outside the selection.
    let may_hold_others = |state: &State| {
        let held = state.owners.get(&selection.key());
        held.is_some_and(|held| selection.has_selectors() || is_narrowed(&selection, held))
    };
    context.records.wait_until(may_hold_others).await;
    if let Some(controller) = weak.upgrade() {
        controller.watch_unselected();
    }
}

/// Whether an entry has set finalizers outside the one namespace that it has now.
fn is_narrowed(selection: &Selection, held: &Selection) -> bool {
    selection.namespace.is_some() && held.namespace != selection.namespace
}

impl Controller {
    /// Starts, keeps or stops the watch of the CRs, and gives it.
    fn watch_selected(self: &Arc<Self>, definition: Option<Definition>) -> Option<Arc<Resources>> {
        let mut caches = self.caches.write();
        let is_outdated = |old: &mut Caches| {
            definition
                .as_ref()
                .is_none_or(|new| !new.continues(&old.definition))
        };
        if let Some(old) = caches.take_if(is_outdated) {
            for packed in old.all() {
                self.forget(&packed.unpack());
            }
        }
        let Some(definition) = definition else {
            self.inbox.set_source(Source::Missing);
            return None;
        };

        let new = match caches.take() {
            Some(kept) => Caches { definition, ..kept },
            None => {
                self.inbox.set_source(Source::Syncing);
                let handler = self.event_handler(&definition);
                let watch = self.context.cluster.watch(
                    definition.resource.clone(),
                    self.selection.filter(),
                    handler,
                );
                Caches {
                    definition,
                    selected: Arc::new(watch),
                    unselected: None,
                }
            }
        };
        Some(caches.insert(new).selected.clone())
    }

    /// Watches the CRs that are not selected, and whose deletion waits for this entry.
    fn watch_unselected(self: &Arc<Self>) {
        let held = self
            .context
            .records
            .with(|state| state.owners.get(&self.selection.key()).cloned());
        let mut namespace = self.selection.namespace.clone();
        let mut listed = BTreeSet::new();
        if let Some(held) = held.filter(|held| is_narrowed(&self.selection, held)) {
            namespace = None;
            // With no selectors, the entry did not add its own finalizer beside those that it lists.
            if !held.has_selectors() {
                listed = held.finalizers;
            }
        }

        let filter = self.selection.filter();
        let own = self.context.finalizer.clone();
        let is_wanted = move |resource: &Value| {
            let is_held = resource.has_finalizer(&own)
                || listed.iter().any(|name| resource.has_finalizer(name));
            is_held && !filter.selects(resource)
        };

        if let Some(caches) = self.caches.write().as_mut()
            && caches.unselected.is_none()
        {
            let watch = self.context.cluster.watch_terminating(
                caches.definition.resource.clone(),
                namespace,
                is_wanted,
                self.event_handler(&caches.definition),
            );
            caches.unselected = Some(Arc::new(watch));
        }
    }

    fn event_handler(self: &Arc<Self>, definition: &Definition) -> impl Fn(ObjectEvent) + use<> {
        let controller = Arc::downgrade(self);
        let served = definition.resource.clone();
        move |event| {
            if let Some(controller) = controller.upgrade() {
                controller.handle_event(&served, event);
            }
        }
    }

    fn handle_event(&self, served: &Arc<Resource>, event: ObjectEvent) {
        match event {
            ObjectEvent::Deleted(resource) => {
                self.clean_up_if_vanished(served, resource);
                self.left_cache(resource);
            }
            ObjectEvent::Missing(resource) => self.left_cache(resource),
            ObjectEvent::Found(resource) => self.enqueue(resource, cause_when_found(resource)),
            ObjectEvent::Created(resource) | ObjectEvent::Updated(resource) => {
                self.enqueue(resource, Cause::Change);
            }
        }
    }

    fn enqueue(&self, resource: &Value, cause: Cause) {
        if resource.is_terminating() {
            self.context.tell_observer(|| Observation::Gone {
                uid: resource.uid().into(),
            });
            if resource.has_finalizer(ORPHAN_FINALIZER) {
                self.orphaning.lock().insert(key_of(resource));
            }
        }
        self.queue(resource, cause);
    }

    /// Queues a CR, unless another replica has it.
    pub(super) fn queue(&self, resource: &Value, cause: Cause) {
        let lane = self.lane(resource);
        self.context.if_own(&resource.id(), || {
            self.inbox.observe(key_of(resource), lane, cause);
        });
    }

    /// One cache no longer has a CR. The other may have reported it already.
    fn left_cache(&self, resource: &Value) {
        self.forget(resource);
        if let Some(moved) = self.resource(resource.namespace(), resource.name()) {
            self.enqueue(&moved, Cause::Change);
        }
    }

    fn forget(&self, resource: &Value) {
        self.forget_work(&resource.id());
        self.orphaning.lock().remove(&key_of(resource));
        self.context.tell_observer(|| Observation::Gone {
            uid: resource.uid().into(),
        });
    }
}
