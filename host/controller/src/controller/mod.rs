//! One running entry: its program, and what it knows of its CRs.

mod cycle;
mod follow;
mod handover;
mod state;
mod vanished;
mod watches;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use konsort_apply::is_reconciled;
use konsort_cluster::{Definition, Error, Task};
use konsort_contract::BackupStatus;
use konsort_domain::{Child, Kind, Manifest, ObjectId, marks};
use konsort_katalog::model::Entry;
use konsort_kordinator::{Cause, Inbox, Key, Lane, Source};
use konsort_records::Selection;
use konsort_revision::Program;
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use tokio::sync::watch;

use self::state::Hold;
pub use self::state::State;
use crate::{
    caches::Caches,
    candidate::{Candidate, Others},
    context::Context,
};

/// On a CR that is deleted with `--cascade=orphan`, until the garbage collector has done its part.
const ORPHAN_FINALIZER: &str = "orphan";
const SYNC_POLL_PERIOD: Duration = Duration::from_millis(50);

/// One entry, for as long as it watches the same CRs.
pub struct Controller {
    context: Arc<Context>,
    pub(crate) name: String,
    pub(crate) selection: Selection,
    pub(crate) inbox: Inbox,
    /// Absent for an entry that left the Katalog before this process started.
    program: RwLock<Option<Arc<Program>>>,
    pub(crate) candidate: RwLock<Option<Candidate>>,
    /// The digests of the candidates that were taken back.
    withdrawn: Mutex<HashSet<String>>,
    /// Absent while the CRD is.
    caches: RwLock<Option<Caches>>,
    /// Each failing CR's last message, so that it is raised as an Event only once.
    failures: Mutex<HashMap<Key, String>>,
    /// What keeps each CR, or some of its objects, from being written.
    holds: Mutex<HashMap<Key, Hold>>,
    /// The CRs that were seen to be deleted with `--cascade=orphan`, of which no trace stays on them.
    orphaning: Mutex<HashSet<Key>>,
    /// The CRs that refused a write as if they had gone, though the cache still has them.
    doubted: Mutex<HashSet<Key>>,
    /// What each CR's resources last said of their backups, if they have any.
    backups: Mutex<HashMap<Key, Vec<(String, BackupStatus)>>>,
    rivalries: Mutex<HashMap<Key, cycle::Rivalry>>,
    watches: Mutex<Vec<Task>>,
    _follower: Task,
}

fn key_of(resource: &Value) -> Key {
    Key::new(resource.namespace(), resource.name())
}

pub(crate) fn key_of_id(id: &ObjectId) -> Key {
    Key::new(id.namespace.as_deref(), &id.name)
}

/// Of the CRs that a host finds, those that changed while no host had them go first.
fn cause_when_found(resource: &Value) -> Cause {
    if is_reconciled(resource) {
        Cause::Resync
    } else {
        Cause::Change
    }
}

/// How a CR's last reconcile went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastResult {
    /// It succeeded, for the spec as it is now.
    Succeeded,
    /// It failed, or was of an earlier spec.
    Failed,
    /// The CR is new or gated, or its status has no conditions.
    Unknown,
}

impl LastResult {
    /// What a CR's own status says.
    pub fn in_status(resource: &Value) -> Self {
        match resource.condition("Ready") {
            None => Self::Unknown,
            Some(_) if is_reconciled(resource) => Self::Succeeded,
            Some(_) => Self::Failed,
        }
    }
}

impl Controller {
    /// It follows nothing until `configured` is true, so that the kordinator can learn of the entry first.
    pub(crate) fn start(
        context: &Arc<Context>,
        name: &str,
        selection: Selection,
        configured: watch::Receiver<bool>,
    ) -> Arc<Self> {
        Arc::new_cyclic(|controller| {
            let follower = follow::follow_definition(controller.clone(), configured);
            Self {
                context: context.clone(),
                name: name.into(),
                selection,
                inbox: context.kordinator.inbox(name),
                program: RwLock::default(),
                candidate: RwLock::default(),
                withdrawn: Mutex::default(),
                caches: RwLock::default(),
                failures: Mutex::default(),
                holds: Mutex::default(),
                orphaning: Mutex::default(),
                doubted: Mutex::default(),
                backups: Mutex::default(),
                rivalries: Mutex::default(),
                watches: Mutex::default(),
                _follower: Task::new(tokio::spawn(follower)),
            }
        })
    }

