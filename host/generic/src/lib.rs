//! The generic reconciler: turns an `operatorBox` and a request into a plan.
//!
//! ```text
//! guards, gates ─► admission ─► objects ─► selectors, patches, Secrets ─► plugin ─► status
//! ```
//!
//! It knows neither kube nor wasmtime: other objects come through the request's reader, and plugins
//! are just [`Reconciler`](konsort_domain::Reconciler)s and [`Motif`](konsort_domain::Motif)s.

mod admission;
mod after;
mod build;
mod call;
mod children;
mod conditions;
mod context;
mod conversion;
mod cross;
mod deletion;
mod draft;
mod enrich;
mod external;
mod for_each;
mod guards;
mod instances;
mod labels;
mod lookup;
mod mutation;
mod normalize;
mod patches;
mod ready_when;
mod reconciler;
mod remote_cross;
mod resources;
mod restart_on;
mod scaler;
mod secrets;
mod selected;
mod selectors;
mod stage;
mod status;
mod status_conditions;
mod typed;
mod unique;
mod validation;

pub use admission::{broken_rules, mutated, violations};
pub use conditions::{holds, is_met};
pub use conversion::convert;
pub use reconciler::Generic;
pub use validation::{BrokenRule, Violations};
