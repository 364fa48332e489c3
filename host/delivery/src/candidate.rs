//! What a revision changes, compared with the accepted one.

use std::{sync::Arc, time::Duration};

use konsort_katalog::model::{Amount, Entry, Steps};
use konsort_revision::{Program, Revision};
use konsort_rollout::{Candidate, Change};

use crate::Delivery;

/// For an entry that has asked for no steps, and so should not be held up for long.
const UNASKED_STEPS: Steps = Steps {
    sizes: Vec::new(),
    first: None,
    bake: Duration::from_secs(5),
    deadline: Duration::from_secs(600),
    max_broken: Amount::Count(0),
};
/// The shortest `rollout.accept` that counts: `sha256:` and twelve digits.
const MIN_ACCEPT_LENGTH: usize = 19;

/// Whether `rollout.accept` lets this program go live untried.
fn is_accepted_untried(program: &Program) -> bool {
    let accept = program.entry.rollout.accept.as_deref().unwrap_or_default();
    accept.len() >= MIN_ACCEPT_LENGTH && program.entry.digest.starts_with(accept)
}

impl Delivery {
    /// A revision in the rollout's terms.
    pub(crate) fn describe(&self, revision: &Revision) -> Candidate {
        let to_try = self.programs_to_try(revision);
        let mut changes = Vec::new();
        for program in &to_try {
            let entry = &program.entry;
            // An entry that is new has no program to go back to.
            if let Some(steps) = self.steps_of(entry)
                && self.controllers.of_kind(&entry.kind).is_some()
            {
                changes.push(Change {
                    entry: entry.name.clone(),
                    digest: entry.digest.clone(),
                    steps: self.allow_for_reports(steps),
                });
            }
        }
        Candidate {
            digest: revision.digest.clone(),
            needs_shadow: !to_try.is_empty(),
            changes,
        }
    }

    /// What a sharded leader knows is a little old. That must neither shorten a bake, nor count against a deadline.
    fn allow_for_reports(&self, mut steps: Steps) -> Steps {
        if let Some(shards) = self.controllers.context().shards() {
            steps.bake = steps.bake.saturating_add(shards.report_lag());
            steps.deadline = steps.deadline.saturating_add(shards.report_lag());
        }
        steps
    }

    /// No evidence is not good evidence: what shadow could test on no CR goes to a single one first.
    fn steps_of(&self, entry: &Entry) -> Option<Steps> {
        let records = &self.controllers.context().records;
        if records.with(|state| state.untested.get(&entry.name) != Some(&entry.digest)) {
            return entry.rollout.steps.clone();
        }
        let mut steps = entry.rollout.steps.clone().unwrap_or(UNASKED_STEPS);
        if steps.sizes.first() != Some(&Amount::Count(1)) {
            steps.sizes.insert(0, Amount::Count(1));
        }
        Some(steps)
    }

    /// The entries whose plans may differ from those of the accepted revision.
    pub(crate) fn programs_to_try(&self, revision: &Revision) -> Vec<Arc<Program>> {
        let accepted = self.accepted();
        let accepted_digest = |name: &String| match &accepted {
            Some(accepted) => accepted
                .program(name)
                .map(|program| program.entry.digest.clone()),
            None => self
                .controllers
                .context()
                .records
                .with(|state| state.entries.get(name).cloned()),
        };
        let has_changed = |program: &Program| {
            accepted_digest(&program.entry.name).as_ref() != Some(&program.entry.digest)
        };
        revision
            .programs
            .iter()
            .filter(|program| has_changed(program) && !is_accepted_untried(program))
            .cloned()
            .collect()
    }
}
