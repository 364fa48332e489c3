//! Forgets the kinds that an entry has dropped, once no shard has a child of theirs left.

use std::{convert::Infallible, time::Duration};

use konsort_cluster::Leftovers;
use konsort_domain::Kind;

use super::Sharding;
use crate::Controllers;

const PERIOD: Duration = Duration::from_secs(10);

impl Controllers {
    /// No replica's cache can tell, so the leader looks at one shard after another.
    pub(super) async fn forget_pruned_kinds(&self, sharding: &Sharding) -> Infallible {
        let context = self.context();
        loop {
            let records = &context.records;
            records
                .wait_until(|state| !state.unpruned_kinds.is_empty())
                .await;
            tokio::time::sleep(PERIOD).await;
            if !context.cluster.api().may_write() {
                continue;
            }

            for controller in self.all() {
                let selection = &controller.selection;
                let mut pruned = Vec::new();
                for kind in context.dropped_kinds(selection) {
                    if !self.has_leftovers(sharding, &kind, &selection.kind).await {
                        pruned.push(kind);
                    }
                }
                if let Err(error) = context.forget_kinds(selection, &pruned).await {
                    tracing::warn!(%error, "the operator's records are out of reach");
                }
            }
        }
    }

    async fn has_leftovers(&self, sharding: &Sharding, kind: &Kind, owners: &Kind) -> bool {
        let count = sharding.shards.count();
        for shard in 0..count.get() {
            let view = self.context().cluster.view(count.slots_of(&[shard]));
            view.watch_children(std::slice::from_ref(kind)).await;
            if view.leftovers(kind, owners) != Leftovers::None {
                return true;
            }
        }
        false
    }
}
