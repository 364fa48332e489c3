//! The rules that every typed resource follows, for the host and for plugins alike.
//!
//! A type declares a [`Contract`]. Its Secret's name, its users' variables and the ExternalSecret of
//! an external instance all follow from that, so a new type needs no code here.

mod contract;
mod error;
mod external;
mod label;
mod names;
mod quantity;
mod variables;

pub use contract::{Contract, Variable};
pub use error::Error;
pub use external::{External, Remote, SecretStore};
pub use label::{container_name, label_value};
pub use names::{check_name, instance_name, secret_name};
pub use quantity::parse_bytes;
pub use variables::{Injected, Used, injected};
