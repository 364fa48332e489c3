//! The resource types that the host has loaded.

use std::collections::BTreeMap;

use konsort_sdk::prelude::*;

pub struct Types(BTreeMap<String, Contract>);

impl Types {
    pub fn loaded(request: &Request<Value>) -> Self {
        let mut contracts = BTreeMap::new();
        for motif in request.motifs() {
            if let Some(contract) = motif.contract {
                contracts.insert(motif.name, contract);
            }
        }

        Self(contracts)
    }

    pub fn contract(&self, name: &str) -> Result<&Contract> {
        if let Some(contract) = self.0.get(name) {
            return Ok(contract);
        }

        if matches!(name, "redis" | "valkey") {
            return Err(Error::permanent(format!(
                "`{name}` is a product, and not a type: write `type: cache`"
            )));
        }

        let known: Vec<_> = self.0.keys().map(String::as_str).collect();
        let known = known.join(", ");

        Err(Error::permanent(format!(
            "unknown type `{name}`; the loaded types are {known}. To add one, write a motif with a contract \
             (`konsort plugin new {name} --kind motif`), and put {name}.wasm in the folder of `--plugins`"
        )))
    }
}
