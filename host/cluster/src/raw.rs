//! An object as the server sent it.
//!
//! Every write comes back twice, as its answer and through a watch, and half of its text is `managedFields`.
//! So an object stays text until it is known to be news, and those fields never become a tree.

use std::{borrow::Cow, collections::BTreeMap, ops::Range, sync::Arc};

use konsort_contract::READINESS_SPEC_KEYS;
use konsort_domain::{Child, Manifest, marks::UNREADABLE};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::resource::Resource;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// serde_json refuses anything deeper.
const MAX_DEPTH: usize = 128;

/// An object's key in a cache: a namespace, or nothing, then a slash and a name.
pub(crate) type Name = Box<str>;

pub(crate) fn name(namespace: Option<&str>, name: &str) -> Name {
    [namespace.unwrap_or_default(), name].join("/").into()
}

#[derive(Clone, Debug)]
pub(crate) struct Raw {
    json: String,
    pub name: Name,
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

/// An object without its contents, but for what says whether it is ready.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary<'a> {
    api_version: Value,
    kind: Value,
    metadata: Value,
    #[serde(borrow, default)]
    spec: BTreeMap<&'a str, &'a RawValue>,
    #[serde(default)]
    status: Value,
}

impl From<Summary<'_>> for Value {
    fn from(summary: Summary) -> Self {
        let spec = READINESS_SPEC_KEYS
            .iter()
            .filter_map(|&key| Some((key, summary.spec.get(key)?.get().parse::<Self>().ok()?)));
        let spec = Self::from_iter(spec);
        Self::from_iter([
            ("apiVersion", summary.api_version),
            ("kind", summary.kind),
            ("metadata", summary.metadata),
            ("spec", spec),
            ("status", summary.status),
        ])
    }
}

impl Raw {
    pub fn new(json: String) -> serde_json::Result<Self> {
        let Outline { metadata } = serde_json::from_str(&json)?;
        let managers = metadata.managed_fields.map(RawValue::get).map(|part| {
            let start = part.as_ptr().addr() - json.as_ptr().addr();
            start..start + part.len()
        });
        Ok(Self {
            name: name(metadata.namespace.as_deref(), &metadata.name),
            resource_version: metadata.resource_version,
            json,
            managers,
            resource: None,
        })
    }

    pub fn of(self, resource: &Arc<Resource>) -> Self {
        Self {
            resource: Some(resource.clone()),
            ..self
        }
    }

    /// Resource versions of one kind are integers that only grow.
    pub fn version(&self) -> Option<u64> {
        self.resource_version.as_deref()?.parse().ok()
    }

    /// `managedFields`, as JSON text.
    pub fn managers(&self) -> &str {
        self.managers
            .clone()
            .and_then(|range| self.json.get(range))
            .unwrap_or("[]")
    }

    /// Whether it is being deleted. Most objects are not, and are not parsed to find that out.
    pub fn is_terminating(&self) -> bool {
        self.json.contains("\"deletionTimestamp\"") && self.compact().is_terminating()
    }

    /// Its annotation [`OWNER`](konsort_domain::marks::OWNER).
    pub fn owner_mark(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Marks,
        }
        #[derive(Deserialize)]
        struct Marks {
            annotations: Annotations,
        }
        #[derive(Deserialize)]
        struct Annotations {
            #[serde(rename = "konsort.dev/owner")]
            owner: String,
        }
        let object: Object = serde_json::from_str(&self.json).ok()?;
        Some(object.metadata.annotations.owner)
    }

    pub fn whole(&self) -> Value {
        parse(&self.json).unwrap_or_default()
    }

    /// The object as a child's cache holds it, and as much of it as says whose it is and whether it is ready.
    pub fn pack(&self) -> (Child, Value) {
        self.pack_as_it_is().unwrap_or_else(|| {
            let object = self.compact();
            (Child::new(&object), object)
        })
    }

    /// The usual case: the text only loses `managedFields`, and the bulk of it never becomes a tree.
    fn pack_as_it_is(&self) -> Option<(Child, Value)> {
        let range = self.managers.as_ref()?;
        let before = self
            .json
            .get(..range.start)?
            .strip_suffix(r#","managedFields":"#)?;
        let json = [before, self.json.get(range.end..)?.trim_end()].concat();
        // With so few brackets, no part of it can be nested too deeply to read.
        if json
            .bytes()
            .filter(|byte| matches!(byte, b'{' | b'['))
            .count()
            >= MAX_DEPTH
        {
            return None;
        }
        let summary = Value::from(serde_json::from_str::<Summary>(&json).ok()?);
        summary
            .annotation(LAST_APPLIED)
            .is_none()
            .then(|| (Child::packed(summary.id(), &json), summary))
    }

    /// The object as caches hold it. See [`compact`].
    pub fn compact(&self) -> Value {
        let cut = self.managers.as_ref().and_then(|range| {
            Some(
                [
                    self.json.get(..range.start)?,
                    "null",
                    self.json.get(range.end..)?,
                ]
                .concat(),
            )
        });
        let mut object = parse(cut.as_deref().unwrap_or(&self.json)).unwrap_or_default();
        compact(&mut object);
        if let Some(resource) = &self.resource {
            resource.name_kind(&mut object);
        }
        object
    }
}

/// Drops the two bulky parts of metadata.
pub(crate) fn compact(object: &mut Value) {
    let metadata = object.map_at(&["metadata"]);
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove(LAST_APPLIED);
    }
    metadata.remove("managedFields");
}

/// The server allows deeper nesting than is safe to parse. Such an object gives its outline, so that it
/// can fail by itself, and say so.
pub(crate) fn parse(json: &str) -> serde_json::Result<Value> {
    serde_json::from_str(json).or_else(|_| {
        let parts: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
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
        let text = r#"{"data": {"managedFields": "é"}, "metadata": {"managedFields": [{"a": "]"}], "name": "n"}}"#;
        let raw = Raw::new(text.into()).unwrap();
        assert_eq!(raw.managers(), r#"[{"a": "]"}]"#);
        assert_eq!(
            raw.compact(),
            json!({"data": {"managedFields": "é"}, "metadata": {"name": "n"}})
        );
    }

    #[test]
    fn a_packed_object_is_the_compact_one_whichever_way_it_goes() {
        let deep = format!("{}{}", "[".repeat(MAX_DEPTH), "]".repeat(MAX_DEPTH));
        let named = r#""apiVersion":"v1","kind":"Pod","#;
        let annotated = format!(r#""annotations":{{"{LAST_APPLIED}":"x"}},"#);
        for (head, metadata, spec, is_usual) in [
            (named, "", r#"{"replicas":2,"a":"\u003c"}"#, true),
            ("", "", "{}", false),
            (named, &annotated, "{}", false),
            (named, "", r#""not a map""#, false),
            (named, "", &format!(r#"{{"a":{deep}}}"#), false),
        ] {
            let text = format!(
                r#"{{{head}"metadata":{{{metadata}"name":"n","managedFields":[]}},"spec":{spec}}}"#
            );
            let raw = Raw::new(text).unwrap();
            let ((child, summary), whole) = (raw.pack(), raw.compact());
            assert_eq!(raw.pack_as_it_is().is_some(), is_usual, "{spec}");
            assert_eq!((child.unpack(), &child.id), (whole.clone(), &whole.id()));
            assert_eq!(summary["spec"]["replicas"], whole["spec"]["replicas"]);
        }
    }
}
