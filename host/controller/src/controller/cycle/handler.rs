//! Runs a cycle for the kordinator, and tells it and a rollout how that went.

use std::time::Duration;

use async_trait::async_trait;
use konsort_cluster::Cluster;
use konsort_domain::{Failure, FailureClass, Manifest, ObjectId, Slot, Standing, marks};
use konsort_kordinator::{Handler, Outcome, Verdict, Work};

use super::{Controller, Cycle, Halt, Hold};
use crate::candidate::Observation;

/// How soon to try again if a cache is stale, or the newer CR that a write was refused for never arrives.
const STALE_RETRY: Duration = Duration::from_secs(2);

#[async_trait]
impl Handler for Controller {
    async fn handle(&self, work: &Work) -> Outcome {
        if self.cache_error().is_some() {
            return Outcome {
                requeue_after: Some(STALE_RETRY),
                ..Verdict::Skipped.into()
            };
        }
        let id = self.id_of(work);
        let Some(permit) = self.context.permit(&id) else {
            return Verdict::Skipped.into();
        };
        let outcome = permit.run(self.run_cycle(work, &permit.cluster)).await;
        self.forget_late_findings(&id);
        outcome.unwrap_or_else(|| Verdict::Skipped.into())
    }

    async fn aborted(&self, work: &Work, reason: &str) {
        let id = self.id_of(work);
        if let Some(permit) = self.context.permit(&id)
            && let Some(mut cycle) = Cycle::begin(self, work, &permit.cluster)
        {
            cycle.outcome.verdict = cycle.fail(Failure::transient(reason)).await;
            cycle.tell_observer();
        }
        self.forget_late_findings(&id);
    }
}

impl Controller {
    fn id_of(&self, work: &Work) -> ObjectId {
        let (namespace, name) = work.key.parts();
        self.selection.kind.id(namespace, name)
    }

    async fn run_cycle(&self, work: &Work, cluster: &Cluster) -> Outcome {
        let Some(mut cycle) = Cycle::begin(self, work, cluster) else {
            return Verdict::Skipped.into();
        };
        if let Some(rest) = self.rest_of_delay(&work.key, &cycle.resource) {
            return Outcome {
                requeue_after: Some(rest),
                ..Verdict::Skipped.into()
            };
        }
        let result = match cycle.program.clone() {
            _ if cycle.resource.is_terminating() => cycle.finalize().await,
            Some(program) if marks::is_paused(&cycle.resource) => {
                Box::pin(cycle.stay_paused(&program)).await
            }
            Some(program) => cycle.reconcile(&program).await,
            None => return Verdict::Skipped.into(),
        };
        cycle.reader.reads.finish();

        cycle.outcome.verdict = match result {
            Ok(verdict) => verdict,
            Err(Halt::Stale) => {
                // A crash that was seen counts, even if the status that names it must be written again.
                cycle.tell_observer();
                return Outcome {
                    requeue_after: Some(STALE_RETRY),
                    ..Verdict::Skipped.into()
                };
            }
            Err(Halt::Failed(Failure {
                class: FailureClass::Gated,
                message,
            })) => {
                cycle.standing = Some(Standing::Untouched);
                self.hold(&work.key, Some(Hold::Gate(message.clone())));
                Verdict::Gated(message)
            }
            Err(Halt::Failed(mut failure)) => {
                let delay = cycle.request.progress.effects().retry_after;
                self.hold(
                    &work.key,
                    delay.map(|delay| Hold::delay(delay, &cycle.resource)),
                );
                if cycle.resource.is_terminating() {
                    failure.message += &format!(
                        ". To delete it without its clean-up, annotate it with {}=true",
                        marks::ABANDON
                    );
                }
                cycle.fail(failure).await
            }
        };
        cycle.tell_observer();
        cycle.outcome
    }
}

impl Cycle<'_> {
    fn tell_observer(&mut self) {
        let (Some(program), Some(standing)) = (&self.program, self.standing.take()) else {
            return;
        };
        let (uid, digest) = (self.resource.uid(), &program.entry.digest);
        let Some(sharding) = &self.context.sharding else {
            self.context.tell_observer(|| Observation::Reconciled {
                uid: uid.into(),
                digest: digest.clone(),
                standing,
            });
            return;
        };

        let mut logbook = sharding.logbook.lock();
        if self.is_on_trial {
            logbook.turn_to(self.context.records.with(|state| state.attempt));
            let slot = Slot::of(&self.resource.id().mark());
            logbook.note_trial(uid, slot, digest, &standing);
        } else {
            logbook.note_return(uid, &standing);
        }
    }
}
