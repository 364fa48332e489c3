//! Deletes children, always from the inventory and never from a render.

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, stream};
use konsort_apply::{Lifetime, Removal};
use konsort_domain::{Event, Labels, Manifest, ObjectId, Plan, Planned, Policy, marks};
use kube::api::PropagationPolicy;
use serde_json::Value;

use super::{Applied, Applier, CONCURRENCY};
use crate::{cached_child::CachedChild, children::Written, error::Error, resource::Resource};

/// The warning for the deletion of a Secret whose values cannot be made again.
pub(super) fn warn_of_generated(id: &ObjectId, object: &Value) -> Option<Event> {
    object
        .annotation(marks::GENERATED_AT)
        .filter(|_| id.is_secret())?;
    let message = format!(
        "{id} is deleted with its generated values. If it is planned again, it gets new ones"
    );
    Some(Event::warning("GeneratedValuePruned", message))
}

impl Applier<'_> {
    pub(super) async fn prune(&self, plan: &Plan, applied: &mut Applied) -> Result<(), Error> {
        self.mark_unlisted(plan).await?;
        let unwanted = self.unwanted(plan).await?;
        if unwanted.is_empty() {
            return Ok(());
        }
        for (child, _) in unwanted.iter().filter(|(child, _)| child.id().is_secret()) {
            applied
                .events
                .extend(warn_of_generated(child.id(), &child.child.redacted()));
        }
        applied.wrote = true;
        // A Namespace or a finalizer may have been kept for their sake.
        applied.is_partial = true;
        self.delete_all(unwanted).await
    }

    /// Keeps the owner references of `onCreate` objects right, also once the plan no longer lists them.
    pub(super) async fn mark_unlisted(&self, plan: &Plan) -> Result<(), Error> {
        let mut lasting = self.inventory();
        lasting.retain(|child| child.lifetime == Lifetime::Once && !child.terminating);
        if lasting.is_empty() || self.owner.resource.is_terminating() {
            return Ok(());
        }

        let listed: BTreeSet<_> = plan.objects.iter().map(Planned::id).collect();
        for child in lasting.iter().filter(|child| !listed.contains(child.id())) {
            let kept = Planned::new(child.child.redacted(), Policy::Keep);
            Box::pin(self.write(&kept, &self.mark_step(&kept, child, true))).await?;
        }
        Ok(())
    }

    /// The children that the plan removes, or no longer lists.
    pub(super) async fn unwanted(
        &self,
        plan: &Plan,
    ) -> Result<Vec<(Arc<CachedChild>, Removal)>, Error> {
        let listed: BTreeSet<_> = plan.objects.iter().map(Planned::id).collect();
        let mut unwanted = Vec::new();
        for child in self.inventory() {
            if child.terminating || listed.contains(child.id()) {
                continue;
            }
            if let Some(removal) = self.owner.removal(plan, child.id(), child.lifetime)
                && !self.is_namespace_in_use(child.id(), &listed).await?
            {
                unwanted.push((child, removal));
            }
        }
        Ok(unwanted)
    }

    /// Whether this is a Namespace that holds something which must outlive it.
    pub(super) async fn is_namespace_in_use(
        &self,
        id: &ObjectId,
        listed: &BTreeSet<ObjectId>,
    ) -> Result<bool, Error> {
        if !id.is("", "Namespace") {
            return Ok(false);
        }
        let is_inside = |other: &ObjectId| other.namespace.as_ref() == Some(&id.name);
        let must_stay = |child: &CachedChild| match child.lifetime {
            _ if child.owner.as_deref() != Some(&self.owner.mark) => true,
            Lifetime::Retained => true,
            Lifetime::Once => !self.owner.resource.is_terminating(),
            Lifetime::Plan | Lifetime::Deletion => false,
        };
        if listed.iter().any(is_inside)
            || Box::pin(self.cluster.has_child_in(&id.name, must_stay)).await?
        {
            return Ok(true);
        }

        // The claims that a StatefulSet makes have no mark of ours.
        let kind = Resource::builtin("PersistentVolumeClaim").kind;
        let claims = self
            .reads
            .list(&kind, Some(&id.name), &Labels::new())
            .await?;
        Ok(!claims.is_empty())
    }

    /// Tries every deletion, and gives the first failure.
    pub(super) async fn delete_all(
        &self,
        children: Vec<(Arc<CachedChild>, Removal)>,
    ) -> Result<(), Error> {
        let deletions: Vec<_> = children
            .iter()
            .map(|(child, removal)| self.delete(child, *removal))
            .collect();
        let results: Vec<_> = stream::iter(deletions)
            .buffered(CONCURRENCY)
            .collect()
            .await;
        results.into_iter().collect()
    }

    async fn delete(&self, child: &CachedChild, removal: Removal) -> Result<(), Error> {
        let propagation = match removal {
            Removal::Pruned => PropagationPolicy::Background,
            Removal::Requested => PropagationPolicy::Foreground,
        };
        let resource = self.cluster.resolve(&child.kind()).await?;
        let answer = self
            .cluster
            .api()
            .delete(&resource, child.id(), &child.uid, propagation)
            .await?;
        tracing::debug!(object = %child.id(), "deleted");

        match answer {
            Some(terminating) => {
                self.cluster
                    .children
                    .wrote(child.id(), &terminating, Written::Otherwise)
            }
            None => self.cluster.children.deleted(child),
        }
        Ok(())
    }
}
