//! An item's `patch`.

use konsort_domain::{Failure, Manifest};
use serde_json::Value;

/// Patches an object. Its identity must stay, since that is what has passed the namespace guards.
pub(crate) fn apply_patch(object: &mut Value, patch: &Value) -> Result<(), Failure> {
    let id = object.id();
    merge(object, patch);

    if object.id() != id {
        return Err(Failure::permanent(
            "a patch cannot change the kind, name or namespace",
        ));
    }
    Ok(())
}

/// Like a JSON merge patch, except that a list whose items all have a `name` merges by it.
fn merge(target: &mut Value, patch: &Value) {
    let is_named =
        |items: &[Value]| !items.is_empty() && items.iter().all(|item| item["name"].is_string());
    match (target, patch) {
        (target, Value::Object(changes)) => {
            let map = target.map_at(&[]);
            for (key, change) in changes {
                if change.is_null() {
                    map.remove(key);
                } else {
                    merge(map.entry(key).or_insert(Value::Null), change);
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
                    Some(item) => merge(item, change),
                    None => items.push(change.clone()),
                }
            }
        }
        (target, _) => target.clone_from(patch),
    }
}
