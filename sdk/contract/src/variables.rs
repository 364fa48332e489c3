//! The variables that a workload gets from the resources it uses.

use serde_json::{Value, json};

use crate::{
    contract::Contract,
    error::Error,
    names::{instance_name, secret_name},
};

/// A resource that a workload uses.
#[derive(Clone, Copy, Debug)]
pub struct Used<'a> {
    /// The resource's name.
    pub name: &'a str,
    /// Its type's name.
    pub kind: &'a str,
    /// Its type's contract.
    pub contract: &'a Contract,
}

/// A variable whose value is a key of a connection Secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Injected {
    /// The variable's name, with any prefix.
    pub name: String,
    /// The resource that it comes from.
    pub resource: String,
    /// The Secret's name.
    pub secret: String,
    /// The key in that Secret.
    pub key: String,
}

impl Injected {
    /// This variable as an item of a container's `env`.
    pub fn to_env(&self) -> Value {
        json!({"name": self.name, "valueFrom": {"secretKeyRef": {"name": self.secret, "key": self.key}}})
    }
}

/// The variables for `uses`, in order. Where a type is used twice, its variables all get a prefix.
///
/// `own` are the names that the workload sets itself; none may equal an injected one.
pub fn injected(system: &str, uses: &[Used<'_>], own: &[&str]) -> Result<Vec<Injected>, Error> {
    let mut all: Vec<Injected> = Vec::new();
    for used in uses {
        let of_its_type = uses.iter().filter(|other| other.kind == used.kind).count();
        let prefix = if of_its_type == 1 {
            String::new()
        } else {
            format!("{}_", used.name.to_ascii_uppercase().replace('-', "_"))
        };

        for variable in &used.contract.variables {
            let name = format!("{prefix}{}", variable.name);
            if let Some(earlier) = all.iter().find(|other| other.name == name) {
                return Err(Error::VariableTaken {
                    variable: name,
                    resource: earlier.resource.clone(),
                });
            }

            if own.contains(&name.as_str()) {
                return Err(Error::VariableTaken {
                    variable: name,
                    resource: used.name.into(),
                });
            }

            let secret = secret_name(&instance_name(system, used.name));
            all.push(Injected {
                name,
                resource: used.name.into(),
                secret,
                key: variable.key.clone(),
            });
        }
    }

    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_type_used_twice_gets_prefixes() {
        let sql = Contract::new(&["uri"], &[("DB", "uri")]);
        let kv = Contract::new(&["url"], &[("KV", "url")]);
        let uses = [
            Used {
                name: "order-log",
                kind: "database",
                contract: &sql,
            },
            Used {
                name: "hot",
                kind: "cache",
                contract: &kv,
            },
            Used {
                name: "users",
                kind: "database",
                contract: &sql,
            },
        ];

        let all = injected("shop", &uses, &["DB"]).unwrap();
        let found: Vec<_> = all
            .iter()
            .map(|v| (v.name.as_str(), v.secret.as_str()))
            .collect();

        assert_eq!(
            found,
            [
                ("ORDER_LOG_DB", "shop-order-log-app"),
                ("KV", "shop-hot-app"),
                ("USERS_DB", "shop-users-app")
            ]
        );

        assert_eq!(
            injected("shop", &uses, &["USERS_DB"]),
            Err(Error::VariableTaken {
                variable: "USERS_DB".into(),
                resource: "users".into()
            })
        );
    }
}
