//! The part of the CRs that this replica has, when an operator is sharded.
//!
//! Every replica caches every CR. It queues only those of the shards that it has *opened*: it holds their
//! Leases, and has listed their CRs and children since it took them.

mod figures;
mod handover;
mod leftovers;

use std::sync::Arc;

use konsort_cluster::{Shards, Term};
use konsort_domain::ObjectId;
use konsort_rollout::Logbook;
use parking_lot::{Mutex, RwLock};

use self::figures::Others;
pub(crate) use self::figures::Vitals;

pub(crate) struct Sharding {
    pub shards: Arc<Shards>,
    open: RwLock<Vec<Arc<Term>>>,
    pub logbook: Mutex<Logbook>,
    others: Others,
}

impl Sharding {
    pub fn new(shards: Arc<Shards>) -> Self {
        Self {
            shards,
            open: RwLock::default(),
            logbook: Mutex::default(),
            others: Others::default(),
        }
    }

    fn shard_of(&self, id: &ObjectId) -> u8 {
        self.shards.count().shard_of_resource(id)
    }

    /// Calls `act` if a CR's shard is open. It is not closed meanwhile.
    pub fn if_open<T>(&self, id: &ObjectId, act: impl FnOnce(&Arc<Term>) -> T) -> Option<T> {
        let shard = self.shard_of(id);
        let open = self.open.read();
        open.iter().find(|term| term.shard == shard).map(act)
    }
}
