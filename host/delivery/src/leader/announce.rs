//! Tells people of a rollout, in the log and in Events on the state record.

use konsort_domain::Event;
use konsort_rollout::{Notice, Refusal};

use super::Leader;

impl Leader<'_> {
    pub(super) async fn announce(&mut self, notice: Notice) {
        let digest = self
            .candidate()
            .map(|candidate| candidate.digest.clone())
            .unwrap_or_default();
        let (reason, message) = match notice {
            Notice::StepStarted {
                entry,
                step,
                steps,
                moved,
                total,
            } => (
                "RolloutStepStarted",
                format!("{entry} is in step {step} of {steps}, on {moved} of {total} CRs"),
            ),
            Notice::StepPassed { entry, step } => (
                "RolloutStepPassed",
                format!("{entry} has passed step {step}"),
            ),
            Notice::Paused => (
                "RolloutPaused",
                "it takes no further step until it is resumed".into(),
            ),
            Notice::Resumed => ("RolloutResumed", "it goes on".into()),
            Notice::Promoted => (
                "RevisionPromoted",
                "it is accepted, and serves every CR".into(),
            ),
            Notice::RolledBack => (
                "RevisionRolledBack",
                "its CRs have the accepted revision again".into(),
            ),
        };
        tracing::info!(digest, reason, "{message}");
        self.raise(Event::normal(
            reason,
            format!("revision {digest}: {message}"),
        ))
        .await;
    }

    pub(super) async fn announce_refusal(&mut self, refusal: Refusal) {
        let refused = self.delivery.refused(refusal);
        let is_new = self
            .delivery
            .history
            .lock()
            .note_refused(&refused, self.candidate().as_deref());
        if !is_new {
            return;
        }

        let Refusal {
            stage,
            entry,
            digest,
            reason,
        } = &refused.refusal;
        let serving = &refused.serving;
        tracing::error!(
            entry,
            refused = digest,
            serving,
            step = stage.as_str(),
            reason,
            "a new revision was refused"
        );
        let message = format!("{digest} was refused, and {serving} keeps serving: {reason}");
        self.raise(Event::warning("RevisionRefused", message)).await;
    }

    async fn raise(&mut self, event: Event) {
        match self.context.records.event_target().await {
            Ok(record) => self.context.cluster.raise(&record, &event).await,
            Err(error) => tracing::debug!(%error, "an Event was lost"),
        }
    }
}