    /// Its accepted program, unless it left the Katalog in an earlier process.
    pub fn program(&self) -> Option<Arc<Program>> {
        self.program.read().clone()
    }

    /// How the cluster serves its CRs, unless their CRD is missing.
    pub fn definition(&self) -> Option<Definition> {
        Some(self.caches.read().as_ref()?.definition.clone())
    }

    /// Its CRs, sorted by namespace and name.
    pub fn resources(&self) -> Vec<Arc<Child>> {
        self.caches
            .read()
            .as_ref()
            .map(Caches::all)
            .unwrap_or_default()
    }

    /// Those of them that this replica has.
    fn own_resources(&self) -> Vec<Arc<Child>> {
        let mut own = self.resources();
        own.retain(|packed| self.context.has(&packed.id));
        own
    }

    /// One of its CRs.
    pub fn resource(&self, namespace: Option<&str>, name: &str) -> Option<Value> {
        let (_cache, resource) = self.caches.read().as_ref()?.find(namespace, name)?;
        Some(resource)
    }

    /// A CR's children, each with what keeps it from being ready.
    pub fn children(&self, owner: &ObjectId) -> Vec<(ObjectId, Option<String>)> {
        self.context.cluster.children_readiness(owner)
    }

    /// The backups of its CRs' resources, as this host last saw them.
    pub fn backups(&self) -> Vec<BackupStatus> {
        let known = self.backups.lock();
        known
            .values()
            .flatten()
            .map(|(_, backup)| backup.clone())
            .collect()
    }

    /// Waits until its CRs are cached, or their CRD is known to be missing. It fails if they cannot be listed.
    pub async fn synced(&self) -> Result<(), Error> {
        while self.is_syncing() {
            if let Some(error) = self.cache_error() {
                return Err(error);
            }
            tokio::time::sleep(SYNC_POLL_PERIOD).await;
        }
        Ok(())
    }

    /// Why what it knows of its CRs or their children may be untrue. It reconciles nothing meanwhile.
    pub fn cache_error(&self) -> Option<Error> {
        let is_planned = |kind: &Kind| {
            let candidate = self
                .candidate
                .read()
                .as_ref()
                .and_then(|candidate| candidate.program.clone());
            let mut planned = self
                .program()
                .into_iter()
                .chain(candidate)
                .flat_map(|program| program.kinds());
            planned.any(|planned| planned.same_kind(kind))
        };
        let own = self
            .caches
            .read()
            .as_ref()
            .and_then(|caches| caches.selected.error());
        own.or_else(|| self.context.cluster.stale_children(is_planned))
    }

    /// Whether its first list of CRs or children is still awaited.
    pub fn is_syncing(&self) -> bool {
        let entries = self.context.kordinator.snapshot();
        entries
            .iter()
            .any(|entry| entry.name == self.name && entry.source == Source::Syncing)
    }

    /// Gives some CRs a program on trial, or with `None` takes it back. Each CR whose program changes is queued.
    pub fn set_candidate(&self, new: Option<Candidate>) {
        let old = std::mem::replace(&mut *self.candidate.write(), new.clone());
        if old.is_none() && new.is_none() {
            return;
        }
        if let Some(old) = &old {
            self.withdraw(&old.digest);
        }
        if let Some(new) = &new {
            self.withdrawn.lock().remove(&new.digest);
        }

        for packed in self.own_resources() {
            let resource = packed.unpack();
            let digest_in = |candidate: &Option<Candidate>| {
                let covering = candidate
                    .as_ref()
                    .filter(|candidate| candidate.covers(&resource));
                covering.map(|candidate| (candidate.digest.clone(), candidate.program.is_some()))
            };
            if digest_in(&old) != digest_in(&new) {
                self.inbox.wake(&key_of(&resource), Cause::Change);
            }
        }
    }

