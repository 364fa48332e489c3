//! The rules that every typed resource follows, for the host and for plugins alike.
//!
//! A type declares a [`Contract`]. Its Secret's name, its users' variables and the ExternalSecret of
//! an external instance all follow from that, so a new type needs no code here.

mod external;
mod label;
mod names;
mod quantity;
mod variables;

pub use external::{External, Remote, SecretStore};
pub use label::{container_name, label_value};
pub use names::{check_name, instance_name, secret_name};
pub use quantity::parse_bytes;
use serde::{Deserialize, Serialize};
pub use variables::{Injected, Used, injected};

/// What a resource type promises its users. A released contract never changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contract {
    /// The keys of the connection Secret.
    pub keys: Vec<String>,
    /// The variables that a user gets, in order.
    pub variables: Vec<Variable>,
}

/// An environment variable and the Secret key that feeds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    /// The name, before any prefix.
    pub name: String,
    /// One of the contract's keys.
    pub key: String,
}

impl Contract {
    /// A contract from its keys and its `(variable, key)` pairs.
    pub fn new(keys: &[&str], variables: &[(&str, &str)]) -> Self {
        Self {
            keys: keys.iter().map(|&key| key.into()).collect(),
            variables: variables
                .iter()
                .map(|&(name, key)| Variable {
                    name: name.into(),
                    key: key.into(),
                })
                .collect(),
        }
    }
}

/// A broken rule.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The name is not a lower-case label.
    #[error(
        "the resource name `{0}` must start with a letter, end with a letter or digit, and hold only a-z, 0-9 and `-`"
    )]
    NameSyntax(String),
    /// The name is too long.
    #[error("the resource name `{0}` is longer than 30 characters")]
    NameLength(String),
    /// The name is kept for the platform.
    #[error("the resource name `{0}` is reserved")]
    NameReserved(String),
    /// Two sources give one variable.
    #[error("the variable `{variable}` is already injected by the resource `{resource}`")]
    VariableTaken {
        /// The variable, with its prefix.
        variable: String,
        /// The resource that injects it.
        resource: String,
    },
    /// A store path has a placeholder that does not exist.
    #[error(
        "remote.path `{0}` has an unknown placeholder: use {{system}}, {{env}} or {{resource}}"
    )]
    Placeholder(String),
    /// External Secrets would not accept the interval.
    #[error("remote.refreshInterval `{0}` is not a duration in h, m or s, such as 1h")]
    RefreshInterval(String),
    /// The text is not a size.
    #[error("`{0}` is not a size, such as 512Mi or 5Gi")]
    Size(String),
}
