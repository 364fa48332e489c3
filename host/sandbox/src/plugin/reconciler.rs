//! A component as a [`Reconciler`].

use std::sync::Arc;

use async_trait::async_trait;
use konsort_domain::{
    Description, Failure, FailureClass, Manifest, Motif, Permit, Plan, Reach, Reconciler, Request,
    Tape, Unsent,
};
use tokio::sync::Semaphore;

use super::{Plugin, World};
use crate::{
    bindings::{ReconcilerPre, types as wit},
    capabilities::{Access, Capabilities, Usage},
    case::Case,
    check::{Bounds, Scope},
    convert::{NO_EXTENSIONS, PlanExtensions},
    engine::RECONCILER_SLOTS,
    error::Error,
    state::State,
};

impl Plugin {
    /// This plugin as a reconciler that may do what `permit` allows, and render `motifs`.
    pub fn reconciler(
        self: Arc<Self>,
        permit: Permit,
        motifs: Vec<Arc<dyn Motif>>,
    ) -> Result<Arc<dyn Reconciler>, Error> {
        self.reconciler_with(permit, Reach::default(), motifs)
    }

    /// The same, with the grants for what is not its own.
    pub fn reconciler_with(
        self: Arc<Self>,
        permit: Permit,
        reach: Reach,
        motifs: Vec<Arc<dyn Motif>>,
    ) -> Result<Arc<dyn Reconciler>, Error> {
        let World::Reconciler(pre) = &self.world else {
            return Err(Error::WrongWorld {
                found: self.world(),
                wanted: "reconciler",
            });
        };

        let reconciler = WasmReconciler::new(pre.clone(), self, permit, reach, motifs)?;
        Ok(Arc::new(reconciler))
    }
}

/// Which of the guest's functions is called.
#[derive(Clone, Copy)]
enum Export {
    Reconcile,
    Finalize,
}

struct WasmReconciler {
    plugin: Arc<Plugin>,
    pre: ReconcilerPre<State>,
    access: Arc<Access>,
    description: Description,
    /// One plugin's share of the slots, so that it cannot hold them all.
    share: Semaphore,
}

impl WasmReconciler {
    fn new(
        pre: ReconcilerPre<State>,
        plugin: Arc<Plugin>,
        permit: Permit,
        reach: Reach,
        motifs: Vec<Arc<dyn Motif>>,
    ) -> Result<Self, Error> {
        let mut description = plugin.description.clone();
        let occasional = description.occasional_kinds(|_| false);
        description.kinds = permit.managed.clone();
        description.kinds.retain(|kind| !occasional.contains(kind));
        description.motifs = Vec::new();
        for motif in &motifs {
            let motif = motif.description();
            description.kinds.extend(motif.kinds.iter().cloned());
            description.motifs.push(motif.clone());
        }

        let access = Arc::new(Access::open(permit, reach, motifs)?);

        Ok(Self {
            plugin,
            pre,
            access,
            description,
            share: Semaphore::new(RECONCILER_SLOTS as usize / 3),
        })
    }

    /// Plans, and writes the call down if that is asked for.
    async fn plan(&self, request: &Request, export: Export) -> Result<Plan, Failure> {
        let is_recorded = matches!(request.progress.effects().tape, Tape::Recording(_));
        if !is_recorded {
            return self.checked_plan(request, export).await;
        }

        request.progress.effects().tape = Tape::Recording(Case::begin(
            request,
            &self.access.permit,
            &self.access.reach,
        ));
        let result = Box::pin(self.checked_plan(request, export)).await;
        let outcome = Case::outcome(&result, request);
        if let Tape::Recording(case) = &mut request.progress.effects().tape {
            case["outcome"] = outcome;
        }
        result
    }

    async fn checked_plan(&self, request: &Request, export: Export) -> Result<Plan, Failure> {
        let name = format!("the plugin {}", self.description.name);
        let (answer, usage) = self.call(&name, request, export).await;

        // Whatever it made of the refusal, that is not what it would plan when live.
        if let Some(unsent) = usage.unsent {
            let reason = match &unsent {
                Unsent::Read => format!("{name} needs HTTP, which only a live run has"),
                Unsent::Write(request) => {
                    format!("{name} would send {request}, which only a live run may")
                }
            };
            request.progress.effects().unsent = Some(unsent);
            return Err(Failure::new(FailureClass::Gated, reason));
        }

        let planned = answer?;
        let refused =
            |failure: Failure| failure.during(format_args!("the plan of {name} is refused"));
        let extensions = PlanExtensions::of(&planned).map_err(refused)?;
        if let Some(retry) = extensions.retry {
            request.progress.effects().retry_after = Some(retry.delay());
            return Err(retry.failure());
        }
        if !extensions.stateless {
            request.progress.note_read();
        }

        let permit = &self.access.permit;
        let bounds = Bounds {
            kinds: &[permit.managed.as_slice(), &usage.motif_kinds].concat(),
            home: request.resource.namespace(),
            scope: Scope::Reconciler {
                namespaces: &permit.grants.namespaces,
            },
            children: request.progress.peek(),
            reader: &*request.reader,
        };

        let mut plan = bounds.admit(&name, planned).await?;

        if !extensions.patches.is_empty() {
            let patches =
                Box::pin(bounds.admit_patches(&self.access.reach.patch, extensions.patches))
                    .await
                    .map_err(refused)?;
            request.progress.effects().patches.extend(patches);
        }

        for planned in &mut plan.objects {
            planned.adopt = usage.adoptions.contains(&planned.id());
        }

        Ok(plan)
    }

    /// Runs the guest. What it asked of the host counts even if it then failed.
    async fn call(
        &self,
        name: &str,
        request: &Request,
        export: Export,
    ) -> (Result<wit::Plan, Failure>, Usage) {
        let children = request.progress.peek();
        let asked = wit::Request {
            custom_resource: request.resource.to_string(),
            args: request.args.to_string(),
            children: children.iter().map(|child| child.redacted_json()).collect(),
            now_ms: request.now.as_millisecond().unsigned_abs(),
            mode: request.mode.into(),
            extensions: NO_EXTENSIONS.into(),
        };

        let _share = self.share.acquire().await;
        let limits = self.access.permit.limits;
        let capabilities = Capabilities::new(self.access.clone(), request.clone());
        let mut call = self
            .plugin
            .runtime
            .begin(name, limits, Some(capabilities))
            .await;

        let outcome = call
            .run(async |store| {
                let guest = self.pre.instantiate_async(&mut *store).await?;
                let planner = guest.konsort_plugin_planner();
                match export {
                    Export::Reconcile => planner.call_reconcile(store, &asked).await,
                    Export::Finalize => planner.call_finalize(store, &asked).await,
                }
            })
            .await;

        let step = match export {
            Export::Reconcile => "reconcile",
            Export::Finalize => "finalize",
        };
        let outcome = outcome.map_err(|failure| failure.during(step));
        let answer = outcome.and_then(|answer| answer.map_err(Failure::from));

        let usage = match call.store.data_mut().capabilities.take() {
            Some(capabilities) => capabilities.usage,
            None => Usage::default(),
        };

        (answer, usage)
    }
}

#[async_trait]
impl Reconciler for WasmReconciler {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn reconcile(&self, request: &Request) -> Result<Plan, Failure> {
        self.plan(request, Export::Reconcile).await
    }

    async fn finalize(&self, request: &Request) -> Result<Plan, Failure> {
        self.plan(request, Export::Finalize).await
    }
}
