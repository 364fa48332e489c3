//! One running entry: its program, its cache of CRs, and the task that follows its CRD.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use konsort_cluster::{Cluster, Definition, Filter, Resource, Resources, Sighting, Task};
use konsort_domain::{Child, Kind, Manifest, ObjectId};
use konsort_kordinator::{Cause, Inbox, Key, Kordinator, Lane, Source};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;

use crate::{
    Program,
    records::{Records, Subject},
    rollout::Canary,
    watches,
};

/// What all of an operator's entries share.
pub(crate) struct Host {
    pub cluster: Cluster,
    pub kordinator: Kordinator,
    pub records: Records,
    pub finalizer: String,
}

/// One entry, for as long as it watches the same CRs.
pub struct Runner {
    pub(crate) host: Arc<Host>,
    pub(crate) name: String,
    pub(crate) subject: Subject,
    pub(crate) inbox: Inbox,
    /// Absent for an entry that left the Katalog before this process started.
    pub(crate) program: RwLock<Option<Arc<Program>>>,
    pub(crate) canary: RwLock<Option<Arc<Canary>>>,
    /// Absent while the CRD is.
    pub(crate) view: RwLock<Option<View>>,
    /// Each failing CR's last message, so that it is raised as an Event only once.
    pub(crate) failures: Mutex<HashMap<Key, String>>,
    watches: Mutex<Vec<Task>>,
    _follower: Task,
}

#[derive(Clone)]
pub(crate) struct View {
    pub definition: Definition,
    pub resources: Arc<Resources>,
}

pub(crate) fn key_of(resource: &Value) -> Key {
    Key::new(resource.namespace(), resource.name())
}

