//! Children that no owner reference can hold: those in another namespace, or in none.
//!
//! Only the finalizer deletes them, and only once. So a cache that lags must neither make one for a CR
//! that has gone, nor hide one from a CR that is going. Both are checked with the server.

use std::collections::BTreeSet;

use konsort_apply::{Lifetime, Removal, marked_owner};
use konsort_contract::label_value;
use konsort_domain::{Failure, Kind, Labels, Manifest, ObjectId, Plan, Planned, marks};
use serde_json::Value;

use super::Applier;
use crate::{cached_child::CachedChild, children::Written, error::Error, raw::Raw};

fn goes_with_its_owner(child: &CachedChild) -> bool {
    matches!(child.lifetime, Lifetime::Plan | Lifetime::Once)
}

impl Applier<'_> {
    /// Whether it would be left to the finalizer to delete this object.
    pub fn needs_cleanup(&self, planned: &Planned) -> bool {
        self.owner.needs_cleanup(planned)
    }

    /// Whether the CR has, or is about to have, children that no owner reference can clean up.
    pub fn needs_finalizer(&self, plan: &Plan) -> bool {
        // The CR's own Namespace exists already, and so will not be ours.
        let is_home = |id: ObjectId| {
            id.is("", "Namespace") && self.owner.id.namespace.as_ref() == Some(&id.name)
        };
        let will_have = plan
            .objects
            .iter()
            .any(|planned| self.needs_cleanup(planned) && !is_home(planned.id()));
        will_have
            || self.inventory().iter().any(|child| {
                child.lifetime != Lifetime::Retained && !self.owner.can_own(child.id())
            })
    }

    /// Whether the garbage collector has let go of the children, as for `--cascade=orphan`. It lets go of all or none.
    pub fn has_orphans(&self) -> bool {
        let mut owned = self.inventory();
        owned.retain(|child| goes_with_its_owner(child) && self.owner.can_own(child.id()));
        !owned.is_empty() && owned.iter().all(|child| child.controller.is_none())
    }

    /// Deletes the children that the garbage collector would not, and gives one that has not gone yet.
    ///
    /// They are of the given `kinds`. With `all`, this also deletes those that it would: it forgets a kind
    /// whose CRD is being deleted.
    pub async fn clean_up(
        &self,
        kinds: &BTreeSet<Kind>,
        all: bool,
    ) -> Result<Option<ObjectId>, Error> {
        Box::pin(self.refresh_children(kinds)).await?;

        let mut deletions = Vec::new();
        let mut awaited = Vec::new();
        for child in self.inventory() {
            let is_collected = self.owner.can_own(child.id());
            if !goes_with_its_owner(&child) || is_collected && !all {
                continue;
            }
            if !child.terminating {
                if self
                    .is_namespace_in_use(child.id(), &BTreeSet::new())
                    .await?
                {
                    continue;
                }
                deletions.push((child.clone(), Removal::Pruned));
            }
            if !is_collected {
                awaited.push(child.id().clone());
            }
        }

        self.delete_all(deletions).await?;
        Ok(awaited.into_iter().find(|id| self.own_child(id).is_some()))
    }

    /// Deletes what was made for the deletion itself, once the CR has been let go.
    pub async fn clear_away(&self) -> Result<(), Error> {
        let made = self
            .inventory()
            .into_iter()
            .filter(|child| child.lifetime == Lifetime::Deletion);
        self.delete_all(made.map(|child| (child, Removal::Pruned)).collect())
            .await
    }

    /// Fails if the CR has gone, or begun to go, since it was cached. This asks once for all of a plan.
    pub(super) async fn confirm_owner(&self) -> Result<(), Failure> {
        let cached = self.owner.resource;
        let ask = async || {
            let resource = self.cluster.resolve(&cached.kind()).await?;
            let live = self.cluster.api().get(&resource, &self.owner.id).await?;
            Ok::<_, Error>(live.is_some_and(|live| {
                live.uid() == cached.uid() && live.is_terminating() == cached.is_terminating()
            }))
        };
        if *self.is_owner_current.get_or_try_init(ask).await? {
            Ok(())
        } else {
            Err(Failure::transient(format!(
                "{} has just been deleted",
                self.owner.id
            )))
        }
    }

    /// Brings the cache up to date on this CR's children of these kinds.
    async fn refresh_children(&self, kinds: &BTreeSet<Kind>) -> Result<(), Error> {
        for kind in kinds {
            let children = match self.list_children(kind).await {
                // A kind that has gone, or its rights, must not hold the CR for ever.
                Err(error) if error.is_settled() => continue,
                listed => listed?,
            };
            for child in children {
                if let Ok(raw) = Raw::new(child.to_string()) {
                    self.cluster
                        .children
                        .wrote(&child.id(), &raw, Written::Otherwise);
                }
            }
        }
        Ok(())
    }

    async fn list_children(&self, kind: &Kind) -> Result<Vec<Value>, Error> {
        let labels = Labels::from([
            (
                marks::KATALOG.into(),
                self.cluster.katalog_label.to_string(),
            ),
            (
                marks::ORKESTRA_OWNER.into(),
                label_value(&self.owner.id.name),
            ),
        ]);
        let resource = self.cluster.resolve(kind).await?;
        let mut children = self
            .cluster
            .api()
            .list(&resource, self.cluster.namespace(), &labels)
            .await?;
        children.retain(|child| marked_owner(child) == Some(&self.owner.mark));
        Ok(children)
    }
}
