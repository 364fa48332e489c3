//! The steps of one reconcile, in their order.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use async_trait::async_trait;
use konsort_domain::{
    Description, Event, Failure, FailureClass, Finalizer, Kind, Manifest, Plan, PlanSize,
    Reconciler, Request, parse_duration,
};
use konsort_katalog::model::{Block, CallStage, Logic, PluginUse};
use konsort_template::Context;

use crate::{
    admission, conditions::holds, context::Contexts, deletion, draft::Draft, external::make_calls,
    guards, instances::Instances, normalize, stage::Stage, status, status_conditions, typed,
};

/// How soon a call is made again whose failure the reconcile went on after.
const CALL_RETRY: Duration = Duration::from_secs(30);

/// Reconciles from one `operatorBox`.
pub struct Generic {
    logic: Arc<Logic>,
    description: Description,
}

impl Generic {
    /// A reconciler for this logic.
    pub fn new(logic: Arc<Logic>) -> Self {
        let finalizes = logic
            .plugin
            .as_ref()
            .is_some_and(|plugin| plugin.reconciler.description().finalizes);
        let description = Description {
            name: logic.entry.clone(),
            kinds: declared_kinds(&logic).into_iter().collect(),
            finalizes: finalizes || logic.deletion.is_some(),
            ..Description::default()
        };
        Self { logic, description }
    }

    fn check_namespace(&self, request: &Request) -> Result<(), Failure> {
        if let Some(namespace) = request.resource.namespace()
            && self.logic.namespaces.bars(namespace)
        {
            let reason = format!("the namespace {namespace} is barred");
            return Err(Failure::new(FailureClass::Gated, reason));
        }
        Ok(())
    }

    async fn plan(&self, request: &Request, contexts: &mut Contexts) -> Result<Plan, Failure> {
        let logic = &*self.logic;
        for gates in [CallStage::OpenGate, CallStage::ClosedGate] {
            make_calls(logic, request, contexts, gates, Stage::Reconcile).await?;
        }
        self.check_gates(&contexts.base)?;
        make_calls(
            logic,
            request,
            contexts,
            CallStage::Plugin,
            Stage::Reconcile,
        )
        .await?;

        let mut plan = Plan::default();
        let request = &admission::admit(logic, request, contexts, &mut plan).await?;
        make_calls(
            logic,
            request,
            contexts,
            CallStage::Objects,
            Stage::Reconcile,
        )
        .await?;
        let mut draft = self.draft(request, contexts).await?;
        if contexts.has_failed_call {
            draft.withheld.spare_all();
            plan.requeue_within(CALL_RETRY);
        }
        draft.size.add_plan(&plan)?;

        let mut from_plugin = Plan::default();
        if let Some(plugin) = &logic.plugin {
            let request = self.plugin_request(request, plugin, &contexts.base)?;
            check_held(&request, plugin)?;
            from_plugin = plugin.reconciler.reconcile(&request).await?;
            draft.add_plugin(&mut from_plugin, plugin.runs_first)?;
        }

        draft.check_patches()?;
        draft.spare_children();
        draft.withheld.report(request, &mut plan);
        draft.publish_rules();
        contexts
            .show_plan(logic, request, &draft, &mut plan.events)
            .await?;
        let from_templates = self
            .status(request, contexts, &mut plan.events, &mut draft.size)
            .map_err(|failure| failure.during("status"))?;

        plan.extend(draft.into_plan());

        // Where both set a status path, the one that is added last wins.
        if logic
            .plugin
            .as_ref()
            .is_some_and(|plugin| plugin.runs_first)
        {
            plan.extend(from_plugin);
            plan.extend(from_templates);
        } else {
            plan.extend(from_templates);
            plan.extend(from_plugin);
        }

        self.requeue(&contexts.base, &mut plan)
            .map_err(|failure| failure.during("requeue"))?;
        Ok(plan)
    }

    /// The request for a plugin: the same, with its `args`, and with the guards on its reads.
    fn plugin_request(
        &self,
        request: &Request,
        plugin: &PluginUse,
        context: &Context,
    ) -> Result<Request, Failure> {
        let mut args = plugin
            .args
            .fill(context)
            .map_err(|error| Failure::permanent(error).during("args"))?;
        typed::drop_unset(&mut args);

        Ok(Request {
            args,
            reader: guards::for_plugin(&self.logic, request),
            ..request.clone()
        })
    }

