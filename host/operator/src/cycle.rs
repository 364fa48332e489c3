//! One reconcile: read, plan, apply, report.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use konsort_cluster::{Applied, Applier, Definition, Error, Patch, Resources};
use konsort_domain::{Failure, FailureClass, Manifest, Mode, Plan, Request, marks};
use konsort_kordinator::{Handler, Outcome, Verdict, Work};
use serde_json::{Value, json};

use crate::{Program, Runner, program::keep_children, reader::LiveReader, report::Findings};

/// How soon to try again if the newer CR that a write was refused for never arrives.
const STALE_RETRY: Duration = Duration::from_secs(2);

/// One reconcile of one CR.
pub(crate) struct Cycle<'a> {
    pub runner: &'a Runner,
    pub definition: Definition,
    /// The cache that has the CR.
    cache: Arc<Resources>,
    pub work: &'a Work,
    pub program: Option<Arc<Program>>,
    pub request: Request,
    pub reader: Arc<LiveReader>,
    /// The CR, as our own writes have left it.
    pub resource: Arc<Value>,
    /// Whether it has changed more than the host's own conditions.
    pub wrote: bool,
    pub outcome: Outcome,
}

/// Why a cycle ends early.
pub(crate) enum Halt {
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

#[async_trait]
impl Handler for Runner {
    async fn handle(&self, work: &Work) -> Outcome {
        let Some(mut cycle) = self.begin(work) else {
            return Verdict::Skipped.into();
        };
        let canary = self
            .canary
            .read()
            .clone()
            .filter(|canary| canary.covers(&cycle.resource));
        cycle.program = canary
            .as_ref()
            .map(|canary| canary.program.clone())
            .or(cycle.program);

        let result = match cycle.program.clone() {
            _ if cycle.resource.is_terminating() => cycle.finalize().await,
            Some(program) => cycle.reconcile(&program, canary.is_some()).await,
            None => return Verdict::Skipped.into(),
        };
        cycle.reader.reads.finish();
        cycle.outcome.verdict = match result {
            Ok(verdict) => verdict,
            Err(Halt::Stale) => {
                return Outcome {
                    requeue_after: Some(STALE_RETRY),
                    ..Verdict::Skipped.into()
                };
            }
            Err(Halt::Failed(Failure {
                class: FailureClass::Gated,
                message,
            })) => Verdict::Gated(message),
            Err(Halt::Failed(failure)) => cycle.fail(failure).await,
        };
        canary.inspect(|canary| canary.observe(&cycle.request.resource, &cycle.outcome.verdict));
        cycle.outcome
    }

    async fn aborted(&self, work: &Work, reason: &str) {
        if let Some(mut cycle) = self.begin(work) {
            let verdict = cycle.fail(Failure::transient(reason)).await;
            self.canary
                .read()
                .iter()
                .filter(|canary| canary.covers(&cycle.resource))
                .for_each(|canary| canary.observe(&cycle.request.resource, &verdict));
        }
    }
}

impl Runner {
    fn begin<'a>(&'a self, work: &'a Work) -> Option<Cycle<'a>> {
        let view = self.view.read().clone()?;
        let (namespace, name) = work.key.parts();
        let (cache, resource) = view.find(namespace, name)?;
        let (request, reader) = LiveReader::request(
            &self.host.cluster,
            &self.host.kordinator,
            resource,
            view.definition.schema.clone(),
            Mode::Live,
        );
        Some(Cycle {
            runner: self,
            definition: view.definition,
            cache,
            work,
            program: self.program(),
            resource: request.resource.clone(),
            request,
            reader,
            wrote: false,
            outcome: Outcome::default(),
        })
    }
}

impl Cycle<'_> {
    async fn reconcile(&mut self, program: &Program, is_canary: bool) -> Result<Verdict, Halt> {
        let mut plan = program.plan(&self.request).await?;
        if is_canary {
            plan.remove.clear();
            keep_children(&mut plan, &self.request, |_| true);
        }
        if !plan.pause.is_zero() {
            tokio::time::sleep(plan.pause).await;
        }
        self.prepare(program, &plan, is_canary).await?;
        let (applied, obstacle) = self.apply(&plan).await?;
        self.outcome.requeue_after = plan.requeue_after;

        // Status that was planned for objects which then failed could move a state machine past them.
        if let Some(failure) = worst(&applied.failures) {
            return Err(failure.into());
        }
        let conflict = (!applied.conflicts.is_empty()).then(|| applied.conflicts.join("; "));
        let events = plan.events.into_iter().chain(applied.events).collect();
        self.report(
            Findings::Applied {
                fields: plan.status,
                obstacle,
                conflict: conflict.clone(),
            },
            events,
        )
        .await?;
        self.outcome.follow_up |= self.wrote && self.request.progress.was_read();
        // The stranger's object is watched, so waiting for a change is enough.
        Ok(conflict.map_or(Verdict::Done, Verdict::Permanent))
    }

