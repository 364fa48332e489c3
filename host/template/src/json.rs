//! Shows JSON to minijinja without copying it.

use std::{borrow::Cow, sync::Arc};

use konsort_domain::PlanSize;
use minijinja::value::{Enumerator, Object, ObjectRepr, ValueKind};
use serde_json::Value;

use crate::{
    context::{Scope, step_into},
    notes::type_name,
};

/// Cuts the conversion of a structure that Jinja code built to contain itself.
const MAX_DEPTH: usize = 128;

/// A map or list within a shared document.
#[derive(Debug)]
pub(crate) struct Json {
    document: Arc<Value>,
    path: Vec<String>,
}

impl Json {
    /// `value`, which is at `path` in `document`.
    pub(crate) fn view(
        document: &Arc<Value>,
        value: &Value,
        path: impl FnOnce() -> Vec<String>,
    ) -> minijinja::Value {
        scalar(value).unwrap_or_else(|| {
            minijinja::Value::from_object(Self {
                document: document.clone(),
                path: path(),
            })
        })
    }

    fn value(&self) -> &Value {
        self.path.iter().fold(&self.document, |value, step| {
            step_into(value, step).unwrap_or(&Value::Null)
        })
    }

    fn child(&self, steps: &[&str], value: &Value) -> minijinja::Value {
        Self::view(&self.document, value, || {
            let mut path = self.path.clone();
            path.extend(steps.iter().map(|&step| step.to_owned()));
            path
        })
    }
}

fn scalar(value: &Value) -> Option<minijinja::Value> {
    match value {
        Value::Null => Some(().into()),
        Value::Bool(flag) => Some((*flag).into()),
        Value::String(text) => Some(text.into()),
        Value::Number(n) => n
            .as_i64()
            .map(Into::into)
            .or(n.as_u64().map(Into::into))
            .or(n.as_f64().map(Into::into)),
        Value::Array(_) | Value::Object(_) => None,
    }
}

impl Object for Json {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        if self.value().is_array() {
            ObjectRepr::Seq
        } else {
            ObjectRepr::Map
        }
    }

    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        let step: Cow<str> = match key.as_str() {
            Some(key) => key.into(),
            None => key.as_usize()?.to_string().into(),
        };
        let value = step_into(self.value(), &step)?;
        Some(self.child(&[&step], value))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match self.value() {
            Value::Array(items) => Enumerator::Seq(items.len()),
            Value::Object(map) => Enumerator::Values(map.keys().map(Into::into).collect()),
            _ => Enumerator::Empty,
        }
    }
}

pub(crate) fn from_json(value: Value) -> minijinja::Value {
    scalar(&value).unwrap_or_else(|| {
        minijinja::Value::from_object(Json {
            document: Arc::new(value),
            path: Vec::new(),
        })
    })
}

pub(crate) fn to_json(value: &minijinja::Value) -> Cow<'_, Value> {
    if let Some(json) = value.downcast_object_ref::<Json>() {
        return Cow::Borrowed(json.value());
    }

    Cow::Owned(convert(value, 0, &mut PlanSize::default()))
}

/// Whether this is a view of the context, or of a note's result, rather than something that Jinja code built.
pub(crate) fn is_shared(value: &minijinja::Value) -> bool {
    value.downcast_object_ref::<Json>().is_some() || value.downcast_object_ref::<Scope>().is_some()
}

fn convert(value: &minijinja::Value, depth: usize, size: &mut PlanSize) -> Value {
    if let Some(json) = value.downcast_object_ref::<Json>() {
        return json.value().clone();
    }
    if let Some(scope) = value.downcast_object_ref::<Scope>() {
        return scope.to_json();
    }

    // A lazy sequence can be endless, or repeat a large value. What is cut here fits in no plan.
    let mut inner = |item: &minijinja::Value| {
        size.add_text("").ok()?;
        let converted = convert(item, depth + 1, size);
        // The item that passes the limit stays, so that what is left cannot pass for a value that fits.
        if converted.is_string() || is_shared(item) {
            let _ = size.add_value(&converted);
        }
        Some(converted)
    };
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        _ if depth > MAX_DEPTH => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::String => value.as_str().into(),
        ValueKind::Number if value.is_integer() => value
            .as_i64()
            .map(Value::from)
            .or_else(|| u64::try_from(value.clone()).ok().map(Value::from))
            .into(),
        ValueKind::Number => f64::try_from(value.clone()).ok().into(),
        ValueKind::Seq | ValueKind::Iterable => items().map_while(|item| inner(&item)).collect(),
        ValueKind::Map => {
            let entries = items().map_while(|key| {
                let item = value.get_item(&key).ok()?;
                Some((key.to_string(), inner(&item)?))
            });

            Value::Object(entries.collect())
        }
        _ => Value::Null,
    }
}

/// Go's `.a.b.c`, except that a path through a missing parent is empty.
pub(crate) fn field(base: &minijinja::Value, path: &[&str]) -> Result<minijinja::Value, String> {
    fn walk<'a>(start: &'a Value, path: &[&str]) -> Result<&'a Value, String> {
        path.iter().try_fold(start, |value, key| match value {
            Value::Object(_) | Value::Null => Ok(&value[key]),
            other => Err(format!(
                "cannot read the field `{key}` of a {}",
                type_name(other)
            )),
        })
    }
    if let Some(scope) = base.downcast_object_ref::<Scope>() {
        let (document, path) = scope.locate(path);
        let value = walk(document, path)?;
        let owned_path = || path.iter().map(|&key| key.into()).collect();
        Ok(Json::view(document, value, owned_path))
    } else if let Some(json) = base.downcast_object_ref::<Json>() {
        Ok(json.child(path, walk(json.value(), path)?))
    } else {
        Ok(from_json(walk(&to_json(base), path)?.clone()))
    }
}
