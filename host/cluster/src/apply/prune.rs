//! Deletes children, always from the inventory and never from a render.

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, stream};
use konsort_domain::{Kind, Labels, Manifest, ObjectId, Plan, Planned};

use super::{Applied, Applier, CONCURRENCY};
use crate::{
    Error, Resource,
    record::{Lifetime, Record},
};

/// A child to delete, and whether its dependents go first.
type Doomed = (Arc<Record>, bool);

impl Applier<'_> {
    fn inventory(&self) -> Vec<Arc<Record>> {
        self.cluster.0.children.of(&self.owner_mark)
    }

    /// The children that the plan removes, or no longer lists.
    pub(super) async fn unwanted(&self, plan: &Plan) -> Result<Vec<Doomed>, Error> {
        let listed: BTreeSet<_> = plan.objects.iter().map(Planned::id).collect();
        let mut doomed = Vec::new();
        for record in self
            .inventory()
            .into_iter()
            .filter(|record| !record.terminating && !listed.contains(record.id()))
        {
            let is_removed = plan.remove.contains(record.id());
            let is_pruned = matches!(record.lifetime, Lifetime::Plan | Lifetime::Deletion)
                && !self.owner.is_terminating();
            if (is_removed || is_pruned) && !self.is_shelter(record.id(), &listed).await? {
                doomed.push((record, is_removed));
            }
        }
        Ok(doomed)
    }

    /// Whether this is a Namespace that holds something which must outlive it.
    async fn is_shelter(&self, id: &ObjectId, listed: &BTreeSet<ObjectId>) -> Result<bool, Error> {
        if !id.is("", "Namespace") {
            return Ok(false);
        }
        let is_inside = |other: &ObjectId| other.namespace.as_ref() == Some(&id.name);
        let must_stay = |record: &Record| {
            let is_pinned = record.lifetime == Lifetime::Once && !self.owner.is_terminating();
            is_inside(record.id())
                && (record.lifetime == Lifetime::Retained
                    || is_pinned
                    || record.owner.as_deref() != Some(&self.owner_mark))
        };
        if listed.iter().any(is_inside) || self.cluster.0.children.any(must_stay) {
            return Ok(true);
        }
        // The claims that a StatefulSet makes have no mark of ours.
        Ok(!self
            .reads
            .list(
                &Resource::builtin("PersistentVolumeClaim").kind,
                Some(&id.name),
                &Labels::new(),
            )
            .await?
            .is_empty())
    }

    pub(super) async fn prune(&self, plan: &Plan, applied: &mut Applied) {
        let result = async {
            let doomed = self.unwanted(plan).await?;
            applied.wrote |= !doomed.is_empty();
            // A Namespace or a finalizer may have been kept for their sake.
            applied.is_partial |= !doomed.is_empty();
            self.delete_all(doomed).await
        };
        if let Err(error) = result.await {
            applied.failures.push(error.into());
        }
    }

    async fn delete_all(&self, doomed: Vec<Doomed>) -> Result<(), Error> {
        let deletions: Vec<_> = doomed
            .into_iter()
            .map(|doomed| self.delete(doomed))
            .collect();
        stream::iter(deletions)
            .buffered(CONCURRENCY)
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .collect()
    }

    async fn delete(&self, (record, foreground): Doomed) -> Result<(), Error> {
        let resource = self.cluster.resolve(&record.kind()).await?;
        let answer = self
            .cluster
            .api()
            .delete(&resource, record.id(), &record.uid, foreground)
            .await?;
        tracing::debug!(object = %record.id(), "deleted");
        match answer {
            Some(going) => self.cluster.0.children.wrote(record.id(), &going, false),
            None => self.cluster.0.children.deleted(&record),
        }
        Ok(())
    }

    /// Whether the CR has, or is about to have, children that no owner reference can clean up.
    pub fn needs_finalizer(&self, plan: &Plan) -> bool {
        let is_loose = |record: &Arc<Record>| {
            record.lifetime != Lifetime::Retained && !self.can_own(record.id())
        };
        // A Namespace that exists already will not be ours.
        let will_be_loose = |planned: &Planned| {
            let id = planned.id();
            let is_home =
                id.is("", "Namespace") && self.owner_id.namespace.as_ref() == Some(&id.name);
            self.is_loose(planned) && !is_home
        };
        plan.objects.iter().any(will_be_loose) || self.inventory().iter().any(is_loose)
    }

    /// Whether the garbage collector has cut the children loose, as for `--cascade=orphan`.
    pub fn has_orphans(&self) -> bool {
        let is_owned = |record: &&Arc<Record>| {
            matches!(record.lifetime, Lifetime::Plan | Lifetime::Once) && self.can_own(record.id())
        };
        self.inventory()
            .iter()
            .filter(is_owned)
            .any(|record| record.controller.is_none())
    }

    /// Deletes the children that the garbage collector would not, and gives one that has not gone yet.
    ///
    /// They are of the `loose_kinds`. With `all`, this also deletes those that it would: it forgets a kind
    /// whose CRD is being deleted.
    pub async fn clean_up(
        &self,
        loose_kinds: &BTreeSet<Kind>,
        all: bool,
    ) -> Result<Option<ObjectId>, Error> {
        Box::pin(self.catch_up(loose_kinds)).await?;
        let is_ours_to_delete = |record: &Arc<Record>| {
            matches!(record.lifetime, Lifetime::Plan | Lifetime::Once)
                && (all || !self.can_own(record.id()))
        };
        let mut doomed = Vec::new();
        for record in self.inventory().into_iter().filter(is_ours_to_delete) {
            if record.terminating || !self.is_shelter(record.id(), &BTreeSet::new()).await? {
                doomed.push(record);
            }
        }
        self.delete_all(
            doomed
                .iter()
                .filter(|record| !record.terminating)
                .map(|record| (record.clone(), false))
                .collect(),
        )
        .await?;
        Ok(doomed
            .iter()
            .map(|record| record.id())
            .find(|id| !self.can_own(id) && self.own_record(id).is_some())
            .cloned())
    }

    /// Deletes what was made for the deletion itself, once the CR has been let go.
    pub async fn clear_away(&self) -> Result<(), Error> {
        let made = self
            .inventory()
            .into_iter()
            .filter(|record| record.lifetime == Lifetime::Deletion);
        self.delete_all(made.map(|record| (record, false)).collect())
            .await
    }
}