    /// The objects of every import, and then of the `operatorBox`.
    async fn draft<'a>(
        &'a self,
        request: &'a Request,
        contexts: &Contexts,
    ) -> Result<Draft<'a>, Failure> {
        let mut draft = Draft::new(&self.logic, request);
        draft.withheld = contexts.withheld.clone();

        draft.instances = Instances::of(&self.logic, contexts)?;

        for (index, part) in self.logic.parts.iter().enumerate() {
            for application in contexts.applications(part, &mut draft.size)? {
                for resource in &part.resources {
                    draft
                        .add_resource(index, resource, &application.inside)
                        .await?;
                }
                let is_operator_box = index + 1 == self.logic.parts.len();
                if is_operator_box && !self.logic.patches.is_empty() {
                    Box::pin(draft.add_patches(&application.inside)).await?;
                }
                if let Some(plugin) = &part.plugin {
                    draft.add_motif(index, plugin, &application).await?;
                }
            }
        }

        draft.clear_dropped_resources();
        draft.complete().await?;
        Ok(draft)
    }

    /// A plan with nothing but the status fields and the author's own conditions.
    fn status(
        &self,
        request: &Request,
        contexts: &Contexts,
        events: &mut Vec<Event>,
        size: &mut PlanSize,
    ) -> Result<Plan, Failure> {
        let mut status = status::fields(&self.logic, request, contexts, events, size)?;
        let conditions =
            status_conditions::evaluate_all(&self.logic, request, contexts, events, size)?;
        if !conditions.is_empty() {
            status.insert("conditions".into(), conditions.into());
        }

        Ok(Plan {
            status,
            ..Plan::default()
        })
    }

    fn check_gates(&self, context: &Context) -> Result<(), Failure> {
        for gate in &self.logic.gates {
            let reason = match holds(&gate.when, context) {
                Ok(false) => "a preReconcile condition does not hold".into(),
                Err(failure) if !gate.fails_open => {
                    format!("a preReconcile condition failed: {failure}")
                }
                _ => continue,
            };
            return Err(Failure::new(FailureClass::Gated, reason));
        }
        Ok(())
    }

    fn requeue(&self, context: &Context, plan: &mut Plan) -> Result<(), Failure> {
        let Some(requeue) = &self.logic.requeue else {
            return Ok(());
        };

        if !holds(&requeue.when, context)? {
            return Ok(());
        }

        let after = requeue.after.text(context).map_err(Failure::permanent)?;
        if let Ok(delay) = parse_duration(&after)
            && !delay.is_zero()
        {
            plan.requeue_within(delay);
        }
        Ok(())
    }
}

#[async_trait]
impl Reconciler for Generic {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn reconcile(&self, request: &Request) -> Result<Plan, Failure> {
        self.check_namespace(request)?;

        let normalized;
        let (request, mut contexts) = match &self.logic.normalize {
            Some(rules) => {
                let contexts;
                (normalized, contexts) =
                    Box::pin(normalize::gather(&self.logic, rules, request)).await?;
                (&normalized, contexts)
            }
            None => (request, Contexts::gather(&self.logic, request).await?),
        };
        self.plan(request, &mut contexts)
            .await
            .map_err(|failure| contexts.withheld.explain(failure))
    }

    async fn finalize(&self, request: &Request) -> Result<Plan, Failure> {
        // A CR that cannot be normalized must still be able to go.
        let normalized = match &self.logic.normalize {
            Some(rules) => Box::pin(normalize::gather(&self.logic, rules, request))
                .await
                .ok(),
            None => None,
        };
        let (normalized, contexts) = normalized.unzip();
        let request = normalized.as_ref().unwrap_or(request);
        let contexts = match contexts {
            Some(contexts) => contexts,
            None => Contexts::gather(&self.logic, request).await?,
        };
        let mut plan = deletion::plan(&self.logic, request, &contexts).await?;
        plan.events.extend(contexts.withheld.warning());

        if let Some(plugin) = &self.logic.plugin
            && plugin.reconciler.description().finalizes
        {
            let request = self.plugin_request(request, plugin, &contexts.base)?;
            plan.extend(plugin.reconciler.finalize(&request).await?);
            PlanSize::default().add_plan(&plan)?;
        }
        Ok(plan)
    }
}

/// What a plugin makes outside the cluster would stay for ever if its CR went before it had a finalizer.
fn check_held(request: &Request, plugin: &PluginUse) -> Result<(), Failure> {
    let mut effects = request.progress.effects();
    if effects.finalizer == Finalizer::Absent && plugin.reconciler.description().finalizes {
        effects.finalizer = Finalizer::Wanted;
        return Err(Failure::transient("the CR has no finalizer yet"));
    }
    Ok(())
}

/// Every kind that the logic is known to plan.
fn declared_kinds(logic: &Logic) -> BTreeSet<Kind> {
    let mut kinds = BTreeSet::new();
    for resource in logic.resources() {
        kinds.extend(resource.kind());
        if resource.block == Block::Ingress && !resource.fields.get("tls").get("create").is_absent()
        {
            kinds.insert(Kind::new("v1", "Secret"));
        }
    }

    for part in &logic.parts {
        let Some(plugin) = &part.plugin else { continue };
        let is_set = |input: &str| {
            part.bindings
                .last()
                .is_some_and(|binding| !binding.with.get(input).is_absent())
        };
        kinds.extend(plugin.motif.description().kinds.iter().cloned());
        kinds.extend(plugin.motif.description().occasional_kinds(is_set));
        if !plugin.placement.get("secretStore").is_absent() {
            kinds.insert(typed::external_secret_kind());
        }
    }

    if let Some(plugin) = &logic.plugin {
        kinds.extend(plugin.reconciler.description().kinds.iter().cloned());
    }
    kinds
}
