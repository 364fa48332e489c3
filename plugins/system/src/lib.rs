//! Reconciles a `System` into its environments, and a `ResourceInstance` through its type's motif.
//!
//! It knows no type: names, variables and ExternalSecrets follow from the contracts of the loaded motifs.

mod check;
mod claims;
mod component;
mod environment;
mod instance;
mod spec;
mod types;

use konsort_sdk::prelude::*;

use crate::{environment::Environment, spec::Spec, types::Types};

const API_VERSION: &str = "konsort.dev/v1alpha1";
const SYSTEM: Kind = Kind::new(API_VERSION, "System");
const RESOURCE_INSTANCE: Kind = Kind::new(API_VERSION, "ResourceInstance");
const EXTERNAL_SECRET: Kind = Kind::new("external-secrets.io/v1", "ExternalSecret");
const NAME_LABEL: &str = "app.kubernetes.io/name";
const SYSTEM_LABEL: &str = "app.kubernetes.io/part-of";
const COMPONENT_LABEL: &str = "konsort.dev/component";
const ENVIRONMENT_LABEL: &str = "konsort.dev/environment";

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

        let (mut plan, mut reports) = (Plan::new(), Vec::new());
        for name in spec.environments.keys() {
            let (own, report) = Environment {
                request,
                spec: &spec,
                types: &types,
                name,
            }
            .plan()?;
            plan = plan.and(own);
            reports.push(report);
        }
        // A list, since a merge patch would leave a removed key of a map behind.
        Ok(plan.status(json!({"environments": reports})))
    }
}

export_reconciler!(Systems);
