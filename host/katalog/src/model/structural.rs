//! A plugin's JSON Schema as a CRD's, which must be structural.

use konsort_domain::Manifest;
use serde_json::{Value, json};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
/// Those that mean the same in both.
const KEPT: [&str; 12] = [
    "default",
    "description",
    "enum",
    "maxItems",
    "maxLength",
    "maxProperties",
    "maximum",
    "minItems",
    "minLength",
    "minProperties",
    "minimum",
    "required",
];

/// The schema of a whole CR. With `is_spec_open`, its spec may also have fields that the plugin does not know.
pub(super) fn of_resource(schemas: &Value, is_spec_open: bool) -> Value {
    let open_object = json!({"type": "object", PRESERVE: true});
    let part = |name: &str| {
        Some(structural(&schemas[name]))
            .filter(|schema| schema["type"] == "object")
            .unwrap_or(open_object.clone())
    };

    let mut spec = part("spec");
    if is_spec_open {
        spec[PRESERVE] = true.into();
    }
    // The host and the Katalog write status too, and one plan need not set all of it.
    let mut status = part("status");
    status
        .map_at(&[])
        .retain(|key, _| ["type", "description", "properties"].contains(&key.as_str()));
    status[PRESERVE] = true.into();

    let mut root = json!({"type": "object", "properties": {"spec": spec, "status": status}});
    if spec.get("required").is_some() {
        root["required"] = json!(["spec"]);
    }
    root
}

/// What cannot be said there is left open, so that nothing which the plugin takes is refused or dropped.
fn structural(schema: &Value) -> Value {
    let alternatives = [schema["anyOf"].items(), schema["oneOf"].items()].concat();
    let others: Vec<_> = alternatives
        .iter()
        .filter(|other| other["type"] != "null")
        .collect();
    let mut result = match others[..] {
        [] => of_one_type(schema),
        [only] => structural(only),
        _ if others.iter().all(|other| other["const"].is_string()) => {
            json!({"type": "string", "enum": Value::from_iter(others.iter().map(|other| other["const"].clone()))})
        }
        _ => json!({PRESERVE: true}),
    };

    for key in KEPT {
        let is_usable = match &schema[key] {
            Value::Null => false,
            Value::Array(items) if key != "default" => {
                !items.is_empty() && result.get("type").is_some()
            }
            _ => true,
        };
        if is_usable {
            result[key] = schema[key].clone();
        }
    }
    if let Some(Value::Array(choices)) = result.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    result
}

fn of_one_type(schema: &Value) -> Value {
    let types = schema["type"]
        .items()
        .iter()
        .chain([&schema["type"]])
        .filter_map(Value::as_str);
    match types.filter(|&name| name != "null").collect::<Vec<_>>()[..] {
        ["array"] => json!({"type": "array", "items": structural(&schema["items"])}),
        ["object"] => {
            let rest = &schema["additionalProperties"];
            let Some(properties) = schema["properties"].as_object() else {
                return if rest.is_object() {
                    json!({"type": "object", "additionalProperties": structural(rest)})
                } else {
                    json!({"type": "object", PRESERVE: true})
                };
            };
            let properties = Value::from_iter(
                properties
                    .iter()
                    .map(|(name, property)| (name, structural(property))),
            );
            let mut object = json!({"type": "object", "properties": properties});
            if rest.is_object() || *rest == true {
                object[PRESERVE] = true.into();
            }
            object
        }
        [name] => json!({"type": name}),
        _ => json!({PRESERVE: true}),
    }
}
