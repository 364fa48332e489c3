//! A Katalog after loading: checked, in one dialect, with every template parsed.

mod cast;
mod condition;
pub(crate) mod crd;
mod entry;
mod logic;
mod profiles;
mod resource;
mod rollout;
mod selector;
mod simulation;
mod tree;

pub use cast::Cast;
pub use condition::{Condition, Conditions, Operator, Subject, Test};
pub use entry::{
    Autoscale, Backoff, Entry, Katalog, Need, Pool, ReadyMeans, Setup, StatusOptions, Target, Wait,
    Watch, WatchKey,
};
pub use logic::{
    Binding, Cross, Deletion, Gate, Logic, Lookup, MotifPlugin, MutationRule, NamespaceGuard, Part,
    PluginUse, Requeue, StatusCondition, StatusField, ValidationRule,
};
pub use profiles::{ProfileClass, Profiles};
pub use resource::{
    Block, ForEach, MAX_FOR_EACH, Prerequisite, Resource, ScaleRule, ScaleStep, Scaler,
};
pub use rollout::{Amount, Rollout, Steps};
pub use selector::{LabelRequirement, LabelSelector};
pub use simulation::{Expectation, Expectations, Operation, Simulation, Step};
pub use tree::{Check, FillError, Tree};
