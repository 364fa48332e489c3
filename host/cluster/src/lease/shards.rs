//! One replica's part in sharing the shards.
//!
//! Each shard has a Lease, and so has each replica. In every round a replica lists them all, renews its own, and
//! takes or gives up shards until it has its quota.

use std::{collections::BTreeMap, convert::Infallible, future::pending, sync::Arc, time::Duration};

use futures::future::join_all;
use k8s_openapi::api::coordination::v1::Lease;
use konsort_domain::{ShardCount, marks};
use kube::ResourceExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Election, Timing, balance,
    client::{Leases, claim, holder},
    ledger::{Ledger, Tenure},
    roster::{Replica, Report, Roster},
    term::Term,
};
use crate::{
    api::{Api, Permission},
    error::Error,
};

/// How long the work on a shard gets to finish, once that is to be handed over.
const DRAIN: Duration = Duration::from_secs(10);

/// One replica's part in sharing the shards.
pub struct Shards {
    count: ShardCount,
    api: Api,
    leases: Leases,
    operator: String,
    identity: String,
    timing: Timing,
    started: Instant,
    /// Until when the leader's Lease is known to have this count.
    mandate: watch::Receiver<Permission>,
    held: Mutex<BTreeMap<u8, Held>>,
    terms: watch::Sender<Vec<Arc<Term>>>,
    roster: watch::Sender<Arc<Roster>>,
}

struct Held {
    term: Arc<Term>,
    stage: Stage,
    /// Until when the last renewal of its own Lease allows writes.
    renewed_until: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Working,
    /// It takes no new work, and is released once the old has finished.
    Draining {
        until: Instant,
    },
    /// Its work was cut off, and a write may still be on its way. So no other replica gets it before it expires.
    Abandoned,
}

/// What a round does to one Lease.
enum Action<'a> {
    Announce(&'a Report),
    Claim(u8),
    Vacate(&'a Lease),
    Delete(&'a Lease),
}

impl Shards {
    pub(super) fn new(election: &Election, count: ShardCount) -> Self {
        let nobody = Roster {
            replicas: Vec::new(),
            unheld: (0..count.get()).collect(),
        };
        Self {
            count,
            api: election.fenced.clone(),
            leases: election.leases.clone(),
            operator: election.name.clone(),
            identity: election.identity.clone(),
            timing: election.timing,
            started: Instant::now(),
            mandate: election.mandate.subscribe(),
            held: Mutex::default(),
            terms: watch::Sender::default(),
            roster: watch::Sender::new(nobody.into()),
        }
    }

    /// How many there are.
    pub fn count(&self) -> ShardCount {
        self.count
    }

    /// Whether the leader has the same count. If not, this replica takes no shard.
    pub fn is_in_force(&self) -> bool {
        self.mandate.borrow().holds()
    }

    /// How old another replica's report may be, and still count as current.
    pub fn report_lag(&self) -> Duration {
        self.timing.duration / 2
    }

    /// This replica's terms, with those that are being handed over, after each round.
    pub fn terms(&self) -> watch::Receiver<Vec<Arc<Term>>> {
        self.terms.subscribe()
    }

    /// Who holds what, after each round.
    pub fn roster(&self) -> watch::Receiver<Arc<Roster>> {
        self.roster.subscribe()
    }

    /// Takes part until it is dropped. `report` is asked in each round.
    pub async fn run(&self, report: impl Fn() -> Report) -> Infallible {
        tokio::select! {
            never = self.play_rounds(report) => never,
            never = self.follow_mandate() => never,
        }
    }

    async fn follow_mandate(&self) -> Infallible {
        let mut mandate = self.mandate.clone();
        while mandate.changed().await.is_ok() {
            for held in self.held.lock().values() {
                self.extend(held);
            }
        }
        pending().await
    }

    /// A term needs both its own Lease and the mandate, which are renewed at different times.
    fn deadline(&self, renewed_until: Instant) -> Option<Instant> {
        match *self.mandate.borrow() {
            Permission::Until(mandate) => Some(mandate.min(renewed_until)),
            Permission::Always | Permission::Never => None,
        }
    }

    fn extend(&self, held: &Held) {
        if let Some(deadline) = self.deadline(held.renewed_until) {
            held.term.extend(deadline);
        }
    }

    async fn play_rounds(&self, report: impl Fn() -> Report) -> Infallible {
        let mut ledger = Ledger::new(self.timing.duration);
        let mut last_error = String::new();
        loop {
            let started = Instant::now();
            let round = self.play_round(&mut ledger, &report);
            if let Ok(Err(error)) = timeout(self.timing.patience(), round).await
                && error.to_string() != last_error
            {
                last_error = error.to_string();
                tracing::warn!(%error, "the shards' leases could not be read or renewed");
            }
            self.publish_terms();
            sleep_until(started + self.timing.period()).await;
        }
    }

    async fn play_round(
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

    fn publish_terms(&self) {
        let held = self.held.lock();
        let terms = held.values().map(|held| held.term.clone());
        self.terms
            .send_replace(terms.filter(|term| !term.has_ended()).collect());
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

    /// Stops writing, and hands over at once each shard on which no work was cut off.
    pub async fn release(&self, is_drained: bool) {
        let held = std::mem::take(&mut *self.held.lock());
        for held in held.values() {
            held.term.end();
        }
        let release = async {
            for lease in self.list().await? {
                if lease.spec.as_ref().and_then(holder) != Some(&self.identity) {
                    continue;
                }
                if lease.name_any() == self.own_name() {
                    self.leases.delete(&lease).await?;
                } else if is_drained {
                    self.leases.vacate(&lease).await?;
                }
            }
            Ok::<_, Error>(())
        };
        if let Ok(Err(error)) = timeout(self.timing.patience(), release).await {
            tracing::warn!(%error, "some shards were not released, and will expire");
        }
    }

    async fn list(&self) -> Result<Vec<Lease>, Error> {
        let selector = format!("{}={}", marks::OPERATOR, self.operator);
        self.leases.list(&selector).await
    }

    /// An operator's name has no dot, so these are no other operator's.
    fn shard_name(&self, shard: u8) -> String {
        format!("{}.shard-{shard}", self.operator)
    }

    fn replica_prefix(&self) -> String {
        format!("{}.replica-", self.operator)
    }

    fn own_name(&self) -> String {
        self.replica_prefix() + &hex::encode(&Sha256::digest(&self.identity)[..8])
    }
}
