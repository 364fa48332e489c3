//! Every key that one System may have. Its CRD cannot say that, since a type's inputs are its plugin's own.

use konsort_domain::Manifest;
use serde_json::Value;

use crate::revision::Revision;

/// The JSON Schema of this System's spec. It is null for any other object.
pub(crate) fn of(object: &Value, revision: &Revision) -> Value {
    let is_system = object.id().is("konsort.dev", "System");
    let Some(program) = revision.program_for(object).filter(|_| is_system) else {
        return Value::Null;
    };
    let mut schema = program.entry.schema.as_json()["properties"]["spec"].clone();
    close(&mut schema);

    let plugins = program.plugins();
    let general = schema["properties"]["resources"]["additionalProperties"].clone();
    for (name, resource) in object["spec"]["resources"]
        .as_object()
        .into_iter()
        .flatten()
    {
        let Some(plugin) = plugins
            .iter()
            .find(|plugin| resource["type"] == *plugin.name)
        else {
            continue;
        };
        let mut own = general.clone();
        add_inputs(&mut own, &plugin.inputs);
        add_inputs(
            &mut own["properties"]["instances"]["additionalProperties"],
            &plugin.inputs,
        );
        schema
            .map_at(&["properties", "resources", "properties"])
            .insert(name.clone(), own);
    }
    schema
}

/// Says in JSON Schema what a CRD's schema implies: that a map with known keys has no others.
fn close(schema: &mut Value) {
    let Value::Object(keywords) = schema else {
        return;
    };
    for keyword in ["items", "additionalProperties"] {
        keywords.get_mut(keyword).into_iter().for_each(close);
    }
    if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
        properties.values_mut().for_each(close);
        if !keywords.contains_key("x-kubernetes-preserve-unknown-fields") {
            keywords.insert("additionalProperties".into(), false.into());
        }
    }
}

fn add_inputs(schema: &mut Value, inputs: &Value) {
    for (name, input) in inputs["properties"].as_object().into_iter().flatten() {
        schema
            .map_at(&["properties"])
            .entry(name)
            .or_insert_with(|| input.clone());
    }
    schema["additionalProperties"] = inputs["additionalProperties"].clone();
}
