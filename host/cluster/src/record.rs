//! A cached child: compact JSON, and the few facts that a settled reconcile needs.

use std::sync::Arc;

use konsort_domain::{Child, Kind, Manifest, ObjectId, marks};
use serde_json::Value;

use crate::{apply::drift::Ownership, raw::Raw, readiness};

/// When a child is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifetime {
    /// When a plan no longer lists it.
    Plan,
    Once,
    Retained,
    Deletion,
}

impl Lifetime {
    pub fn mark(self) -> Option<&'static str> {
        match self {
            Self::Plan => None,
            Self::Once => Some(marks::ONCE),
            Self::Retained => Some(marks::RETAINED),
            Self::Deletion => Some(marks::DELETION),
        }
    }

    fn of(object: &Value) -> Self {
        match object.annotation(marks::LIFETIME) {
            None => Self::Plan,
            Some(marks::ONCE) => Self::Once,
            Some(marks::DELETION) => Self::Deletion,
            // A lifetime from a later release is safest kept.
            Some(_) => Self::Retained,
        }
    }
}

pub(crate) struct Record {
    pub child: Arc<Child>,
    pub api_version: Box<str>,
    pub uid: Box<str>,
    pub created: Box<str>,
    /// The owner's mark, if the object's mark is its own and no one else controls it.
    pub owner: Option<Box<str>>,
    /// The UID in its controller reference.
    pub controller: Option<Box<str>>,
    pub lifetime: Lifetime,
    pub adopted: bool,
    pub terminating: bool,
    /// Why it is not ready.
    pub unready: Option<Box<str>>,
    /// The digest of what we last applied.
    pub applied: Option<Box<str>>,
    pub ownership: Ownership,
}

/// An object's controller reference.
pub(crate) fn controller(object: &Value) -> Option<&Value> {
    object["metadata"]["ownerReferences"]
        .items()
        .iter()
        .find(|reference| reference["controller"] == true)
}

/// Whether a controller reference names this CR, or an earlier one of its name.
pub(crate) fn refers_to(reference: &Value, owner: &ObjectId) -> bool {
    reference["name"] == *owner.name && owner.is(reference.kind().group(), reference["kind"].text())
}

/// The owner that an object's mark names, unless the mark was copied from another object.
pub(crate) fn marked_owner(object: &Value) -> Option<&str> {
    object
        .annotation(marks::OWNER)
        .filter(|_| object.annotation(marks::ID) == Some(&object.id().mark()))
}

impl Record {
    pub fn new(raw: &Raw, earlier: Option<&Self>) -> Self {
        let (child, object) = raw.pack();
        let applied = object.annotation(marks::APPLIED).map(Box::from);
        let earlier = earlier
            .filter(|earlier| earlier.applied == applied)
            .map(|earlier| &earlier.ownership);
        let controller = controller(&object);
        let is_uncontested = |owner: &&str| {
            controller.is_none_or(|by| {
                ObjectId::from_mark(owner).is_some_and(|owner| refers_to(by, &owner))
            })
        };
        Self {
            child: Arc::new(child),
            api_version: object["apiVersion"].text().into(),
            uid: object.uid().into(),
            created: object["metadata"]["creationTimestamp"].text().into(),
            owner: marked_owner(&object).filter(is_uncontested).map(Into::into),
            controller: controller.map(|reference| reference["uid"].text().into()),
            lifetime: Lifetime::of(&object),
            adopted: object.annotation(marks::ADOPTED).is_some(),
            terminating: object.is_terminating(),
            unready: readiness::obstacle(&object).map(Into::into),
            ownership: Ownership::new(raw.managers(), earlier),
            applied,
        }
    }

    pub fn id(&self) -> &ObjectId {
        &self.child.id
    }

    pub fn owner_id(&self) -> Option<ObjectId> {
        self.owner.as_deref().and_then(ObjectId::from_mark)
    }

    pub fn kind(&self) -> Kind {
        Kind::new(&*self.api_version, &self.id().kind)
    }
}
