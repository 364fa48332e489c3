//! Takes away a default that a changed plan has made invalid.
//!
//! The server fills in `rollingUpdate` for a Deployment. Nobody owns that field, so no apply removes it,
//! and `type: Recreate` is then refused for ever.

use konsort_domain::Manifest;
use serde_json::{Value, json};

use crate::{Cluster, api::Patch, error::Error};

impl Cluster {
    /// Whether the server refuses an apply of `desired` only for defaults, which the host would remove first.
    pub async fn refuses_only_defaults(&self, desired: &Value) -> Result<bool, Error> {
        let (resource, id) = (self.resolve(&desired.kind()).await?, desired.id());
        let api = self.api().dry_run();
        let Err(failed) = api.patch_raw(&resource, &id, Patch::apply(desired)).await else {
            return Ok(false);
        };
        let Some(live) = self.api().get(&resource, &id).await? else {
            return Ok(false);
        };

        let refused: Vec<_> = failed.refused_fields().collect();
        let is_default = |field: &&str| removal(&live, desired, [*field].into_iter()).is_some();
        Ok(!refused.is_empty() && refused.iter().all(is_default))
    }
}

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
