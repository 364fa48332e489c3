//! `status.fields`.

use konsort_domain::{Event, Failure, Manifest, Request};
use konsort_katalog::model::{Cast, Logic, StatusField};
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
) -> Map<String, Value> {
    let mut status = Value::Null;
    let own_paths = || {
        logic
            .parts
            .last()
            .into_iter()
            .flat_map(|own| &own.status)
            .map(|field| &field.path)
    };
    for part in logic.parts.iter().filter(|part| !part.status.is_empty()) {
        let context = contexts.of(part);
        for field in part
            .status
            .iter()
            .filter(|field| part.label.is_empty() || own_paths().all(|own| *own != field.path))
        {
            let path: Vec<_> = std::iter::once("status")
                .chain(field.path.split('.'))
                .collect();
            let cast = field
                .cast
                .or(request.schema.type_at(&path).map(Cast::named))
                .unwrap_or(Cast::Text);
            match (
                context
                    .as_ref()
                    .map_err(Failure::clone)
                    .and_then(|context| value(field, cast, context)),
                &path[1..],
            ) {
                (Ok(Some(value)), [parents @ .., key]) => {
                    drop(status.map_at(parents).insert((*key).into(), value))
                }
                (Ok(_), _) => {}
                (Err(failure), _) => {
                    tracing::warn!(
                        path = field.path,
                        error = failure.message,
                        "a status field failed"
                    );
                    events.push(Event::warning(
                        "StatusFieldFailed",
                        format!("status.{}: {failure}", field.path),
                    ));
                }
            }
        }
    }
    std::mem::take(status.map_at(&[]))
}

fn value(field: &StatusField, cast: Cast, context: &Context) -> Result<Option<Value>, Failure> {
    let value = match (holds(&field.when, context)?, &field.value) {
        (true, konsort_katalog::model::Tree::Template(template, _)) if cast != Cast::Text => {
            template.evaluate(context).map_err(Failure::permanent)?
        }
        (true, tree) => tree.fill(context).map_err(Failure::permanent)?,
        (false, _) if field.clear_on_false => "".into(),
        (false, _) => return Ok(None),
    };
    cast.apply(value).map(Some).map_err(Failure::permanent)
}
