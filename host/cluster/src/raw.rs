//! An object as the server sent it.
//!
//! Every write comes back twice, as its answer and through a watch, and half of its text is `managedFields`.
//! So an object stays text until it is known to be news, and those fields never become a tree.

use std::{borrow::Cow, ops::Range, sync::Arc};

use konsort_domain::Manifest;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{Resource, store};

#[derive(Clone, Debug)]
pub(crate) struct Raw {
    json: String,
    pub name: store::Name,
    pub resource_version: Option<String>,
    /// Where `managedFields` is in the text.
    managers: Option<Range<usize>>,
    /// The items of a list do not say what they are.
    resource: Option<Arc<Resource>>,
}

#[derive(Deserialize)]
struct Outline<'a> {
    #[serde(borrow, default)]
    metadata: Metadata<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    namespace: Option<String>,
    resource_version: Option<String>,
    managed_fields: Option<&'a RawValue>,
}

impl Raw {
    pub fn new(json: String) -> serde_json::Result<Self> {
        let Outline { metadata } = serde_json::from_str(&json)?;
        let managers = metadata.managed_fields.map(RawValue::get).map(|part| {
            let start = part.as_ptr().addr() - json.as_ptr().addr();
            start..start + part.len()
        });
        let (name, resource_version) =
            (store::name(metadata.namespace.as_deref(), &metadata.name), metadata.resource_version);
        Ok(Self { json, name, resource_version, managers, resource: None })
    }

    pub fn of(self, resource: &Arc<Resource>) -> Self {
        Self { resource: Some(resource.clone()), ..self }
    }

    /// Resource versions of one kind are integers that only grow.
    pub fn version(&self) -> Option<u64> {
        self.resource_version.as_deref()?.parse().ok()
    }

    /// `managedFields`, as JSON text.
    pub fn managers(&self) -> &str {
        self.managers.clone().and_then(|range| self.json.get(range)).unwrap_or("[]")
    }

    pub fn whole(&self) -> Value {
        parse(&self.json).unwrap_or_default()
    }

    /// The object as caches hold it. See [`compact`].
    pub fn compact(&self) -> Value {
        let cut = self.managers.as_ref().and_then(|range| {
            Some([self.json.get(..range.start)?, "null", self.json.get(range.end..)?].concat())
        });
        let mut object = parse(cut.as_deref().unwrap_or(&self.json)).unwrap_or_default();
        compact(&mut object);
        self.resource.iter().for_each(|resource| resource.name_kind(&mut object));
        object
    }
}

/// Drops the two bulky parts of metadata.
pub(crate) fn compact(object: &mut Value) {
    let metadata = object.map_at(&["metadata"]);
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    metadata.remove("managedFields");
}

/// Set on an object of which only the outline could be read.
const UNREADABLE: &str = "konsort.dev/unreadable";

/// Whether a watched object is whole. One that is not must never be planned from.
pub fn is_readable(object: &Value) -> bool {
    object.get(UNREADABLE).is_none()
}

/// The server allows deeper nesting than is safe to parse. Such an object gives its outline, so that it
/// can fail by itself, and say so.
pub(crate) fn parse(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str(json).or_else(|_| {
        let parts: std::collections::BTreeMap<String, &serde_json::value::RawValue> =
            serde_json::from_str(json)?;
        let readable = parts
            .into_iter()
            .filter_map(|(key, part)| Some((key, serde_json::from_str::<Value>(part.get()).ok()?)));
        Ok(readable
            .filter(|(key, _)| ["apiVersion", "kind", "metadata", "status"].contains(&key.as_str()))
            .chain([(UNREADABLE.into(), true.into())])
            .collect())
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_objects_own_managed_fields_are_cut() {
        let text =
            r#"{"data": {"managedFields": "é"}, "metadata": {"managedFields": [{"a": "]"}], "name": "n"}}"#;
        let raw = Raw::new(text.into()).unwrap();
        assert_eq!(raw.managers(), r#"[{"a": "]"}]"#);
        assert_eq!(raw.compact(), json!({"data": {"managedFields": "é"}, "metadata": {"name": "n"}}));
    }
}
