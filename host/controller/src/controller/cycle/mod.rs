//! One reconcile: read, plan, apply, report.

mod backups;
mod finalize;
mod handler;
mod patches;
mod report;
mod rivals;
mod trial;
mod unpruned;

use std::sync::Arc;

use konsort_apply::{Findings, with_waits};
use konsort_cluster::{Applied, Applier, Cluster, Definition, Error, Patch, Resources};
use konsort_domain::{
    Failure, FailureClass, Finalizer, Manifest, Mode, ObjectId, Plan, Progress, Request, Standing,
    marks,
};
use konsort_kordinator::{Cause, Outcome, Verdict, Work};
use konsort_records::Note;
use konsort_revision::Program;
use serde_json::{Map, Value, json};

pub(super) use self::rivals::Rivalry;
use super::{Controller, Hold};
use crate::{context::Context, reader::LiveReader};

/// One reconcile of one CR.
struct Cycle<'a> {
    controller: &'a Controller,
    context: &'a Context,
    /// Its writes are behind the fence of the CR's shard, which those of the context's are not.
    cluster: &'a Cluster,
    work: &'a Work,
    definition: Definition,
    /// The cache that has the CR.
    cache: Arc<Resources>,
    program: Option<Arc<Program>>,
    /// Whether that program is a candidate, whose work may yet be undone.
    is_on_trial: bool,
    request: Request,
    reader: Arc<LiveReader>,
    /// The CR, as our own writes have left it.
    resource: Arc<Value>,
    /// Whether it has changed more than the host's own conditions.
    wrote: bool,
    outcome: Outcome,
    /// How the CR is doing, once that is known.
    standing: Option<Standing>,
}

/// Why a cycle ends early.
enum Halt {
    /// The CR has changed or gone, and its watch is about to say so.
    Stale,
    Failed(Failure),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error.into())
    }
}

impl<'a> Cycle<'a> {
    /// Reads the CR from its cache, and chooses its program.
    fn begin(controller: &'a Controller, work: &'a Work, cluster: &'a Cluster) -> Option<Self> {
        let caches = controller.caches.read().clone()?;
        let (namespace, name) = work.key.parts();
        let (cache, resource) = caches.find(namespace, name)?;
        let (program, is_on_trial) = controller.program_for(&resource);

        let context = &*controller.context;
        let schema = caches.definition.schema.clone();
        let (request, reader) =
            LiveReader::request(cluster, context.vitals(), resource, schema, Mode::Live);
        Some(Self {
            controller,
            context,
            cluster,
            work,
            definition: caches.definition,
            cache,
            program,
            is_on_trial,
            resource: request.resource.clone(),
            request,
            reader,
            wrote: false,
            outcome: Outcome::default(),
            standing: None,
        })
    }

    async fn reconcile(&mut self, program: &Program) -> Result<Verdict, Halt> {
        self.confirm_if_doubted().await?;
        self.give_way().await?;
        let mut plan = self.plan(program).await?;
        // What a candidate merely keeps has no part in whether the CR works.
        let wanted = plan.objects.len();
        let mut leftovers = Vec::new();
        if self.is_on_trial {
            self.make_reversible(program, &mut plan);
        } else {
            leftovers = self.leftovers(&plan);
            plan.remove.extend_from_slice(&leftovers);
        }
        if !plan.pause.is_zero() {
            tokio::time::sleep(plan.pause).await;
        }

        self.prepare(program, &plan).await?;
        let applied = self.apply(&plan, &leftovers).await?;
        self.outcome.requeue_after = plan.requeue_after;
        let waits = (!applied.waits.is_empty()).then(|| Hold::Waits(applied.waits.clone()));
        self.controller.hold(&self.work.key, waits);
        // Status that was planned for objects which then failed could move a state machine past them.
        if let Some(failure) = summarize(&applied.failures) {
            return Err(failure.into());
        }

        let mut awaited = Vec::new();
        if self.has_patches() {
            let patches = self.request.progress.effects().patches.clone();
            awaited = Box::pin(self.patch_others(&patches)).await?;
        }
        self.forget_pruned_kinds().await?;

        let applier = self.applier();
        let children = applier
            .assess(&plan.objects[..wanted], &self.request.progress)
            .await;
        if children != Standing::Working && self.controller.moves_in_steps(program) {
            Box::pin(applier.replace_stuck_pods()).await;
        }

        let conflict = describe_conflicts(&applied);
        let findings = Findings::Applied {
            children: with_waits(patches::with_awaited(children, &awaited), &applied.waits),
            conflict: conflict.clone(),
        };
        self.report(
            findings,
            plan.status,
            [plan.events, applied.events].concat(),
        )
        .await?;
        Box::pin(self.spend_recreate()).await?;
        self.outcome.follow_up |= self.wrote && self.request.progress.was_read();
        // The stranger's object is watched, so waiting for a change is enough.
        Ok(conflict.map_or(Verdict::Done, Verdict::Permanent))
    }

