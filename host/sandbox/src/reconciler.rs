//! A component as a [`Reconciler`].

use std::sync::Arc;

use async_trait::async_trait;
use konsort_domain::{
    Description, Failure, FailureClass, Manifest, Motif, Permit, Plan, Reconciler, Request,
};
use tokio::sync::Semaphore;

use crate::{
    Error, Plugin,
    bindings::{ReconcilerPre, types as wit},
    call::State,
    capabilities::{Access, Capabilities},
    check::Bounds,
    convert::{NO_EXTENSIONS, rests_on_progress},
    engine::RECONCILER_SLOTS,
};

pub(crate) struct WasmReconciler {
    plugin: Arc<Plugin>,
    pre: ReconcilerPre<State>,
    access: Arc<Access>,
    description: Description,
    /// One plugin's share of the slots, so that it cannot hold them all.
    share: Semaphore,
}

impl WasmReconciler {
    pub fn new(
        pre: ReconcilerPre<State>,
        plugin: Arc<Plugin>,
        permit: Permit,
        motifs: Vec<Arc<dyn Motif>>,
    ) -> Result<Self, Error> {
        let mut description = plugin.description.clone();
        description.kinds = permit
            .managed
            .iter()
            .chain(motifs.iter().flat_map(|motif| &motif.description().kinds))
            .cloned()
            .collect();
        description.motifs = motifs
            .iter()
            .map(|motif| motif.description().clone())
            .collect();
        let access = Arc::new(Access::open(permit, motifs)?);
        Ok(Self {
            plugin,
            pre,
            access,
            description,
            share: Semaphore::new(RECONCILER_SLOTS as usize / 3),
        })
    }

    async fn plan(&self, request: &Request, finalizing: bool) -> Result<Plan, Failure> {
        let (permit, name) = (
            &self.access.permit,
            format!("the plugin {}", self.description.name),
        );
        let asked = wit::Request {
            custom_resource: request.resource.to_string(),
            args: request.args.to_string(),
            children: request
                .progress
                .peek()
                .iter()
                .map(|child| child.redacted_json())
                .collect(),
            now_ms: request.now.as_millisecond().unsigned_abs(),
            mode: request.mode.into(),
            extensions: NO_EXTENSIONS.into(),
        };
        let (planned, used) = {
            let _share = self.share.acquire().await;
            let mut call = self
                .plugin
                .runtime
                .begin(
                    &name,
                    permit.limits,
                    Some(Capabilities::new(self.access.clone(), request.clone())),
                )
                .await;
            let planned = call.run(async |store| {
                let instance = self.pre.instantiate_async(&mut *store).await?;
                let planner = instance.konsort_plugin_planner();
                if finalizing {
                    planner.call_finalize(store, &asked).await
                } else {
                    planner.call_reconcile(store, &asked).await
                }
            });
            (
                planned.await,
                call.store
                    .data_mut()
                    .capabilities
                    .take()
                    .map(|capabilities| capabilities.used)
                    .unwrap_or_default(),
            )
        };
        // Whatever it made of the refusal, that is not what it would plan when live.
        if used.wanted_http {
            return Err(Failure::new(
                FailureClass::Gated,
                format!("{name} needs HTTP, which only a live run has"),
            ));
        }
        let bounds = Bounds {
            kinds: &[permit.managed.as_slice(), &used.motif_kinds].concat(),
            kinds_hint: "`managedResources`",
            home: request.resource.namespace(),
            namespaces: Some(&permit.grants.namespaces),
            children: request.progress.peek(),
            reader: &*request.reader,
        };
        let planned = planned??;
        if rests_on_progress(&planned) {
            request.progress.note_read();
        }
        let mut plan = bounds.admit(&name, planned).await?;
        plan.objects
            .iter_mut()
            .for_each(|planned| planned.adopt = used.adoptions.contains(&planned.id()));
        Ok(plan)
    }
}

#[async_trait]
impl Reconciler for WasmReconciler {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn reconcile(&self, request: &Request) -> Result<Plan, Failure> {
        self.plan(request, false).await
    }

    async fn finalize(&self, request: &Request) -> Result<Plan, Failure> {
        self.plan(request, true).await
    }
}
