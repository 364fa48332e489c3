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
    names::{EXTERNAL_SECRET, HTTP_ROUTE, RESOURCE_INSTANCE},
    spec::Spec,
    types::Types,
};

/// Few Systems expose a component, so a host needs no rights for that until one does.
const OCCASIONAL: [Kind; 1] = [HTTP_ROUTE];

#[derive(Deserialize, JsonSchema)]
#[schemars(transform = Kind::only_if_set(&OCCASIONAL))]
struct Systems {}

impl Reconciler for Systems {
    type Spec = Value;

    fn about() -> About {
        let kinds = [
            Kind::NAMESPACE,
            Kind::DEPLOYMENT,
            Kind::SERVICE,
            Kind::SECRET,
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

        let (spec, ignored) = Spec::read(&request.spec)?;
        check::system(&request.name, &spec, &types)?;
        claims::check(request, &spec)?;

        let mut plan = Plan::new();
        if !ignored.is_empty() {
            plan = plan.warning(
                "KeysIgnored",
                format!(
                    "these keys are for other tools, and have no effect: {}",
                    ignored.join(", ")
                ),
            );
        }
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
