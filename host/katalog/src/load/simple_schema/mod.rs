//! An entry's `schema`, in kro's SimpleSchema, as the one version of a CRD.

mod columns;
mod markers;

use konsort_domain::{Manifest, Schema};
use serde_json::{Map, Value, json};

use super::Loader;
use crate::{
    node::{Data, Node},
    violations::violations,
};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const BUILT_IN_TYPES: [&str; 5] = ["string", "integer", "boolean", "float", "object"];
/// Named types are written out at each use, so a few lines can describe a huge schema.
const MAX_FIELDS: usize = 10_000;
const MAX_DEPTH: usize = 32;

/// A field's schema, and whether its parent requires it.
#[derive(Default)]
struct Field {
    schema: Value,
    is_required: bool,
}

/// One walk through a `schema`.
struct Expansion<'a> {
    types: Option<&'a Node>,
    /// The named types that are being written out, outermost first.
    open: Vec<String>,
    fields: usize,
    depth: usize,
}

impl Loader<'_> {
    /// The `schema` and `additionalPrinterColumns` of a CRD's version.
    pub(super) fn simple_schema(&mut self, node: &Node) -> Value {
        let mut expansion = Expansion {
            types: node.get("types"),
            open: Vec::new(),
            fields: 0,
            depth: 0,
        };
        for named in node.pairs_at("types") {
            if BUILT_IN_TYPES.contains(&named.key.as_str()) {
                self.error(
                    named.key_span,
                    format!("`{}` is a built-in type", named.key),
                )
                .help("choose another name");
            }
            // A type that no field has is checked all the same.
            self.named_type(&named.key, &named.value, &mut expansion);
        }

        let mut root = json!({"type": "object"});
        root["properties"]["spec"] = match node.get("spec") {
            Some(spec) => self.field(spec, &mut expansion).schema,
            None => json!({"type": "object"}),
        };
        if root["properties"]["spec"].get("required").is_some() {
            root["required"] = json!(["spec"]);
        }
        root["properties"]["status"] = self.status_schema(node.get("status"), &mut expansion);

        spell_out_defaults(&mut root);

        let mut version = json!({"schema": {"openAPIV3Schema": root}});
        version["additionalPrinterColumns"] =
            self.columns(node.list("columns"), &Schema::of_version(&version));
        version
    }

    /// The author's fields and the host's. With none of the author's, it takes any.
    fn status_schema(&mut self, node: Option<&Node>, expansion: &mut Expansion) -> Value {
        let mut status = match node {
            Some(node) => self.field(node, expansion).schema,
            None => json!({"type": "object", PRESERVE: true}),
        };
        if let Some(node) = node {
            if status.get("required").is_some() {
                self.error(node.span, "a field of `status` cannot be required")
                    .help("the host must be able to write conditions alone");
            }
            for own in ["conditions", "observedGeneration"]
                .into_iter()
                .filter_map(|key| node.get(key))
            {
                self.error(own.span, "this field is written by Konsort")
                    .help("leave it out; it is always there");
            }
        }

        let text = json!({"type": "string"});
        let condition = json!({
            "type": "object",
            "properties": {"type": text, "status": text, "reason": text, "message": text, "lastTransitionTime": text},
            PRESERVE: true,
        });
        status.map_at(&[]).remove("default");
        let properties = status.map_at(&["properties"]);
        properties.insert(
            "conditions".into(),
            json!({"type": "array", "items": condition}),
        );
        properties.insert("observedGeneration".into(), json!({"type": "integer"}));
        // Typed resources describe themselves here.
        properties
            .entry("resources")
            .or_insert(json!({"type": "object", PRESERVE: true}));
        status
    }

    fn field(&mut self, node: &Node, expansion: &mut Expansion) -> Field {
        match &node.data {
            Data::Map(_) => self.nested(node, expansion, |loader, expansion| {
                loader.object_of(node, expansion)
            }),
            Data::Scalar(scalar) => {
                let (name, markers) = scalar.text.split_once('|').unwrap_or((&scalar.text, ""));
                let mut field = self.type_named(name.trim(), node, expansion);
                if field.schema.get("type").is_some() {
                    self.add_markers(&mut field, markers, node);
                }
                field
            }
            Data::Null | Data::List(_) => {
                self.error(
                    node.span,
                    format!(
                        "expected a type or a map of fields, found {}",
                        node.describe()
                    ),
                )
                .help("write a list's type in quotes, as in `\"[]string\"`");
                Field::unknown()
            }
        }
    }

    /// Goes one level down, within the limits.
    fn nested(
        &mut self,
        at: &Node,
        expansion: &mut Expansion,
        body: impl FnOnce(&mut Self, &mut Expansion) -> Field,
    ) -> Field {
        expansion.fields += 1 + at.pairs().len();
        if expansion.fields > MAX_FIELDS || expansion.depth >= MAX_DEPTH {
            self.error(
                at.span,
                format!("this is past the limit of {MAX_FIELDS} fields, or of {MAX_DEPTH} levels"),
            );
            return Field::unknown();
        }
        expansion.depth += 1;
        let field = body(self, expansion);
        expansion.depth -= 1;
        field
    }

    fn object_of(&mut self, node: &Node, expansion: &mut Expansion) -> Field {
        let mut properties = Map::new();
        let mut required = Vec::new();
        for pair in node.pairs() {
            let field = self.field(&pair.value, expansion);
            if field.is_required {
                required.push(pair.key.as_str());
            }
            properties.insert(pair.key.clone(), field.schema);
        }

        let has_defaults = properties
            .values()
            .any(|schema| schema.get("default").is_some());
        let mut schema = json!({"type": "object", "properties": properties});
        if !required.is_empty() {
            schema["required"] = required.into();
        } else if has_defaults {
            // The defaults inside apply only once the object is there.
            schema["default"] = json!({});
        }
        Field::of(schema)
    }

    fn type_named(&mut self, name: &str, at: &Node, expansion: &mut Expansion) -> Field {
        let mut element = |element: &str| {
            let mut field = self.nested(at, expansion, |loader, expansion| {
                loader.type_named(element.trim(), at, expansion)
            });
            field.drop_implied_default();
            field.schema
        };
        if let Some(item) = name.strip_prefix("[]") {
            return Field::of(json!({"type": "array", "items": element(item)}));
        }
        if let Some(value) = name.strip_prefix("map[string]") {
            return Field::of(json!({"type": "object", "additionalProperties": element(value)}));
        }

        let types = expansion.types.map_or(&[][..], Node::pairs);
        match name {
            "string" | "integer" | "boolean" => Field::of(json!({"type": name})),
            "float" => Field::of(json!({"type": "number"})),
            "object" => Field::of(json!({"type": "object", PRESERVE: true})),
            _ if let Some(named) = types.iter().find(|named| named.key == name) => {
                self.named_type(name, &named.value, expansion)
            }
            _ => {
                let finding = self.error(at.span, format!("unknown type `{name}`"));
                match name {
                    "int" => finding.help("did you mean `integer`?"),
                    "bool" => finding.help("did you mean `boolean`?"),
                    "number" => finding.help("did you mean `float`?"),
                    _ if name.starts_with("map[") => {
                        finding.help("a map's keys are strings, as in `map[string]integer`")
                    }
                    _ if name.contains('=') => {
                        finding.help("put `|` between the type and its markers")
                    }
                    _ => finding.suggest(
                        name,
                        BUILT_IN_TYPES
                            .into_iter()
                            .chain(types.iter().map(|named| named.key.as_str())),
                    ),
                }
                Field::unknown()
            }
        }
    }

    fn named_type(&mut self, name: &str, definition: &Node, expansion: &mut Expansion) -> Field {
        if let Some(start) = expansion.open.iter().position(|open| open == name) {
            let circle = expansion.open[start..].join(" → ");
            self.error(
                definition.span,
                format!("types form a cycle: {circle} → {name}"),
            )
            .help("a CRD cannot describe a type that holds itself; use `object` there");
            return Field::unknown();
        }
        expansion.open.push(name.into());
        let field = self.nested(definition, expansion, |loader, expansion| {
            loader.field(definition, expansion)
        });
        expansion.open.pop();
        field
    }

    /// The API server refuses a CRD with a default that its own field does not allow.
    fn check_default(&mut self, schema: &Value, at: &Node) {
        let Some(written) = schema.get("default") else {
            return;
        };
        let mut stored = written.clone();
        let of_field = schema_of_default(schema);
        let dropped = of_field.dropped_from(&json!({"default": written}));
        of_field.conform(&["default"], &mut stored);
        let unknown = dropped
            .into_iter()
            .map(|path| format!("{path}: is not a field"));
        for violation in violations(schema, &stored, "default")
            .into_iter()
            .chain(unknown)
        {
            self.error(at.span, violation);
        }
    }
}

