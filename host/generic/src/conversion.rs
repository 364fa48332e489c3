//! Converts a CR to another version of its kind, and loses nothing on the way back.
//!
//! Where converting back would not give what the CR had, an annotation keeps both values. On the way back the old one
//! is restored, unless the field has been edited meanwhile.

use std::sync::Arc;

use jiff::Timestamp;
use konsort_domain::{Failure, Kind, Manifest, PlanSize, marks};
use konsort_katalog::model::{Cast, ConversionPath, Entry, Tree};
use konsort_template::Context;
use serde_json::{Map, Value, json};

/// The CR in another `apiVersion`. Its status stays as it is.
pub fn convert(entry: &Entry, resource: &Value, api_version: &str) -> Result<Value, Failure> {
    let (own, wanted) = (resource.kind(), Kind::new(api_version, ""));
    let (from, to) = (own.version(), wanted.version());
    let chain = |from: &str, to: &str| {
        let found = entry
            .conversion
            .as_ref()
            .and_then(|conversion| conversion.chain(from, to));
        found.ok_or_else(|| Failure::permanent(format!("no path leads from {from} to {to}")))
    };
    if from == to {
        return Ok(resource.clone());
    }

    let mut converted = follow(entry, &chain(from, to)?, resource)?;
    let mut kept: Map<String, Value> = resource
        .annotation(marks::CONVERSION)
        .and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default();
    for field in kept.remove(to).unwrap_or_default().items() {
        restore(&mut converted, field);
    }

    let back = follow(entry, &chain(to, from)?, &converted)?;
    let mut lost = Vec::new();
    add_differences(
        &resource["spec"],
        &back["spec"],
        &mut vec!["spec"],
        &mut lost,
    );
    kept.remove(from);
    if !lost.is_empty() {
        kept.insert(from.into(), lost.into());
    }

    if !kept.is_empty() {
        converted.set_annotation(marks::CONVERSION, Value::from(kept).to_string());
    } else if converted.annotation(marks::CONVERSION).is_some() {
        converted
            .map_at(&["metadata", "annotations"])
            .remove(marks::CONVERSION);
    }
    Ok(converted)
}

fn follow(entry: &Entry, chain: &[&ConversionPath], resource: &Value) -> Result<Value, Failure> {
    let mut resource = resource.clone();
    for path in chain {
        // The API server also converts parts of objects, to work out who owns which field.
        if resource.get("spec").is_some() {
            let notes = entry.logic.notes.clone();
            let context = Context::new(Arc::new(resource.clone()), notes, Timestamp::now(), false);
            let mut spec = fill(
                &path.spec,
                path,
                &mut vec!["spec".into()],
                &context,
                &mut PlanSize::default(),
            )
            .map_err(|failure| failure.during(format_args!("{} to {}", path.from, path.to)))?;
            path.schema.conform(&["spec"], &mut spec);
            resource.map_at(&[]).insert("spec".into(), spec);
        }
        let api_version = format!("{}/{}", entry.kind.group(), path.to);
        resource
            .map_at(&[])
            .insert("apiVersion".into(), api_version.into());
    }
    Ok(resource)
}

/// A template's value has the type that the new version's schema gives it, or else its own. An empty one is left out.
fn fill(
    tree: &Tree,
    path: &ConversionPath,
    steps: &mut Vec<String>,
    context: &Context,
    size: &mut PlanSize,
) -> Result<Value, Failure> {
    let mut below = |step: String, tree: &Tree| {
        steps.push(step);
        let value = fill(tree, path, steps, context, size);
        steps.pop();
        value
    };
    match tree {
        Tree::Map(pairs) => {
            let mut map = Map::new();
            for (key, tree) in pairs {
                let value = below(key.clone(), tree)?;
                map.extend((!value.is_null()).then(|| (key.clone(), value)));
            }
            Ok(map.into())
        }
        Tree::List(trees) => {
            let mut items = Vec::new();
            for (at, tree) in trees.iter().enumerate() {
                items.extend(Some(below(at.to_string(), tree)?).filter(|item| !item.is_null()));
            }
            Ok(items.into())
        }
        Tree::Absent | Tree::Constant(_) => Ok(tree.constant().unwrap_or_default()),
        Tree::Template(..) | Tree::Checked(..) => {
            let failed =
                |cause: String| Failure::permanent(format!("{}: {cause}", steps.join(".")));
            let value = tree
                .fill(context)
                .map_err(|error| failed(error.to_string()))?;
            size.add_value(&value)?;
            if value.is_null() || value == "" {
                return Ok(Value::Null);
            }
            let steps: Vec<_> = steps.iter().map(String::as_str).collect();
            let cast = path.schema.type_at(&steps).map_or(Cast::Exact, Cast::named);
            let value = match (cast, value.text().parse::<Value>()) {
                (Cast::List | Cast::Map, Ok(parsed)) => parsed,
                _ => value,
            };
            cast.apply(value).map_err(failed)
        }
    }
}

/// Adds each field in which a CR `was` other than what converting back `gives`. A list is one field.
fn add_differences<'a>(
    was: &'a Value,
    gives: &'a Value,
    path: &mut Vec<&'a str>,
    found: &mut Vec<Value>,
) {
    match (was, gives) {
        _ if was == gives => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old
                .keys()
                .chain(new.keys().filter(|key| !old.contains_key(*key)))
            {
                path.push(key);
                add_differences(&was[key], &gives[key], path, found);
                path.pop();
            }
        }
        _ => found.push(json!({"path": path, "was": was, "gives": gives})),
    }
}

fn restore(resource: &mut Value, field: &Value) {
    // Anyone who can write the CR can write the annotation, so it reaches no further than the spec.
    let path: Vec<_> = field["path"].items().iter().map(Manifest::text).collect();
    let Some((key, parents)) = path.split_last().filter(|_| path[0] == "spec") else {
        return;
    };
    if !resource.at(parents).is_object() || *resource.at(&path) != field["gives"] {
        return;
    }
    match &field["was"] {
        Value::Null => resource.map_at(parents).remove(*key),
        was => resource.map_at(parents).insert((*key).into(), was.clone()),
    };
}
