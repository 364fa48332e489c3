//! The resource types that the host has loaded.

use std::collections::BTreeMap;

use konsort_sdk::prelude::*;

pub struct Types(BTreeMap<String, Contract>);

impl Types {
    pub fn loaded(request: &Request<Value>) -> Self {
        Self(
            request
                .motifs()
                .into_iter()
                .filter_map(|motif| Some((motif.name, motif.contract?)))
                .collect(),
        )
    }

    pub fn contract(&self, name: &str) -> Result<&Contract> {
        self.0.get(name).ok_or_else(|| {
            let known = self.0.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            Error::permanent(match name {
                "redis" | "valkey" => format!("`{name}` is a product, and not a type: write `type: cache`"),
                _ => format!(
                    "unknown type `{name}`; the loaded types are {known}. To add one, write a motif with a contract \
                     (`konsort plugin new {name} --kind motif`), and put {name}.wasm in the folder of `--plugins`"
                ),
            })
        })
    }
}
