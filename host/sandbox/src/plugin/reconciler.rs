//! A component as a [`Reconciler`].

use std::sync::Arc;

use async_trait::async_trait;
use konsort_domain::{
    Description, Failure, FailureClass, Manifest, Motif, Permit, Plan, Reconciler, Request,
};
use tokio::sync::Semaphore;

use super::{Plugin, World};
use crate::{
    bindings::{ReconcilerPre, types as wit},
    capabilities::{Access, Capabilities, Usage},
    check::{Bounds, Scope},
    convert::{NO_EXTENSIONS, rests_on_progress},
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
        let World::Reconciler(pre) = &self.world else {
            return Err(Error::WrongWorld {
                found: self.world(),
                wanted: "reconciler",
            });
        };

        let reconciler = WasmReconciler::new(pre.clone(), self, permit, motifs)?;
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

        let access = Arc::new(Access::open(permit, motifs)?);

        Ok(Self {
            plugin,
            pre,
            access,
            description,
            share: Semaphore::new(RECONCILER_SLOTS as usize / 3),
        })
    }

    async fn plan(&self, request: &Request, export: Export) -> Result<Plan, Failure> {
        let name = format!("the plugin {}", self.description.name);
        let (answer, usage) = self.call(&name, request, export).await;

        // Whatever it made of the refusal, that is not what it would plan when live.
        if usage.wanted_http {
            return Err(Failure::new(
                FailureClass::Gated,
                format!("{name} needs HTTP, which only a live run has"),
            ));
        }

        let planned = answer?;
        if rests_on_progress(&planned) {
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
