//! An entry's CRs, as their shards come to this replica and leave it.

use konsort_apply::is_reconciled;
use konsort_domain::ObjectId;
use konsort_kordinator::{Cause, Key};

use super::Controller;

fn key(id: &ObjectId) -> Key {
    Key::new(id.namespace.as_deref(), &id.name)
}

impl Controller {
    /// Queues the CRs of shards that have just been opened. Those that changed meanwhile go first.
    pub(crate) fn take_over(&self, is_new: impl Fn(&ObjectId) -> bool) {
        for packed in self.resources().iter().filter(|packed| is_new(&packed.id)) {
            let resource = packed.unpack();
            let cause = if is_reconciled(&resource) {
                Cause::Resync
            } else {
                Cause::Change
            };
            self.queue(&resource, cause);

            // Its deletion may have been reported just before it was queued.
            let id = &packed.id;
            if !self.is_cached(id) {
                self.inbox.forget(&key(id));
            }
        }
    }

    /// Forgets the CRs of shards that have been closed. A reconcile that runs is left to finish.
    pub(crate) fn hand_over(&self, is_closed: impl Fn(&ObjectId) -> bool) {
        for packed in self.resources() {
            if is_closed(&packed.id) {
                self.forget_work(&packed.id);
            }
        }
    }

    /// Forgets all that reconciling a CR has left in memory.
    pub(super) fn forget_work(&self, id: &ObjectId) {
        let key = key(id);
        self.inbox.forget(&key);
        self.failures.lock().remove(&key);
        self.holds.lock().remove(&key);
        self.doubted.lock().remove(&key);
        self.backups.lock().remove(&key);
        self.rivalries.lock().remove(&key);
        self.context.cluster.forget_reads(id);
    }

    fn is_cached(&self, id: &ObjectId) -> bool {
        let caches = self.caches.read();
        caches.as_ref().is_some_and(|caches| caches.contains(id))
    }
}
