//! The kinds and labels of a System's objects.

use konsort_sdk::Kind;

const API_VERSION: &str = "konsort.dev/v1alpha1";
pub const SYSTEM: Kind = Kind::new(API_VERSION, "System");
pub const RESOURCE_INSTANCE: Kind = Kind::new(API_VERSION, "ResourceInstance");
pub const EXTERNAL_SECRET: Kind = Kind::new("external-secrets.io/v1", "ExternalSecret");
pub const NAME_LABEL: &str = "app.kubernetes.io/name";
pub const SYSTEM_LABEL: &str = "app.kubernetes.io/part-of";
pub const COMPONENT_LABEL: &str = "konsort.dev/component";
pub const ENVIRONMENT_LABEL: &str = "konsort.dev/environment";
pub const HTTP_ROUTE: Kind = Kind::new("gateway.networking.k8s.io/v1", "HTTPRoute");
/// The type of a ResourceInstance that is only a Secret with generated values.
pub const GENERATED_SECRET: &str = "generated-secret";
