//! All of an operator's controllers, kept in step with its revision.

use std::sync::{Arc, Weak};

use konsort_cluster::{Api, Cluster, Settings, Shards, Wake, Waker};
use konsort_domain::{Kind, Mode, Request, marks};
use konsort_katalog::model::Entry;
use konsort_kordinator::{Cause, Kordinator};
use konsort_records::{Records, Selection};
use konsort_revision::Revision;
use parking_lot::RwLock;
use serde_json::Value;
use tokio::sync::watch;

use crate::{
    context::Context,
    controller::{Controller, key_of_id},
    reader::LiveReader,
    schedule,
    sharding::Sharding,
};

type Running = RwLock<Vec<Arc<Controller>>>;

/// One [`Controller`] for each entry, and one for each entry that has left but still holds finalizers.
pub struct Controllers {
    context: Arc<Context>,
    running: Arc<Running>,
}

impl Controllers {
    /// There are none until a revision is [activated](Self::activate).
    pub fn new(
        api: Api,
        settings: Settings,
        records: Records,
        shards: Option<Arc<Shards>>,
    ) -> Self {
        let running = Arc::default();
        let connect = match shards {
            Some(_) => Cluster::sharded,
            None => Cluster::new,
        };
        let context = Context {
            finalizer: marks::finalizer(&settings.katalog),
            cluster: connect(api, settings, waker(Arc::downgrade(&running))),
            kordinator: Kordinator::default(),
            records,
            observer: RwLock::default(),
            sharding: shards.map(Sharding::new),
        };
        Self {
            context: Arc::new(context),
            running,
        }
    }

    /// What they share.
    pub fn context(&self) -> &Context {
        &self.context
    }

    pub(crate) fn all(&self) -> Vec<Arc<Controller>> {
        self.running.read().clone()
    }

    /// The controller of the entry with this name.
    pub fn named(&self, name: &str) -> Option<Arc<Controller>> {
        self.running
            .read()
            .iter()
            .find(|controller| controller.name == name)
            .cloned()
    }

    /// The controller of this kind of CR.
    pub fn of_kind(&self, kind: &Kind) -> Option<Arc<Controller>> {
        self.running
            .read()
            .iter()
            .find(|controller| controller.reconciles(kind))
            .cloned()
    }

    /// A request for a CR that need not be stored, such as one under admission. It has no side effects.
    ///
    /// Its children are those that `view` has.
    pub fn shadow_request(&self, view: &Cluster, entry: &Entry, resource: Value) -> Request {
        let served = self
            .of_kind(&entry.kind)
            .and_then(|controller| controller.definition());
        let schema = served.map_or_else(|| entry.schema.clone(), |definition| definition.schema);
        let vitals = self.context.vitals();
        let (request, _reader) = LiveReader::request(view, vitals, resource, schema, Mode::Shadow);
        request
    }

    /// Drops every candidate, with no judgement on it: another host has taken its rollout over.
    pub fn forget_candidates(&self) {
        for controller in self.running.read().iter() {
            if controller.candidate.write().take().is_some() {
                controller.inbox.wake_all(Cause::Resync);
            }
        }
    }

    /// Makes a revision the one that plans. An entry keeps its watch and its queue while it watches the same CRs.
    pub async fn activate(&self, revision: &Revision) {
        let old = self.all();
        if !old.is_empty() {
            self.fill_child_caches(revision).await;
        }

        // A new controller reports nothing until the kordinator has learnt of its entry.
        let (set_configured, configured) = watch::channel(false);
        let keep_or_start = |name: &str, selection: Selection| {
            let kept = old
                .iter()
                .find(|old| old.name == name && old.selection == selection);
            kept.cloned().unwrap_or_else(|| {
                Controller::start(&self.context, name, selection, configured.clone())
            })
        };

        let mut running = Vec::new();
        let mut specs = Vec::new();
        for program in &revision.programs {
            let controller = keep_or_start(&program.entry.name, Selection::of(&program.entry));
            specs.push(schedule::of_entry(&program.entry, controller.clone()));
            running.push(controller);
        }
        for (name, selection) in self.context.records.with(|state| state.owners.clone()) {
            if running
                .iter()
                .any(|controller| controller.reconciles(&selection.kind))
            {
                continue;
            }
            // One that leaves while this process runs keeps its deletion logic.
            let leaving = old.iter().find(|old| {
                old.reconciles(&selection.kind) && revision.program(&old.name).is_none()
            });
            let retired = leaving
                .cloned()
                .unwrap_or_else(|| keep_or_start(&name, selection));
            specs.push(schedule::of_retired(&retired.name, retired.clone()));
            running.push(retired);
        }

        for controller in &running {
            if !old.iter().any(|old| Arc::ptr_eq(old, controller)) {
                controller.inbox.reset();
            }
        }
        self.context.kordinator.configure(specs);
        for (program, controller) in revision.programs.iter().zip(&running) {
            controller.set_program(program.clone());
        }
        *self.running.write() = running;
        set_configured.send_replace(true);
    }

    /// An entry that runs already must not see a CR as lacking children that are merely not listed yet.
    async fn fill_child_caches(&self, revision: &Revision) {
        let mut kinds = Vec::new();
        for program in &revision.programs {
            if self.of_kind(&program.entry.kind).is_some() {
                kinds.extend(program.kinds());
            }
        }
        kinds.extend(self.context.recorded_kinds());
        self.context.cluster.watch_children(&kinds).await;
    }
}

/// Queues a CR when one of its children changes, or something that it read.
fn waker(running: Weak<Running>) -> Waker {
    Arc::new(move |owner, wake| {
        let Some(running) = running.upgrade() else {
            return;
        };
        let cause = match wake {
            Wake::Child => Cause::Child,
            Wake::Read => Cause::Change,
        };
        for controller in running.read().iter() {
            let kind = &controller.selection.kind;
            if owner.is(kind.group(), &kind.kind) {
                controller.inbox.wake(&key_of_id(owner), cause);
            }
        }
    })
}
