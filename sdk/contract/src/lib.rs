//! The rules that every typed resource follows, for the host and for plugins alike.
//!
//! A type declares a [`Contract`]. Its Secret's name, its users' variables and the ExternalSecret of
//! an external instance all follow from that, so a new type needs no code here.
//!
//! Both sides also judge here whether an object works: see [`readiness()`].

pub mod annotations;
pub mod archive;
mod backup;
mod contract;
mod env;
mod error;
mod external;
mod label;
mod names;
mod quantity;
mod readiness;
mod variables;

/// In a plugin's JSON Schema: kinds that it plans only if this input is set, or at the root, only for some CRs.
///
/// The host neither watches those kinds nor needs rights for them until then.
pub const OCCASIONAL_KINDS: &str = "x-konsort-kinds";

pub use backup::{BackupRequest, BackupState, BackupStatus};
pub use contract::{Contract, Variable};
pub use env::order_by_references;
pub use error::Error;
pub use external::{External, Remote, SecretStore};
pub use label::{container_name, label_value};
pub use names::{check_name, instance_name, secret_name};
pub use quantity::parse_bytes;
pub use readiness::{READINESS_SPEC_KEYS, Readiness, is_rolled_out, is_status_stale, readiness};
pub use variables::{Injected, Used, injected};
