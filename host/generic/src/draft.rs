//! The objects of a plan while it is being put together, and the rules for merging them.

use std::collections::BTreeMap;

use konsort_contract::label_value;
use konsort_contract::order_by_references;
use konsort_domain::{
    Dependency, Event, Failure, MAX_OBJECTS, Manifest, ObjectId, Plan, PlanSize, Planned, Policy,
    ReadyRule, Request, marks,
};
use konsort_katalog::model::{Block, Logic, Resource};
use konsort_template::Context;
use serde_json::Value;

use crate::{
    build::{MAX_WARNINGS, apply_patch},
    guards::Withheld,
    instances::Instances,
};

pub(crate) struct Draft<'a> {
    pub logic: &'a Logic,
    pub request: &'a Request,
    pub items: Vec<Item<'a>>,
    positions: BTreeMap<ObjectId, usize>,
    /// The rest of the plan: events, motifs' status, and times.
    pub plan: Plan,
    /// The status paths that motif plugins have set, and the part that set each.
    pub status_claims: BTreeMap<String, usize>,
    pub withheld: Withheld,
    pub instances: Instances<'a>,
    pub dependencies: Vec<Dependency>,
    /// Everything that the draft holds is counted here as it comes.
    pub size: PlanSize,
}

pub(crate) struct Item<'a> {
    pub id: ObjectId,
    pub planned: Planned,
    /// The index of the part that planned it.
    pub part: usize,
    /// False for an object that is only kept, because its conditions do not hold.
    pub is_listed: bool,
    pub origin: Option<Origin<'a>>,
    /// From its item's `readyWhen`.
    pub ready_rule: Option<ReadyRule>,
}

/// The item that an object came from.
#[derive(Clone)]
pub(crate) struct Origin<'a> {
    pub resource: &'a Resource,
    pub context: Context,
    /// The item's filled fields that later steps need. For a `once` Secret that is all but its data.
    pub fields: Value,
    /// For a further copy in `toNamespaces`, the first one.
    pub copy_of: Option<ObjectId>,
}

impl<'a> Item<'a> {
    pub fn new(planned: Planned, part: usize, origin: Option<Origin<'a>>) -> Self {
        Self {
            id: planned.id(),
            planned,
            part,
            is_listed: true,
            origin,
            ready_rule: None,
        }
    }

    /// An object that is left as it is, although nothing lists it.
    pub fn unlisted(planned: Planned, part: usize) -> Self {
        Self {
            is_listed: false,
            ..Self::new(planned, part, None)
        }
    }

    pub fn resource(&self) -> Option<&'a Resource> {
        self.origin.as_ref().map(|origin| origin.resource)
    }

    fn is_from_on_create(&self) -> bool {
        self.resource()
            .is_some_and(|resource| resource.in_on_create)
    }

    /// The pod's `spec`, if this is a workload.
    pub fn pod_spec(&self) -> Option<&Value> {
        let path = self.planned.object.pod_path()?;
        self.is_listed
            .then(|| &self.planned.object.at(path)["spec"])
    }
}

impl<'a> Draft<'a> {
    pub fn new(logic: &'a Logic, request: &'a Request) -> Self {
        Self {
            logic,
            request,
            items: Vec::new(),
            positions: BTreeMap::new(),
            plan: Plan::default(),
            status_claims: BTreeMap::new(),
            withheld: Withheld::default(),
            instances: Instances::default(),
            dependencies: Vec::new(),
            size: PlanSize::default(),
        }
    }

