//! Makes a plan true in a cluster.
//!
//! ```text
//! planned ─ find ─► what exists ─ konsort-apply ─► decision ─► step ─ write ─► API server
//!            ▲ the cache, or on a miss the server
//! ```
//!
//! Working out a step only reads, so a preview takes the same path and stops before the write.

mod after;
mod cleanup;
mod data;
mod defaults;
mod desired;
mod find;
mod patches;
mod prune;
mod readiness;
mod secrets;
mod step;
mod write;

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::AtomicUsize},
};

use futures::{StreamExt, stream};
use konsort_apply::{Owner, WAVES, Wait, counts_on_success, is_another_run, needs, wave};
use konsort_domain::{Event, Failure, Manifest, ObjectId, Plan, Planned, Policy, Progress};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;

pub use self::patches::{PatchRecord, Patched};
use self::{
    after::Held,
    find::Lookup,
    step::{Step, Update},
};
use crate::{
    Cluster, cached_child::CachedChild, drift, error::WriteError, lookups::Reads,
    resource::is_scalable,
};

/// How many of one CR's writes are in flight at once.
const CONCURRENCY: usize = 16;

/// Applies plans for one CR.
pub struct Applier<'a> {
    cluster: &'a Cluster,
    owner: Owner<'a>,
    reads: &'a Reads,
    /// What to do about a name that is not in the cache.
    lookup: Lookup,
    is_preview: bool,
    is_owner_current: OnceCell<bool>,
    /// The bytes of the values that have been put together for Secrets.
    assembled: AtomicUsize,
    /// The children that were taken over from another Katalog before, and are not taken a second time.
    taken_before: BTreeSet<ObjectId>,
    contested: Mutex<Vec<Contested>>,
    /// Has the plan's dependencies.
    progress: Option<&'a Progress>,
}

/// A child of the CR that was found with another Katalog's label.
#[derive(Clone, Debug)]
pub struct Contested {
    /// The child.
    pub id: ObjectId,
    /// That label's value.
    pub katalog: String,
}

/// What applying a plan did.
#[derive(Debug, Default)]
pub struct Applied {
    /// Whether anything was written.
    pub wrote: bool,
    /// Whether the same plan may need more writes, now that these have been made.
    pub is_partial: bool,
    /// Whether someone else's change was undone.
    pub repaired: bool,
    /// The CR's record of what was made for it, if that has changed.
    pub created: Option<BTreeSet<String>>,
    /// The objects that are someone else's.
    pub conflicts: Vec<String>,
    /// The objects that were not written, because they are wired to one that the CR has not got.
    pub withheld: Vec<ObjectId>,
    /// The objects that were not written, because their `after` is not met.
    pub waits: Vec<Wait>,
    /// The children that another Katalog had. They have been taken over, unless that had been done before.
    pub contested: Vec<Contested>,
    /// The writes that failed.
    pub failures: Vec<Failure>,
    /// Whether one of them failed because its namespace is being deleted.
    pub met_terminating_namespace: bool,
    /// Things that the CR's owner should hear of.
    pub events: Vec<Event>,
}

/// One write that a plan would cause.
#[derive(Clone, Debug)]
pub struct Change {
    /// The object.
    pub id: ObjectId,
    /// The object now, if it exists.
    pub before: Option<Value>,
    /// What would be applied. `None` is a deletion.
    pub desired: Option<Value>,
}

impl Change {
    /// Whether the object is deleted and made again, so that the server cannot check it as an update.
    pub fn is_replacement(&self) -> bool {
        self.desired
            .as_ref()
            .zip(self.before.as_ref())
            .is_some_and(|(desired, live)| {
                desired::changes_role(desired, live) || is_another_run(desired, live)
            })
    }

    /// What a person should know before it is made.
    pub fn warning(&self) -> Option<Event> {
        let deleted = self.before.as_ref().filter(|_| self.desired.is_none())?;
        prune::warn_of_generated(&self.id, deleted)
    }
}

/// Why one object was not brought in line with its plan.
enum SyncError {
    Read(Failure),
    Write(WriteError),
}

impl Cluster {
    /// An applier for this CR.
    pub fn applier<'a>(&'a self, owner: &'a Value, reads: &'a Reads) -> Applier<'a> {
        let owner = Owner::new(owner, &self.katalog_label);
        let is_new =
            owner.resource.condition("Ready").is_none() && self.children.of(&owner.mark).is_empty();
        Applier {
            cluster: self,
            owner,
            reads,
            lookup: if is_new {
                Lookup::AssumeAbsent
            } else {
                Lookup::AskServer
            },
            is_preview: false,
            is_owner_current: OnceCell::new(),
            assembled: AtomicUsize::new(0),
            taken_before: BTreeSet::new(),
            contested: Mutex::default(),
            progress: None,
        }
    }
}

