//! Changes which revision is the accepted one.
//!
//! The revision record is written first, and only for a revision that has passed. So if the state record
//! names another one, a promotion was cut short, and the next leader finishes it.

use std::{collections::BTreeMap, sync::Arc, time::SystemTime};

use konsort_artifacts::Snapshot;
use konsort_records::{Selection, State, Version};
use konsort_revision::Revision;
use konsort_rollout::{Decision, Event};
use tokio::time::Instant;

use super::{Leader, persist};
use crate::Delivery;

impl Delivery {
    /// On taking the lead, goes back to what last passed, and gives the digest in the revision record.
    pub(super) async fn restore_accepted(&self) -> String {
        let records = &self.controllers.context().records;
        persist(|| records.refresh()).await;
        let stored = persist(|| records.stored_files()).await;

        let mut revision = self.revision();
        if revision.digest != stored.digest
            && let Some(files) = stored.accepted()
            && let Some(accepted) = self.source.load_stored(files).await
        {
            revision = accepted;
        }
        if revision.digest == stored.digest {
            self.record_accepted(&revision).await;
        }
        self.activate(revision).await;
        stored.digest
    }

    async fn record_accepted(&self, revision: &Revision) {
        let records = &self.controllers.context().records;
        let replaced = self
            .accepted()
            .filter(|_| records.with(|state| !state.revision.is_empty()));
        let location = self.source.location();
        let record = || {
            records.update(|state| {
                if let Some(replaced) = &replaced {
                    note_dropped_kinds(state, replaced, revision);
                }
                state.location = location.clone();
                state.revision = revision.digest.clone();
                state.accepted_fingerprint = revision.fingerprint().into();
                state.entries.clear();
                for program in &revision.programs {
                    state
                        .entries
                        .insert(program.entry.name.clone(), program.entry.digest.clone());
                    state.kinds.extend(program.kinds());
                    for plugin in program.plugins() {
                        if let Some(contract) = &plugin.contract {
                            state
                                .contracts
                                .insert(plugin.name.clone(), contract.clone());
                        }
                    }
                }
            })
        };
        persist(record).await;
    }
}

/// Keeps the list of kinds that each entry once made, and that may still have children to prune.
fn note_dropped_kinds(state: &mut State, old: &Revision, new: &Revision) {
    let mut unpruned = BTreeMap::new();
    for program in &new.programs {
        let key = Selection::of(&program.entry).key();
        let mut dropped = state.unpruned_kinds.remove(&key).unwrap_or_default();
        for before in &old.programs {
            if before.entry.kind.same_kind(&program.entry.kind) {
                dropped.extend(before.kinds());
            }
        }

        let planned = program.kinds();
        dropped.retain(|kind| !planned.iter().any(|planned| planned.same_kind(kind)));
        if !dropped.is_empty() {
            unpruned.insert(key, dropped);
        }
    }
    state.unpruned_kinds = unpruned;
}

impl Leader<'_> {
    pub(super) async fn promote(&mut self, revision: Arc<Revision>) {
        let replaced = self
            .delivery
            .accepted()
            .filter(|accepted| accepted.digest != revision.digest);
        self.accept(
            revision,
            replaced
                .as_ref()
                .and_then(|replaced| replaced.snapshot.as_ref()),
        )
        .await;
    }

    /// Writes the records again if they were deleted, or restored to an older state.
    pub(super) async fn repair_records(&mut self, version: &Version) {
        let records = &self.context.records;
        if !persist(|| records.repair(version)).await {
            return;
        }
        tracing::warn!(
            "the operator's records were deleted or restored, so they are written again"
        );
        if let Some(accepted) = self.delivery.accepted()
            && persist(|| records.stored_files()).await.digest != accepted.digest
        {
            persist(|| records.store_files(&accepted.digest, accepted.snapshot.as_ref(), None))
                .await;
        }
    }

    /// Goes back to the revision before the accepted one. If it cannot, it says why in the reply.
    pub(super) async fn undo(&mut self) -> Vec<Decision> {
        let records = &self.context.records;
        let previous = match persist(|| records.stored_files()).await.previous() {
            Some(files) => self.delivery.source.load_stored(files).await,
            None => None,
        };
        let Some(previous) = previous else {
            self.fail_command("no earlier revision is kept; restore its files to go back");
            return Vec::new();
        };
        // CRs may have been made since that it cannot serve.
        if let Err(refusal) = self.delivery.shadow(previous.clone()).await {
            self.fail_command(format_args!(
                "the earlier revision is refused: {}",
                refusal.reason
            ));
            return Vec::new();
        }

        // Stored first, or a leader that started in between would roll the undone revision out again.
        let undone = records.with(|state| state.revision.clone());
        let decisions = self.rollout.handle(Event::Undone(undone), Instant::now());
        self.store_progress().await;
        self.accept(previous, None).await;
        decisions
    }

    async fn accept(&mut self, revision: Arc<Revision>, previous: Option<&Snapshot>) {
        let records = &self.context.records;
        if self.stored_digest != revision.digest {
            persist(|| records.store_files(&revision.digest, revision.snapshot.as_ref(), previous))
                .await;
            self.stored_digest = revision.digest.clone();
        }
        self.delivery.record_accepted(&revision).await;

        let is_new = self.delivery.revision().digest != revision.digest;
        self.delivery.activate(revision.clone()).await;
        let mut history = self.delivery.history.lock();
        history.note_serving(&revision, is_new);
        if is_new {
            history.promotions += 1;
            history.since = Some(SystemTime::now());
            tracing::info!(digest = revision.digest, "a new revision is serving");
        }
    }
}