    /// The namespace of a child that names none.
    pub fn namespace(&self) -> &'a str {
        self.request
            .resource
            .namespace()
            .unwrap_or(&self.logic.fallback_namespace)
    }

    /// Where something was written, for a message.
    pub fn place(&self, part: usize, resource: Option<&Resource>) -> String {
        let labels = [
            self.logic.parts.get(part).map(|part| &part.label),
            resource.map(|resource| &resource.label),
        ];
        labels
            .into_iter()
            .flatten()
            .filter(|label| !label.is_empty())
            .cloned()
            .collect::<Vec<_>>()
            .join(": ")
    }

    /// Adds an object. The `operatorBox` replaces an import's, and `onReconcile` replaces `onCreate`'s.
    pub fn push(&mut self, item: Item<'a>) -> Result<(), Failure> {
        if !self.admit(&item.id, item.resource())? {
            return Ok(());
        }

        self.size.add_object(&item.planned)?;
        if let Some(origin) = &item.origin {
            self.size.add_value(&origin.fields)?;
        }

        let Some(&at) = self.positions.get(&item.id) else {
            self.check_count()?;
            self.append(item);
            return Ok(());
        };

        let earlier = &self.items[at];
        if item.is_listed && earlier.is_listed && !self.may_replace(earlier, &item) {
            return Err(self.planned_twice(earlier, &item));
        }

        if item.is_listed {
            self.items[at] = item;
        }
        Ok(())
    }

    /// Adds an object that is not there yet, with no checks.
    pub fn append(&mut self, item: Item<'a>) {
        self.positions.insert(item.id.clone(), self.items.len());
        self.items.push(item);
    }

    /// Gives an object other contents.
    pub fn replace(&mut self, at: usize, object: Value, policy: Policy) -> Result<(), Failure> {
        self.size.add_value(&object)?;

        let planned = &mut self.items[at].planned;
        planned.object = object;
        planned.policy = policy;
        Ok(())
    }

    /// Where an object is among the items.
    pub fn position(&self, id: &ObjectId) -> Option<usize> {
        self.positions.get(id).copied()
    }

    /// Fails unless there is room for one more object. A withheld one counts too.
    pub fn check_count(&self) -> Result<(), Failure> {
        if self.items.len() + self.withheld.count() >= MAX_OBJECTS {
            return Err(Failure::permanent(format!(
                "the plan is over the limit of {MAX_OBJECTS} objects"
            )));
        }
        Ok(())
    }

    fn may_replace(&self, earlier: &Item, later: &Item) -> bool {
        if later.part == earlier.part {
            return earlier.is_from_on_create() && !later.is_from_on_create();
        }

        // The `operatorBox` is the last part.
        later.part + 1 == self.logic.parts.len()
    }

    fn planned_twice(&self, earlier: &Item, later: &Item) -> Failure {
        let first = self.place(earlier.part, earlier.resource());
        let second = self.place(later.part, later.resource());
        let by = if first == second {
            format!("twice by {first}")
        } else {
            format!("by both {first} and {second}")
        };

        Failure::permanent(format!("{} is planned {by}", later.id))
    }

    /// The steps that need to see all objects.
    pub async fn complete(&mut self) -> Result<(), Failure> {
        let doubtful = self.infer_selectors();
        self.apply_patches()?;
        self.warn_of_idle_selectors(&doubtful);
        self.order_variables();
        self.plan_generated_secrets().await?;
        self.check_needs()?;
        self.roll_users_of_resources();
        self.link_prerequisites();
        self.restart_on_changes().await?;
        self.mark_runs()
    }

    /// Raises a warning, unless the plan has many already.
    pub fn warn(&mut self, reason: &str, message: String) {
        if self.plan.events.len() < MAX_WARNINGS {
            self.plan.events.push(Event::warning(reason, message));
        }
    }

    /// A generated Secret is left out here: it is patched when it is made.
    fn apply_patches(&mut self) -> Result<(), Failure> {
        for item in self.items.iter_mut().filter(|item| item.is_listed) {
            if let Some(origin) = &item.origin
                && !origin.resource.once
                && let Some(patch) = origin.fields.get("patch")
            {
                apply_patch(&mut item.planned.object, patch)
                    .map_err(|failure| failure.during(&origin.resource.label))?;
            }
        }
        Ok(())
    }

    /// This comes after the patches, which can add variables. A `custom` item's pod stays as it was written.
    fn order_variables(&mut self) {
        for item in &mut self.items {
            if item
                .resource()
                .is_some_and(|resource| resource.block != Block::Custom)
                && let Some(pod) = item.planned.object.pod_path()
                && let Some(containers) = item
                    .planned
                    .object
                    .map_at(&[pod, &["spec"]].concat())
                    .get_mut("containers")
                && let Some(Value::Array(env)) = containers.pointer_mut("/0/env")
            {
                order_by_references(env);
            }
        }
    }

    /// Moves a plugin's objects in. Where both plan an object, the one that runs last wins.
    pub fn add_plugin(&mut self, plan: &mut Plan, runs_first: bool) -> Result<(), Failure> {
        self.size.add_plan(plan)?;

        for planned in plan.objects.drain(..) {
            let item = Item::new(planned, self.logic.parts.len(), None);
            if !self.admit(&item.id, None)? {
                continue;
            }

            match self.positions.get(&item.id).map(|&at| &mut self.items[at]) {
                Some(earlier) if runs_first && earlier.is_listed => {}
                Some(earlier) => *earlier = item,
                // A plugin's own duplicates, and its count, were refused in the sandbox.
                None => self.append(item),
            }
        }
        Ok(())
    }

    /// Hands the host the rules of the objects that are left, now that none can be replaced.
    pub fn publish_rules(&mut self) {
        self.dependencies
            .retain(|dependency| !dependency.prerequisites.is_empty());
        self.request
            .progress
            .set_dependencies(std::mem::take(&mut self.dependencies));

        for item in &self.items {
            if let Some(rule) = &item.ready_rule {
                self.request
                    .progress
                    .set_ready_rule(item.id.clone(), rule.clone());
            }
        }
    }

    pub fn ready_rule(&self, id: &ObjectId) -> Option<&ReadyRule> {
        let at = *self.positions.get(id)?;
        self.items[at].ready_rule.as_ref()
    }

    /// The objects whose conditions hold, in order.
    pub fn listed(&self) -> impl Iterator<Item = (&ObjectId, &Planned)> {
        self.items
            .iter()
            .filter(|item| item.is_listed)
            .map(|item| (&item.id, &item.planned))
    }

    pub fn into_plan(self) -> Plan {
        let owner = label_value(self.request.resource.name());
        let mut objects = Vec::with_capacity(self.items.len());
        for Item { mut planned, .. } in self.items {
            if planned.policy != Policy::Keep
                && let Some(pod) = planned.object.pod_path()
            {
                let labels = planned
                    .object
                    .map_at(&[pod, &["metadata", "labels"]].concat());
                labels.insert(marks::ORKESTRA_OWNER.into(), owner.clone().into());
            }
            objects.push(planned);
        }

        Plan {
            objects,
            ..self.plan
        }
    }
}
