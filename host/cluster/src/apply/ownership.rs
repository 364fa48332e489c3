//! Whose an object is.

use std::sync::Arc;

use konsort_domain::{Manifest, ObjectId, Planned, marks};
use serde_json::Value;

use super::Applier;
use crate::record::{Record, controller, marked_owner, refers_to};

pub(super) enum Claim {
    /// It has our mark, but was not in the cache.
    Ours,
    /// It may be taken over.
    Adoptable,
    /// It is never changed or deleted, for this reason.
    Theirs(String),
}

impl Applier<'_> {
    /// The cached child with this identity, if it is this CR's.
    pub(super) fn own_record(&self, id: &ObjectId) -> Option<Arc<Record>> {
        self.cluster
            .0
            .children
            .get(id)
            .filter(|record| record.owner.as_deref() == Some(&self.owner_mark))
    }

    pub(super) async fn claim(&self, live: &Value, planned: &Planned) -> Claim {
        let mut is_controlled_by_us = false;
        if let Some(reference) = controller(live) {
            is_controlled_by_us = reference["uid"] == self.owner.uid();
            if !refers_to(reference, &self.owner_id) && self.is_alive(reference, live).await {
                return Claim::Theirs(format!(
                    "is controlled by {} {}",
                    reference["kind"].text(),
                    reference["name"].text()
                ));
            }
        }
        let is_offered = live
            .annotation(marks::ADOPT)
            .is_some_and(|value| value != "false");
        match marked_owner(live) {
            Some(owner) if owner == self.owner_mark => Claim::Ours,
            _ if is_controlled_by_us || is_offered => Claim::Adoptable,
            Some(owner) => Claim::Theirs(format!(
                "belongs to {}",
                ObjectId::from_mark(owner).map_or_else(|| owner.into(), |id| id.to_string())
            )),
            None if planned.adopt => Claim::Adoptable,
            None => Claim::Theirs(format!(
                "exists, and was not made for this {}: annotate it with {}=true to hand it over",
                self.owner_id.kind,
                marks::ADOPT
            )),
        }
    }

    /// A controller that cannot be read counts as alive.
    async fn is_alive(&self, reference: &Value, object: &Value) -> bool {
        let found = self
            .reads
            .get(
                &reference.kind(),
                object.namespace(),
                reference["name"].text(),
            )
            .await;
        found.map_or(true, |found| {
            found.is_some_and(|found| reference["uid"] == found.uid())
        })
    }
}
