//! One replica's part in sharing the shards.
//!
//! Each shard has a Lease, and so has each replica. In every round a replica lists them all, renews its own, and
//! takes or gives up shards until it has its quota.

mod round;

use std::{collections::BTreeMap, convert::Infallible, future::pending, sync::Arc, time::Duration};

use k8s_openapi::api::coordination::v1::Lease;
use konsort_domain::{ShardCount, marks};
use kube::ResourceExt;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};

use super::{
    Election, Timing,
    client::{Leases, holder},
    ledger::Ledger,
    roster::{Report, Roster},
    term::Term,
};
use crate::{
    api::{Api, Permission},
    error::Error,
};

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

    fn publish_terms(&self) {
        let held = self.held.lock();
        let terms = held.values().map(|held| held.term.clone());
        self.terms
            .send_replace(terms.filter(|term| !term.has_ended()).collect());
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
