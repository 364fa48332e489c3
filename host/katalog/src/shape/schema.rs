//! The grammar as JSON Schema, for editors.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{
    documents, e2e,
    grammar::{Field, Shape},
    simulation,
};

/// A JSON Schema (draft 7) for Katalog, Komposer, Motif, Simulate and E2E files.
pub fn json_schema() -> Value {
    let documents = [
        ("Katalog", documents::KATALOG),
        ("Komposer", documents::KOMPOSER),
        ("Motif", documents::MOTIF),
        ("Simulate", simulation::SIMULATE),
        ("E2E", e2e::E2E),
    ];
    let mut objects = Definitions::default();
    let by_kind = documents.map(|(kind, shape)| {
        json!({
            "if": {"properties": {"kind": {"const": kind}}},
            "then": objects.schema(shape),
        })
    });

    let definitions: Map<_, _> = objects.objects.into_values().collect();
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Konsort",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": documents.map(|(kind, _)| kind)}},
        "allOf": by_kind,
        "definitions": definitions,
    })
}

/// Each distinct object, by its text, with its name. Spelt out in place they would take megabytes.
#[derive(Default)]
struct Definitions {
    objects: BTreeMap<String, (String, Value)>,
    is_in_item: bool,
}

fn template() -> Value {
    json!({"type": "string", "pattern": "\\{[{%]"})
}

impl Definitions {
    fn schema(&mut self, shape: Shape) -> Value {
        let written = self.written_out(shape);
        if self.is_in_item && shape.is_structured_data() {
            json!({"anyOf": [written, template()]})
        } else {
            written
        }
    }

    fn written_out(&mut self, shape: Shape) -> Value {
        let template = template();
        match shape {
            Shape::Text | Shape::Word | Shape::Profile(_) => {
                json!({"type": ["string", "number", "boolean", "null"]})
            }
            Shape::Int | Shape::IntOrText | Shape::Count(..) => {
                json!({"type": ["integer", "string"]})
            }
            Shape::Bool | Shape::Flag => json!({"type": ["boolean", "string"]}),
            Shape::Duration => {
                json!({"type": ["string", "integer"], "pattern": "^(0|([0-9.]+[a-zµ]+)+)$"})
            }
            Shape::Any => json!({}),
            Shape::OneOf(words) => json!({"anyOf": [{"enum": words}, {"type": "string"}]}),
            Shape::Choice(words) => json!({"enum": words}),
            Shape::List(Shape::Text) => {
                json!({"anyOf": [{"type": ["array", "null"], "items": self.schema(Shape::Text)}, template]})
            }
            Shape::Map(Shape::Text) => {
                json!({"anyOf": [{
                    "type": ["object", "null"],
                    "additionalProperties": self.schema(Shape::Text),
                }, template]})
            }
            Shape::List(item) => json!({"type": ["array", "null"], "items": self.schema(*item)}),
            Shape::Map(item) => {
                json!({"type": ["object", "null"], "additionalProperties": self.schema(*item)})
            }
            Shape::Either(shapes) => {
                json!({"anyOf": shapes.iter().map(|shape| self.schema(*shape)).collect::<Value>()})
            }
            Shape::Upgraded { current, old, .. } => {
                json!({"anyOf": [self.schema(*current), self.schema(*old)]})
            }
            Shape::Unsupported(instead) => {
                json!({"not": {}, "description": format!("Not supported: {instead}.")})
            }
            Shape::Ignored(reason) => json!({"description": format!("Has no effect: {reason}.")}),
            Shape::Object(groups) => self.object(groups),
            Shape::Item(item) => {
                self.is_in_item = true;
                let schema = self.schema(*item);
                self.is_in_item = false;
                schema
            }
        }
    }

    fn object(&mut self, groups: &[&[Field]]) -> Value {
        let fields = || groups.iter().copied().flatten();
        let properties: Map<_, _> = fields()
            .map(|field| (field.key.into(), self.schema(field.shape)))
            .collect();
        let schema = json!({
            "type": ["object", "null"],
            "properties": properties,
            "required": fields().filter(|field| field.required).map(|field| field.key).collect::<Value>(),
            "patternProperties": {"^x-": {}},
            "additionalProperties": false,
        });

        let fresh = format!("block{}", self.objects.len());
        let (name, _) = self
            .objects
            .entry(schema.to_string())
            .or_insert((fresh, schema));
        json!({"$ref": format!("#/definitions/{name}")})
    }
}