    /// A watch that has gone silent may keep a CR for a while. Nothing is made for one that the server says has gone.
    async fn confirm_if_doubted(&self) -> Result<(), Halt> {
        if !self.controller.doubted.lock().contains(&self.work.key) {
            return Ok(());
        }
        let id = self.resource.id();
        let live = Box::pin(self.cluster.api().get(&self.definition.resource, &id)).await?;
        if live.is_none_or(|live| live.uid() != self.resource.uid()) {
            return Err(Halt::Stale);
        }
        self.controller.doubted.lock().remove(&self.work.key);
        Ok(())
    }

    /// Plans. If that comes to a plugin that cleans up, the finalizer is stored first.
    async fn plan(&mut self, program: &Program) -> Result<Plan, Halt> {
        if !program.entry.remove_finalizers && !self.resource.has_finalizer(&self.context.finalizer)
        {
            self.request.progress.effects().finalizer = Finalizer::Absent;
        }
        let planned = program.plan(&self.request).await;
        if self.request.progress.effects().finalizer != Finalizer::Wanted {
            return Ok(planned?);
        }

        Box::pin(self.prepare(program, &Plan::default())).await?;
        self.request.resource = self.resource.clone();
        self.request.progress = Progress::new(self.request.progress.peek().to_vec());
        Ok(Box::pin(program.plan(&self.request)).await?)
    }

    /// Keeps a paused CR's conditions true. It plans, with no side effects, only to learn which children count.
    async fn stay_paused(&mut self, program: &Program) -> Result<Verdict, Halt> {
        self.give_way().await?;
        let request = Request {
            mode: Mode::Shadow,
            ..self.request.clone()
        };
        let children = match program.plan(&request).await {
            Ok(plan) => Some(
                self.applier()
                    .assess(&plan.objects, &request.progress)
                    .await,
            ),
            Err(_) => None,
        };
        self.report(Findings::Paused { children }, Map::new(), Vec::new())
            .await?;
        Ok(Verdict::Done)
    }

    /// A person's consent to make lost objects anew is for that one loss, so it goes once they are there.
    async fn spend_recreate(&mut self) -> Result<(), Halt> {
        if self.resource.annotation(marks::RECREATE).is_none() {
            return Ok(());
        }
        let children = self.cluster.children(&self.resource.id());
        if children.iter().any(|child| child.unpack().is_terminating()) {
            return Ok(());
        }
        let metadata = json!({"resourceVersion": self.resource["metadata"]["resourceVersion"], "annotations": {marks::RECREATE: null}});
        self.edit(&json!({"metadata": metadata})).await
    }

