//! The two admission webhooks.

use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhookConfiguration, ValidatingWebhookConfiguration,
};
use konsort_cluster::Resource;

/// The route of deletion protection and namespace protection.
pub const PROTECT_PATH: &str = "/protect";
/// The route that converts CRs between versions.
pub const CONVERT_PATH: &str = "/convert";

/// One of the two webhooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    /// Defaults and overrides.
    Mutate,
    /// Denials and warnings.
    Validate,
}

impl Hook {
    /// Both, in the order that the API server calls them.
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];

    /// Its route.
    pub fn path(self) -> &'static str {
        match self {
            Self::Mutate => "/mutate",
            Self::Validate => "/validate",
        }
    }

    /// The kind of its configuration.
    pub fn resource(self) -> Resource {
        match self {
            Self::Mutate => Resource::of::<MutatingWebhookConfiguration>(),
            Self::Validate => Resource::of::<ValidatingWebhookConfiguration>(),
        }
    }
}
