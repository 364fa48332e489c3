//! What a sharded replica that does not lead adds to a standby's part: it moves its CRs as the leader has stored.

use std::sync::Arc;

use konsort_controller::{Candidate, Controller, Others};
use konsort_revision::{Program, Revision};
use konsort_rollout::{EntryProgress, Members, Progress};

use crate::{Delivery, Lack};

/// The CRs of one entry that have been given a candidate.
struct Trial {
    controller: Arc<Controller>,
    digest: String,
    /// Absent until this replica's files have it too.
    program: Option<Arc<Program>>,
    members: Members,
    others: Others,
}

impl Trial {
    fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.controller, &other.controller)
            && self.digest == other.digest
            && self.program.is_some() == other.program.is_some()
            && self.members == other.members
            && self.others == other.others
    }

    fn candidate(&self) -> Candidate {
        let members = self.members.clone();
        let has_uid = move |uid: &str| members.contains(uid);
        match &self.program {
            Some(program) => Candidate::new(program.clone(), has_uid, self.others),
            None => Candidate::missing(self.digest.clone(), has_uid, self.others),
        }
    }
}

pub(crate) struct Follower<'a> {
    delivery: &'a Delivery,
    trials: Vec<Trial>,
}

impl<'a> Follower<'a> {
    pub fn new(delivery: &'a Delivery) -> Self {
        Self {
            delivery,
            trials: Vec::new(),
        }
    }

    /// Gives each CR the program that `progress` has for it, and opens the pools if this replica can.
    pub fn follow(&mut self, progress: &Progress, in_files: Option<&Revision>) {
        let delivery = self.delivery;
        let mut trials = Vec::new();
        for entry in &progress.entries {
            if progress.phase.is_under_way() {
                trials.extend(self.trial_of(entry, in_files));
            } else if let Some(controller) = delivery.controllers.named(&entry.entry) {
                controller.withdraw(&entry.digest);
            }
        }

        let has_candidates = trials.iter().all(|trial| trial.program.is_some());
        let can_serve = delivery.has_accepted() || has_candidates && !trials.is_empty();
        let lack = match (can_serve, has_candidates) {
            (false, _) => Lack::Accepted,
            (true, false) => Lack::Candidate,
            (true, true) => Lack::Nothing,
        };
        delivery.note_lack(lack);

        let records = &delivery.controllers.context().records;
        let may_run = can_serve && records.with(|state| !state.revision.is_empty());
        if !may_run {
            delivery.close_pools();
        }
        self.replace_trials(trials);
        if may_run && !*delivery.leading.borrow() {
            delivery.controllers.context().kordinator.open();
        }
    }

    /// While a newer candidate is in shadow, CRs keep the one that the files no longer have.
    fn trial_of(&self, entry: &EntryProgress, in_files: Option<&Revision>) -> Option<Trial> {
        let running = self
            .trials
            .iter()
            .filter_map(|trial| trial.program.as_ref());
        let loaded = in_files.and_then(|revision| revision.program(&entry.entry));
        let mut known = running.chain(loaded);
        let program = known.find(|program| program.entry.digest == entry.digest);

        let controllers = &self.delivery.controllers;
        let controller = match program {
            Some(program) => controllers.of_kind(&program.entry.kind),
            None => controllers.named(&entry.entry),
        }?;
        // It has been promoted already.
        let active = controller.program();
        if self.delivery.has_accepted()
            && active.is_some_and(|active| active.entry.digest == entry.digest)
        {
            return None;
        }
        Some(Trial {
            controller,
            digest: entry.digest.clone(),
            program: program.cloned(),
            members: entry.members(),
            others: self.delivery.others(),
        })
    }

    fn replace_trials(&mut self, trials: Vec<Trial>) {
        for trial in &trials {
            if !self.trials.iter().any(|old| old.is_same(trial)) {
                trial.controller.set_candidate(Some(trial.candidate()));
            }
        }
        for old in std::mem::replace(&mut self.trials, trials) {
            let has_heir = |trial: &Trial| Arc::ptr_eq(&trial.controller, &old.controller);
            if !self.trials.iter().any(has_heir) {
                old.controller.set_candidate(None);
            }
        }
    }
}
