//! Gives each CR the program that the rollout has for it.

use std::sync::Arc;

use konsort_controller::{Candidate, Controller};
use konsort_domain::Manifest;
use konsort_revision::Program;
use konsort_rollout::{Phase, Progress, Resource};

use super::Leader;
use crate::Lack;

impl Leader<'_> {
    /// The candidate's program for an entry, and the controller of its CRs.
    fn entry(&self, name: &str) -> Option<(Arc<Program>, Arc<Controller>)> {
        let program = self.candidate()?.program(name)?.clone();
        let controller = self.delivery.controllers.of_kind(&program.entry.kind)?;
        Some((program, controller))
    }

    /// An entry's CRs, unless they are not known yet.
    pub(super) fn list(&self, entry: &str) -> Option<Vec<Resource>> {
        let (program, controller) = self.entry(entry)?;
        if controller.is_syncing() {
            return None;
        }

        let first = program
            .entry
            .rollout
            .steps
            .as_ref()
            .and_then(|steps| steps.first.as_ref());
        let all = controller
            .resources()
            .into_iter()
            .map(|packed| packed.unpack());
        let living = all.filter(|resource| !resource.is_terminating());
        let described = living.map(|resource| Resource {
            uid: resource.uid().into(),
            name: resource.id().to_string(),
            is_working: controller.is_working(&resource),
            goes_first: first.is_some_and(|selector| selector.matches(&resource)),
        });
        Some(described.collect())
    }

    pub(super) fn move_resources(&mut self) {
        let has_accepted = self.delivery.has_accepted();
        let is_stepping = self.rollout.phase() == Phase::Stepping;
        if has_accepted || is_stepping {
            self.delivery.note_lack(Lack::Nothing);
        } else {
            // All that this host has is a revision that must not run.
            self.delivery.note_lack(Lack::Accepted);
            self.delivery.close_pools();
        }

        let others = self.delivery.others();
        let mut on_trial = Vec::new();
        for (entry, members) in self.rollout.members() {
            if let Some((program, controller)) = self.entry(entry) {
                controller.set_candidate(Some(Candidate::new(
                    program,
                    move |uid| members.contains(uid),
                    others,
                )));
                on_trial.push(controller);
            }
        }
        for controller in std::mem::replace(&mut self.on_trial, on_trial) {
            if !self
                .on_trial
                .iter()
                .any(|kept| Arc::ptr_eq(kept, &controller))
            {
                controller.set_candidate(None);
            }
        }

        if is_stepping {
            self.delivery.history.lock().refused = None;
        }
        if has_accepted || is_stepping {
            self.delivery.open_pools();
        }
    }

    /// What the last leader's candidates made is pruned, unless they are given their CRs again.
    pub(super) fn withdraw_all(&self, stored: &Progress) {
        for entry in &stored.entries {
            if let Some(controller) = self.delivery.controllers.named(&entry.entry) {
                controller.withdraw(&entry.digest);
            }
        }
    }
}
