//! Finds hand edits from `managedFields`, with no comparison of values.
//!
//! Whoever changes or removes a field takes it from our entry. So an object is as we applied it if our
//! entry still covers all that we sent. Server defaults, `0.5` stored as `500m`, and other controllers'
//! fields then never look like drift.

use konsort_domain::{Manifest, marks::FIELD_MANAGER};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use sha2::{Digest, Sha256};

/// One entry of `managedFields`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Manager<'a> {
    manager: String,
    operation: String,
    subresource: String,
    #[serde(borrow, rename = "fieldsV1")]
    fields: Option<&'a RawValue>,
}

impl Manager<'_> {
    fn of(entry: &Value) -> Self {
        let [manager, operation, subresource] =
            ["manager", "operation", "subresource"].map(|key| entry[key].text().into());
        Self {
            manager,
            operation,
            subresource,
            fields: None,
        }
    }

    fn is_ours(&self) -> bool {
        self.manager == FIELD_MANAGER && self.operation == "Apply" && self.subresource.is_empty()
    }

    fn sets_storage(&self) -> bool {
        let is_other = !self.is_ours() && !self.is_by_hand() && self.subresource.is_empty();
        is_other
            && self
                .fields
                .is_some_and(|fields| fields.get().contains(r#""f:storage""#))
    }

    /// A person's edit, or what Orkestra left. `kubectl rollout restart` stays.
    fn is_by_hand(&self) -> bool {
        let name = self.manager.as_str();
        let is_tool = name.starts_with("kubectl")
            || ["k9s", "orkestra-runtime", "before-first-apply"].contains(&name);
        is_tool && name != "kubectl-rollout" && self.subresource.is_empty()
    }
}

/// What an object's `managedFields` say about our part in it.
pub(crate) struct Ownership {
    pub was_applied: bool,
    pub is_hand_edited: bool,
    pub has_replicas: bool,
    /// Whether another controller has set a claim's size.
    pub is_resized: bool,
    digest: [u8; 32],
    /// Our fields, until they are known to cover what was last applied. They take as much room as the object.
    unchecked: Mutex<Option<Box<str>>>,
}

impl Ownership {
    /// `earlier` is that of the object's last version, if the same plan was applied to both.
    pub fn new(managed_fields: &str, earlier: Option<&Self>) -> Self {
        let managers: Vec<Manager> = serde_json::from_str(managed_fields).unwrap_or_default();
        let own = managers
            .iter()
            .find(|manager| manager.is_ours())
            .and_then(|manager| manager.fields);
        let fields = own.map_or("null", RawValue::get);
        let digest = Sha256::digest(fields).into();
        let is_intact = earlier
            .is_some_and(|earlier| earlier.digest == digest && earlier.unchecked.lock().is_none());

        #[derive(Deserialize)]
        struct Spec {
            #[serde(rename = "f:replicas")]
            replicas: Option<serde::de::IgnoredAny>,
        }
        #[derive(Deserialize)]
        struct Fields {
            #[serde(rename = "f:spec")]
            spec: Spec,
        }
        Self {
            was_applied: own.is_some(),
            is_hand_edited: managers.iter().any(Manager::is_by_hand),
            is_resized: managers.iter().any(Manager::sets_storage),
            has_replicas: fields.contains("f:replicas")
                && serde_json::from_str::<Fields>(fields)
                    .is_ok_and(|own| own.spec.replicas.is_some()),
            digest,
            unchecked: Mutex::new((!is_intact).then(|| fields.into())),
        }
    }

    /// After an apply, the object is as planned by definition.
    pub fn set_intact(&self) {
        *self.unchecked.lock() = None;
    }

    /// Whether all of `applied`, which is what we last sent, is still ours.
    pub fn is_intact(&self, applied: &Value) -> bool {
        let mut unchecked = self.unchecked.lock();
        unchecked
            .take_if(|fields| covers(&serde_json::from_str(fields).unwrap_or_default(), applied));
        unchecked.is_none()
    }
}

pub(crate) fn is_ours(entry: &Value) -> bool {
    Manager::of(entry).is_ours()
}

pub(crate) fn is_by_hand(entry: &Value) -> bool {
    Manager::of(entry).is_by_hand()
}

/// Whether an entry is of one of our own merge patches.
pub(crate) fn is_our_patch(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER
        && entry["operation"] == "Update"
        && entry["subresource"].is_null()
}

/// Whether an entry is anyone else's direct change to the spec.
pub(crate) fn touches_spec(entry: &Value) -> bool {
    let is_direct = entry["operation"] == "Update" && entry["subresource"].is_null();
    // The control plane's fields, such as a claim's volume, could never be removed again.
    let name = entry["manager"].text();
    is_direct
        && name != "kubectl-rollout"
        && !name.starts_with("kube-")
        && entry["fieldsV1"].get("f:spec").is_some()
}

/// `managedFields` with the chosen entries folded into ours, so that our next apply removes what they added.
pub(crate) fn absorb(live: &Value, is_chosen: impl Fn(&Value) -> bool) -> Option<Vec<Value>> {
    let all = live["metadata"]["managedFields"].items();
    let (taken, mut kept): (Vec<_>, Vec<_>) = all
        .iter()
        .cloned()
        .partition(|entry| is_ours(entry) || is_chosen(entry));
    let mut ours = taken.iter().find(|entry| !is_ours(entry))?.clone();
    ours["manager"] = FIELD_MANAGER.into();
    ours["operation"] = "Apply".into();
    ours["apiVersion"] = live["apiVersion"].clone();
    for entry in &taken {
        konsort_domain::merge_patch(&mut ours["fieldsV1"], &entry["fieldsV1"]);
    }
    kept.push(ours);
    Some(kept)
}

/// Whether `fields`, in the `fieldsV1` format, holds every field of `desired`.
fn covers(fields: &Value, desired: &Value) -> bool {
    holds(
        Some(fields).filter(|fields| fields.as_object().is_some_and(|all| !all.is_empty())),
        &owned_part(desired),
    )
}

/// An object without the fields that no manager owns.
pub(crate) fn owned_part(object: &Value) -> Value {
    let mut part = object.clone();
    part.map_at(&[])
        .retain(|key, _| !["apiVersion", "kind", "status"].contains(&key.as_str()));
    part.map_at(&["metadata"])
        .retain(|key, _| !["name", "namespace", "uid"].contains(&key.as_str()));
    part
}

fn holds(fields: Option<&Value>, value: &Value) -> bool {
    let Some(members) = fields.and_then(Value::as_object) else {
        return is_vacant(value);
    };
    match value {
        // A scalar, or a list or map that is owned as one piece.
        _ if members.is_empty() => true,
        Value::Object(map) => map
            .iter()
            .all(|(key, value)| holds(members.get(&format!("f:{key}")), value)),
        Value::Array(items) => {
            let keyed: Vec<_> = members
                .iter()
                .filter_map(|(member, fields)| Some((key_of(member)?, fields)))
                .collect();
            items.iter().all(|item| {
                keyed
                    .iter()
                    .any(|(key, fields)| has_key(item, key) && holds(Some(fields), item))
            })
        }
        _ => true,
    }
}

/// The member of a list's fields that stands for this item, and the item's own fields.
pub(crate) fn list_item<'a>(fields: &'a Value, item: &Value) -> Option<(&'a str, &'a Value)> {
    let mut members = fields.as_object()?.iter();
    let (member, own) =
        members.find(|(member, _)| key_of(member).is_some_and(|key| has_key(item, &key)))?;
    Some((member, own))
}

