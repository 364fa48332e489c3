//! A CR as the owner of children, and the marks that it puts on them.

use std::collections::BTreeSet;

use konsort_contract::label_value;
use konsort_domain::{Manifest, ObjectId, Planned, Policy, marks};
use serde_json::{Value, json};

use crate::lifetime::Lifetime;

/// The only metadata that a plan sets. The rest is the server's, or ours.
const PLANNED_METADATA: [&str; 5] = ["name", "namespace", "labels", "annotations", "finalizers"];
/// A plan that was made from an observed object may carry these, and must not set them.
const HOST_ANNOTATIONS: [&str; 4] = [
    marks::LIFETIME,
    marks::APPLIED,
    marks::ADOPTED,
    marks::COPIES,
];

/// The CR that a plan is for.
pub struct Owner<'a> {
    /// The CR.
    pub resource: &'a Value,
    /// Its identity.
    pub id: ObjectId,
    /// Its identity as its children store it.
    pub mark: String,
    /// The marks that it has recorded of the objects that were made for it.
    pub created: BTreeSet<String>,
    pub(crate) katalog_label: &'a str,
}

impl<'a> Owner<'a> {
    /// A CR of the Katalog whose children have this value in [`marks::KATALOG`].
    pub fn new(resource: &'a Value, katalog_label: &'a str) -> Self {
        let id = resource.id();
        Self {
            resource,
            mark: id.mark(),
            id,
            created: marks::created(resource),
            katalog_label,
        }
    }

    /// Whether the garbage collector can be left to delete this object with the CR.
    ///
    /// Never a Namespace, which may come to hold retained objects.
    pub fn can_own(&self, id: &ObjectId) -> bool {
        let is_in_reach = self.id.namespace.is_none() || self.id.namespace == id.namespace;
        is_in_reach && !id.is("", "Namespace")
    }

    /// Whether only the CR's finalizer can delete this object.
    pub fn needs_cleanup(&self, planned: &Planned) -> bool {
        !planned.retain && !self.can_own(&planned.id())
    }

    /// The lifetime that a planned object should have, given the one it has if it exists.
    pub fn lifetime(&self, planned: &Planned, current: Option<Lifetime>) -> Lifetime {
        if planned.retain {
            return Lifetime::Retained;
        }
        if planned.pinned {
            return Lifetime::Once;
        }
        if self.resource.is_terminating() {
            return current.unwrap_or(Lifetime::Deletion);
        }
        match planned.policy {
            Policy::Keep => current.unwrap_or(Lifetime::Plan),
            Policy::CreateOnce => Lifetime::Once,
            Policy::Apply | Policy::CreateIfAbsent => Lifetime::Plan,
        }
    }

    /// The owner reference that a child should have, if any.
    pub fn reference(&self, id: &ObjectId, lifetime: Lifetime) -> Option<Value> {
        let is_collected = match lifetime {
            Lifetime::Plan | Lifetime::Once => true,
            Lifetime::Retained => false,
            // A foreground deletion would collect a cleanup Job as soon as it was made.
            Lifetime::Deletion => !self.resource.has_finalizer("foregroundDeletion"),
        };
        if !is_collected || !self.can_own(id) {
            return None;
        }

        Some(json!({
            "apiVersion": self.resource["apiVersion"],
            "kind": self.resource["kind"],
            "name": self.id.name,
            "uid": self.resource.uid(),
            "controller": true,
            "blockOwnerDeletion": true,
        }))
    }

    /// Sets the labels and annotations that make an object this CR's child.
    pub fn set_marks(&self, object: &mut Value, id: &ObjectId, lifetime: Lifetime) {
        object.set_label(marks::KATALOG, self.katalog_label);
        object.set_label(marks::ORKESTRA_MANAGED, "true");
        object.set_label(marks::ORKESTRA_OWNER, label_value(&self.id.name));
        object.set_annotation(marks::OWNER, self.mark.as_str());
        object.set_annotation(marks::ID, id.mark());
        if let Some(annotation) = lifetime.annotation() {
            object.set_annotation(marks::LIFETIME, annotation);
        }
    }

    /// A planned object as it is written: with its marks and its owner reference.
    pub fn child(&self, planned: &Planned, id: &ObjectId, current: Option<Lifetime>) -> Value {
        let mut object = planned.object.clone();
        object
            .map_at(&["metadata"])
            .retain(|key, _| PLANNED_METADATA.contains(&key.as_str()));
        object
            .map_at(&["metadata", "annotations"])
            .retain(|key, _| !HOST_ANNOTATIONS.contains(&key.as_str()));

        let lifetime = self.lifetime(planned, current);
        self.set_marks(&mut object, id, lifetime);
        object.map_at(&["metadata", "labels"]).remove(marks::SLOT);
        if let Some(reference) = self.reference(id, lifetime) {
            object["metadata"]["ownerReferences"] = json!([reference]);
        }
        object
    }
}
