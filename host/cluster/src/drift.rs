//! Says which fields of a child someone else has changed, from `managedFields`. It never quotes a value.

use std::collections::{BTreeMap, BTreeSet};

use konsort_domain::Manifest;
use serde_json::Value;

use crate::managed_fields::{is_by_hand, is_ours, is_vacant, list_item, owned_part};

/// How many of one manager's fields are named.
const MAX_FIELDS: usize = 8;

/// A manager's name, and its fields at the place that a walk has reached.
type Fields<'a> = (&'a str, &'a Value);

/// The paths that are about to be undone, by their manager. Kubernetes does not record who removed a field.
#[derive(Default)]
struct Drift<'a>(BTreeMap<Option<&'a str>, BTreeSet<String>>);

/// Describes what applying `desired` undoes, if that is anything.
///
/// With `has_same_plan`, all of `desired` was applied before, so a field that is not ours was taken or removed.
pub(crate) fn describe(live: &Value, desired: &Value, has_same_plan: bool) -> Option<String> {
    let entries = live["metadata"]["managedFields"].items();
    let mut drift = Drift::default();
    if has_same_plan {
        let ours = entries
            .iter()
            .find(|entry| is_ours(entry))
            .map(|entry| &entry["fieldsV1"]);
        let others = entries.iter().filter(|entry| !is_ours(entry));
        let others: Vec<_> = others
            .map(|entry| (entry["manager"].text(), &entry["fieldsV1"]))
            .collect();
        drift.find_lost("", &owned_part(desired), ours, &others);
    }
    for entry in entries.iter().filter(|entry| is_by_hand(entry)) {
        drift.add_all("", (entry["manager"].text(), &entry["fieldsV1"]));
    }

    let parts: Vec<_> = drift
        .0
        .into_iter()
        .map(|(manager, paths)| sentence(manager, &paths))
        .collect();
    (!parts.is_empty()).then(|| parts.join("; "))
}

fn sentence(manager: Option<&str>, paths: &BTreeSet<String>) -> String {
    let named: Vec<_> = paths
        .iter()
        .take(MAX_FIELDS)
        .map(|path| path.trim_start_matches('.'))
        .collect();
    let mut fields = named.join(", ");
    if paths.len() > MAX_FIELDS {
        fields += &format!(" and {} more", paths.len() - MAX_FIELDS);
    }
    match manager {
        Some(manager) => format!("{manager} changed {fields}"),
        None => format!("someone removed {fields}"),
    }
}

impl<'a> Drift<'a> {
    fn add(&mut self, manager: Option<&'a str>, path: &str) {
        self.0.entry(manager).or_default().insert(path.into());
    }

    /// Notes each part of `desired` that is no longer among `ours`.
    fn find_lost(
        &mut self,
        path: &str,
        desired: &Value,
        ours: Option<&Value>,
        others: &[Fields<'a>],
    ) {
        let is_leaf = |fields: &Value| fields.as_object().is_none_or(|members| members.is_empty());
        if is_vacant(desired) || ours.is_some_and(is_leaf) {
            return;
        }
        if ours.is_none() && others.iter().all(|(_, fields)| is_leaf(fields)) {
            self.add(others.first().map(|&(manager, _)| manager), path);
            return;
        }

        match desired {
            Value::Object(map) => {
                for (key, value) in map {
                    let member = format!("f:{key}");
                    let below: Vec<_> = others
                        .iter()
                        .filter_map(|&(name, fields)| Some((name, fields.get(&member)?)))
                        .collect();
                    self.find_lost(
                        &format!("{path}.{key}"),
                        value,
                        ours.and_then(|ours| ours.get(&member)),
                        &below,
                    );
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    let own = ours.and_then(|ours| list_item(ours, item));
                    let below: Vec<_> = others
                        .iter()
                        .filter_map(|&(name, fields)| Some((name, list_item(fields, item)?)))
                        .collect();
                    let step = match own.or(below.first().map(|&(_, found)| found)) {
                        Some((member, _)) => step_of(member),
                        None => format!("[{index}]"),
                    };
                    let below: Vec<_> = below
                        .into_iter()
                        .map(|(name, (_, fields))| (name, fields))
                        .collect();
                    self.find_lost(
                        &format!("{path}{step}"),
                        item,
                        own.map(|(_, fields)| fields),
                        &below,
                    );
                }
            }
            _ => {}
        }
    }

    /// Notes every field of one manager. What it added whole, such as a list's item, counts as one.
    fn add_all(&mut self, path: &str, (manager, fields): Fields<'a>) {
        let members = fields.as_object().into_iter().flatten();
        let is_new_item = path.ends_with(']') && fields.get(".").is_some();
        let below: Vec<_> = members.filter(|(member, _)| *member != ".").collect();
        if below.is_empty() || is_new_item {
            self.add(Some(manager), path);
            return;
        }
        for (member, fields) in below {
            self.add_all(&format!("{path}{}", step_of(member)), (manager, fields));
        }
    }
}

/// One member of `fieldsV1` as a step of a path: `f:spec` is `.spec`, and `k:{"name":"web"}` is `[name=web]`.
fn step_of(member: &str) -> String {
    if let Some(field) = member.strip_prefix("f:") {
        return format!(".{field}");
    }
    let key: Value = member
        .get(2..)
        .and_then(|json| json.parse().ok())
        .unwrap_or_default();
    let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    match key.as_object() {
        Some(parts) => {
            let pairs: Vec<_> = parts
                .iter()
                .map(|(name, part)| format!("{name}={}", plain(part)))
                .collect();
            format!("[{}]", pairs.join(","))
        }
        None => format!("[{}]", plain(&key)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const WEB: &str = r#"k:{"name":"web"}"#;

    fn described(ours: Value, manager: &str, theirs: Value) -> Option<String> {
        let desired =
            json!({"spec": {"replicas": 2, "containers": [{"name": "web", "image": "web:1"}]}});
        let entries = json!([
            {"manager": "konsort", "operation": "Apply", "fieldsV1": {"f:spec": ours}},
            {"manager": manager, "operation": "Update", "fieldsV1": {"f:spec": theirs}},
        ]);
        describe(
            &json!({"metadata": {"managedFields": entries}}),
            &desired,
            true,
        )
    }

    #[test]
    fn a_taken_field_is_named_with_its_manager_and_a_removed_one_without() {
        let ours = json!({"f:containers": {WEB: {"f:name": {}}}});
        let theirs = json!({"f:containers": {WEB: {"f:image": {}}}, "f:paused": {}});
        assert_eq!(
            described(ours, "image-updater", theirs).unwrap(),
            "someone removed spec.replicas; image-updater changed spec.containers[name=web].image",
        );
    }

    #[test]
    fn what_a_person_added_is_drift_and_what_a_controller_added_is_not() {
        let ours = json!({"f:replicas": {}, "f:containers": {WEB: {"f:name": {}, "f:image": {}}}});
        let added = json!({"f:containers": {r#"k:{"name":"debug"}"#: {".": {}, "f:name": {}, "f:image": {}}}});
        assert_eq!(
            described(ours.clone(), "kubectl-edit", added.clone()).unwrap(),
            "kubectl-edit changed spec.containers[name=debug]",
        );
        assert_eq!(described(ours, "mesh", added), None);
    }
}