impl<'a> Applier<'a> {
    /// Keeps to the dependencies that the planner has left here.
    #[must_use]
    pub fn in_order(self, progress: &'a Progress) -> Self {
        Self {
            progress: Some(progress),
            ..self
        }
    }

    /// Leaves these children to another Katalog, if one has taken them back.
    #[must_use]
    pub fn having_taken(self, taken_before: BTreeSet<ObjectId>) -> Self {
        Self {
            taken_before,
            ..self
        }
    }

    /// Writes what differs. Then, if all of that worked, nothing waits and the CR is not being deleted, prunes.
    pub async fn apply(&self, plan: &Plan) -> Applied {
        let mut applied = Applied::default();
        let mut created = self.owner.created.clone();
        // The objects that the CR has not got, because they failed or are someone else's.
        let mut lacking = BTreeSet::new();
        let held = match self.progress {
            Some(progress) if !progress.dependencies().is_empty() => {
                Box::pin(self.held(plan, progress)).await
            }
            _ => Held::default(),
        };
        let waves: Vec<_> = plan.objects.iter().map(wave).collect();
        for current in WAVES {
            let mut writes = Vec::new();
            for (planned, _) in plan
                .objects
                .iter()
                .zip(&waves)
                .filter(|&(_, &wave)| wave == current)
            {
                if !held.objects.is_empty() && held.objects.contains(&planned.id()) {
                    continue;
                }
                if !lacking.is_empty() && needs(planned).iter().any(|id| lacking.contains(id)) {
                    lacking.insert(planned.id());
                    applied.withheld.push(planned.id());
                    continue;
                }
                writes.push(Box::pin(async move {
                    (planned, self.sync(planned, plan).await)
                }));
            }
            if writes.is_empty() {
                continue;
            }

            let mut results = stream::iter(writes).buffered(CONCURRENCY);
            while let Some((planned, result)) = results.next().await {
                if matches!(result, Err(_) | Ok(Step::Conflict(_))) {
                    lacking.insert(planned.id());
                }
                match result {
                    Ok(step) => {
                        applied.is_partial |= self.is_partial(planned, &step);
                        let mark = self
                            .owner
                            .mark_to_remember(planned)
                            .filter(|_| self.is_done(planned, &step));
                        let is_first_time = mark.is_some_and(|mark| created.insert(mark));
                        applied.record(planned, step, is_first_time);
                    }
                    Err(SyncError::Read(failure)) => applied.failures.push(failure),
                    Err(SyncError::Write(failed)) => {
                        applied.met_terminating_namespace |= failed.is_namespace_terminating();
                        applied.failures.push(failed.error.into());
                    }
                }
            }
        }

        // What was awaited may be ready as soon as it is written, and our own write wakes no one.
        applied.is_partial |= applied.wrote && !held.waits.is_empty();
        applied.waits = held.waits;
        if applied.failures.is_empty()
            && applied.waits.is_empty()
            && applied.conflicts.is_empty()
            && let Err(error) = self.prune(plan, &mut applied).await
        {
            applied.failures.push(error.into());
        }
        self.owner
            .forget_unlisted(plan, &mut created, || self.has_unlisted_claim(plan));
        applied.created = (created != self.owner.created).then_some(created);
        applied.contested = std::mem::take(&mut self.contested.lock());
        applied
    }

    /// Whether an object has had its creation, once this step has been taken.
    fn is_done(&self, planned: &Planned, step: &Step) -> bool {
        if !counts_on_success(planned) {
            return step.leaves_it_there();
        }
        matches!(step, Step::Settled)
            && self
                .own_child(&planned.id())
                .is_some_and(|job| job.readiness.is_ready())
    }

    /// Brings one object in line with its plan, and says what that took.
    async fn sync(&self, planned: &Planned, plan: &Plan) -> Result<Step, SyncError> {
        let mut lookup = self.lookup;
        let mut may_retry = true;
        loop {
            let mut step = self
                .step(planned, plan, lookup)
                .await
                .map_err(SyncError::Read)?;
            if let Step::Update(update) = &mut step {
                update.drift = Box::pin(self.drift(planned, update)).await;
            }
            let Err(failed) = self.write(planned, &step).await else {
                return Ok(step);
            };

            let is_name_taken = matches!(step, Step::Create(_)) && failed.error.code() == Some(409);
            if !(is_name_taken && may_retry) {
                return Err(SyncError::Write(failed));
            }
            // Whose the object is decides what happens next.
            lookup = Lookup::AskServer;
            may_retry = false;
        }
    }

