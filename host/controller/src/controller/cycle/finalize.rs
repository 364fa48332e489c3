//! Finalizers, and the deletion of a CR.

use konsort_apply::Findings;
use konsort_cluster::{Applier, Patch};
use konsort_domain::{Event, Manifest, Plan, marks};
use konsort_kordinator::Verdict;
use konsort_records::Note;
use konsort_revision::Program;
use serde_json::{Map, json};

use super::{Cycle, Halt, summarize};
use crate::controller::ORPHAN_FINALIZER;

/// How far a CR's own deletion logic has come.
enum DeletionLogic {
    /// It has ended, with these Events to raise once the CR has been let go.
    Finished(Vec<Event>),
    Waiting,
}

impl Cycle<'_> {
    pub(super) async fn finalize(&mut self) -> Result<Verdict, Halt> {
        if !self.finalizers().any(|name| self.is_ours(name)) {
            self.name_foreign_finalizer().await?;
            return Ok(Verdict::Skipped);
        }
        let cluster = self.cluster;
        let resource = self.resource.clone();
        let reader = self.reader.clone();
        let applier = cluster.applier(&resource, &reader.reads);

        let mut events = Vec::new();
        if !self.leaves_children(&applier) {
            match self.run_deletion_logic().await? {
                DeletionLogic::Finished(raised) => events = raised,
                DeletionLogic::Waiting => return Ok(Verdict::Skipped),
            }
            if self.resource.annotation(marks::PATCHED).is_some() {
                let given_up = Box::pin(self.patch_others(&[])).await;
                if !self.is_abandoned() {
                    given_up?;
                }
            }
            let kinds = self
                .context
                .records
                .with(|state| state.cleanup_kinds.clone());
            if let Some(child) = applier
                .clean_up(&kinds, self.definition.terminating)
                .await?
            {
                let awaited = format!("waiting for {child} to go");
                self.report(Findings::Deleting { awaited }, Map::new(), Vec::new())
                    .await?;
                return Ok(Verdict::Skipped);
            }
        }

        self.release().await?;
        for event in &events {
            cluster.raise(&resource, event).await;
        }
        if let Err(error) = applier.clear_away().await {
            tracing::warn!(%error, "a cleanup object was left behind");
        }
        Ok(Verdict::Done)
    }

    /// Says, once, that the CR waits for another Katalog. That may be this one, under the name that it had before.
    async fn name_foreign_finalizer(&mut self) -> Result<(), Halt> {
        let has_said = self
            .resource
            .condition("Ready")
            .is_some_and(|ready| ready["reason"] == "Deleting");
        let foreign = self
            .finalizers()
            .find(|name| name.starts_with("konsort.dev/cleanup-"));
        let Some(finalizer) = foreign.filter(|_| !has_said) else {
            return Ok(());
        };
        let awaited = format!(
            "waiting for another Katalog's finalizer, {finalizer}. If that Katalog no longer runs, run it once more, \
             or remove the finalizer and clean up by hand"
        );
        self.report(Findings::Deleting { awaited }, Map::new(), Vec::new())
            .await
    }

    /// `kubectl delete --cascade=orphan` asks for the children to stay, as `removeFinalizers` does.
    fn leaves_children(&self, applier: &Applier) -> bool {
        self.resource.has_finalizer(ORPHAN_FINALIZER)
            || self.controller.orphaning.lock().contains(&self.work.key)
            || applier.has_orphans()
            || self
                .program
                .as_ref()
                .is_some_and(|program| program.entry.remove_finalizers)
    }

    fn is_abandoned(&self) -> bool {
        self.resource.annotation(marks::ABANDON) == Some("true")
    }

    /// Carries out `onDelete`, and a plugin's `finalize`.
    async fn run_deletion_logic(&mut self) -> Result<DeletionLogic, Halt> {
        let Some(program) = self
            .program
            .clone()
            .filter(|program| program.finalizes(&self.resource) && self.other_holder().is_none())
        else {
            return Ok(DeletionLogic::Finished(Vec::new()));
        };
        if self.is_abandoned() {
            let message = format!(
                "its clean-up was skipped, as {} asks; what it made outside the cluster may be left",
                marks::ABANDON
            );
            return Ok(DeletionLogic::Finished(vec![Event::warning(
                "Abandoned",
                message,
            )]));
        }
        let plan = program.plan(&self.request).await?;
        let applied = self.apply(&plan, &[]).await?;

        if applied.met_terminating_namespace {
            // Nothing can be made in a namespace that is going, and waiting would hold that up for ever.
            tracing::warn!("skipped the rest of the cleanup, since the namespace is being deleted");
            return Ok(DeletionLogic::Finished(plan.events));
        }
        if let Some(failure) = summarize(&applied.failures) {
            return Err(failure.into());
        }
        let Some(awaited) = applied.conflicts.first().cloned().or(plan.awaiting) else {
            return Ok(DeletionLogic::Finished(plan.events));
        };

        self.outcome.requeue_after = plan.requeue_after;
        self.report(Findings::Deleting { awaited }, plan.status, plan.events)
            .await?;
        Ok(DeletionLogic::Waiting)
    }

    /// Takes our finalizers off the CR.
    async fn release(&mut self) -> Result<(), Halt> {
        let others: Vec<_> = self
            .finalizers()
            .filter(|name| !self.is_ours(name))
            .collect();
        let patch = json!({"metadata": {
            "resourceVersion": self.resource["metadata"]["resourceVersion"],
            "finalizers": others,
        }});
        self.write(Patch::Merge(&patch)).await?;
        // The cache cannot trust the server's answer to the write that deletes an object.
        self.outcome.follow_up = false;
        Ok(())
    }

    /// The finalizers that this operator wants on a CR that is not being deleted.
    pub(super) fn wanted_finalizers(&self, program: &Program, plan: &Plan) -> Vec<String> {
        let entry = &program.entry;
        if entry.remove_finalizers {
            return Vec::new();
        }

        let own = &self.context.finalizer;
        let needs_own = program.finalizes(&self.resource)
            || self.applier().needs_finalizer(plan)
            || self.has_patches()
            // The accepted program may still need it.
            || (self.is_on_trial && self.resource.has_finalizer(own))
            // Outside the selectors, only that tells our CRs from those of an operator that lists the same.
            || (!entry.finalizers.is_empty() && self.controller.selection.has_selectors());
        let mut wanted = entry.finalizers.clone();
        if needs_own {
            wanted.push(own.clone());
        }
        wanted
    }

    /// The CR's finalizers with `wanted` in place of ours, if that is a change.
    pub(super) fn finalizers_with(&self, wanted: &[String]) -> Option<Vec<String>> {
        let is_kept =
            |name: &&str| wanted.iter().any(|wanted| wanted == name) || !self.is_ours(name);
        let mut all: Vec<_> = self
            .finalizers()
            .filter(is_kept)
            .map(String::from)
            .collect();
        all.extend(
            wanted
                .iter()
                .filter(|name| !self.resource.has_finalizer(name))
                .cloned(),
        );
        all.iter()
            .map(String::as_str)
            .ne(self.finalizers())
            .then_some(all)
    }

    /// Remembers that this entry holds CRs, so that they are let go even after it has left the Katalog.
    pub(super) async fn record_finalizers(&self, listed: &[String]) -> Result<(), Halt> {
        let records = &self.context.records;
        let key = self.controller.selection.key();
        let known = records.with(|state| state.owners.get(&key).cloned());

        let mut selection = self.controller.selection.clone();
        selection.finalizers.extend(listed.iter().cloned());
        let selection = selection.widened(known.as_ref());
        if known.as_ref() != Some(&selection) {
            Box::pin(self.context.record(Note::owner(selection))).await?;
        }
        Ok(())
    }

    fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.resource["metadata"]["finalizers"]
            .items()
            .iter()
            .map(Manifest::text)
    }

    /// Whether a finalizer is this operator's to release: its own, one that its Katalog ever listed, or Orkestra's.
    fn is_ours(&self, name: &str) -> bool {
        let is_listed =
            |program: &Program| program.entry.finalizers.iter().any(|listed| listed == name);
        let was_listed = || {
            self.context.records.with(|state| {
                let mut owners = state.owners.values();
                owners.any(|owner| {
                    self.controller.reconciles(&owner.kind) && owner.finalizers.contains(name)
                })
            })
        };
        name == self.context.finalizer
            || marks::ORKESTRA_FINALIZERS.contains(&name)
            || self.program.as_deref().is_some_and(is_listed)
            || was_listed()
    }
}
