//! Finalizers, and the deletion of a CR.

use konsort_cluster::Patch;
use konsort_domain::{Manifest, marks};
use konsort_kordinator::Verdict;
use serde_json::json;

use crate::{
    cycle::{Cycle, Halt, worst},
    report::Findings,
};

/// On a CR that is deleted with `--cascade=orphan`, until the garbage collector has done its part.
pub(crate) const ORPHAN: &str = "orphan";

impl Cycle<'_> {
    pub fn finalizers(&self) -> impl Iterator<Item = &str> {
        self.resource["metadata"]["finalizers"]
            .items()
            .iter()
            .map(Manifest::text)
    }

    /// Whether a finalizer is this operator's to release: its own, one that its Katalog ever listed, or Orkestra's.
    pub fn is_ours(&self, name: &str) -> bool {
        let host = &self.runner.host;
        name == host.finalizer
            || marks::ORKESTRA_FINALIZERS.contains(&name)
            || self
                .program
                .iter()
                .any(|program| program.entry.finalizers.iter().any(|listed| listed == name))
            || host.records.with(|state| {
                state.owners.values().any(|owner| {
                    owner.kind.same_kind(&self.runner.subject.kind)
                        && owner.finalizers.contains(name)
                })
            })
    }

    /// Remembers that this entry holds CRs, so that they are let go even after it has left the Katalog.
    pub async fn record_finalizers(&self, listed: &[String]) -> Result<(), Halt> {
        let (records, name) = (&self.runner.host.records, self.runner.subject.key());
        let known = records.with(|state| state.owners.get(&name).cloned());
        let mut subject = self.runner.subject.clone();
        subject.finalizers.extend(
            listed
                .iter()
                .chain(known.iter().flat_map(|known| &known.finalizers))
                .cloned(),
        );
        if known.as_ref() != Some(&subject) {
            records
                .update(|state| drop(state.owners.insert(name, subject)))
                .await?;
        }
        Ok(())
    }

    pub async fn finalize(&mut self) -> Result<Verdict, Halt> {
        if !self.finalizers().any(|name| self.is_ours(name)) {
            return Ok(Verdict::Skipped);
        }
        let (cluster, resource, reader) = (
            &self.runner.host.cluster,
            self.resource.clone(),
            self.reader.clone(),
        );
        let applier = cluster.applier(&resource, &reader.reads);
        // `kubectl delete --cascade=orphan` asks for the children to stay, as `removeFinalizers` does.
        let leaves_all = resource.has_finalizer(ORPHAN)
            || self.runner.orphaning.lock().contains(&self.work.key)
            || applier.has_orphans()
            || self
                .program
                .iter()
                .any(|program| program.entry.remove_finalizers);
        let mut events = Vec::new();
        if let Some(program) = self
            .program
            .clone()
            .filter(|program| program.finalizes(&self.resource) && !leaves_all)
        {
            let plan = program.plan(&self.request).await?;
            let (applied, _) = self.apply(&plan).await?;
            // Nothing can be made in a namespace that is going, and waiting would hold that up for ever.
            let is_doomed = applied
                .failures
                .iter()
                .any(|failure| failure.message.contains("because it is being terminated"));
            if is_doomed {
                tracing::warn!(
                    "skipped the rest of the cleanup, since the namespace is being deleted"
                );
            } else if let Some(failure) = worst(&applied.failures) {
                return Err(failure.into());
            } else if let Some(awaited) = applied.conflicts.first().cloned().or(plan.awaiting) {
                self.outcome.requeue_after = plan.requeue_after;
                self.report(
                    Findings::Deleting {
                        fields: plan.status,
                        awaited,
                    },
                    plan.events,
                )
                .await?;
                return Ok(Verdict::Skipped);
            }
            events = plan.events;
        }

        let loose_kinds = self
            .runner
            .host
            .records
            .with(|state| state.loose_kinds.clone());
        if !leaves_all
            && let Some(child) = applier
                .clean_up(&loose_kinds, self.definition.terminating)
                .await?
        {
            self.report(
                Findings::Deleting {
                    fields: Default::default(),
                    awaited: format!("waiting for {child} to go"),
                },
                Vec::new(),
            )
            .await?;
            return Ok(Verdict::Skipped);
        }
        let others: Vec<_> = self
            .finalizers()
            .filter(|name| !self.is_ours(name))
            .collect();
        let release = json!({"metadata": {
            "resourceVersion": self.resource["metadata"]["resourceVersion"],
            "finalizers": others,
        }});
        self.write(Patch::Merge(&release)).await?;
        // The server's answer to the write that deletes an object is not news that the cache can trust.
        self.outcome.follow_up = false;
        for event in &events {
            cluster.raise(&resource, event).await;
        }
        if let Err(error) = applier.clear_away().await {
            tracing::warn!(%error, "a cleanup object was left behind");
        }
        Ok(Verdict::Done)
    }
}
