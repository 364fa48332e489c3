//! The record of what one plan was not given.

use std::{collections::BTreeSet, fmt::Display};

use konsort_domain::{Event, Failure, Manifest, ObjectId, Plan, Request};
use serde_json::json;

/// The condition's type, and the reason of the Event.
const BARRED: &str = "NamespaceBarred";
/// How many things the warning names, and how many characters it spends on each.
const MAX_NAMED: usize = 10;
const MAX_NAME_LENGTH: usize = 400;

#[derive(Clone, Default)]
pub(crate) struct Withheld {
    named: Vec<String>,
    count: usize,
    /// Whether some namespace was worked out for this CR. Any child may then be missing from the plan for that reason.
    spares_all: bool,
    /// The kind and name of each object whose barred namespace is written in the Katalog.
    /// That lasts for good, so it must not stop the pruning of other children.
    spared: BTreeSet<(String, String)>,
}

impl Withheld {
    /// Records something whose namespace came from a template or a plugin.
    pub fn add(&mut self, what: impl Display) {
        self.spares_all = true;
        self.name(what);
    }

    /// Has nothing pruned, since the plan may lack any child.
    pub fn spare_all(&mut self) {
        self.spares_all = true;
    }

    /// Whether any child may have to be spared.
    pub fn spares_any(&self) -> bool {
        self.spares_all || self.count > 0
    }

    /// Records an object whose namespace is written in the Katalog.
    pub fn add_literal(&mut self, id: &ObjectId) {
        self.spared.insert((id.kind.clone(), id.name.clone()));
        self.name(id);
    }

    fn name(&mut self, what: impl Display) {
        self.count += 1;
        if self.named.len() < MAX_NAMED {
            let name = what.to_string().chars().take(MAX_NAME_LENGTH).collect();
            self.named.push(name);
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Whether the plan may lack this child because of what was withheld.
    pub fn spares(&self, child: &ObjectId) -> bool {
        self.spares_all
            || self
                .spared
                .contains(&(child.kind.clone(), child.name.clone()))
    }

    pub fn warning(&self) -> Option<Event> {
        if self.count == 0 {
            return None;
        }

        let mut message = format!(
            "withheld because of a barred namespace: {}",
            self.named.join("; ")
        );
        if self.count > self.named.len() {
            message += &format!("; and {} more", self.count - self.named.len());
        }
        Some(Event::warning(BARRED, message))
    }

    /// Adds the warning to a failure, of which it may be the cause.
    pub fn explain(&self, failure: Failure) -> Failure {
        match self.warning() {
            Some(warning) => {
                Failure::new(failure.class, format!("{failure} ({})", warning.message))
            }
            None => failure,
        }
    }

    /// Gives the plan a condition as well as an Event, since a plan that changes nothing raises no Events.
    pub fn report(&self, request: &Request, plan: &mut Plan) {
        let stored = request.resource.condition(BARRED);
        let condition = match self.warning() {
            Some(warning) => {
                let condition = json!({"type": BARRED, "status": "True", "reason": "Withheld", "message": warning.message});
                plan.events.push(warning);
                condition
            }
            None if stored.is_some() => {
                json!({"type": BARRED, "status": "False", "reason": "NothingWithheld"})
            }
            None => return,
        };

        let mut told = Plan::default();
        told.status.insert("conditions".into(), json!([condition]));
        plan.extend(told);
    }
}
