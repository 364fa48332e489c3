//! The CRD that is installed for an entry.

use konsort_domain::{Kind, Manifest};
use serde_json::{Value, json};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

/// Schema keywords that cannot make the API server refuse a default, once its type fits.
const HARMLESS_KEYWORDS: [&str; 10] = [
    "type",
    "description",
    "title",
    "example",
    "externalDocs",
    "format",
    "nullable",
    "properties",
    "x-kubernetes-map-type",
    PRESERVE,
];

/// A CRD that allows any field.
pub(crate) fn schemaless(kind: &Kind, plural: &str, namespaced: bool) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{}", kind.group())},
        "spec": {
            "group": kind.group(),
            "scope": if namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": kind.kind, "plural": plural},
            "versions": [{
                "name": kind.version(),
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", PRESERVE: true}},
            }],
        },
    })
}

/// Gives `status` the default `{observedGeneration: -1}`, if the reconciled version can take it.
///
/// To kstatus a CR with no status is ready. With this default it waits for the first reconcile.
pub(super) fn default_to_unobserved(crd: &mut Value, reconciled_version: &str) {
    let Some(Value::Array(versions)) = crd.pointer_mut("/spec/versions") else {
        return;
    };
    let is_reconciled =
        |version: &Value| version["name"] == reconciled_version && version["served"] == true;
    if !versions
        .iter()
        .any(|version| is_reconciled(version) && takes_default(version))
    {
        return;
    }

    for version in versions {
        // What the API server reads from storage gets the defaults of the storage version.
        let is_wanted = is_reconciled(version) || version["storage"] == true;
        if is_wanted && takes_default(version) {
            let properties = version.map_at(&["schema", "openAPIV3Schema", "properties"]);
            let status = properties
                .entry("status")
                .or_insert_with(|| json!({"type": "object", PRESERVE: true}));
            status
                .map_at(&[])
                .insert("default".into(), json!({"observedGeneration": -1}));
        }
    }
}

/// Whether a version's status has no default yet, and is sure to be valid with this one.
fn takes_default(version: &Value) -> bool {
    if !version["subresources"]["status"].is_object() {
        return false;
    }

    let root = &version["schema"]["openAPIV3Schema"];
    let Some(status) = root["properties"].get("status") else {
        return root[PRESERVE] == true;
    };
    let has_room = match status["properties"].get("observedGeneration") {
        Some(field) => is_unconstrained(field, &["integer", "number"], "default"),
        None => status[PRESERVE] == true,
    };
    let requires_more = status["required"]
        .items()
        .iter()
        .any(|key| key != "observedGeneration");
    has_room && !requires_more && is_unconstrained(status, &["object"], "required")
}

/// Whether a schema takes any value of these types. The keyword `except` is the caller's to judge.
fn is_unconstrained(schema: &Value, types: &[&str], except: &str) -> bool {
    let Some(keywords) = schema.as_object() else {
        return false;
    };
    let type_fits = schema["type"]
        .as_str()
        .is_none_or(|name| types.contains(&name));
    let is_harmless =
        |keyword: &String| keyword == except || HARMLESS_KEYWORDS.contains(&keyword.as_str());
    type_fits && keywords.keys().all(is_harmless)
}
