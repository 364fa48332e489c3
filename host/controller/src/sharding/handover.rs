//! Opens the shards that this replica takes, and closes those that it gives up or loses.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use konsort_cluster::Term;
use konsort_domain::ObjectId;

use super::Sharding;
use crate::Controllers;

const RECORDS_RETRY: Duration = Duration::from_secs(1);

fn has(terms: &[Arc<Term>], wanted: &Arc<Term>) -> bool {
    terms.iter().any(|term| Arc::ptr_eq(term, wanted))
}

fn numbers(terms: &[Arc<Term>]) -> Vec<u8> {
    terms.iter().map(|term| term.shard).collect()
}

impl Sharding {
    /// The terms that are held, and whose caches are still being filled.
    pub(super) fn unopened(&self, held: &[Arc<Term>]) -> Vec<Arc<Term>> {
        let open = self.open.read();
        let waiting = held
            .iter()
            .filter(|term| term.is_open() && !has(&open, term));
        waiting.cloned().collect()
    }

    fn has_any_to_close(&self) -> bool {
        self.open.read().iter().any(|term| !term.is_open())
    }
}

impl Controllers {
    /// Keeps the queues and the caches in step with the shards that are held. Without shards it does nothing.
    pub async fn follow_shards(&self) -> Infallible {
        let Some(sharding) = &self.context().sharding else {
            return pending().await;
        };
        tokio::select! {
            never = self.follow_terms(sharding) => never,
            never = self.follow_figures(sharding) => never,
            never = self.forget_pruned_kinds(sharding) => never,
        }
    }

    async fn follow_terms(&self, sharding: &Sharding) -> Infallible {
        let mut terms = sharding.shards.terms();
        loop {
            let held = terms.borrow_and_update().clone();
            self.close_shards(sharding);
            let settle = async {
                self.open_shards(sharding, &held).await;
                pending().await
            };
            let is_outdated = |now: &Vec<Arc<Term>>| {
                now.len() != held.len()
                    || now.iter().any(|term| !has(&held, term))
                    || sharding.has_any_to_close()
            };
            tokio::select! {
                never = settle => return never,
                _ = terms.wait_for(is_outdated) => {}
            }
        }
    }

    fn close_shards(&self, sharding: &Sharding) {
        let closed = Vec::from_iter(sharding.open.write().extract_if(.., |term| !term.is_open()));
        if closed.is_empty() {
            return;
        }
        let closed = numbers(&closed);
        for controller in self.all() {
            controller.hand_over(|id| closed.contains(&sharding.shard_of(id)));
        }
    }

    /// A shard that is being handed over keeps its children's cache, for the reconciles that are still running.
    async fn open_shards(&self, sharding: &Sharding, held: &[Arc<Term>]) {
        let context = self.context();
        let slots = sharding.shards.count().slots_of(&numbers(held));
        let new = sharding.unopened(held);
        if new.is_empty() {
            context.cluster.narrow(slots);
            return;
        }

        context.cluster.take_over(slots).await;
        while let Err(error) = context.records.catch_up().await {
            tracing::warn!(%error, "the operator's records are out of reach; trying again");
            tokio::time::sleep(RECORDS_RETRY).await;
        }
        context
            .cluster
            .watch_children(&context.recorded_kinds())
            .await;

        let shards = numbers(&new);
        sharding.open.write().extend(new);
        let is_new = |id: &ObjectId| shards.contains(&sharding.shard_of(id));
        for controller in self.all() {
            controller.take_over(is_new);
        }
        tracing::info!(?shards, "reconciling new shards");
    }
}
