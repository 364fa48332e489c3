//! Children that no owner reference can hold: those in another namespace, or in none.
//!
//! Only the finalizer deletes them, and only once. So a cache that lags must neither make one for a CR
//! that has gone, nor hide one from a CR that is going. Both are checked with the server.

use std::collections::BTreeSet;

use konsort_contract::label_value;
use konsort_domain::{Failure, Kind, Labels, Manifest, ObjectId, Planned, marks};

use super::Applier;
use crate::{Error, raw::Raw, record::marked_owner};

impl Applier<'_> {
    /// Whether the garbage collector can be left to delete this object with its CR.
    ///
    /// Never a Namespace, which may come to hold retained objects.
    pub(super) fn can_own(&self, id: &ObjectId) -> bool {
        !id.is("", "Namespace")
            && (self.owner_id.namespace.is_none() || self.owner_id.namespace == id.namespace)
    }

    /// Whether it would be left to the finalizer to delete this object.
    pub fn is_loose(&self, planned: &Planned) -> bool {
        !planned.retain && !self.can_own(&planned.id())
    }

    /// Fails if the CR has gone, or begun to go, since it was cached. This asks once for all of a plan.
    pub(super) async fn confirm_owner(&self) -> Result<(), Failure> {
        let ask = async || {
            let resource = self.cluster.resolve(&self.owner.kind()).await?;
            let live = self.cluster.api().get(&resource, &self.owner_id).await?;
            Ok::<_, Error>(live.is_some_and(|live| {
                live.uid() == self.owner.uid()
                    && live.is_terminating() == self.owner.is_terminating()
            }))
        };
        if *self.is_owner_current.get_or_try_init(ask).await? {
            Ok(())
        } else {
            Err(Failure::transient(format!(
                "{} has just been deleted",
                self.owner_id
            )))
        }
    }

    /// Brings the cache up to date on this CR's children of these kinds.
    pub(super) async fn catch_up(&self, kinds: &BTreeSet<Kind>) -> Result<(), Error> {
        let shared = &self.cluster.0;
        let labels = Labels::from([
            (marks::KATALOG.into(), shared.katalog.clone()),
            (
                marks::ORKESTRA_OWNER.into(),
                label_value(&self.owner_id.name),
            ),
        ]);
        for kind in kinds {
            let listed = async {
                let resource = self.cluster.resolve(kind).await?;
                let scope = shared
                    .watches
                    .settings
                    .namespace
                    .as_deref()
                    .filter(|_| resource.namespaced);
                self.cluster.api().list(&resource, scope, &labels).await
            };
            // A kind that has gone, or its rights, must not hold the CR for ever.
            let found = listed.await.or_else(|error| {
                if error.is_settled() {
                    Ok(Vec::new())
                } else {
                    Err(error)
                }
            })?;
            for child in found
                .iter()
                .filter(|child| marked_owner(child) == Some(&self.owner_mark))
            {
                if let Ok(raw) = Raw::new(child.to_string()) {
                    shared.children.wrote(&child.id(), &raw, false);
                }
            }
        }
        Ok(())
    }
}
