//! Keeps Jinja's `set` from building a value that is too deep, or that holds itself.
//!
//! minijinja prints, compares and drops values by recursion, and has no hook on an assignment. So each
//! assigned expression is wrapped in a call.

use std::{collections::VecDeque, sync::LazyLock};

use minijinja::{Environment, Error, State, Value, value::ValueKind};

use crate::{
    error::fail,
    json::is_shared,
    tags::{Tag, Tags},
};

const TO_VARIABLE: &str = "_to_variable";
const TO_ATTRIBUTE: &str = "_to_attribute";
const MAX_DEPTH: usize = 64;
/// Looking at an item is much less work than running an instruction.
const ITEMS_PER_FUEL: usize = 8;
const BYTES_PER_FUEL: usize = 512;

pub(crate) fn add_functions(environment: &mut Environment) {
    for (name, target) in [
        (TO_VARIABLE, Target::Variable),
        (TO_ATTRIBUTE, Target::Attribute),
    ] {
        environment.add_function(name, move |state: &mut State, value: &Value| {
            let mut walk = Walk {
                state,
                target,
                items: 0,
            };
            let replacement = walk.replacement(value, 0)?;
            Ok::<_, Error>(replacement.unwrap_or_else(|| value.clone()))
        });
    }
}

/// Valid source with each assignment wrapped, if it has any.
pub(crate) fn wrapped(source: &str) -> Option<String> {
    let mut wrapped = String::new();
    let mut copied = 0;
    for tag in Tags::of(source) {
        if let Some((function, start)) = assigned_expression(&tag) {
            wrapped += &source[copied..start];
            // The inner brackets make one tuple of `a, b`.
            wrapped += &format!(" {function}(({}))", &source[start..tag.end]);
            copied = tag.end;
        }
    }

    (copied > 0).then(|| wrapped + &source[copied..])
}

/// For `set a = b`: the function to wrap `b` in, and where `b` starts.
fn assigned_expression(tag: &Tag) -> Option<(&'static str, usize)> {
    if tag.keyword() != Some("set") {
        return None;
    }

    let mut function = TO_VARIABLE;
    for token in &tag.tokens {
        match token.text {
            "." => function = TO_ATTRIBUTE,
            "=" => return Some((function, token.start + 1)),
            // A `set` block with a filter.
            "|" => return None,
            _ => {}
        }
    }
    None
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Variable,
    /// An attribute of a namespace, the only thing in Jinja that can be changed.
    Attribute,
}

struct Walk<'a, 'template, 'env> {
    state: &'a State<'template, 'env>,
    target: Target,
    items: usize,
}

impl Walk<'_, '_, '_> {
    /// What to store in place of a value, unless it is safe as it is.
    fn replacement(&mut self, value: &Value, depth: usize) -> Result<Option<Value>, Error> {
        let kind = value.kind();
        if is_shared(value)
            || !matches!(kind, ValueKind::Seq | ValueKind::Iterable | ValueKind::Map)
        {
            return Ok(None);
        }
        if depth > MAX_DEPTH {
            return Err(fail(format!(
                "a value is nested more than {MAX_DEPTH} levels deep"
            )));
        }

        // A lazy sequence hides the ones that it is made of, and a namespace could come to hold itself.
        let mut must_copy = kind == ValueKind::Iterable
            || (self.target == Target::Attribute && is_namespace(value));

        let mut keys = Vec::new();
        let mut items = Vec::new();
        for mut item in value.try_iter()? {
            if kind == ValueKind::Map {
                let key = item;
                item = value.get_item(&key)?;
                keys.push(self.item(key, depth, &mut must_copy)?);
            }
            items.push(self.item(item, depth, &mut must_copy)?);
        }

        if !must_copy {
            Ok(None)
        } else if kind == ValueKind::Map {
            Ok(Some(Value::from_pairs(keys.into_iter().zip(items))))
        } else {
            // The items are paid for. minijinja would charge for them again, and more, in a `Vec`.
            Ok(Some(Value::from_object(VecDeque::from(items))))
        }
    }

    fn item(&mut self, item: Value, depth: usize, is_replaced: &mut bool) -> Result<Value, Error> {
        self.items += 1;

        // Each read of a string from the context copies it, so a list could hold any number of copies.
        let length = item.as_str().map_or(0, str::len);
        let fuel = usize::from(self.items.is_multiple_of(ITEMS_PER_FUEL)) + length / BYTES_PER_FUEL;
        self.state.consume_fuel(fuel as u64)?;

        let replacement = self.replacement(&item, depth + 1)?;
        *is_replaced |= replacement.is_some();
        Ok(replacement.unwrap_or(item))
    }
}

fn is_namespace(value: &Value) -> bool {
    // minijinja does not export the type.
    static NAMESPACE: LazyLock<Option<&str>> = LazyLock::new(|| {
        let sample = minijinja::functions::namespace(None).ok()?;
        Some(sample.as_object()?.type_name())
    });

    value.as_object().map(|object| object.type_name()) == *NAMESPACE
}