    /// Has what a candidate made pruned, unless that program is the accepted one.
    pub fn withdraw(&self, digest: &str) {
        if self
            .program()
            .is_none_or(|accepted| accepted.entry.digest != digest)
        {
            self.withdrawn.lock().insert(digest.into());
        }
    }

    /// How a CR's last reconcile went, by this host's own memory or else by the CR's status.
    pub fn last_result(&self, resource: &Value) -> LastResult {
        let fails_elsewhere = matches!(self.told_state(resource), Some((State::Failing, _)));
        if fails_elsewhere || self.failures.lock().contains_key(&key_of(resource)) {
            LastResult::Failed
        } else if self.writes_conditions() {
            LastResult::in_status(resource)
        } else {
            LastResult::Unknown
        }
    }

    /// Whether a CR is reconciled and its children are ready, whether or not its status says so.
    pub fn is_working(&self, resource: &Value) -> bool {
        if marks::is_paused(resource) {
            return false;
        }
        match self.last_result(resource) {
            LastResult::Failed => false,
            LastResult::Succeeded => resource
                .condition("ChildrenReady")
                .is_some_and(|ready| ready["status"] == "True"),
            LastResult::Unknown if !self.context.has(&resource.id()) => {
                !self.writes_conditions() && self.told_state(resource).is_none()
            }
            LastResult::Unknown => {
                let children = self.children(&resource.id());
                !children.is_empty() && children.iter().all(|(_, unready)| unready.is_none())
            }
        }
    }

    /// Conditions that the entry no longer writes are stale.
    fn writes_conditions(&self) -> bool {
        self.program()
            .is_none_or(|program| program.entry.status.enabled && program.entry.status.conditions)
    }

    /// The program that a CR gets, and whether that is a candidate.
    fn program_for(&self, resource: &Value) -> (Option<Arc<Program>>, bool) {
        match &*self.candidate.read() {
            Some(candidate) if candidate.covers(resource) => (candidate.program.clone(), true),
            Some(candidate)
                if candidate.others == Others::Untouched && !resource.is_terminating() =>
            {
                (None, false)
            }
            _ => (self.program(), false),
        }
    }

    /// Whether the entry has asked for steps, now or in a revision that was taken back.
    fn moves_in_steps(&self, program: &Program) -> bool {
        program.entry.rollout.steps.is_some() || !self.withdrawn.lock().is_empty()
    }

    /// Whether it has the CRs that this entry selects.
    pub fn serves(&self, entry: &Entry) -> bool {
        self.selection == Selection::of(entry)
    }

    pub(crate) fn reconciles(&self, kind: &Kind) -> bool {
        self.selection.kind.same_kind(kind)
    }

    /// Reconciles in flight finish on the old program. Then, if plans may differ, every CR runs again.
    pub(crate) fn set_program(&self, program: Arc<Program>) {
        self.withdrawn.lock().remove(&program.entry.digest);
        let old = self.program.write().replace(program.clone());
        if old
            .as_ref()
            .is_none_or(|old| old.entry.watches != program.entry.watches)
        {
            let started = program
                .entry
                .watches
                .iter()
                .map(|watch| self.start_watch(watch.clone()));
            *self.watches.lock() = started.collect();
        }

        if old.is_some_and(|old| old.entry.digest != program.entry.digest) {
            // Behind real changes, and each in the lane that its target now has.
            for packed in self.own_resources() {
                self.queue(&packed.unpack(), Cause::Resync);
            }
        }
    }

    /// The kinds whose caches must be full before a CR's children are known.
    fn child_kinds(&self) -> Vec<Kind> {
        let mut kinds = self
            .program()
            .map(|program| program.kinds())
            .unwrap_or_default();
        kinds.extend(self.context.recorded_kinds());
        kinds
    }

    fn lane(&self, resource: &Value) -> Lane {
        if resource.is_terminating() {
            return Lane::Deletion;
        }
        let program = self.program();
        match program
            .as_ref()
            .and_then(|program| program.entry.target_of(resource))
        {
            Some((target, _)) => Lane::Target(target.as_str().into()),
            None => Lane::Main,
        }
    }
}