    /// Writes the plan's patch and the finalizers, before anything exists that needs them.
    async fn prepare(
        &mut self,
        program: &Program,
        plan: &Plan,
        is_canary: bool,
    ) -> Result<(), Halt> {
        let (entry, host) = (&program.entry, &self.runner.host);
        let needs_own = program.finalizes(&self.resource)
            || host.cluster.applier(&self.resource, &self.reader.reads).needs_finalizer(plan)
            || (is_canary && self.resource.has_finalizer(&host.finalizer))
            // Outside the selectors, only that tells our CRs from those of an operator that lists the same.
            || (!entry.finalizers.is_empty() && self.runner.subject.has_selectors());
        let wanted = entry
            .finalizers
            .iter()
            .chain(needs_own.then_some(&host.finalizer))
            .filter(|_| !entry.remove_finalizers);
        let wanted: Vec<&str> = wanted.map(String::as_str).collect();
        let kept = self
            .finalizers()
            .filter(|name| wanted.contains(name) || !self.is_ours(name));
        let added = wanted
            .iter()
            .copied()
            .filter(|name| !self.resource.has_finalizer(name));
        let finalizers: Vec<_> = kept.chain(added).collect();

        let mut patch = json!({});
        if !plan.patch.is_empty() {
            let mut patched = plan.patched(&self.resource);
            self.request.schema.conform(&[], &mut patched);
            if patched != *self.resource {
                patch = plan.patch.clone().into();
            }
        }
        if !finalizers.iter().copied().eq(self.finalizers()) {
            patch
                .map_at(&["metadata"])
                .insert("finalizers".into(), finalizers.into());
        }
        if !wanted.is_empty() {
            self.record_finalizers(&entry.finalizers).await?;
        }
        if patch != json!({}) {
            patch["metadata"]["resourceVersion"] =
                self.resource["metadata"]["resourceVersion"].clone();
            self.edit(&patch).await?;
        }
        Ok(())
    }

    /// Applies the plan, and says what keeps its objects from being ready.
    pub async fn apply(&mut self, plan: &Plan) -> Result<(Applied, Option<String>), Halt> {
        let host = &self.runner.host;
        let applier = host.cluster.applier(&self.resource, &self.reader.reads);
        self.record_kinds(&applier, plan).await?;
        let applied = applier.apply(plan).await;
        let obstacle = applier.obstacle(plan);
        self.wrote |= applied.wrote;
        self.outcome.follow_up |= applied.is_partial;
        self.outcome.repaired = applied.repaired;
        if let Some(created) = &applied.created {
            // With no resource version: an edit of the CR must not lose the record of what was made.
            let annotations =
                json!({marks::CREATED: marks::created_value(&self.resource, created)});
            let generation = self.resource["metadata"]["generation"].clone();
            self.edit(
                &json!({"metadata": {"uid": self.resource.uid(), "annotations": annotations}}),
            )
            .await?;
            if self.resource["metadata"]["generation"] != generation {
                // The watch will take that answer for our own echo, and report nothing.
                self.runner
                    .inbox
                    .wake(&self.work.key, konsort_kordinator::Cause::Change);
                return Err(Halt::Stale);
            }
        }
        Ok((applied, obstacle))
    }

    /// Remembers the plan's kinds, before an object of one exists.
    async fn record_kinds(&self, applier: &Applier<'_>, plan: &Plan) -> Result<(), Error> {
        let host = &self.runner.host;
        let mut new = Vec::new();
        for planned in &plan.objects {
            let (kind, is_loose) = (planned.object.kind(), applier.is_loose(planned));
            let is_known = host.records.with(|state| {
                if is_loose {
                    &state.loose_kinds
                } else {
                    &state.kinds
                }
                .contains(&kind)
            });
            // A kind from a template could be any text. Only those that exist are worth remembering.
            if !is_known && host.cluster.resolve(&kind).await.is_ok() {
                new.push((kind, is_loose));
            }
        }
        if new.is_empty() {
            return Ok(());
        }
        let recorded = host.records.update(|state| {
            for (kind, is_loose) in new {
                state.loose_kinds.extend(is_loose.then(|| kind.clone()));
                state.kinds.insert(kind);
            }
        });
        recorded.await
    }

    /// Changes the CR's spec or metadata, which any plan may rest on.
    async fn edit(&mut self, changes: &Value) -> Result<(), Halt> {
        let has_changed = self.write(Patch::Merge(changes)).await?;
        self.wrote |= has_changed;
        self.outcome.follow_up |= has_changed;
        Ok(())
    }

    /// Writes to the CR, and says whether that changed it.
    pub async fn write(&mut self, patch: Patch<'_>) -> Result<bool, Halt> {
        match self.cache.patch(&self.resource.id(), patch).await {
            Ok(resource) => {
                Ok(std::mem::replace(&mut self.resource, resource.into()) != self.resource)
            }
            Err(error) if matches!(error.code(), Some(404 | 409)) => Err(Halt::Stale),
            Err(error) => Err(error.into()),
        }
    }
}

/// One failure for them all, which is retried if any of them is worth it.
pub(crate) fn worst(failures: &[Failure]) -> Option<Failure> {
    let first = failures.first()?;
    let class = failures
        .iter()
        .map(|failure| failure.class)
        .find(|&class| class == FailureClass::Transient)
        .unwrap_or(first.class);
    Some(match failures.len() {
        1 => first.clone(),
        count => Failure::new(class, format_args!("{first} (and {} more)", count - 1)),
    })
}
