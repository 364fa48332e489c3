//! `normalize`: tidies a copy of the CR's spec. The stored CR stays as it is.

use std::sync::Arc;

use konsort_domain::{Failure, Manifest, PlanSize, Request, Schema};
use konsort_katalog::model::{Cast, Logic, Normalize};
use konsort_template::{Context, to_text};
use serde_json::{Value, json};

use crate::context::{Contexts, bare_context};

/// A request with its CR normalized, and all that its templates see.
pub(crate) async fn gather(
    logic: &Logic,
    normalize: &Normalize,
    request: &Request,
) -> Result<(Request, Contexts), Failure> {
    let (resource, changes) = normalized(normalize, request, &bare_context(logic, request))
        .map_err(|failure| failure.during("normalize"))?;
    let request = Request {
        resource: Arc::new(resource),
        ..request.clone()
    };

    let mut contexts = Contexts::gather(logic, &request).await?;
    if normalize.audits && !changes.is_empty() {
        contexts.keep("_normalizeChanges", changes.into());
    }
    Ok((request, contexts))
}

/// The new CR, and each change in the order in which the Katalog has them. Every template sees the CR as it is stored.
fn normalized(
    normalize: &Normalize,
    request: &Request,
    raw: &Context,
) -> Result<(Value, Vec<Value>), Failure> {
    let mut resource = Value::clone(&request.resource);
    let mut changes = Vec::new();
    let mut size = PlanSize::default();
    for (field, tree, cast) in &normalize.fields {
        let failed = |cause: String| Failure::permanent(format!("spec.{field}: {cause}"));
        let path: Vec<_> = ["spec"].into_iter().chain(field.split('.')).collect();
        let Some((key, parents)) = path.split_last() else {
            continue;
        };
        let is_in_the_way =
            |end: usize| !matches!(resource.at(&path[..end]), Value::Null | Value::Object(_));
        if let Some(end) = (1..path.len()).find(|&end| is_in_the_way(end)) {
            return Err(failed(format!("{} is not a map", path[..end].join("."))));
        }

        let given = tree.fill(raw).map_err(|error| failed(error.to_string()))?;
        size.add_value(&given)?;
        let before = request.resource.at(&path);
        let value = typed(given, *cast, &request.schema, &path, before).map_err(failed)?;
        if value.is_null() {
            continue;
        }
        if to_text(before) != to_text(&value) {
            changes.push(json!({"field": field, "from": before, "to": value}));
        }
        resource.map_at(parents).insert((*key).into(), value);
    }
    Ok((resource, changes))
}

/// A value in the type that `types` or the schema gives it. Null leaves the field as it is.
fn typed(
    value: Value,
    written: Option<Cast>,
    schema: &Schema,
    path: &[&str],
    before: &Value,
) -> Result<Value, String> {
    let value = match value {
        Value::String(text) => Value::from(text.trim()),
        Value::Null => "".into(),
        Value::Array(_) | Value::Object(_) if written.is_none() => return Ok(value),
        other => other,
    };
    if written.is_some() && value == "" {
        return Ok(Value::Null);
    }

    let cast = written.or(schema.type_at(path).map(Cast::named));
    let may_be_json = !matches!(cast, Some(Cast::Text)) && *before != value;
    if may_be_json
        && let Ok(parsed @ (Value::Array(_) | Value::Object(_))) = value.text().parse::<Value>()
    {
        return cast.unwrap_or(Cast::Exact).apply(parsed);
    }
    cast.unwrap_or(Cast::Infer).apply(value)
}
