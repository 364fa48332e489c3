//! Finds hand edits from `managedFields`, with no comparison of values.
//!
//! Whoever changes or removes a field takes it from our entry. So an object is as we applied it if our
//! entry still covers all that we sent. Server defaults, `0.5` stored as `500m`, and other controllers'
//! fields then never look like drift.

use konsort_domain::{Manifest, marks::FIELD_MANAGER};
use serde_json::Value;

/// Our own entry in `managedFields`.
pub(crate) fn own_entry(managers: &Value) -> Option<&Value> {
    managers.items().iter().find(|entry| is_ours(entry))
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply" && entry["subresource"].is_null()
}

/// Whether an entry is a person's edit, or what Orkestra left. `kubectl rollout restart` stays.
pub(crate) fn is_by_hand(entry: &Value) -> bool {
    let manager = entry["manager"].text();
    let is_tool = manager.starts_with("kubectl")
        || ["k9s", "orkestra-runtime", "before-first-apply"].contains(&manager);
    is_tool && manager != "kubectl-rollout" && entry["subresource"].is_null()
}

/// Whether an entry is anyone else's direct change to the spec.
pub(super) fn touches_spec(entry: &Value) -> bool {
    let is_direct = entry["operation"] == "Update" && entry["subresource"].is_null();
    is_direct && entry["manager"] != "kubectl-rollout" && entry["fieldsV1"].get("f:spec").is_some()
}

/// `managedFields` with the chosen entries folded into ours, so that our next apply removes what they added.
pub(super) fn absorb(live: &Value, is_chosen: impl Fn(&Value) -> bool) -> Option<Vec<Value>> {
    let all = live["metadata"]["managedFields"].items();
    let (taken, mut kept): (Vec<_>, Vec<_>) =
        all.iter().cloned().partition(|entry| is_ours(entry) || is_chosen(entry));
    let mut ours = taken.iter().find(|entry| !is_ours(entry))?.clone();
    (ours["manager"], ours["operation"], ours["apiVersion"]) =
        (FIELD_MANAGER.into(), "Apply".into(), live["apiVersion"].clone());
    taken.iter().for_each(|entry| konsort_domain::merge_patch(&mut ours["fieldsV1"], &entry["fieldsV1"]));
    kept.push(ours);
    Some(kept)
}

/// Whether `fields`, in the `fieldsV1` format, holds every field of `desired`.
pub(super) fn covers(fields: &Value, desired: &Value) -> bool {
    let metadata = desired["metadata"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "name" && *key != "namespace");
    let body = desired
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !["apiVersion", "kind", "metadata", "status"].contains(&key.as_str()));
    let in_metadata = metadata.map(|(key, value)| (&fields["f:metadata"], key, value));
    in_metadata
        .chain(body.map(|(key, value)| (fields, key, value)))
        .all(|(fields, key, value)| holds(fields.get(format!("f:{key}")), value))
}

fn holds(fields: Option<&Value>, value: &Value) -> bool {
    let Some(members) = fields.and_then(Value::as_object) else { return is_vacant(value) };
    match value {
        // A scalar, or a list or map that is owned as one piece.
        _ if members.is_empty() => true,
        Value::Object(map) => map.iter().all(|(key, value)| holds(members.get(&format!("f:{key}")), value)),
        Value::Array(items) => {
            let keyed: Vec<(Value, _)> = members
                .iter()
                .filter_map(|(key, fields)| Some((serde_json::from_str(key.get(2..)?).ok()?, fields)))
                .collect();
            items.iter().all(|item| {
                // The server fills a key's default, such as a port's protocol, where the item has none.
                let has_key = |key: &Value| {
                    key.as_object().map_or(key == item, |parts| {
                        parts.iter().all(|(name, part)| item.get(name).is_none_or(|own| own == part))
                    })
                };
                keyed.iter().any(|(key, fields)| has_key(key) && holds(Some(fields), item))
            })
        }
        _ => true,
    }
}

/// Whether a value has no field that anyone could own.
fn is_vacant(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(is_vacant),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_field_that_was_taken_or_removed_is_drift() {
        let desired = json!({"kind": "Service", "metadata": {"name": "a"}, "spec": {"selector": {"app": "a"}, "ports": [{"port": 80, "name": "web"}]}});
        let port = r#"k:{"port":80,"protocol":"TCP"}"#;
        let intact =
            json!({"f:spec": {"f:selector": {}, "f:ports": {port: {".": {}, "f:port": {}, "f:name": {}}}}});
        assert!(covers(&intact, &desired));
        for pointer in ["/f:spec/f:selector", "/f:spec/f:ports", &format!("/f:spec/f:ports/{port}/f:name")] {
            let (parent, key) = pointer.rsplit_once('/').unwrap();
            let mut edited = intact.clone();
            edited.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(key);
            assert!(!covers(&edited, &desired), "{pointer}");
        }
    }
}
