//! What the replicas say of themselves, each on a Lease of its own.

use std::time::Duration;

use tokio::time::Instant;

/// What a replica tells the others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Whether it can reconcile, and so wants its part of the shards.
    pub is_willing: bool,
    /// How its entries are doing, as JSON.
    pub figures: String,
    /// How its CRs are doing under a rollout's candidate, as JSON.
    pub evidence: String,
}

/// One live replica.
#[derive(Clone, Debug)]
pub struct Replica {
    /// Its identity in Leases.
    pub identity: String,
    /// Whether it is this host.
    pub is_self: bool,
    /// The shards that it holds.
    pub shards: Vec<u8>,
    /// What it last said.
    pub report: Report,
    /// When it was last seen to say something.
    pub(super) heard: Instant,
}

/// Who holds what, as this host last read it.
#[derive(Clone, Debug, Default)]
pub struct Roster {
    /// The live replicas, sorted by identity.
    pub replicas: Vec<Replica>,
    /// The shards that none of them holds.
    pub unheld: Vec<u8>,
}

impl Roster {
    /// Whether every shard has a holder that has been heard from within this time.
    pub fn is_complete(&self, within: Duration) -> bool {
        let mut holders = self
            .replicas
            .iter()
            .filter(|replica| !replica.shards.is_empty());
        self.unheld.is_empty() && holders.all(|replica| replica.heard.elapsed() <= within)
    }
}
