//! The two sorts of plugin.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    about::About,
    error::Result,
    plan::Plan,
    request::{MotifRequest, Request},
};

/// A reusable piece of a plan. The type's fields are the motif's inputs.
pub trait Motif: DeserializeOwned + JsonSchema {
    /// Its name, the kinds that it makes, and for a resource type its contract.
    fn about() -> About;

    /// The objects of one instance.
    fn render(&self, request: &MotifRequest) -> Result<Plan>;
}

/// Decides what should exist for a CR. The type's fields are the Katalog's `args`.
///
/// Every call runs in a fresh instance, so state belongs in the CR's status or in its children.
pub trait Reconciler: DeserializeOwned + JsonSchema {
    /// The CR's `spec`.
    type Spec: DeserializeOwned;

    /// Its name, and whether it [finalizes](About::finalizes).
    fn about() -> About;

    /// Everything that should exist. Children that the plan does not list are pruned.
    fn reconcile(&self, request: &Request<Self::Spec>) -> Result<Plan>;

    /// Cleans up after a deleted CR, which goes once this returns a plan that is not [awaiting](Plan::awaiting).
    fn finalize(&self, request: &Request<Self::Spec>) -> Result<Plan> {
        let _ = request;
        Ok(Plan::new())
    }
}