impl Runner {
    /// It follows nothing until `go` is told, so that the kordinator can learn of the entry first.
    pub(crate) fn new(
        host: &Arc<Host>,
        name: &str,
        subject: Subject,
        go: tokio::sync::watch::Receiver<bool>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|runner| Self {
            host: host.clone(),
            name: name.into(),
            inbox: host.kordinator.inbox(name),
            program: RwLock::default(),
            canary: RwLock::default(),
            view: RwLock::default(),
            failures: Mutex::default(),
            watches: Mutex::default(),
            _follower: Task::new(tokio::spawn(follow(runner.clone(), go))),
            subject,
        })
    }

    /// Its program, unless it left the Katalog in an earlier process.
    pub fn program(&self) -> Option<Arc<Program>> {
        self.program.read().clone()
    }

    /// Its CRs, sorted by namespace and name.
    pub fn resources(&self) -> Vec<Arc<Child>> {
        self.view.read().as_ref().map(|view| view.resources.all()).unwrap_or_default()
    }

    /// One of its CRs.
    pub fn resource(&self, namespace: Option<&str>, name: &str) -> Option<Value> {
        self.view.read().as_ref()?.resources.get(namespace, name)
    }

    /// A CR's children, each with what keeps it from being ready.
    pub fn children(&self, owner: &ObjectId) -> Vec<(ObjectId, Option<String>)> {
        self.host.cluster.children_readiness(owner)
    }

    /// Reconciles in flight finish on the old program. Then, if plans may differ, every CR runs again.
    pub(crate) fn set_program(self: &Arc<Self>, program: Arc<Program>) {
        let old = self.program.write().replace(program.clone());
        if old.as_ref().is_none_or(|old| old.entry.watches != program.entry.watches) {
            *self.watches.lock() =
                program.entry.watches.iter().map(|watch| watches::start(self, watch.clone())).collect();
        }
        if old.is_some_and(|old| old.entry.digest != program.entry.digest) {
            self.observe_all();
        }
    }

    /// Queues every CR behind real changes, each in the lane that its target now has.
    pub(crate) fn observe_all(&self) {
        for resource in self.resources().iter().map(|packed| packed.unpack()) {
            self.inbox.observe(key_of(&resource), self.lane(&resource), Cause::Resync);
        }
    }

    /// The kinds whose caches must be full before a CR's children are known.
    pub(crate) fn child_kinds(&self) -> Vec<Kind> {
        let declared = self.program().map(|program| program.kinds()).unwrap_or_default();
        self.host.records.with(|state| declared.into_iter().chain(state.kinds.iter().cloned()).collect())
    }

    fn lane(&self, resource: &Value) -> Lane {
        let target = || Some(Lane::Target(self.program()?.entry.target_of(resource)?.0.as_str().into()));
        if resource.is_terminating() { Lane::Deletion } else { target().unwrap_or_default() }
    }

    fn sighted(&self, served: &Arc<Resource>, sighting: Sighting) {
        let (resource, cause) = match sighting {
            Sighting::Deleted(resource) => {
                self.clean_up_if_vanished(served, resource);
                return self.forget(resource);
            }
            Sighting::Missing(resource) => return self.forget(resource),
            // After a restart, the CRs that changed meanwhile go first.
            Sighting::Found(resource) if is_settled(resource) => (resource, Cause::Resync),
            Sighting::Found(resource) | Sighting::Created(resource) | Sighting::Updated(resource) => {
                (resource, Cause::Change)
            }
        };
        self.inbox.observe(key_of(resource), self.lane(resource), cause);
    }

    fn forget(&self, resource: &Value) {
        self.inbox.forget(&key_of(resource));
        self.failures.lock().remove(&key_of(resource));
        self.host.cluster.forget_reads(&resource.id());
    }

    /// Starts, keeps or stops the watch of the CRs. Gives it if it has yet to fill.
    fn serve(self: &Arc<Self>, definition: Option<Definition>) -> Option<Arc<Resources>> {
        let is_same = |view: &View| definition.as_ref().is_some_and(|new| new.continues(&view.definition));
        let mut view = self.view.write();
        if let Some(old) = view.take_if(|view| !is_same(view)) {
            old.resources.all().iter().for_each(|packed| self.forget(&packed.unpack()));
        }
        let Some(definition) = definition else {
            self.inbox.set_source(Source::Missing);
            return None;
        };
        let resources = view.take().map_or_else(
            || {
                self.inbox.set_source(Source::Syncing);
                let Subject { namespace, labels, fields, .. } = self.subject.clone();
                let (runner, served) = (Arc::downgrade(self), definition.resource.clone());
                let report = move |sighting: Sighting| {
                    runner.upgrade().iter().for_each(|runner| runner.sighted(&served, sighting))
                };
                Arc::new(self.host.cluster.watch(
                    definition.resource.clone(),
                    Filter { namespace, labels, fields, metadata_only: false },
                    report,
                ))
            },
            |view| view.resources,
        );
        *view = Some(View { definition, resources: resources.clone() });
        Some(resources)
    }
}

pub(crate) fn is_settled(resource: &Value) -> bool {
    let is_ready = resource.condition("Ready").is_some_and(|ready| ready["status"] == "True");
    let observed = &resource["status"]["observedGeneration"];
    is_ready
        && !resource.is_terminating()
        && (observed.is_null() || *observed == resource["metadata"]["generation"])
}

/// Follows the entry's CRD as it comes, changes and goes.
async fn follow(runner: Weak<Runner>, mut go: tokio::sync::watch::Receiver<bool>) {
    let _ = go.wait_for(|&go| go).await;
    let Some((host, subject, inbox)) =
        runner.upgrade().map(|runner| (runner.host.clone(), runner.subject.clone(), runner.inbox.clone()))
    else {
        return;
    };
    let (mut definitions, _task) = host.cluster.follow_definition(&subject.kind, &subject.plural);
    loop {
        let known = definitions.borrow_and_update().clone();
        let is_terminating = known.iter().flatten().any(|definition| definition.terminating);
        let filling = known
            .zip(runner.upgrade())
            .and_then(|(definition, runner)| Some((runner.serve(definition)?, runner.child_kinds())));
        let filled = async {
            if let Some((resources, kinds)) = filling {
                tokio::join!(resources.synced(), host.cluster.watch_children(&kinds));
                inbox.set_source(if is_terminating { Source::Terminating } else { Source::Ready });
            }
            std::future::pending::<()>().await;
        };
        tokio::select! {
            () = filled => {}
            changed = definitions.changed() => if changed.is_err() { return },
        }
    }
}
