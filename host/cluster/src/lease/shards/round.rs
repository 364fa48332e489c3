//! One round: lists the Leases, decides which shards to keep, take and give up, and writes that.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use k8s_openapi::api::coordination::v1::Lease;
use konsort_domain::marks;
use kube::ResourceExt;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Held, Shards, Stage};
use crate::{
    error::Error,
    lease::{
        balance,
        client::claim,
        ledger::{Ledger, Tenure},
        roster::{Replica, Report, Roster},
        term::Term,
    },
};

/// How long the work on a shard gets to finish, once that is to be handed over.
const DRAIN: Duration = Duration::from_secs(10);

/// What a round does to one Lease.
enum Action<'a> {
    Announce(&'a Report),
    Claim(u8),
    Vacate(&'a Lease),
    Delete(&'a Lease),
}

impl Shards {
    pub(super) async fn play_round(
        &self,
        ledger: &mut Ledger,
        report: impl Fn() -> Report,
    ) -> Result<(), Error> {
        ledger.observe(self.list().await?);
        let roster = Arc::new(self.read_roster(ledger));
        self.roster.send_replace(roster.clone());

        let mut report = report();
        // At the start the leader's Lease may not have been read yet, and the others should leave this one its part.
        report.is_willing &= self.is_in_force() || self.started.elapsed() < self.timing.duration;
        let mut actions = vec![Action::Announce(&report)];
        actions.extend(self.decide(ledger, &roster));
        for (lease, _) in ledger.named(&self.replica_prefix()) {
            let name = lease.name_any();
            if ledger.tenure(&name) == Tenure::Expired && name != self.own_name() {
                actions.extend(ledger.get(&name).map(Action::Delete));
            }
        }
        self.publish_terms();

        let results = join_all(actions.iter().map(|action| self.act(action, ledger))).await;
        // With these, another replica was quicker.
        let is_lost_race = |error: &Error| matches!(error.code(), Some(404 | 409));
        let mut errors = results.into_iter().filter_map(Result::err);
        errors
            .find(|error| !is_lost_race(error))
            .map_or(Ok(()), Err)
    }

    /// A replica counts only once its Lease says that it is willing. So those that start together all see each other.
    fn decide<'a>(&self, ledger: &'a Ledger, roster: &Roster) -> Vec<Action<'a>> {
        let mut held = self.held.lock();
        held.retain(|&shard, held| self.review(held, ledger.tenure(&self.shard_name(shard))));

        let mut working = Vec::new();
        let mut free = Vec::new();
        for shard in 0..self.count.get() {
            match held.get(&shard) {
                Some(held) if held.stage == Stage::Working => working.push(shard),
                Some(held) if held.stage != Stage::Abandoned => {}
                _ if self.is_free(ledger.tenure(&self.shard_name(shard))) => free.push(shard),
                _ => {}
            }
        }
        let willing: Vec<_> = roster
            .replicas
            .iter()
            .filter(|replica| replica.report.is_willing && self.is_in_force())
            .map(|replica| replica.identity.as_str())
            .collect();
        let part = balance::part(self.count.get(), &willing, &self.identity);
        let moves = balance::moves(part, &working, &free);

        let mut actions = Vec::new();
        for (&shard, held) in held.iter_mut() {
            if moves.give_up.contains(&shard) {
                held.term.close();
                held.stage = Stage::Draining {
                    until: Instant::now() + DRAIN,
                };
            }
            if held.stage != Stage::Abandoned {
                actions.push(Action::Claim(shard));
            }
        }
        for shard in free {
            let name = self.shard_name(shard);
            if moves.take.contains(&shard) {
                actions.push(Action::Claim(shard));
            } else if ledger.tenure(&name) != Tenure::Vacant && !held.contains_key(&shard) {
                // Whoever is to take it may have started too lately to know that it has expired.
                actions.extend(ledger.get(&name).map(Action::Vacate));
            }
        }
        actions
    }

    /// A Lease that names this replica is free for it, once its term has ended.
    fn is_free(&self, tenure: Tenure) -> bool {
        match tenure {
            Tenure::Vacant | Tenure::Expired => true,
            Tenure::Held(holder) => holder == self.identity,
            Tenure::Unknown => false,
        }
    }

    /// Moves a shard on to its next stage, and says whether it is still held.
    fn review(&self, held: &mut Held, tenure: Tenure) -> bool {
        let shard = held.term.shard;
        let is_ours = tenure == Tenure::Held(&self.identity);
        match held.stage {
            Stage::Abandoned => return is_ours,
            _ if !is_ours || held.term.has_ended() => {
                tracing::info!(shard, "lost a shard");
            }
            Stage::Draining { .. } if held.term.is_idle() => {
                tracing::info!(shard, "released a shard");
                held.term.end();
                return false;
            }
            Stage::Draining { until } if Instant::now() >= until => {
                tracing::warn!(shard, "gave up a shard before its reconciles had finished");
            }
            Stage::Working | Stage::Draining { .. } => return true,
        }
        held.term.end();
        held.stage = Stage::Abandoned;
        is_ours
    }

    async fn act(&self, action: &Action<'_>, ledger: &Ledger) -> Result<(), Error> {
        match *action {
            Action::Announce(report) => {
                let annotations = json!({
                    marks::SHARDS: report.is_willing.then(|| self.count.get().to_string()),
                    marks::FIGURES: report.figures,
                    marks::EVIDENCE: report.evidence,
                });
                self.hold(&self.own_name(), ledger, annotations).await
            }
            Action::Claim(shard) => self.claim_shard(shard, ledger).await,
            Action::Vacate(lease) => self.leases.vacate(lease).await,
            Action::Delete(lease) => self.leases.delete(lease).await,
        }
    }

    async fn claim_shard(&self, shard: u8, ledger: &Ledger) -> Result<(), Error> {
        let renewed_until = Instant::now() + self.timing.permission();
        self.hold(&self.shard_name(shard), ledger, json!({}))
            .await?;

        let mut all = self.held.lock();
        if let Some(held) = all
            .get_mut(&shard)
            .filter(|held| held.stage != Stage::Abandoned)
        {
            held.renewed_until = renewed_until;
            self.extend(held);
        } else if let Some(deadline) = self.deadline(renewed_until) {
            tracing::info!(shard, "acquired a shard");
            let held = Held {
                term: Arc::new(Term::new(shard, &self.api, deadline)),
                stage: Stage::Working,
                renewed_until,
            };
            all.insert(shard, held);
        }
        Ok(())
    }

    async fn hold(&self, name: &str, ledger: &Ledger, annotations: Value) -> Result<(), Error> {
        let live = ledger.get(name);
        let changes = json!({
            "metadata": {"labels": {marks::OPERATOR: self.operator}, "annotations": annotations},
            "spec": claim(live, &self.identity, self.timing.duration),
        });
        self.leases.write(name, live, changes).await
    }

    fn read_roster(&self, ledger: &Ledger) -> Roster {
        let count = self.count.get().to_string();
        let mut unheld = Vec::from_iter(0..self.count.get());
        let mut replicas = Vec::new();
        for (lease, heard) in ledger.named(&self.replica_prefix()) {
            let Tenure::Held(identity) = ledger.tenure(&lease.name_any()) else {
                continue;
            };
            let annotation = |key| lease.annotations().get(key).cloned().unwrap_or_default();
            let holds =
                |shard: &mut u8| ledger.tenure(&self.shard_name(*shard)) == Tenure::Held(identity);
            replicas.push(Replica {
                identity: identity.into(),
                is_self: identity == self.identity,
                shards: unheld.extract_if(.., holds).collect(),
                report: Report {
                    is_willing: annotation(marks::SHARDS) == count,
                    figures: annotation(marks::FIGURES),
                    evidence: annotation(marks::EVIDENCE),
                },
                heard,
            });
        }
        replicas.sort_by(|a, b| a.identity.cmp(&b.identity));
        Roster { replicas, unheld }
    }
}