    /// What an update is about to undo. The cache keeps no other manager's fields, so this asks the server.
    async fn drift(&self, planned: &Planned, update: &Update) -> Option<String> {
        let undoes_edits = planned.force && update.live.ownership.is_hand_edited;
        if !update.is_repair && !undoes_edits {
            return None;
        }
        let resource = self.cluster.resolve(&update.live.kind()).await.ok()?;
        let live = self
            .cluster
            .api()
            .get(&resource, update.live.id())
            .await
            .ok()??;
        drift::describe(&live, &update.desired, update.is_repair)
    }

    /// Whether a step that was carried out may have left its object short of the plan.
    fn is_partial(&self, planned: &Planned, step: &Step) -> bool {
        match step {
            Step::Settled | Step::Skip | Step::Wait | Step::Use | Step::Conflict(_) => false,
            Step::Mark(_) | Step::Rerun(..) => true,
            // What came just before our write's answer wakes no one: an edit, or an HPA of a workload not yet cached.
            Step::Create(_) | Step::Update(_) | Step::Replace(..) => {
                let Some(child) = self.own_child(&planned.id()) else {
                    return true;
                };
                let is_autoscaled = self.cluster.autoscalers.scales(child.id());
                let is_scaled_wrongly =
                    is_scalable(&child.kind()) && is_autoscaled == child.ownership.has_replicas;
                child.adopted || child.ownership.is_hand_edited || is_scaled_wrongly
            }
        }
    }

    /// The writes that [`apply`](Self::apply) would make. Nothing is written.
    pub async fn preview(mut self, plan: &Plan) -> Result<Vec<Change>, Failure> {
        self.is_preview = true;
        let mut changes = Vec::new();
        for planned in &plan.objects {
            let (before, desired) = match self.step(planned, plan, Lookup::AskServer).await? {
                Step::Create(desired) => (None, desired),
                Step::Update(update) => (Some(update.live.child.unpack()), update.desired),
                Step::Conflict(message) => return Err(Failure::permanent(message)),
                Step::Replace(live, desired) | Step::Rerun(live, desired) => {
                    (Some(live.child.unpack()), desired)
                }
                Step::Settled | Step::Skip | Step::Wait | Step::Use | Step::Mark(_) => continue,
            };
            changes.push(Change {
                id: planned.id(),
                before,
                desired: Some(desired),
            });
        }
        for (unwanted, _) in self.unwanted(plan).await? {
            changes.push(Change {
                id: unwanted.id().clone(),
                before: Some(unwanted.child.unpack()),
                desired: None,
            });
        }

        Ok(changes)
    }

    /// The cached child with this identity, if it is this CR's.
    pub(crate) fn own_child(&self, id: &ObjectId) -> Option<Arc<CachedChild>> {
        self.cluster
            .children
            .get(id)
            .filter(|child| child.owner.as_deref() == Some(&self.owner.mark))
    }

    /// All of this CR's cached children, oldest first.
    fn inventory(&self) -> Vec<Arc<CachedChild>> {
        self.cluster.children.of(&self.owner.mark)
    }
}

impl Applied {
    fn record(&mut self, planned: &Planned, step: Step, is_first_time: bool) {
        match step {
            Step::Create(_) | Step::Replace(..) | Step::Rerun(..) | Step::Mark(_) => {
                self.wrote = true
            }
            Step::Update(update) => {
                self.wrote = true;
                self.repaired |= update.is_repair;
                if let Some(drift) = update.drift {
                    let id = update.live.id();
                    self.events.push(Event::warning(
                        "DriftRepaired",
                        format!("{}/{} was put back: {drift}", id.kind, id.name),
                    ));
                }
            }
            Step::Conflict(message) => self.conflicts.push(message),
            Step::Use if is_first_time && planned.policy == Policy::CreateOnce => {
                let message = format!("{} already exists, so it was not created", planned.id());
                self.events.push(Event::warning("NameTaken", message));
            }
            Step::Settled | Step::Skip | Step::Wait | Step::Use => {}
        }
    }
}