    fn applier(&self) -> Applier<'_> {
        self.cluster.applier(&self.resource, &self.reader.reads)
    }

    /// Writes the plan's patch and the finalizers, before anything exists that needs them.
    async fn prepare(&mut self, program: &Program, plan: &Plan) -> Result<(), Halt> {
        let mut patch = json!({});
        if !plan.patch.is_empty() {
            let mut patched = plan.patched(&self.resource);
            self.request.schema.conform(&[], &mut patched);
            if patched != *self.resource {
                patch = plan.patch.clone().into();
            }
        }

        let wanted = self.wanted_finalizers(program, plan);
        if !wanted.is_empty() {
            self.record_finalizers(&program.entry.finalizers).await?;
        }
        if let Some(finalizers) = self.finalizers_with(&wanted) {
            patch
                .map_at(&["metadata"])
                .insert("finalizers".into(), finalizers.into());
        }

        if patch != json!({}) {
            patch["metadata"]["resourceVersion"] =
                self.resource["metadata"]["resourceVersion"].clone();
            self.edit(&patch).await?;
        }
        Ok(())
    }

    /// Applies the plan. The `onCreate` objects among `undone` count as never made.
    async fn apply(&mut self, plan: &Plan, undone: &[ObjectId]) -> Result<Applied, Halt> {
        let applier = self
            .applier()
            .having_taken(self.taken_children())
            .in_order(&self.request.progress);
        self.record_kinds(&applier, plan).await?;
        let mut applied = applier.apply(plan).await;
        self.wrote |= applied.wrote;
        self.outcome.follow_up |= applied.is_partial;
        self.outcome.repaired = applied.repaired;
        self.note_contested(&applied).await?;

        for id in undone {
            let created = applied
                .created
                .get_or_insert_with(|| marks::created(&self.resource));
            created.remove(&id.mark());
        }
        if let Some(created) = &applied.created {
            self.record_created(marks::created_value(&self.resource, created))
                .await?;
        }
        Ok(applied)
    }

    /// Remembers the plan's kinds, before an object of one exists.
    async fn record_kinds(&self, applier: &Applier<'_>, plan: &Plan) -> Result<(), Error> {
        for planned in &plan.objects {
            let kind = planned.object.kind();
            let needs_cleanup = applier.needs_cleanup(planned);
            let is_known = self.context.records.with(|state| {
                let known = if needs_cleanup {
                    &state.cleanup_kinds
                } else {
                    &state.kinds
                };
                known.contains(&kind)
            });
            // A kind from a template could be any text. Only those that exist are worth remembering.
            if is_known || self.cluster.resolve(&kind).await.is_err() {
                continue;
            }
            Box::pin(self.context.record(Note::kind(kind, needs_cleanup))).await?;
        }
        Ok(())
    }

    /// Stores on the CR which of its objects are not simply made again.
    async fn record_created(&mut self, record: String) -> Result<(), Halt> {
        let generation = self.resource["metadata"]["generation"].clone();
        // With no resource version: an edit of the CR must not lose the record of what was made.
        let metadata = json!({"uid": self.resource.uid(), "annotations": {marks::CREATED: record}});
        self.edit(&json!({"metadata": metadata})).await?;

        if self.resource["metadata"]["generation"] != generation {
            // The watch will take that answer for our own echo, and report nothing.
            self.controller.inbox.wake(&self.work.key, Cause::Change);
            return Err(Halt::Stale);
        }
        Ok(())
    }

    /// Changes the CR's spec or metadata, which any plan may rest on.
    async fn edit(&mut self, changes: &Value) -> Result<(), Halt> {
        let has_changed = self.write(Patch::Merge(changes)).await?;
        self.wrote |= has_changed;
        self.outcome.follow_up |= has_changed;
        Ok(())
    }

    /// Writes to the CR, and says whether that changed it.
    async fn write(&mut self, patch: Patch<'_>) -> Result<bool, Halt> {
        let id = self.resource.id();
        let written = match self
            .cache
            .patch_through(self.cluster.api(), &id, patch)
            .await
        {
            Ok(written) => written,
            Err(error) => {
                // The second is the answer to a UID that is no longer the CR's.
                if matches!(error.code(), Some(404 | 422)) {
                    self.controller.doubted.lock().insert(self.work.key.clone());
                }
                let is_stale = matches!(error.code(), Some(404 | 409));
                return Err(if is_stale { Halt::Stale } else { error.into() });
            }
        };
        let has_changed = written != *self.resource;
        self.resource = Arc::new(written);
        Ok(has_changed)
    }
}

fn describe_conflicts(applied: &Applied) -> Option<String> {
    if applied.conflicts.is_empty() {
        return None;
    }
    let mut text = applied.conflicts.join("; ");
    if !applied.withheld.is_empty() {
        let withheld: Vec<_> = applied.withheld.iter().map(ObjectId::to_string).collect();
        // First, so that a long list of conflicts does not push it out of the message.
        text = format!("withheld {}, since: {text}", withheld.join(", "));
    }
    Some(text)
}

/// One failure for them all, which is retried if any of them is worth it.
fn summarize(failures: &[Failure]) -> Option<Failure> {
    let (first, others) = failures.split_first()?;
    if others.is_empty() {
        return Some(first.clone());
    }
    let is_worth_retrying = failures
        .iter()
        .any(|failure| failure.class == FailureClass::Transient);
    let class = if is_worth_retrying {
        FailureClass::Transient
    } else {
        first.class
    };
    Some(Failure::new(
        class,
        format_args!("{first} (and {} more)", others.len()),
    ))
}