/// A schema whose one field, `default`, has this one.
fn schema_of_default(field: &Value) -> Schema {
    Schema::of_version(&json!({"schema": {"openAPIV3Schema": {"properties": {"default": field}}}}))
}

/// The API server tries a field's rules on its default as that is written, without the defaults inside it.
fn spell_out_defaults(schema: &mut Value) {
    let Some(keys) = schema.as_object_mut() else {
        return;
    };
    for (key, inner) in keys {
        match (key.as_str(), inner) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(spell_out_defaults)
            }
            ("items" | "additionalProperties", element) => spell_out_defaults(element),
            _ => {}
        }
    }

    let default = &schema["default"];
    let meets_no_rule = *default == json!({}) && schema.get(markers::VALIDATIONS).is_none();
    if (default.is_object() || default.is_array()) && !meets_no_rule {
        let mut whole = default.clone();
        schema_of_default(schema).conform(&["default"], &mut whole);
        schema["default"] = whole;
    }
}

impl Field {
    fn of(schema: Value) -> Self {
        Self {
            schema,
            is_required: false,
        }
    }

    /// Stands in for a field whose mistake has been reported.
    fn unknown() -> Self {
        Self::of(json!({PRESERVE: true}))
    }

    fn drop_implied_default(&mut self) {
        if self.schema["default"] == json!({}) {
            self.schema.map_at(&[]).remove("default");
        }
    }
}
