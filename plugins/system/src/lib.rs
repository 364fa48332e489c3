//! Reconciles a `System` into its environments, and a `ResourceInstance` through its type's motif.
//!
//! It knows no type: names, variables and ExternalSecrets follow from the contracts of the loaded motifs.

mod check;
mod claims;
mod environment;
mod instance;
mod names;
mod spec;
mod types;

use konsort_sdk::prelude::*;

use crate::{
    environment::Environment,
    names::{EXTERNAL_SECRET, RESOURCE_INSTANCE},
    spec::Spec,
    types::Types,
};

#[derive(Deserialize, JsonSchema)]
struct Systems {}

impl Reconciler for Systems {
    type Spec = Value;

    fn about() -> About {
        let kinds = [
            Kind::NAMESPACE,
            Kind::DEPLOYMENT,
            Kind::SERVICE,
            RESOURCE_INSTANCE,
            EXTERNAL_SECRET,
        ];

        about!("system").makes_all(kinds).renders_motifs()
    }

    fn reconcile(&self, request: &Request<Value>) -> Result<Plan> {
        let types = Types::loaded(request);
        if request.resource()["kind"] == *RESOURCE_INSTANCE.kind {
            return instance::plan(request, &types);
        }

        let spec: Spec = konsort_sdk::parse("spec", &request.spec)?;
        check::system(&request.name, &spec, &types)?;
        claims::check(request, &spec)?;

        let mut plan = Plan::new();
        let mut reports = Vec::new();
        for name in spec.environments.keys() {
            let environment = Environment {
                request,
                spec: &spec,
                types: &types,
                name,
            };
            let (own, report) = environment.plan()?;
            plan = plan.and(own);
            reports.push(report);
        }

        // A list, since a merge patch would leave a removed key of a map behind.
        Ok(plan.status(json!({"environments": reports})))
    }
}

export_reconciler!(Systems);
