//! Names from earlier releases.

#![allow(deprecated, missing_docs)]

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::SystemTime,
};

use konsort_cluster::{Api, Settings};
use konsort_domain::Failure;
use serde_json::Value;

use crate::operator::Operator;

#[doc(hidden)]
#[deprecated(note = "use `konsort_revision::Attempt`")]
pub type Attempt = konsort_revision::Attempt;

#[doc(hidden)]
#[deprecated(note = "use `konsort_revision::Loader`")]
pub type Loader = konsort_revision::Loader;

#[doc(hidden)]
#[deprecated(note = "use `konsort_revision::Program`")]
pub type Program = konsort_revision::Program;

#[doc(hidden)]
#[deprecated(note = "use `konsort_revision::Revision`")]
pub type Revision = konsort_revision::Revision;

#[doc(hidden)]
#[deprecated(note = "use `konsort_controller::Controller`")]
pub type Runner = konsort_controller::Controller;

#[doc(hidden)]
#[deprecated(note = "use `konsort_controller::Trial`")]
pub type Trial = konsort_controller::Trial;

#[doc(hidden)]
#[deprecated(note = "use `konsort_offline`")]
pub mod offline {
    pub use konsort_offline::{World, rendered};
}

#[doc(hidden)]
#[deprecated(note = "use `konsort_offline::simulate`")]
pub mod simulate {
    pub use konsort_offline::simulate::{Run, Write, run};
}

#[doc(hidden)]
#[deprecated(note = "use `konsort_revision::rights`")]
pub mod rights {
    pub use konsort_revision::rights::{Right, Rights, Scope, Setting};
}

#[doc(hidden)]
#[deprecated(note = "use `konsort_controller::entry_state`")]
pub mod vitals {
    pub use konsort_controller::entry_state::{health, metrics, of, timestamp};
}

#[doc(hidden)]
#[deprecated(note = "use `konsort_webhooks`")]
pub mod webhooks {
    pub use konsort_domain::marks::{
        cluster_wide_name as configuration_name, webhook_secret_name as secret_name,
    };
    pub use konsort_webhooks::{Certificate, Hook, Settings};
}

#[doc(hidden)]
#[deprecated(note = "use `konsort_controller::diff`")]
pub async fn diff(
    api: Api,
    settings: Settings,
    records_namespace: &str,
    revision: &Revision,
    drafts: &[Value],
) -> Result<Vec<Trial>, Failure> {
    konsort_controller::diff(api, settings, records_namespace, revision, drafts).await
}

#[doc(hidden)]
#[deprecated(note = "use `konsort_deploy::install_definitions`")]
pub async fn install_definitions(
    api: &Api,
    loader: &Loader,
    revision: &Revision,
) -> Result<(), Failure> {
    konsort_deploy::install_definitions(api, loader, revision).await
}

#[doc(hidden)]
#[deprecated(note = "use `konsort_deploy::install_samples`")]
pub async fn install_samples(
    api: &Api,
    loader: &Loader,
    revision: &Revision,
) -> Result<(), Failure> {
    konsort_deploy::install_samples(api, loader, revision).await
}

#[doc(hidden)]
#[deprecated(note = "use `konsort_delivery::Refused`")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub entry: Option<String>,
    pub digest: String,
    pub serving: String,
    pub step: &'static str,
    pub reason: String,
}

#[doc(hidden)]
#[deprecated(note = "use `konsort_delivery::Swap`")]
#[derive(Clone, Debug)]
pub struct Swap {
    pub at: SystemTime,
    pub entry: Option<String>,
    pub digest: String,
    pub plugins: Vec<(String, String)>,
    pub refused: Option<(&'static str, String)>,
}

#[doc(hidden)]
#[deprecated(note = "use `konsort_delivery::History`")]
#[derive(Clone, Debug, Default)]
pub struct RolloutView {
    pub refusal: Option<Refusal>,
    pub canaries: BTreeMap<String, String>,
    pub promotions: u64,
    pub refusals: BTreeMap<&'static str, u64>,
    pub since: Option<SystemTime>,
    pub history: VecDeque<Swap>,
}

impl Operator {
    #[doc(hidden)]
    #[deprecated(note = "use `controller`")]
    pub fn runner(&self, name: &str) -> Option<Arc<Runner>> {
        self.controller(name)
    }

    #[doc(hidden)]
    #[deprecated(note = "use `history`")]
    pub fn rollout(&self) -> RolloutView {
        let history = self.history();
        let refusal = history.refused.map(|refused| Refusal {
            entry: refused.refusal.entry,
            digest: refused.refusal.digest,
            serving: refused.serving,
            step: refused.refusal.stage.as_str(),
            reason: refused.refusal.reason,
        });
        let swaps = history.swaps.into_iter().map(|swap| Swap {
            at: swap.at,
            entry: swap.entry,
            digest: swap.digest,
            plugins: swap.plugins,
            refused: swap.refused.map(|(stage, reason)| (stage.as_str(), reason)),
        });
        let refusals = history
            .refusals
            .into_iter()
            .map(|(stage, count)| (stage.as_str(), count));
        RolloutView {
            refusal,
            canaries: history.candidates,
            promotions: history.promotions,
            refusals: refusals.collect(),
            since: history.since,
            history: swaps.collect(),
        }
    }
}
