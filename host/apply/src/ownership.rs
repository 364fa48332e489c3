//! Whose an object is.

use konsort_domain::{Manifest, ObjectId, Planned, marks};
use serde_json::Value;

use crate::owner::Owner;

/// What right a CR has to an object that exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    /// It has the CR's mark.
    Ours,
    /// It may be taken over.
    Adoptable,
    /// It is never changed or deleted, for this reason.
    Theirs(String),
}

/// The owner reference that names an object's controller.
pub fn controller_reference(object: &Value) -> Option<&Value> {
    let references = object["metadata"]["ownerReferences"].items();
    references
        .iter()
        .find(|reference| reference["controller"] == true)
}

/// Whether an owner reference names this CR, or an earlier one of its name.
pub fn refers_to(reference: &Value, owner: &ObjectId) -> bool {
    reference["name"] == *owner.name && owner.is(reference.kind().group(), reference["kind"].text())
}

/// The owner that an object's mark names, unless the mark was copied from another object.
pub fn marked_owner(object: &Value) -> Option<&str> {
    let is_own_mark = object.annotation(marks::ID) == Some(&object.id().mark());
    object.annotation(marks::OWNER).filter(|_| is_own_mark)
}

impl Owner<'_> {
    /// The reference to an object's controller, if that is someone other than this CR.
    pub fn rival<'o>(&self, live: &'o Value) -> Option<&'o Value> {
        controller_reference(live).filter(|reference| !refers_to(reference, &self.id))
    }

    /// The label of the other Katalog that last wrote this child of the CR, if one did.
    pub fn other_katalog<'o>(&self, live: &'o Value) -> Option<&'o str> {
        let katalog = live.label(marks::KATALOG)?;
        (katalog != self.katalog_label && marked_owner(live) == Some(&self.mark)).then_some(katalog)
    }

    /// Judges an object. `living_rival` is its [`rival`](Self::rival), if that still exists.
    pub fn claim(&self, live: &Value, planned: &Planned, living_rival: Option<&Value>) -> Claim {
        if let Some(rival) = living_rival {
            return Claim::Theirs(format!(
                "is controlled by {} {}",
                rival["kind"].text(),
                rival["name"].text()
            ));
        }

        let is_controlled_by_us = controller_reference(live)
            .is_some_and(|reference| reference["uid"] == self.resource.uid());
        let is_offered = live
            .annotation(marks::ADOPT)
            .is_some_and(|value| value != "false");
        match marked_owner(live) {
            Some(owner) if owner == self.mark => Claim::Ours,
            _ if is_controlled_by_us || is_offered => Claim::Adoptable,
            Some(mark) => match ObjectId::from_mark(mark) {
                Some(owner) => Claim::Theirs(format!("belongs to {owner}")),
                None => Claim::Theirs(format!("belongs to {mark}")),
            },
            None if planned.adopt => Claim::Adoptable,
            None => Claim::Theirs(format!(
                "exists, and was not made for this {}: annotate it with {}=true to hand it over. It is then overwritten, and deleted with the plan. To set only some of its fields, patch it instead",
                self.id.kind,
                marks::ADOPT
            )),
        }
    }
}
