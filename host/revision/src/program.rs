//! One entry of a revision, ready to plan. Live runs, shadow runs and offline commands all come here.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use konsort_domain::{
    Description, Failure, Kind, Manifest, ObjectId, Plan, Planned, Policy, Reconciler, Request,
    marks,
};
use konsort_generic::Generic;
use konsort_katalog::model::Entry;
use serde_json::Value;

/// An entry, and the reconcilers for it and its targets.
pub struct Program {
    /// The entry.
    pub entry: Arc<Entry>,
    main: Box<dyn Reconciler>,
    targets: BTreeMap<String, Box<dyn Reconciler>>,
}

impl Program {
    pub(crate) fn new(entry: Arc<Entry>) -> Self {
        let generic =
            |logic: &Arc<_>| Box::new(Generic::new(Arc::clone(logic))) as Box<dyn Reconciler>;
        let targets = entry
            .targets
            .iter()
            .map(|(name, target)| (name.clone(), generic(&target.logic)))
            .collect();
        Self {
            main: generic(&entry.logic),
            targets,
            entry,
        }
    }

    /// The kinds that it is known to plan.
    pub fn kinds(&self) -> Vec<Kind> {
        let all = std::iter::once(&self.main).chain(self.targets.values());
        let mut kinds: Vec<_> = all
            .flat_map(|reconciler| reconciler.description().kinds.iter().cloned())
            .collect();
        kinds.sort();
        kinds.dedup();
        kinds
    }

    /// The kinds that its reconciler plugins plan only for some CRs. Those are watched once a CR needs them.
    pub fn occasional_kinds(&self) -> Vec<Kind> {
        let mut kinds = Vec::new();
        for plugin in self
            .entry
            .all_logic()
            .filter_map(|logic| logic.plugin.as_ref())
        {
            let description = plugin.reconciler.description();
            kinds.extend(
                plugin
                    .permit
                    .managed
                    .iter()
                    .filter(|kind| !description.kinds.contains(kind))
                    .cloned(),
            );
            for motif in &description.motifs {
                kinds.extend(motif.occasional_kinds(|_| true));
            }
        }
        kinds
    }

    /// The plugins that it uses.
    pub fn plugins(&self) -> Vec<&Description> {
        let logic = || self.entry.all_logic();
        let motifs = logic()
            .flat_map(|logic| &logic.parts)
            .filter_map(|part| Some(part.plugin.as_ref()?.motif.description()));
        let reconcilers =
            logic().filter_map(|logic| Some(logic.plugin.as_ref()?.reconciler.description()));
        let mut all: Vec<_> = reconcilers
            .flat_map(|own| std::iter::once(own).chain(&own.motifs))
            .chain(motifs)
            .collect();
        all.sort_by_key(|plugin| (&plugin.name, &plugin.digest));
        all.dedup_by_key(|plugin| &plugin.digest);
        all
    }

    fn reconciler(&self, resource: &Value) -> &dyn Reconciler {
        let target = self
            .entry
            .target_of(resource)
            .and_then(|(name, _)| self.targets.get(name));
        target.unwrap_or(&self.main).as_ref()
    }

    /// Whether this CR has deletion logic.
    pub fn finalizes(&self, resource: &Value) -> bool {
        self.reconciler(resource).description().finalizes
    }

    /// A Katalog can reach the host before its CRD reaches the cluster. Its templates count on its defaults.
    fn with_new_defaults(&self, request: &Request) -> Option<Box<Request>> {
        let schema = &self.entry.schema;
        if !self.entry.has_own_schema
            || !schema.has_default_for(&["spec"], &request.resource["spec"])
        {
            return None;
        }
        let mut request = Box::new(request.clone());
        schema.conform(&[], Arc::make_mut(&mut request.resource));
        Some(request)
    }

    /// The checked plan for a CR, or for its deletion.
    pub async fn plan(&self, request: &Request) -> Result<Plan, Failure> {
        let reconciler = self.reconciler(&request.resource);
        if !konsort_domain::is_readable(&request.resource) {
            return Err(Failure::permanent(
                "this resource is nested too deeply to read",
            ));
        }

        let defaulted = self.with_new_defaults(request);
        let request = defaulted.as_deref().unwrap_or(request);

        let mut plan = if request.resource.is_terminating() {
            reconciler.finalize(request).await?
        } else {
            reconciler.reconcile(request).await?
        };
        let target = self.entry.target_of(&request.resource);
        for planned in &mut plan.objects {
            // Only the cluster knows the scope of a kind that is not built in. One that it lacks fails when applied.
            let kind = planned.object.kind();
            if kind.builtin().is_none() && request.reader.is_namespaced(&kind).await == Ok(false) {
                planned.object.map_at(&["metadata"]).remove("namespace");
            }
            check_name(&planned.id())?;
            if let Some((name, _)) = target {
                planned.object.set_label(marks::SERVE_TARGET, name.as_str());
            }
        }
        if let Some((name, _)) = target.filter(|(_, target)| target.keep_previous) {
            keep_children(&mut plan, request, |child| {
                child.label(marks::SERVE_TARGET) != Some(name)
            });
        }
        Ok(plan)
    }
}

/// Saves the chosen children from being pruned.
pub fn keep_children(plan: &mut Plan, request: &Request, is_chosen: impl Fn(&Value) -> bool) {
    let listed: BTreeSet<_> = plan.objects.iter().map(Planned::id).collect();
    let others = request
        .children()
        .iter()
        .filter(|child| !listed.contains(&child.id))
        .map(|child| child.redacted());
    plan.objects.extend(
        others
            .filter(is_chosen)
            .map(|child| Planned::new(child, Policy::Keep)),
    );
}

/// Some of these names the API server would accept, and its controllers would then fail on.
fn check_name(id: &ObjectId) -> Result<(), Failure> {
    let limit = match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "StatefulSet") | ("batch", "CronJob") => 52,
        ("", "Service" | "Namespace") | ("batch", "Job") => 63,
        _ => 253,
    };
    if id.name.len() > limit {
        Err(Failure::permanent(format!(
            "{id}: its name has {} characters, and a {} can have {limit}; shorten it, as with `truncateName`",
            id.name.len(),
            id.kind
        )))
    } else if id.name.contains(['/', '%'])
        || matches!(id.name.as_str(), "." | "..")
        || id
            .namespace
            .as_ref()
            .is_some_and(|name| name.contains(['/', '%', '.']))
    {
        Err(Failure::permanent(format!(
            "{id}: this is not a valid name"
        )))
    } else {
        Ok(())
    }
}