/// The JSON after `k:` or `v:`.
fn key_of(member: &str) -> Option<Value> {
    member.get(2..)?.parse().ok()
}

fn has_key(item: &Value, key: &Value) -> bool {
    match key.as_object() {
        // The server fills a key's default, such as a port's protocol, where the item has none.
        Some(parts) => parts
            .iter()
            .all(|(name, part)| item.get(name).is_none_or(|own| own == part)),
        None => key == item,
    }
}

/// Whether a value has no field that anyone could own.
pub(crate) fn is_vacant(value: &Value) -> bool {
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
        let desired = json!({
            "kind": "Service",
            "metadata": {"name": "a"},
            "spec": {"selector": {"app": "a"}, "ports": [{"port": 80, "name": "web"}]},
        });
        let port = r#"k:{"port":80,"protocol":"TCP"}"#;
        let intact = json!({"f:spec": {"f:selector": {}, "f:ports": {port: {".": {}, "f:port": {}, "f:name": {}}}}});
        assert!(covers(&intact, &desired));
        for pointer in [
            "/f:spec/f:selector",
            "/f:spec/f:ports",
            &format!("/f:spec/f:ports/{port}/f:name"),
        ] {
            let (parent, key) = pointer.rsplit_once('/').unwrap();
            let mut edited = intact.clone();
            edited
                .pointer_mut(parent)
                .unwrap()
                .as_object_mut()
                .unwrap()
                .remove(key);
            assert!(!covers(&edited, &desired), "{pointer}");
        }
    }
}
