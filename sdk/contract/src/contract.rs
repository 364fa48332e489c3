//! What a resource type promises.

use serde::{Deserialize, Serialize};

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
