//! Gives a new program to a stable share of an entry's CRs first.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use futures::future::try_join_all;
use konsort_domain::Manifest;
use konsort_kordinator::{Cause, Verdict};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use super::Refusal;
use crate::{
    Operator, Program, Revision, Runner,
    runner::{is_settled, key_of},
};

/// Transient failures of one CR in a row that count as an error.
const TRANSIENT_LIMIT: u32 = 3;

pub(crate) struct Canary {
    pub program: Arc<Program>,
    percent: u8,
    members: Mutex<Members>,
    error: watch::Sender<Option<String>>,
}

#[derive(Default)]
struct Members {
    uids: HashSet<String>,
    /// Those of them that worked before, and their transient failures since.
    witnesses: HashMap<String, u32>,
    /// Whether a reconcile of any of them has come to a result that is not retried.
    was_tried: bool,
}

impl Canary {
    /// Chooses its CRs, and says how many.
    ///
    /// UIDs are random, so the lowest are a fair sample, and the same one after a restart.
    fn draw(&self, runner: &Runner) -> usize {
        let all = runner.resources().into_iter().map(|packed| packed.unpack());
        let mut resources: Vec<_> = all.filter(|resource| !resource.is_terminating()).collect();
        resources.sort_by(|a, b| (!is_settled(a), a.uid()).cmp(&(!is_settled(b), b.uid())));
        resources.truncate((resources.len() * usize::from(self.percent)).div_ceil(100));
        let worked = resources
            .iter()
            .filter(|resource| is_settled(resource) || resource.condition("Ready").is_none());
        *self.members.lock() = Members {
            uids: resources
                .iter()
                .map(|resource| resource.uid().into())
                .collect(),
            witnesses: worked.map(|resource| (resource.uid().into(), 0)).collect(),
            was_tried: false,
        };
        resources.len()
    }

    pub fn covers(&self, resource: &Value) -> bool {
        self.members.lock().uids.contains(resource.uid()) && !resource.is_terminating()
    }

    pub fn observe(&self, resource: &Value, verdict: &Verdict) {
        let (mut members, is_retried) = (
            self.members.lock(),
            matches!(verdict, Verdict::Transient(_)),
        );
        members.was_tried |= !is_retried;
        let Some(failures) = members.witnesses.get_mut(resource.uid()) else {
            return;
        };
        *failures = if is_retried { *failures + 1 } else { 0 };
        match verdict {
            Verdict::Transient(_) if *failures < TRANSIENT_LIMIT => {}
            Verdict::Transient(error) | Verdict::Permanent(error) => drop(self.error.send_replace(
                Some(format!("its canary failed on {}: {error}", resource.id())),
            )),
            _ => {}
        }
    }

    fn is_struggling(&self, resource: &Value) -> bool {
        self.members
            .lock()
            .witnesses
            .get(resource.uid())
            .is_some_and(|&failures| failures > 0)
    }
}

/// A canary that is on. Dropping this ends it, however the rollout ends.
struct Flight<'a> {
    operator: &'a Operator,
    runner: Arc<Runner>,
    canary: Arc<Canary>,
    bake: Duration,
}

impl Flight<'_> {
    /// Those of its CRs that still exist.
    fn members(&self) -> impl Iterator<Item = Value> {
        let all = self
            .runner
            .resources()
            .into_iter()
            .map(|packed| packed.unpack());
        all.filter(|resource| self.canary.covers(resource))
    }

    fn wake_members(&self) {
        self.members()
            .for_each(|resource| self.runner.inbox.wake(&key_of(&resource), Cause::Change));
    }

    async fn baked(&self) {
        loop {
            tokio::time::sleep(self.bake).await;
            // A CR that is being retried has neither passed nor failed yet.
            while self
                .members()
                .any(|resource| self.canary.is_struggling(&resource))
            {
                tokio::time::sleep(super::POLL_PERIOD).await;
            }
            // CRs that were all deleted untried prove nothing, so others take their place.
            let was_tried = self.canary.members.lock().was_tried;
            if was_tried || self.members().next().is_some() || self.canary.draw(&self.runner) == 0 {
                return;
            }
            self.wake_members();
        }
    }

    async fn outcome(&self) -> Result<(), Refusal> {
        let entry = &self.canary.program.entry;
        let mut errors = self.canary.error.subscribe();
        let reason = tokio::select! {
            biased;
            Ok(error) = errors.wait_for(Option::is_some) => error.clone().unwrap_or_default(),
            () = self.baked() => return Ok(()),
        };
        Err(Refusal::new(
            Some(&entry.name),
            &entry.digest,
            "canary",
            reason,
        ))
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        self.runner.canary.write().take();
        self.operator
            .rollout
            .lock()
            .canaries
            .remove(&self.runner.name);
        self.wake_members();
    }
}

/// The canaries of a revision that has passed. They stay on until it is promoted.
pub(super) struct Baked<'a>(#[allow(dead_code, reason = "held for its `Drop`")] Vec<Flight<'a>>);

impl Operator {
    /// Runs the canary of each changed entry that has one.
    pub(super) async fn bake(&self, revision: &Revision) -> Result<Baked<'_>, Refusal> {
        let mut flights = Vec::new();
        for program in self
            .changed(revision)
            .into_iter()
            .filter(|program| self.has_last_good() && !super::judge::is_accepted(program))
        {
            let entry = &program.entry;
            let Some(((percent, bake), runner)) =
                entry.rollout.canary.zip(self.runner_for(&entry.kind))
            else {
                continue;
            };
            self.filled_view(&runner).await;
            let (members, error) = (Mutex::default(), watch::Sender::new(None));
            let canary = Arc::new(Canary {
                program: program.clone(),
                percent,
                members,
                error,
            });
            let resources = canary.draw(&runner);
            if resources == 0 {
                continue;
            }
            tracing::info!(
                entry = entry.name,
                digest = entry.digest,
                resources,
                ?bake,
                "started a canary"
            );
            *runner.canary.write() = Some(canary.clone());
            self.rollout
                .lock()
                .canaries
                .insert(runner.name.clone(), entry.digest.clone());
            flights
                .push_mut(Flight {
                    operator: self,
                    runner,
                    canary,
                    bake,
                })
                .wake_members();
        }
        if !flights.is_empty() {
            self.rollout.lock().refusal = None;
            self.open_pools();
        }
        try_join_all(flights.iter().map(Flight::outcome)).await?;
        Ok(Baked(flights))
    }
}
