//! Finds what stands under a planned object's name, and whose it is.

use std::sync::Arc;

use konsort_apply::{Claim, Found};
use konsort_domain::{Failure, Kind, Manifest, ObjectId, Planned, Policy};
use serde_json::Value;

use super::{Applier, Contested};
use crate::{cached_child::CachedChild, managed_fields, raw::Raw, resource::Resource};

/// What to do about a name that is not in the cache.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lookup {
    AskServer,
    /// For a new CR, the create itself is the cheaper test.
    AssumeAbsent,
}

/// What stands under a name.
pub(super) enum Live {
    Nothing,
    /// A child that was found by its marks.
    Marked(Arc<CachedChild>),
    /// An object that is ours or may be adopted, but that the watch of children does not see.
    Unmarked(Arc<CachedChild>),
    Theirs(String),
}

impl Live {
    pub fn found(&self) -> Found {
        match self {
            Self::Nothing => Found::Nothing,
            Self::Marked(child) | Self::Unmarked(child) if child.terminating => Found::Terminating,
            Self::Marked(child) | Self::Unmarked(child) => Found::Child {
                is_controlled: child.controller.is_some(),
            },
            Self::Theirs(reason) => Found::Theirs(reason.clone()),
        }
    }
}

impl Applier<'_> {
    pub(super) async fn find(
        &self,
        planned: &Planned,
        resource: &Resource,
        id: &ObjectId,
        lookup: Lookup,
    ) -> Result<Live, Failure> {
        if let Some(child) = self.own_child(id) {
            return Ok(Live::Marked(child));
        }
        if self.owner.has_created(planned) {
            return Ok(Live::Nothing);
        }
        // The rest is rare once a CR has settled, and would make every reconcile's future large.
        Box::pin(self.find_uncached(planned, resource, id, lookup)).await
    }

    async fn find_uncached(
        &self,
        planned: &Planned,
        resource: &Resource,
        id: &ObjectId,
        lookup: Lookup,
    ) -> Result<Live, Failure> {
        let kind = &resource.kind;
        let may_assume = lookup == Lookup::AssumeAbsent
            && !id.is("", "Namespace")
            && planned.policy != Policy::Keep;
        match self.reads.known(kind, id).await {
            // What is known to be a stranger's costs no request.
            Some(known) => {
                if let Claim::Theirs(reason) = self.claim(&known, planned).await {
                    return self.follow_stranger(kind, id, reason).await;
                }
            }
            None if may_assume => return Ok(Live::Nothing),
            None => {}
        }

        let Some(live) = self.cluster.api().get(resource, id).await? else {
            return Ok(Live::Nothing);
        };
        if let Some(katalog) = self.owner.other_katalog(&live) {
            self.contested.lock().push(Contested {
                id: id.clone(),
                katalog: katalog.into(),
            });
            if self.taken_before.contains(id) {
                return Ok(Live::Theirs(format!("belongs to the Katalog {katalog}")));
            }
        }
        let is_adoptable = match self.claim(&live, planned).await {
            Claim::Theirs(reason) => return self.follow_stranger(kind, id, reason).await,
            Claim::Adoptable => match unplanned_container(planned, &live) {
                Some(reason) => return self.follow_stranger(kind, id, reason).await,
                None => true,
            },
            Claim::Ours => false,
        };
        let raw = Raw::new(live.to_string()).map_err(Failure::transient)?;
        let mut child = CachedChild::new(&raw, None);
        child.adopted |= is_adoptable && !child.ownership.was_applied;
        Ok(Live::Unmarked(Arc::new(child)))
    }

    /// From now on the CR is requeued when this object changes or goes.
    async fn follow_stranger(
        &self,
        kind: &Kind,
        id: &ObjectId,
        reason: String,
    ) -> Result<Live, Failure> {
        self.reads
            .get(kind, id.namespace.as_deref(), &id.name)
            .await?;
        Ok(Live::Theirs(reason))
    }

    async fn claim(&self, live: &Value, planned: &Planned) -> Claim {
        let living_rival = match self.owner.rival(live) {
            Some(reference) if self.is_alive(reference, live).await => Some(reference),
            _ => None,
        };
        self.owner.claim(live, planned, living_rival)
    }

    /// A controller that cannot be read counts as alive.
    async fn is_alive(&self, reference: &Value, object: &Value) -> bool {
        match self
            .reads
            .get(
                &reference.kind(),
                object.namespace(),
                reference["name"].text(),
            )
            .await
        {
            Ok(Some(controller)) => reference["uid"] == controller.uid(),
            Ok(None) => false,
            Err(_) => true,
        }
    }
}

/// Why adopting a workload would leave its pods with their old container beside the planned one.
fn unplanned_container(planned: &Planned, live: &Value) -> Option<String> {
    let names = |workload: &'_ Value| -> Option<Vec<String>> {
        let containers = workload.at(workload.pod_path()?)["spec"]["containers"].items();
        Some(
            containers
                .iter()
                .map(|container| container["name"].text().into())
                .collect(),
        )
    };
    let wanted = names(&planned.object).filter(|_| planned.policy == Policy::Apply)?;
    let existing = names(live)?;
    let new = wanted.iter().find(|&name| !existing.contains(name))?;
    let old = existing.iter().find(|&name| !wanted.contains(name))?;

    // An apply removes what is ours, and what a person's tool has set.
    let key = format!("k:{}", serde_json::json!({"name": old}));
    let path = live.pod_path()?.iter().chain(&["spec", "containers"]);
    let is_kept = live["metadata"]["managedFields"]
        .items()
        .iter()
        .any(|entry| {
            let containers = path.clone().fold(&entry["fieldsV1"], |fields, step| {
                &fields[format!("f:{step}")]
            });
            let is_removed = managed_fields::is_ours(entry)
                || planned.force && managed_fields::is_by_hand(entry);
            containers.get(&key).is_some() && !is_removed
        });
    is_kept.then(|| {
        format!("has the container `{old}`, and adopting it would add `{new}` beside that: rename one, so that the two match")
    })
}
