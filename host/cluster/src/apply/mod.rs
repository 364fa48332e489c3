//! Makes a plan true.
//!
//! ```text
//! planned ─ stamp ─► desired ─ decide ─► step ─ write ─► API server
//!                               ▲ the cache, or on a miss the ownership rules
//! ```
//!
//! Deciding only reads, so a preview takes the same path and stops before the write.

mod decide;
pub(crate) mod drift;
mod loose;
mod ownership;
mod prune;
mod secrets;
mod stamp;
mod write;

use std::{
    collections::BTreeSet,
    sync::{Arc, atomic::AtomicUsize},
};

use futures::{StreamExt, stream};
use konsort_domain::{Event, Failure, Manifest, ObjectId, Plan, Planned, Policy, marks};
use serde_json::Value;
use tokio::sync::OnceCell;

use self::decide::Step;
use crate::{Cluster, Reads, autoscalers::is_scalable, record::Record};

/// How many of one CR's writes are in flight at once.
const CONCURRENCY: usize = 16;

/// Applies plans for one CR.
pub struct Applier<'a> {
    cluster: &'a Cluster,
    owner: &'a Value,
    owner_id: ObjectId,
    owner_mark: String,
    reads: &'a Reads,
    /// The `onCreate` objects made so far.
    created: BTreeSet<String>,
    /// Whether to read a name before creating it. For a new CR the create itself is the cheaper test.
    looks_first: bool,
    is_preview: bool,
    is_owner_current: OnceCell<bool>,
    /// The bytes of the values that have been put together for Secrets.
    assembled: AtomicUsize,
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
    /// Every `onCreate` object made for this CR, if there are new ones to record.
    pub created: Option<BTreeSet<String>>,
    /// The objects that are someone else's.
    pub conflicts: Vec<String>,
    /// The writes that failed.
    pub failures: Vec<Failure>,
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

/// Namespaces go first, and roles and credentials before what refers to them.
fn wave(planned: &Planned) -> u8 {
    match planned.object["kind"].text() {
        "Namespace" | "CustomResourceDefinition" => 0,
        "RoleBinding" | "ClusterRoleBinding" | "Pod" => 2,
        _ if planned.is_derived() => 2,
        _ => 1,
    }
}

impl Cluster {
    /// An applier for this CR.
    pub fn applier<'a>(&'a self, owner: &'a Value, reads: &'a Reads) -> Applier<'a> {
        let owner_id = owner.id();
        let owner_mark = owner_id.mark();
        let looks_first =
            owner.condition("Ready").is_some() || !self.0.children.of(&owner_mark).is_empty();
        Applier {
            cluster: self,
            owner,
            owner_id,
            owner_mark,
            reads,
            created: marks::created(owner),
            looks_first,
            is_preview: false,
            is_owner_current: OnceCell::new(),
            assembled: AtomicUsize::new(0),
        }
    }
}

