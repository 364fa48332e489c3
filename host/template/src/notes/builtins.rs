//! The functions that Go's `text/template` predefines. `and` and `or` are lowered to operators.

use std::cmp::Ordering;

use serde_json::Value;

use super::call::{Call, Note, Outcome, is_truthy, type_name};
use crate::format::{
    print::{display, is_printable},
    printf::sprintf,
};

pub(super) const NOTES: &[(&str, Note)] = &[
    ("not", Note::of(1, |c| Ok((!is_truthy(c.value(0))).into()))),
    ("eq", Note::at_least(2, any_equal)),
    (
        "ne",
        Note::of(2, |c| Ok((!equal(c.value(0), c.value(1))?).into())),
    ),
    ("lt", Note::of(2, |c| Ok(order(c)?.is_lt().into()))),
    ("le", Note::of(2, |c| Ok(order(c)?.is_le().into()))),
    ("gt", Note::of(2, |c| Ok(order(c)?.is_gt().into()))),
    ("ge", Note::of(2, |c| Ok(order(c)?.is_ge().into()))),
    ("len", Note::of(1, length)),
    ("index", Note::at_least(1, index)),
    ("slice", Note::at_least(1, slice)),
    ("print", Note::at_least(0, |c| Ok(sprint(c).into()))),
    (
        "println",
        Note::at_least(0, |c| {
            Ok((c.values_from(0).map(display).collect::<Vec<_>>().join(" ") + "\n").into())
        }),
    ),
    (
        "printf",
        Note::at_least(1, |c| {
            Ok(sprintf(&c.text(0)?, c.arguments.get(1..).unwrap_or_default())?.into())
        }),
    ),
    ("html", Note::at_least(0, html)),
    ("js", Note::at_least(0, js)),
    ("urlquery", Note::at_least(0, url_query)),
];

fn any_equal(call: &Call) -> Outcome {
    for other in call.values_from(1) {
        if equal(call.value(0), other)? {
            return Ok(true.into());
        }
    }

    Ok(false.into())
}

fn equal(a: &Value, b: &Value) -> Result<bool, String> {
    match (a, b) {
        (Value::Null, _) | (_, Value::Null) | (Value::Bool(_), Value::Bool(_)) => Ok(a == b),
        _ => Ok(compare(a, b)?.is_eq()),
    }
}

fn order(call: &Call) -> Result<Ordering, String> {
    compare(call.value(0), call.value(1))
}

fn compare(a: &Value, b: &Value) -> Result<Ordering, String> {
    let ordering = match (a, b) {
        (Value::String(a), Value::String(b)) => Some(a.cmp(b)),
        (Value::Number(a), Value::Number(b)) => match (a.as_i128(), b.as_i128()) {
            (Some(a), Some(b)) => Some(a.cmp(&b)),
            (None, None) => a.as_f64().partial_cmp(&b.as_f64()),
            _ => {
                return Err(
                    "cannot compare an integer with a float: use `toFloat` on the integer".into(),
                );
            }
        },
        _ => None,
    };

    ordering.ok_or_else(|| format!("cannot compare a {} with a {}", type_name(a), type_name(b)))
}

fn length(call: &Call) -> Outcome {
    match call.value(0) {
        Value::Null => Ok(0.into()),
        Value::String(text) => Ok(text.len().into()),
        Value::Array(items) => Ok(items.len().into()),
        Value::Object(map) => Ok(map.len().into()),
        other => Err(format!("a {} has no length", type_name(other))),
    }
}

fn position(value: &Value, last: Option<usize>) -> Result<usize, String> {
    let position = value
        .as_i64()
        .ok_or_else(|| format!("a {} is not an index", type_name(value)))?;

    usize::try_from(position)
        .ok()
        .filter(|&at| Some(at) <= last)
        .ok_or_else(|| format!("index {position} is out of range"))
}

fn index(call: &Call) -> Outcome {
    let mut current = call.value(0);
    for (step, key) in call.values_from(1).enumerate() {
        current = match (current, key) {
            (Value::Null, _) => current,
            (Value::Object(_), Value::String(key)) => &current[key],
            (Value::Array(items), _) => &current[position(key, items.len().checked_sub(1))?],
            (Value::String(text), _) if step + 2 == call.arguments.len() => {
                let at = position(key, text.len().checked_sub(1))?;
                return Ok(text.as_bytes().get(at).copied().into());
            }
            _ => {
                return Err(format!(
                    "cannot index a {} with a {}",
                    type_name(current),
                    type_name(key)
                ));
            }
        };
    }

    Ok(current.clone())
}

fn slice(call: &Call) -> Outcome {
    let bounds = |length: usize| {
        let given: Vec<usize> = call
            .values_from(1)
            .map(|bound| position(bound, Some(length)))
            .collect::<Result<_, _>>()?;
        if given.len() > 3 || !given.is_sorted() {
            return Err("takes up to 3 indexes, in rising order".to_owned());
        }

        Ok(given.first().copied().unwrap_or(0)..given.get(1).copied().unwrap_or(length))
    };

    match call.value(0) {
        Value::String(text) if call.arguments.len() < 4 => match text.get(bounds(text.len())?) {
            Some(part) => Ok(part.into()),
            None => Err("it counts bytes, and would cut a character in two; \
                    `truncateName` counts characters"
                .into()),
        },
        Value::Array(items) => Ok(items.get(bounds(items.len())?).unwrap_or_default().into()),
        other => Err(format!("cannot slice a {} this way", type_name(other))),
    }
}

/// `fmt.Sprint`: a space goes between operands when neither is a string.
fn sprint(call: &Call) -> String {
    let mut out = String::new();
    for (at, value) in call.values_from(0).enumerate() {
        if at > 0 && !value.is_string() && !call.value(at - 1).is_string() {
            out.push(' ');
        }

        out += &display(value);
    }

    out
}

fn html(call: &Call) -> Outcome {
    let escaped: String = sprint(call).chars().map(escape_html).collect();
    Ok(escaped.into())
}

fn js(call: &Call) -> Outcome {
    let escaped: String = sprint(call).chars().map(escape_js).collect();
    Ok(escaped.into())
}

fn url_query(call: &Call) -> Outcome {
    let escaped: String = sprint(call).bytes().map(escape_query).collect();
    Ok(escaped.into())
}

fn escape_html(c: char) -> String {
    match c {
        '"' => "&#34;".into(),
        '\'' => "&#39;".into(),
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '\0' => char::REPLACEMENT_CHARACTER.into(),
        _ => c.into(),
    }
}

fn escape_js(c: char) -> String {
    match c {
        '\\' | '\'' | '"' => format!("\\{c}"),
        _ if matches!(c, '<' | '>' | '&' | '=') || (c != '\x7f' && !is_printable(c)) => {
            format!("\\u{:04X}", u32::from(c))
        }
        _ => c.into(),
    }
}

fn escape_query(byte: u8) -> String {
    match byte {
        b' ' => "+".into(),
        _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    }
}
