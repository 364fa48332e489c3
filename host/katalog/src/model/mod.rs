//! A Katalog after loading: checked, in one dialect, with every template parsed.

mod call;
mod cast;
mod condition;
mod conversion;
pub(crate) mod crd;
mod e2e;
mod entry;
mod gateway;
mod logic;
mod patch;
mod profiles;
mod resource;
mod rollout;
mod selector;
mod serve;
mod simulation;
mod structural;
mod tree;

pub use call::{Call, CallStage, Credential, RemoteCross, SecretKey};
pub use cast::Cast;
pub use condition::{Condition, Conditions, Operator, Subject, Test};
pub use conversion::{Conversion, ConversionPath};
pub use e2e::{Check as E2eCheck, E2e, E2eItem, Moment};
pub use entry::{
    Autoscale, Backoff, Entry, Katalog, Need, Pool, Protection, ReadyMeans, Setup, StatusOptions,
    Target, Wait, Watch, WatchKey,
};
pub use gateway::{Gateway, GatewayToken, Intake, Oidc, StoredToken, TokenSource};
pub use logic::{
    Binding, Cross, Deletion, DeletionLabel, Enrichment, Gate, Logic, Lookup, MotifPlugin,
    MutationRule, NamespaceGuard, Normalize, Part, PluginUse, Requeue, StatusCondition,
    StatusField, ValidationRule,
};
pub use patch::PatchItem;
pub use profiles::{ProfileClass, Profiles};
pub use resource::{
    Block, ForEach, MAX_FOR_EACH, Prerequisite, Resource, ScaleRule, ScaleStep, Scaler,
};
pub use rollout::{Amount, Rollout, Steps};
pub use selector::{LabelRequirement, LabelSelector};
pub use serve::{Destination, Grant, Response, Serve, ServeField, Surface, Verb};
pub use simulation::{Expectation, Expectations, Operation, Simulation, Step};
pub use tree::{Check, FillError, Tree};
