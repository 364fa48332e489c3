//! Takes away a default that a changed plan has made invalid.
//!
//! The server fills in `rollingUpdate` for a Deployment. Nobody owns that field, so no apply removes it,
//! and `type: Recreate` is then refused for ever.

use konsort_domain::Manifest;
use serde_json::{Value, json};

/// The merge patch that removes the refused fields, and sets what stands beside them as `desired` has it.
///
/// Only a field that the plan does not set, and that no manager owns, is removed.
pub(super) fn removal<'a>(
    live: &Value,
    desired: &Value,
    refused: impl Iterator<Item = &'a str>,
) -> Option<Value> {
    let mut patch = json!({});
    for field in refused {
        let path: Vec<_> = field.split('.').collect();
        let Some((key, parents)) = path.split_last() else {
            continue;
        };
        let Some(siblings) = desired
            .at(parents)
            .as_object()
            .filter(|_| parents.len() > 1)
        else {
            continue;
        };
        if siblings.contains_key(*key) || live.at(&path).is_null() || is_owned(live, &path) {
            continue;
        }

        let scalars = siblings
            .iter()
            .filter(|(_, value)| !value.is_object() && !value.is_array());
        let parent = patch.map_at(parents);
        parent.extend(scalars.map(|(key, value)| (key.clone(), value.clone())));
        parent.insert((*key).into(), Value::Null);
    }

    if patch == json!({}) {
        return None;
    }
    patch["metadata"] = json!({"resourceVersion": live["metadata"]["resourceVersion"]});
    Some(patch)
}

fn is_owned(live: &Value, path: &[&str]) -> bool {
    live["metadata"]["managedFields"]
        .items()
        .iter()
        .any(|entry| {
            let fields = path.iter().fold(&entry["fieldsV1"], |fields, key| {
                &fields[format!("f:{key}")]
            });
            !fields.is_null()
        })
}
