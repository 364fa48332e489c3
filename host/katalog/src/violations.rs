//! Checks a value against a CRD's `openAPIV3Schema`, as the API server does. `format` is not checked.

use std::collections::HashSet;

use konsort_domain::{Manifest, Schema};
use kube_cel::ErrorKind;
use regex::Regex;
use serde_json::Value;

/// Why the API server would refuse a CR, as a new one or in place of `earlier`. Its status is not judged.
///
/// A CEL rule that cannot be evaluated here is left to the server.
pub fn refusals(schema: &Schema, resource: &Value, earlier: Option<&Value>) -> Vec<String> {
    let as_written = |resource: &Value| {
        let mut resource = resource.clone();
        schema.conform(&[], &mut resource);
        resource.map_at(&[]).remove("status");
        resource
    };
    let resource = as_written(resource);
    let found = violations(schema.as_json(), &resource, "");
    // As in the server, rules see only values of the right types.
    if !found.is_empty() || !has_rules(schema.as_json()) {
        return found;
    }

    let Err(errors) = kube_cel::validate(
        schema.as_json(),
        &resource,
        earlier.map(as_written).as_ref(),
    ) else {
        return Vec::new();
    };
    let broken = errors
        .as_slice()
        .iter()
        .filter(|error| error.kind == ErrorKind::ValidationFailure);
    broken
        .filter(|error| !is_in_status(&error.field_path))
        .map(ToString::to_string)
        .collect()
}

fn is_in_status(path: &str) -> bool {
    path.split('.').next() == Some("status")
}

fn has_rules(schema: &Value) -> bool {
    schema.as_object().is_some_and(|keywords| {
        keywords.contains_key("x-kubernetes-validations") || keywords.values().any(has_rules)
    })
}

/// What is wrong with `value`, each as `path: cause`. Its defaults must have been filled in.
pub(crate) fn violations(schema: &Value, value: &Value, path: &str) -> Vec<String> {
    let mut found = Vec::new();
    check(schema, value, path, &mut found);
    found
}

fn check(schema: &Value, value: &Value, path: &str, found: &mut Vec<String>) {
    if !schema.is_object() || value.is_null() && schema["nullable"] == true {
        return;
    }
    if let Some(wanted) = unmet_type(schema, value) {
        found.push(format!("{path}: must be of type {wanted}"));
        return;
    }

    let causes = [
        unmet_choice(schema, value),
        unmet_bound(schema, value),
        unmet_size(schema, value),
        unmet_pattern(schema, value),
        repetition(schema, value),
    ];
    found.extend(
        causes
            .into_iter()
            .flatten()
            .map(|cause| format!("{path}: {cause}")),
    );
    check_alternatives(schema, value, path, found);

    for (at, item) in value.items().iter().enumerate() {
        check(&schema["items"], item, &format!("{path}[{at}]"), found);
    }
    let Value::Object(map) = value else {
        return;
    };
    let below = |key: &str| {
        if path.is_empty() {
            key.to_owned()
        } else {
            format!("{path}.{key}")
        }
    };
    for key in schema["required"].items().iter().map(Manifest::text) {
        if !map.contains_key(key) {
            found.push(format!("{}: is required", below(key)));
        }
    }
    for (key, item) in map {
        let property = schema["properties"]
            .get(key)
            .unwrap_or(&schema["additionalProperties"]);
        check(property, item, &below(key), found);
    }
}

fn unmet_type<'a>(schema: &'a Value, value: &Value) -> Option<&'a str> {
    let is_integer = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    if schema["x-kubernetes-int-or-string"] == true {
        return (!is_integer && !value.is_string()).then_some("integer or string");
    }
    let wanted = schema["type"].as_str()?;
    let fits = match wanted {
        "string" => value.is_string(),
        "integer" => is_integer,
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    };
    (!fits).then_some(wanted)
}

fn unmet_choice(schema: &Value, value: &Value) -> Option<String> {
    let choices = schema["enum"].as_array()?;
    let is_it =
        |choice: &Value| choice == value || choice.is_number() && choice.as_f64() == value.as_f64();
    if choices.iter().any(is_it) {
        return None;
    }
    let texts: Vec<_> = choices.iter().map(Value::to_string).collect();
    Some(format!("must be one of {}", texts.join(", ")))
}

fn unmet_bound(schema: &Value, value: &Value) -> Option<String> {
    let number = value.as_f64()?;
    let bounds = [
        ("minimum", "exclusiveMinimum", 1.0, "at least", "above"),
        ("maximum", "exclusiveMaximum", -1.0, "at most", "below"),
    ];
    for (key, exclusive, direction, within, beyond) in bounds {
        let Some(bound) = schema[key].as_f64() else {
            continue;
        };
        let margin = (number - bound) * direction;
        if schema[exclusive] == true && margin <= 0.0 {
            return Some(format!("must be {beyond} {}", schema[key]));
        }
        if margin < 0.0 {
            return Some(format!("must be {within} {}", schema[key]));
        }
    }

    let times = number / schema["multipleOf"].as_f64()?;
    ((times - times.round()).abs() > 1e-9)
        .then(|| format!("must be a multiple of {}", schema["multipleOf"]))
}

fn unmet_size(schema: &Value, value: &Value) -> Option<String> {
    let (size, least, most, unit) = match value {
        Value::String(text) => (text.chars().count(), "minLength", "maxLength", "characters"),
        Value::Array(items) => (items.len(), "minItems", "maxItems", "items"),
        Value::Object(map) => (map.len(), "minProperties", "maxProperties", "keys"),
        _ => return None,
    };
    match (schema[least].as_u64(), schema[most].as_u64()) {
        (Some(least), _) if (size as u64) < least => {
            Some(format!("must have at least {least} {unit}"))
        }
        (_, Some(most)) if size as u64 > most => Some(format!("must have at most {most} {unit}")),
        _ => None,
    }
}

fn unmet_pattern(schema: &Value, value: &Value) -> Option<String> {
    let pattern = schema["pattern"].as_str()?;
    let matches = Regex::new(pattern).ok()?.is_match(value.as_str()?);
    (!matches).then(|| format!("must match `{pattern}`"))
}

fn repetition(schema: &Value, value: &Value) -> Option<String> {
    let keys = match schema["x-kubernetes-list-type"].text() {
        "set" => None,
        "map" => Some(schema["x-kubernetes-list-map-keys"].items()),
        _ => return None,
    };
    let mut seen = HashSet::new();
    let repeated = value.items().iter().position(|item| {
        let identity: Vec<_> = match keys {
            Some(keys) => keys.iter().map(|key| &item[key.text()]).collect(),
            None => vec![item],
        };
        !seen.insert(identity)
    })?;
    Some(format!("item {repeated} is a duplicate"))
}

fn check_alternatives(schema: &Value, value: &Value, path: &str, found: &mut Vec<String>) {
    for part in schema["allOf"].items() {
        check(part, value, path, found);
    }

    let fits = |part: &&Value| violations(part, value, path).is_empty();
    let fitting = |key: &str| Some(schema[key].as_array()?.iter().filter(fits).count());
    if fitting("anyOf") == Some(0) {
        found.push(format!("{path}: must fit at least one schema of `anyOf`"));
    }
    if fitting("oneOf").is_some_and(|count| count != 1) {
        found.push(format!("{path}: must fit exactly one schema of `oneOf`"));
    }
    if schema.get("not").is_some_and(|part| fits(&part)) {
        found.push(format!("{path}: must not fit the schema in `not`"));
    }
}
