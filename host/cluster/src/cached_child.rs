//! A cached child: compact JSON, and the few facts that a settled reconcile needs.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::Arc,
};

use konsort_apply::{Lifetime, controller_reference, marked_owner, refers_to};
use konsort_contract::{Readiness, readiness};
use konsort_domain::{Child, Kind, Manifest, ObjectId, marks};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{managed_fields::Ownership, raw::Raw};

pub(crate) struct CachedChild {
    pub child: Arc<Child>,
    pub api_version: Box<str>,
    pub uid: Box<str>,
    pub created: Box<str>,
    /// The owner's mark, if the object's mark is its own and no one else controls it.
    pub owner: Option<Box<str>>,
    /// The UID in its controller reference.
    pub controller: Option<Box<str>>,
    /// A digest of the API version in that reference, which is enough to notice that it differs.
    pub controller_version: u64,
    pub lifetime: Lifetime,
    pub adopted: bool,
    pub terminating: bool,
    /// By the usual rules.
    pub readiness: Readiness,
    /// What its item's `readyWhen` said of this version, if it has one.
    pub by_rule: Mutex<Option<Box<Readiness>>>,
    /// Whether it is a workload that its controller has seen.
    pub may_have_pods: bool,
    /// The digest of what we last applied.
    pub applied: Option<Box<str>>,
    pub ownership: Ownership,
}

pub(crate) fn version_digest(reference: &Value) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(reference["apiVersion"].text())
}

impl CachedChild {
    /// `earlier` is the last version of the same object.
    pub fn new(raw: &Raw, earlier: Option<&Self>) -> Self {
        let (child, object) = raw.pack();
        let applied = object.annotation(marks::APPLIED).map(Box::from);
        let same_plan = earlier.filter(|earlier| earlier.applied == applied);

        let controller = controller_reference(&object);
        let is_uncontested = |mark: &&str| match controller {
            Some(reference) => {
                ObjectId::from_mark(mark).is_some_and(|owner| refers_to(reference, &owner))
            }
            None => true,
        };
        let has_status = object["status"]
            .as_object()
            .is_some_and(|status| !status.is_empty());
        Self {
            child: Arc::new(child),
            api_version: object["apiVersion"].text().into(),
            uid: object.uid().into(),
            created: object["metadata"]["creationTimestamp"].text().into(),
            owner: marked_owner(&object).filter(is_uncontested).map(Into::into),
            controller: controller.map(|reference| reference["uid"].text().into()),
            controller_version: controller.map_or(0, version_digest),
            lifetime: Lifetime::of(&object),
            adopted: object.annotation(marks::ADOPTED).is_some(),
            terminating: object.is_terminating(),
            readiness: readiness(&object),
            by_rule: Mutex::default(),
            may_have_pods: object.pod_path().is_some() && has_status,
            ownership: Ownership::new(raw.managers(), same_plan.map(|earlier| &earlier.ownership)),
            applied,
        }
    }

    pub fn id(&self) -> &ObjectId {
        &self.child.id
    }

    /// Why it is not ready, as it was last judged.
    pub fn unready_cause(&self) -> Option<String> {
        self.by_rule
            .lock()
            .as_deref()
            .unwrap_or(&self.readiness)
            .cause()
            .map(Into::into)
    }

    pub fn owner_id(&self) -> Option<ObjectId> {
        self.owner.as_deref().and_then(ObjectId::from_mark)
    }

    pub fn kind(&self) -> Kind {
        Kind::new(&*self.api_version, &self.id().kind)
    }
}
