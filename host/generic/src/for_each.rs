//! `forEach`, on an item or an import.

use std::sync::Arc;

use konsort_domain::Failure;
use konsort_katalog::model::{ForEach, MAX_FOR_EACH};
use konsort_template::{Context, type_name};
use serde_json::{Value, json};

/// What templates see at one place, and which elements of the loops around it that place is for.
#[derive(Clone)]
pub(crate) struct Scope<'a> {
    pub context: Context,
    /// Outermost first.
    pub positions: Vec<Position<'a>>,
}

/// One element of one loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position<'a> {
    /// The path of the list or map.
    pub field: &'a str,
    pub index: usize,
}

impl<'a> Scope<'a> {
    /// A place that is in no loop.
    pub fn new(context: Context) -> Self {
        Self {
            context,
            positions: Vec::new(),
        }
    }

    /// One scope for each element of `forEach`, or else just this one.
    pub fn repeat(&self, for_each: Option<&'a ForEach>) -> Result<Vec<Self>, Failure> {
        let Some(ForEach { field, alias }) = for_each else {
            return Ok(vec![self.clone()]);
        };

        let mut scopes = Vec::new();
        for (index, (item, value)) in elements(&self.context, field)?.into_iter().enumerate() {
            let item = Arc::new(item);
            let mut context = self
                .context
                .with("item", item.clone())
                .with("index", json!(index))
                .with("value", json!(value));
            if let Some(alias) = alias {
                context = context.with(alias, item);
            }
            let mut positions = self.positions.clone();
            positions.push(Position { field, index });
            scopes.push(Self { context, positions });
        }
        Ok(scopes)
    }
}

/// The items of a list, or the keys and values of a map.
fn elements<'c>(
    context: &'c Context,
    field: &str,
) -> Result<Vec<(Value, Option<&'c Value>)>, Failure> {
    let too_many = || {
        Failure::permanent(format!(
            "forEach: {field} is over the limit of {MAX_FOR_EACH} elements"
        ))
    };
    match context.lookup(field) {
        Value::Null => Ok(Vec::new()),
        Value::Array(items) if items.len() > MAX_FOR_EACH => Err(too_many()),
        Value::Object(map) if map.len() > MAX_FOR_EACH => Err(too_many()),
        Value::Array(items) => Ok(items.iter().map(|item| (item.clone(), None)).collect()),
        Value::Object(map) => Ok(map
            .iter()
            .map(|(key, value)| (key.as_str().into(), Some(value)))
            .collect()),
        other => Err(Failure::permanent(format!(
            "forEach: {field} is a {}, not a list or map",
            type_name(other)
        ))),
    }
}
