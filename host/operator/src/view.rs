//! Keeps an entry's caches and queue in step with its CRD and its CRs.

use std::sync::{Arc, Weak};

use konsort_cluster::{Definition, Resource, Resources, Sighting};
use konsort_domain::{Child, Manifest};
use konsort_kordinator::{Cause, Source};
use serde_json::Value;

use crate::{
    Runner,
    finalize::ORPHAN,
    runner::{is_settled, key_of},
};

/// An entry's CRD and its CRs.
#[derive(Clone)]
pub(crate) struct View {
    pub definition: Definition,
    pub resources: Arc<Resources>,
    /// The CRs that have left the entry's selectors, and whose deletion waits for its finalizer.
    strays: Option<Arc<Resources>>,
}

impl View {
    fn caches(&self) -> impl Iterator<Item = &Arc<Resources>> {
        std::iter::once(&self.resources).chain(&self.strays)
    }

    /// A CR, with the cache that has it.
    pub fn find(&self, namespace: Option<&str>, name: &str) -> Option<(Arc<Resources>, Value)> {
        self.caches().find_map(|cache| {
            cache
                .get(namespace, name)
                .map(|found| (cache.clone(), found))
        })
    }

    /// Every CR, sorted by namespace and name.
    pub fn all(&self) -> Vec<Arc<Child>> {
        let mut all: Vec<_> = self.caches().flat_map(|cache| cache.all()).collect();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        all
    }
}

impl Runner {
    fn sighted(&self, served: &Arc<Resource>, sighting: Sighting) {
        match sighting {
            Sighting::Deleted(resource) => {
                self.clean_up_if_vanished(served, resource);
                self.lost(resource);
            }
            Sighting::Missing(resource) => self.lost(resource),
            // After a restart, the CRs that changed meanwhile go first.
            Sighting::Found(resource) if is_settled(resource) => {
                self.observe(resource, Cause::Resync)
            }
            Sighting::Found(resource)
            | Sighting::Created(resource)
            | Sighting::Updated(resource) => self.observe(resource, Cause::Change),
        }
    }

    fn observe(&self, resource: &Value, cause: Cause) {
        if resource.is_terminating() && resource.has_finalizer(ORPHAN) {
            self.orphaning.lock().insert(key_of(resource));
        }
        self.inbox
            .observe(key_of(resource), self.lane(resource), cause);
    }

    /// One cache no longer has a CR. The other may have reported it already.
    fn lost(&self, resource: &Value) {
        self.forget(resource);
        if let Some(moved) = self.resource(resource.namespace(), resource.name()) {
            self.observe(&moved, Cause::Change);
        }
    }

    fn forget(&self, resource: &Value) {
        let key = key_of(resource);
        self.inbox.forget(&key);
        self.failures.lock().remove(&key);
        self.orphaning.lock().remove(&key);
        self.host.cluster.forget_reads(&resource.id());
    }

    fn reporter(self: &Arc<Self>, definition: &Definition) -> impl Fn(Sighting) + use<> {
        let (runner, served) = (Arc::downgrade(self), definition.resource.clone());
        move |sighting| {
            runner
                .upgrade()
                .iter()
                .for_each(|runner| runner.sighted(&served, sighting))
        }
    }

    /// Starts, keeps or stops the watch of the CRs, and gives it.
    fn serve(self: &Arc<Self>, definition: Option<Definition>) -> Option<Arc<Resources>> {
        let is_same = |view: &View| {
            definition
                .as_ref()
                .is_some_and(|new| new.continues(&view.definition))
        };
        let mut view = self.view.write();
        if let Some(old) = view.take_if(|view| !is_same(view)) {
            old.all()
                .iter()
                .for_each(|packed| self.forget(&packed.unpack()));
        }
        let Some(definition) = definition else {
            self.inbox.set_source(Source::Missing);
            return None;
        };
        let new = match view.take() {
            Some(kept) => View { definition, ..kept },
            None => {
                self.inbox.set_source(Source::Syncing);
                let (served, report) = (definition.resource.clone(), self.reporter(&definition));
                let resources = self
                    .host
                    .cluster
                    .watch(served, self.subject.filter(), report)
                    .into();
                View {
                    definition,
                    resources,
                    strays: None,
                }
            }
        };
        Some(view.insert(new).resources.clone())
    }

    fn watch_strays(self: &Arc<Self>) {
        if let Some(view) = self
            .view
            .write()
            .as_mut()
            .filter(|view| view.strays.is_none())
        {
            let (served, report) = (
                view.definition.resource.clone(),
                self.reporter(&view.definition),
            );
            let (filter, finalizer) = (self.subject.filter(), self.host.finalizer.clone());
            view.strays = Some(
                self.host
                    .cluster
                    .watch_strays(served, filter, finalizer, report)
                    .into(),
            );
        }
    }
}

/// Follows the entry's CRD as it comes, changes and goes.
pub(crate) async fn follow(runner: Weak<Runner>, mut go: tokio::sync::watch::Receiver<bool>) {
    let _ = go.wait_for(|&go| go).await;
    let Some((host, subject, inbox)) = runner.upgrade().map(|runner| {
        (
            runner.host.clone(),
            runner.subject.clone(),
            runner.inbox.clone(),
        )
    }) else {
        return;
    };
    let (mut definitions, _task) = host
        .cluster
        .follow_definition(&subject.kind, &subject.plural);
    loop {
        let known = definitions.borrow_and_update().clone();
        let is_terminating = known
            .iter()
            .flatten()
            .any(|definition| definition.terminating);
        let filling = known
            .zip(runner.upgrade())
            .and_then(|(definition, runner)| {
                Some((runner.serve(definition)?, runner.child_kinds()))
            });
        let filled = async {
            if let Some((resources, kinds)) = filling {
                tokio::join!(resources.synced(), host.cluster.watch_children(&kinds));
                inbox.set_source(if is_terminating {
                    Source::Terminating
                } else {
                    Source::Ready
                });
                if subject.has_selectors() {
                    // That watch gets every object of the kind, so it waits until a finalizer has been set.
                    host.records
                        .wait_until(|state| state.owners.contains_key(&subject.key()))
                        .await;
                    runner.upgrade().inspect(Runner::watch_strays);
                }
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            () = filled => {}
            changed = definitions.changed() => if changed.is_err() { return },
        }
    }
}