impl Applier<'_> {
    /// Writes what differs. Then, if all of that worked and the CR is not being deleted, prunes.
    pub async fn apply(&self, plan: &Plan) -> Applied {
        let mut applied = Applied::default();
        let mut created = self.created.clone();
        for current in 0..=2 {
            let writes: Vec<_> = plan
                .objects
                .iter()
                .filter(|planned| wave(planned) == current)
                .map(|planned| Box::pin(self.settle(planned, plan)))
                .collect();
            if writes.is_empty() {
                continue;
            }
            let mut results = stream::iter(writes).buffered(CONCURRENCY);
            while let Some((planned, result)) = results.next().await {
                match result {
                    Ok(step) => {
                        applied.is_partial |= self.is_partial(planned, &step);
                        applied.record(planned, &step, &mut created);
                    }
                    Err(failure) => applied.failures.push(failure),
                }
            }
        }
        applied.created = (created != self.created).then_some(created);
        if applied.failures.is_empty() && applied.conflicts.is_empty() {
            self.prune(plan, &mut applied).await;
        }
        applied
    }

    /// Whether a step that was carried out may have left its object short of the plan.
    fn is_partial(&self, planned: &Planned, step: &Step) -> bool {
        // What came just before our write's answer wakes no one: an edit, or an HPA of a workload not yet cached.
        let has_moved_on = |record: Arc<Record>| {
            let is_autoscaled = self.cluster.0.autoscalers.scales(record.id());
            let is_scaled_wrongly =
                is_scalable(&record.kind()) && is_autoscaled == record.ownership.has_replicas;
            record.adopted || record.ownership.is_hand_edited || is_scaled_wrongly
        };
        match step {
            Step::Create(_) | Step::Update { .. } => {
                self.own_record(&planned.id()).is_none_or(has_moved_on)
            }
            Step::Mark(_) => true,
            Step::Settled | Step::Going | Step::Theirs | Step::Conflict(_) => false,
        }
    }

    async fn settle<'p>(
        &self,
        planned: &'p Planned,
        plan: &Plan,
    ) -> (&'p Planned, Result<Step, Failure>) {
        let attempt = async |looks_first| {
            let step = self.decide(planned, plan, looks_first).await?;
            Ok::<_, Failure>((self.write(planned, &step).await, step))
        };
        let result = async {
            let (written, step) = match attempt(self.looks_first).await? {
                // The name is taken. Whose the object is decides what happens next.
                (Err(error), Step::Create(_)) if error.code() == Some(409) => attempt(true).await?,
                first => first,
            };
            written?;
            Ok(step)
        };
        (planned, result.await)
    }

    /// The writes that [`apply`](Self::apply) would make. Nothing is written.
    pub async fn preview(mut self, plan: &Plan) -> Result<Vec<Change>, Failure> {
        self.is_preview = true;
        let mut changes = Vec::new();
        for planned in &plan.objects {
            match self.decide(planned, plan, true).await? {
                Step::Create(desired) => changes.push(Change {
                    id: planned.id(),
                    before: None,
                    desired: Some(desired),
                }),
                Step::Update { live, desired, .. } => changes.push(Change {
                    id: planned.id(),
                    before: Some(live.child.unpack()),
                    desired: Some(desired),
                }),
                Step::Conflict(message) => return Err(Failure::permanent(message)),
                _ => {}
            }
        }
        for (record, _) in self.unwanted(plan).await? {
            changes.push(Change {
                id: record.id().clone(),
                before: Some(record.child.unpack()),
                desired: None,
            });
        }
        Ok(changes)
    }

    /// What keeps the plan's objects from being ready, if anything does.
    pub fn obstacle(&self, plan: &Plan) -> Option<String> {
        let records = plan
            .objects
            .iter()
            .filter_map(|planned| self.own_record(&planned.id()));
        let mut unready = records
            .filter_map(|record| Some(format!("{} {}", record.id(), record.unready.as_ref()?)));
        let first = unready.next()?;
        Some(match unready.count() {
            0 => first,
            more => format!("{first}, and {more} more are not ready"),
        })
    }
}

impl Applied {
    fn record(&mut self, planned: &Planned, step: &Step, created: &mut BTreeSet<String>) {
        self.wrote |= matches!(
            step,
            Step::Create(_) | Step::Update { .. } | Step::Mark { .. }
        );
        self.repaired |= matches!(
            step,
            Step::Update {
                is_repair: true,
                ..
            }
        );
        match step {
            Step::Conflict(message) => self.conflicts.push(message.clone()),
            Step::Going => {}
            _ if planned.policy == Policy::CreateOnce
                && created.insert(planned.id().mark())
                && matches!(step, Step::Theirs) =>
            {
                self.events.push(Event::warning(
                    "NameTaken",
                    format!("{} already exists, so it was not created", planned.id()),
                ));
            }
            _ => {}
        }
    }
}
