//! `status.fields`.

use konsort_domain::{Event, Failure, Manifest, PlanSize, Request};
use konsort_katalog::model::{Cast, Logic, Part, StatusField, Tree};
use konsort_template::Context;
use serde_json::{Map, Value};

use crate::{conditions::holds, context::Contexts};

/// The status that the fields give. Later ones win, so the `operatorBox` wins over its imports.
///
/// A field that fails is left as it was: the children matter more than their description.
pub(crate) fn fields(
    logic: &Logic,
    request: &Request,
    contexts: &Contexts,
    events: &mut Vec<Event>,
    size: &mut PlanSize,
) -> Result<Map<String, Value>, Failure> {
    let mut status = Value::Null;
    for part in logic.parts.iter().filter(|part| !part.status.is_empty()) {
        let applied = contexts.of(part);
        for field in &part.status {
            if is_overridden(field, part, logic) {
                continue;
            }

            let outcome = match applied.as_deref() {
                Ok([.., last]) => value(field, cast_of(field, request), last),
                Ok([]) => Ok(removal(field, request, &status)),
                Err(failure) => Err(failure.clone()),
            };
            match outcome {
                Ok(Some(value)) => {
                    size.add_value(&value)?;
                    set(&mut status, &field.path, value);
                }
                Ok(None) => {}
                Err(failure) => {
                    tracing::warn!(
                        path = field.path,
                        error = failure.message,
                        "a status field failed"
                    );
                    let message = format!("status.{}: {failure}", field.path);
                    size.add_text(&message)?;
                    events.push(Event::warning("StatusFieldFailed", message));
                }
            }
        }
    }

    Ok(std::mem::take(status.map_at(&[])))
}

/// The null that takes away what an import wrote while it applied, unless another has set that path.
fn removal(field: &StatusField, request: &Request, planned: &Value) -> Option<Value> {
    let path: Vec<_> = field.path.split('.').collect();
    let is_left_over =
        !request.resource["status"].at(&path).is_null() && planned.at(&path).is_null();
    is_left_over.then_some(Value::Null)
}

/// Whether this is an import's field, and the `operatorBox` has one with the same path.
fn is_overridden(field: &StatusField, part: &Part, logic: &Logic) -> bool {
    let is_import = !part.label.is_empty();
    let mut own_fields = logic.parts.last().into_iter().flat_map(|own| &own.status);
    is_import && own_fields.any(|own| own.path == field.path)
}

/// The field's own `type`, or else that of the CRD's schema.
fn cast_of(field: &StatusField, request: &Request) -> Cast {
    let mut path = vec!["status"];
    path.extend(field.path.split('.'));

    let from_schema = request.schema.type_at(&path).map(Cast::named);
    field.cast.or(from_schema).unwrap_or(Cast::Text)
}

fn set(status: &mut Value, path: &str, value: Value) {
    let steps: Vec<_> = path.split('.').collect();
    if let Some((key, parents)) = steps.split_last() {
        status.map_at(parents).insert((*key).into(), value);
    }
}

fn value(field: &StatusField, cast: Cast, context: &Context) -> Result<Option<Value>, Failure> {
    let value = if holds(&field.when, context)? {
        match &field.value {
            Tree::Template(template, _) if cast != Cast::Text => {
                template.evaluate(context).map_err(Failure::permanent)?
            }
            tree => tree.fill(context).map_err(Failure::permanent)?,
        }
    } else if field.clear_on_false {
        "".into()
    } else {
        return Ok(None);
    };

    cast.apply(value).map(Some).map_err(Failure::permanent)
}
