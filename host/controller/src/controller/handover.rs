//! An entry's CRs, as their shards come to this replica and leave it.

use konsort_domain::ObjectId;

use super::{Controller, cause_when_found, key_of_id};

impl Controller {
    /// Queues the CRs of shards that have just been opened.
    pub(crate) fn take_over(&self, is_new: impl Fn(&ObjectId) -> bool) {
        for packed in self.resources().iter().filter(|packed| is_new(&packed.id)) {
            let resource = packed.unpack();
            self.queue(&resource, cause_when_found(&resource));

            // Its deletion may have been reported just before it was queued.
            let id = &packed.id;
            if !self.is_cached(id) {
                self.inbox.forget(&key_of_id(id));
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

    /// Takes a CR off the queue, and forgets what its reconciles have found.
    pub(super) fn forget_work(&self, id: &ObjectId) {
        self.inbox.forget(&key_of_id(id));
        self.forget_findings(id);
    }

    /// A reconcile that outlasts its CR's deletion or handover has noted its findings after they were forgotten.
    pub(super) fn forget_late_findings(&self, id: &ObjectId) {
        if !self.is_cached(id) || !self.context.has(id) {
            self.forget_findings(id);
        }
    }

    fn forget_findings(&self, id: &ObjectId) {
        let key = key_of_id(id);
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
