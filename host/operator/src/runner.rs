//! One running entry: its program, and what it knows of its CRs.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use konsort_cluster::{Cluster, Task};
use konsort_domain::{Child, Kind, Manifest, ObjectId};
use konsort_kordinator::{Cause, Inbox, Key, Kordinator, Lane};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;

use crate::{
    Program,
    records::{Records, Subject},
    rollout::Canary,
    view::{View, follow},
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
    /// The CRs that were seen to be deleted with `--cascade=orphan`, of which no trace stays on them.
    pub(crate) orphaning: Mutex<HashSet<Key>>,
    watches: Mutex<Vec<Task>>,
    _follower: Task,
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
            orphaning: Mutex::default(),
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
        self.view.read().as_ref().map(View::all).unwrap_or_default()
    }

    /// One of its CRs.
    pub fn resource(&self, namespace: Option<&str>, name: &str) -> Option<Value> {
        Some(self.view.read().as_ref()?.find(namespace, name)?.1)
    }

    /// A CR's children, each with what keeps it from being ready.
    pub fn children(&self, owner: &ObjectId) -> Vec<(ObjectId, Option<String>)> {
        self.host.cluster.children_readiness(owner)
    }

    /// Reconciles in flight finish on the old program. Then, if plans may differ, every CR runs again.
    pub(crate) fn set_program(self: &Arc<Self>, program: Arc<Program>) {
        let old = self.program.write().replace(program.clone());
        if old
            .as_ref()
            .is_none_or(|old| old.entry.watches != program.entry.watches)
        {
            *self.watches.lock() = program
                .entry
                .watches
                .iter()
                .map(|watch| watches::start(self, watch.clone()))
                .collect();
        }
        if old.is_some_and(|old| old.entry.digest != program.entry.digest) {
            self.observe_all();
        }
    }

    /// Queues every CR behind real changes, each in the lane that its target now has.
    pub(crate) fn observe_all(&self) {
        for resource in self.resources().iter().map(|packed| packed.unpack()) {
            self.inbox
                .observe(key_of(&resource), self.lane(&resource), Cause::Resync);
        }
    }

    /// The kinds whose caches must be full before a CR's children are known.
    pub(crate) fn child_kinds(&self) -> Vec<Kind> {
        let declared = self
            .program()
            .map(|program| program.kinds())
            .unwrap_or_default();
        self.host.records.with(|state| {
            declared
                .into_iter()
                .chain(state.kinds.iter().cloned())
                .collect()
        })
    }

    pub(crate) fn lane(&self, resource: &Value) -> Lane {
        let target = || {
            Some(Lane::Target(
                self.program()?.entry.target_of(resource)?.0.as_str().into(),
            ))
        };
        if resource.is_terminating() {
            Lane::Deletion
        } else {
            target().unwrap_or_default()
        }
    }
}

pub(crate) fn is_settled(resource: &Value) -> bool {
    let is_ready = resource
        .condition("Ready")
        .is_some_and(|ready| ready["status"] == "True");
    let observed = &resource["status"]["observedGeneration"];
    is_ready
        && !resource.is_terminating()
        && (observed.is_null() || *observed == resource["metadata"]["generation"])
}
