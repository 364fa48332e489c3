//! What to do with each planned object, and with each child that a plan leaves out.

use konsort_domain::{Action, Manifest, ObjectId, Plan, Planned, Policy};

use crate::{lifetime::Lifetime, memory::holds_data, owner::Owner};

/// What stands under a planned object's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    /// Nothing.
    Nothing,
    /// A child of the CR, or an object that it may adopt.
    Child {
        /// Whether it has a controller reference.
        is_controlled: bool,
    },
    /// A child that is being deleted.
    Terminating,
    /// Someone else's object, and why it is theirs.
    Theirs(String),
}

/// What one planned object needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// It does not exist, and is not to be made.
    Skip,
    /// It is made.
    Create,
    /// It is updated, if it differs from the plan.
    Apply,
    /// Its contents stay. Only its marks and its owner reference are kept right.
    Mark,
    /// It is being deleted, and is made again once it has gone.
    Wait,
    /// It is someone else's, and is used as it is.
    Use,
    /// It is someone else's, and the plan wants to change it.
    Conflict(String),
    /// It held data and has gone, so an empty one is not put in its place.
    Lost(String),
}

/// Why a child is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    /// The plan no longer lists it.
    Pruned,
    /// The plan asks for that by name. Its dependents go first.
    Requested,
}

impl Owner<'_> {
    /// What a planned object needs, given what was found under its name.
    pub fn decide(&self, planned: &Planned, found: Found) -> Decision {
        match found {
            Found::Nothing if planned.policy == Policy::Keep => Decision::Skip,
            Found::Nothing if holds_data(planned) && self.has_seen(&planned.id()) => {
                Decision::Lost(self.describe_loss(
                    &planned.id(),
                    "has been deleted, and a new one would be empty",
                ))
            }
            Found::Nothing if self.has_created(planned) => Decision::Skip,
            Found::Nothing => Decision::Create,
            Found::Terminating => Decision::Wait,
            // An apply cannot take away a reference that another manager wrote.
            Found::Child {
                is_controlled: true,
            } if planned.retain => Decision::Mark,
            Found::Child { .. } => match planned.policy.action(true, false) {
                Action::Update => Decision::Apply,
                Action::Create | Action::Leave => Decision::Mark,
            },
            Found::Theirs(reason) => {
                let id = planned.id();
                if planned.policy == Policy::Apply && !id.is("", "Namespace") {
                    Decision::Conflict(format!("{id} {reason}"))
                } else {
                    Decision::Use
                }
            }
        }
    }

    /// Whether a child that the plan does not list is deleted.
    pub fn removal(&self, plan: &Plan, child: &ObjectId, lifetime: Lifetime) -> Option<Removal> {
        if plan.remove.contains(child) {
            return Some(Removal::Requested);
        }
        // The plan for a deletion lists only what the deletion needs.
        if self.resource.is_terminating() {
            return None;
        }
        match lifetime {
            Lifetime::Plan | Lifetime::Deletion => Some(Removal::Pruned),
            Lifetime::Once | Lifetime::Retained => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use konsort_domain::marks;
    use serde_json::{Value, json};

    use super::*;

    fn site() -> Value {
        json!({"apiVersion": "example.com/v1", "kind": "Site", "metadata": {"name": "a", "namespace": "n", "uid": "1"}})
    }

    fn planned(kind: &str, policy: Policy) -> Planned {
        Planned::new(
            json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}}),
            policy,
        )
    }

    #[test]
    fn an_on_create_object_is_made_once_and_never_updated() {
        let once = planned("ConfigMap", Policy::CreateOnce);
        let mut site = site();
        assert_eq!(
            Owner::new(&site, "k").decide(&once, Found::Nothing),
            Decision::Create
        );

        let record = marks::created_value(&site, &[once.id().mark()].into());
        site.set_annotation(marks::CREATED, record);
        let owner = Owner::new(&site, "k");
        assert_eq!(owner.decide(&once, Found::Nothing), Decision::Skip);
        assert_eq!(
            owner.decide(
                &once,
                Found::Child {
                    is_controlled: true
                }
            ),
            Decision::Mark
        );
    }

    #[test]
    fn a_strangers_object_is_a_conflict_only_if_the_plan_would_change_it() {
        let site = site();
        let decide = |kind, policy| {
            Owner::new(&site, "k").decide(&planned(kind, policy), Found::Theirs("is taken".into()))
        };
        assert_eq!(
            decide("ConfigMap", Policy::Apply),
            Decision::Conflict("ConfigMap x is taken".into())
        );
        assert_eq!(decide("ConfigMap", Policy::CreateIfAbsent), Decision::Use);
        assert_eq!(decide("Namespace", Policy::Apply), Decision::Use);
    }

    #[test]
    fn a_child_that_must_last_goes_only_when_the_plan_names_it() {
        let site = site();
        let owner = Owner::new(&site, "k");
        let id = planned("ConfigMap", Policy::Apply).id();
        let mut plan = Plan::default();
        assert_eq!(
            owner.removal(&plan, &id, Lifetime::Plan),
            Some(Removal::Pruned)
        );
        assert_eq!(owner.removal(&plan, &id, Lifetime::Once), None);
        assert_eq!(owner.removal(&plan, &id, Lifetime::Retained), None);

        plan.remove.push(id.clone());
        assert_eq!(
            owner.removal(&plan, &id, Lifetime::Once),
            Some(Removal::Requested)
        );
    }
}
