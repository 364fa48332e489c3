//! The markers after a field's type, as in `integer | default=2 minimum=0`.

use konsort_domain::Manifest;
use konsort_template::nearest;
use serde_json::{Number, Value, json};

use super::{Field, Loader};
use crate::node::Node;

const LIST_TYPE: &str = "x-kubernetes-list-type";
const MAP_KEYS: &str = "x-kubernetes-list-map-keys";
pub(super) const VALIDATIONS: &str = "x-kubernetes-validations";

const NUMBERS: &[&str] = &["integer", "number"];
/// Each marker, and the types that it is for. None means all.
const MARKERS: &[(&str, &[&str])] = &[
    ("required", &[]),
    ("default", &[]),
    ("description", &[]),
    ("immutable", &[]),
    ("validation", &[]),
    ("enum", &["string", "integer"]),
    ("minimum", NUMBERS),
    ("maximum", NUMBERS),
    ("pattern", &["string"]),
    ("minLength", &["string"]),
    ("maxLength", &["string"]),
    ("minItems", &["array"]),
    ("maxItems", &["array"]),
    ("uniqueItems", &["array"]),
    ("listType", &["array"]),
    ("listMapKey", &["array"]),
];

impl Loader<'_> {
    pub(super) fn add_markers(&mut self, field: &mut Field, text: &str, at: &Node) {
        let mut mistakes = Vec::new();
        match words(text) {
            Ok(words) => {
                mistakes.extend(words.into_iter().filter_map(|word| add(field, word).err()))
            }
            Err(mistake) => mistakes.push(mistake),
        }
        if field.is_required {
            field.drop_implied_default();
        }
        mistakes.extend(contradiction(&field.schema));

        if mistakes.is_empty() {
            self.check_default(&field.schema, at);
        }
        for mistake in mistakes {
            self.error(at.span, mistake);
        }
    }
}

/// Cuts at the spaces that are outside all quotes and brackets.
fn words(text: &str) -> Result<Vec<&str>, String> {
    let mut words = Vec::new();
    let mut start = 0;
    let mut depth = 0_usize;
    let mut is_quoted = false;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => {
                chars.next();
            }
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '[' | '{' => depth += 1,
            ']' | '}' => depth = depth.saturating_sub(1),
            _ if c.is_whitespace() && depth == 0 => {
                words.push(&text[start..at]);
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    if is_quoted || depth > 0 {
        return Err("a quote or a bracket is not closed".into());
    }

    words.push(&text[start..]);
    words.retain(|word| !matches!(*word, "" | "|"));
    Ok(words)
}

/// Inside quotes, only a quote is escaped, so that a pattern keeps its backslashes.
fn unquoted(text: &str) -> String {
    match text
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
    {
        Some(inner) => inner.replace("\\\"", "\""),
        None => text.into(),
    }
}

fn add(field: &mut Field, word: &str) -> Result<(), String> {
    let Some((name, written)) = word.split_once('=') else {
        return Err(format!(
            "expected `marker=value`, found `{word}`; put a value with spaces in double quotes"
        ));
    };
    let Some((_, types)) = MARKERS.iter().find(|(known, _)| *known == name) else {
        let names = || MARKERS.iter().map(|(known, _)| *known);
        return Err(match nearest(name, names()) {
            Some(near) => format!("unknown marker `{name}`; did you mean `{near}`?"),
            None => format!(
                "unknown marker `{name}`; there are: {}",
                names().collect::<Vec<_>>().join(", ")
            ),
        });
    };
    let kind = field.schema["type"].text().to_owned();
    if !types.is_empty() && !types.contains(&kind.as_str()) {
        return Err(format!(
            "`{name}` is for a field of type {}, and this is of type {kind}",
            types.join(" or ")
        ));
    }

    let text = unquoted(written);
    let wrong = |wanted: &str| format!("`{name}` must be {wanted}, not `{text}`");
    let flag = || text.parse::<bool>().map_err(|_| wrong("true or false"));
    let schema = &mut field.schema;
    match name {
        "required" => field.is_required = flag()?,
        "default" if kind == "string" => schema[name] = text.as_str().into(),
        "default" => {
            schema[name] =
                serde_json::from_str(&text).map_err(|_| wrong(&format!("JSON of type {kind}")))?
        }
        "description" => schema[name] = text.as_str().into(),
        "immutable" if flag()? => push(
            schema,
            VALIDATIONS,
            json!({"rule": "self == oldSelf", "message": "field is immutable"}),
        ),
        "validation" if text.trim().is_empty() => return Err(wrong("a CEL rule")),
        "validation" => push(schema, VALIDATIONS, json!({"rule": text})),
        "enum" => {
            let mut choices = Vec::new();
            for choice in text.split(',').map(str::trim) {
                choices.push(match kind.as_str() {
                    _ if choice.is_empty() => return Err(wrong("values joined by commas")),
                    "integer" => choice
                        .parse::<i64>()
                        .map_err(|_| wrong("integers joined by commas"))?
                        .into(),
                    _ => Value::from(choice),
                });
            }
            schema[name] = choices.into();
        }
        "minimum" | "maximum" => {
            schema[name] = text
                .parse::<Number>()
                .map_err(|_| wrong("a number"))?
                .into()
        }
        "pattern" => {
            regex::Regex::new(&text).map_err(|_| wrong("a regular expression"))?;
            schema[name] = text.as_str().into();
        }
        "minLength" | "maxLength" | "minItems" | "maxItems" => {
            schema[name] = text
                .parse::<u32>()
                .map_err(|_| wrong("a whole number from 0"))?
                .into();
        }
        "uniqueItems" if flag()? => schema[LIST_TYPE] = "set".into(),
        "listType" if ["atomic", "set", "map"].contains(&text.as_str()) => {
            schema[LIST_TYPE] = text.as_str().into()
        }
        "listType" => return Err(wrong("atomic, set or map")),
        "listMapKey" => push(schema, MAP_KEYS, text.as_str().into()),
        // A flag that is false.
        _ => {}
    }
    Ok(())
}

fn push(schema: &mut Value, key: &str, item: Value) {
    schema[key] = schema[key].items().iter().cloned().chain([item]).collect();
}

/// Why no value could fit these markers together, or the API server would refuse them.
fn contradiction(schema: &Value) -> Option<String> {
    for (low, high) in [
        ("minimum", "maximum"),
        ("minLength", "maxLength"),
        ("minItems", "maxItems"),
    ] {
        if schema[low]
            .as_f64()
            .zip(schema[high].as_f64())
            .is_some_and(|(low, high)| low > high)
        {
            return Some(format!("`{low}` is above `{high}`"));
        }
    }

    let item = &schema["items"];
    let keys = schema[MAP_KEYS].items();
    if (schema[LIST_TYPE] == "map") == keys.is_empty() {
        return Some("`listType=map` and `listMapKey` need each other".into());
    }
    if schema[LIST_TYPE] == "set" && item["type"] == "object" {
        return Some(
            "a list of objects is kept unique with `listType=map` and `listMapKey`".into(),
        );
    }
    let is_always_there = |key: &&Value| {
        let property = &item["properties"][key.text()];
        let is_scalar =
            property.is_object() && !matches!(property["type"].text(), "object" | "array");
        is_scalar && (item["required"].items().contains(key) || property.get("default").is_some())
    };
    let key = keys.iter().find(|key| !is_always_there(key))?;
    Some(format!(
        "the `listMapKey` `{}` must be a scalar field of the items that is required or has a default",
        key.text()
    ))
}
