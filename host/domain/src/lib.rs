//! Konsort's model. Reconcilers plan; only the host writes.
//!
//! ```text
//! Request ─► Reconciler ─► Plan ─► applier
//! ```
//!
//! The generic reconciler and every plugin turn a [`Request`] into the same [`Plan`], so rendering,
//! diffing and checking a plan need no second code path. This crate does no I/O.

mod assemble;
mod compressed;
mod digest;
mod duration;
mod effects;
mod external_secret;
mod failure;
mod grants;
mod index;
mod kind;
pub mod marks;
mod object;
mod order;
mod outside;
mod path;
mod plan;
mod reconciler;
mod request;
mod schema;
mod secret;
mod slots;
mod standing;

pub use digest::digest;
pub use duration::{InvalidDuration, format_duration, parse_duration};
pub use effects::{
    Effects, Finalizer, GrantedHeader, HostGrant, ObjectPatch, RESOURCE_SCHEMAS, Reach, Tape,
    Unsent,
};
pub use external_secret::{SecretHandover, external_secret_kind};
pub use failure::{Failure, FailureClass};
pub use grants::{Grants, Limits, Permit, matches_pattern};
pub use index::{Index, KeysOf};
pub use kind::{BuiltinKind, Kind, ObjectId};
pub use marks::is_readable;
pub use object::{Manifest, merge_patch};
pub use order::Dependency;
pub use outside::{HttpCall, HttpReply, Outside};
pub use path::tidy;
pub use plan::{Action, Event, MAX_OBJECTS, MAX_PLAN_SIZE, Plan, PlanSize, Planned, Policy};
pub use reconciler::{Description, Instance, Motif, MotifRequest, Reconciler};
pub use request::{Child, Labels, Mode, Progress, Reader, ReadyRule, Request};
pub use schema::Schema;
pub use secret::{Part, SecretData, SecretValue, redact, secret_data};
pub use slots::{InvalidShardCount, ShardCount, Slot, Slots};
pub use standing::{ReadyMeans, Standing};
