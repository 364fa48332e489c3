//! An item's `patch`.

use konsort_domain::Manifest;
use serde_json::Value;

/// Like a JSON merge patch, except that a list whose items all have a `name` merges by it.
pub(crate) fn apply_patch(target: &mut Value, patch: &Value) {
    let is_named =
        |items: &[Value]| !items.is_empty() && items.iter().all(|item| item["name"].is_string());
    match (target, patch) {
        (target, Value::Object(changes)) => {
            let map = target.map_at(&[]);
            for (key, change) in changes {
                if change.is_null() {
                    map.remove(key);
                } else {
                    apply_patch(map.entry(key).or_insert(Value::Null), change);
                }
            }
        }
        (Value::Array(items), Value::Array(changes)) if is_named(items) && is_named(changes) => {
            let built = items.len();
            for change in changes {
                // One volume may be mounted twice, so a mount is known by its path too.
                let is_same = |item: &&mut Value| {
                    item["name"] == change["name"]
                        && change
                            .get("mountPath")
                            .is_none_or(|path| item["mountPath"] == *path)
                };
                match items.iter_mut().take(built).find(is_same) {
                    Some(item) => apply_patch(item, change),
                    None => items.push(change.clone()),
                }
            }
        }
        (target, _) => target.clone_from(patch),
    }
}
