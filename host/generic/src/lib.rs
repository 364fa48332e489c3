//! The generic reconciler: turns an `operatorBox` and a request into a plan.
//!
//! ```text
//! guards, gates ─► admission ─► objects ─► selectors, patches, Secrets ─► plugin ─► status
//! ```
//!
//! It knows neither kube nor wasmtime: other objects come through the request's reader, and plugins
//! are just [`Reconciler`]s and [`Motif`](konsort_domain::Motif)s.

mod admission;
mod build;
mod children;
mod conditions;
mod context;
mod deletion;
mod draft;
mod entries;
mod scaler;
mod secrets;
mod selectors;
mod status;
mod typed;

use std::{collections::BTreeSet, sync::Arc};

pub use admission::{Violations, mutated, violations};
use async_trait::async_trait;
pub use conditions::is_met;
use konsort_domain::{
    Description, Failure, FailureClass, Kind, Manifest, Plan, Reconciler, Request, parse_duration,
};
use konsort_katalog::model::{Block, Logic, PluginUse};
use konsort_template::Context;

use crate::{conditions::holds, context::Contexts, draft::Draft};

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
        if holds(&requeue.when, context)?
            && let Ok(delay) =
                parse_duration(&requeue.after.text(context).map_err(Failure::permanent)?)
            && !delay.is_zero()
        {
            plan.requeue_within(delay);
        }
        Ok(())
    }
}

/// The request for a plugin: the same, with its `args`.
fn with_args(request: &Request, plugin: &PluginUse, context: &Context) -> Result<Request, Failure> {
    let mut args = plugin
        .args
        .fill(context)
        .map_err(|error| Failure::permanent(error).during("args"))?;
    typed::drop_unset(&mut args);
    Ok(Request {
        args,
        ..request.clone()
    })
}

#[async_trait]
impl Reconciler for Generic {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn reconcile(&self, request: &Request) -> Result<Plan, Failure> {
        let logic = &*self.logic;
        if let Some(namespace) = request
            .resource
            .namespace()
            .filter(|namespace| logic.namespaces.bars(namespace))
        {
            return Err(Failure::new(
                FailureClass::Gated,
                format!("the namespace {namespace} is barred"),
            ));
        }
        let mut contexts = Contexts::gather(logic, request).await?;
        self.check_gates(&contexts.base)?;

        let mut plan = Plan::default();
        let request = &admission::admit(logic, request, &mut contexts, &mut plan).await?;
        let mut draft = Draft::new(logic, request);
        for (index, part) in logic.parts.iter().enumerate() {
            let context = contexts.of(part)?;
            for resource in &part.resources {
                draft.add_entry(index, resource, &context).await?;
            }
            if let Some(plugin) = &part.plugin {
                draft
                    .add_motif(index, plugin, &context, &contexts.around(part)?)
                    .await?;
            }
        }
        draft.complete().await?;

        let mut from_plugin = Plan::default();
        if let Some(plugin) = &logic.plugin {
            from_plugin = plugin
                .reconciler
                .reconcile(&with_args(request, plugin, &contexts.base)?)
                .await?;
            draft.add_plugin(&mut from_plugin, plugin.runs_first);
        }
        contexts.show_plan(logic, request, &draft).await?;
        let status = status::fields(logic, request, &contexts, &mut plan.events);
        plan.extend(draft.into_plan());
        let from_templates = Plan {
            status,
            ..Plan::default()
        };
        let runs_first = logic
            .plugin
            .as_ref()
            .is_some_and(|plugin| plugin.runs_first);
        let in_order = if runs_first {
            [from_plugin, from_templates]
        } else {
            [from_templates, from_plugin]
        };
        in_order.into_iter().for_each(|next| plan.extend(next));
        self.requeue(&contexts.base, &mut plan)
            .map_err(|failure| failure.during("requeue"))?;
        Ok(plan)
    }

    async fn finalize(&self, request: &Request) -> Result<Plan, Failure> {
        let context = Contexts::gather(&self.logic, request).await?.base;
        let mut plan = deletion::plan(&self.logic, request, &context).await?;
        if let Some(plugin) = self
            .logic
            .plugin
            .as_ref()
            .filter(|plugin| plugin.reconciler.description().finalizes)
        {
            plan.extend(
                plugin
                    .reconciler
                    .finalize(&with_args(request, plugin, &context)?)
                    .await?,
            );
        }
        Ok(plan)
    }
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
    for plugin in logic.parts.iter().filter_map(|part| part.plugin.as_ref()) {
        kinds.extend(plugin.motif.description().kinds.iter().cloned());
        if !plugin.placement.get("secretStore").is_absent() {
            kinds.insert(typed::external_secret_kind());
        }
    }
    kinds.extend(
        logic
            .plugin
            .iter()
            .flat_map(|plugin| plugin.reconciler.description().kinds.iter().cloned()),
    );
    kinds
}
