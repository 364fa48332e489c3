//! The labels by which pods are selected.
//!
//! Selectors are immutable, so the labels made here never change for a given object.

use konsort_contract::label_value;
use konsort_domain::{Manifest, marks};
use serde_json::{Value, json};

/// Tells a CR from those of the same name and another kind or namespace.
pub(crate) fn instance(owner: &Value) -> String {
    let id = owner.id();
    label_value(&format!(
        "{}/{}/{}/{}",
        id.name,
        id.kind,
        id.group,
        id.namespace.unwrap_or_default()
    ))
}

/// The labels that select one workload's pods, and no others.
pub(crate) fn of_workload(owner: &Value, workload: &Value) -> Value {
    let name = label_value(&format!(
        "{}.{}",
        workload.name(),
        workload["kind"].text().to_lowercase()
    ));
    json!({marks::INSTANCE: instance(owner), marks::WORKLOAD: name})
}
