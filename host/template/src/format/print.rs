//! Prints values as Go's `%v` does.

use std::borrow::Cow;

use serde_json::Value;

/// What an action prints for `value`. Null prints as nothing.
pub fn to_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::String(text) => text.into(),
        other => display(other).into(),
    }
}

pub(crate) fn display(value: &Value) -> String {
    each_scalar(value, &|scalar| match scalar {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => {
            general(number.as_f64().unwrap_or_default(), None)
        }
        Value::Null => "<nil>".into(),
        other => other.to_string(),
    })
}

/// Lays out lists and maps, with `scalar` for their keys and leaves.
pub(super) fn each_scalar(value: &Value, scalar: &dyn Fn(&Value) -> String) -> String {
    let inner = |item: &Value| {
        if item.is_null() {
            "<nil>".into()
        } else {
            each_scalar(item, scalar)
        }
    };

    match value {
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(inner).collect::<Vec<_>>().join(" ")
        ),
        Value::Object(map) => {
            let mut entries: Vec<_> = map.iter().collect();
            entries.sort_by_key(|&(key, _)| key);
            let entry = |(key, item): (&String, &Value)| {
                format!("{}:{}", scalar(&key.as_str().into()), inner(item))
            };

            format!(
                "map[{}]",
                entries.into_iter().map(entry).collect::<Vec<_>>().join(" ")
            )
        }
        other => scalar(other),
    }
}

/// `%e`: at least two digits of exponent. Without a precision, as few digits as identify the number.
pub(super) fn scientific(number: f64, precision: Option<usize>) -> String {
    let (mantissa, exponent) = split_exponent(number, precision);
    format!("{mantissa}e{exponent:+03}")
}

fn split_exponent(number: f64, precision: Option<usize>) -> (String, i32) {
    let text = precision.map_or_else(
        || format!("{number:e}"),
        |precision| format!("{number:.precision$e}"),
    );
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.into(), exponent.parse().unwrap_or_default())
}

/// `%g`: `%e` for large and small exponents, `%f` otherwise, with no trailing zeros.
pub(super) fn general(number: f64, digits: Option<usize>) -> String {
    let (mantissa, exponent) = split_exponent(number, digits.map(|digits| digits.max(1) - 1));
    let rounded: f64 = format!("{mantissa}e{exponent}").parse().unwrap_or(number);
    let limit = digits.map_or(6, |digits| i32::try_from(digits.max(1)).unwrap_or(i32::MAX));
    if exponent < -4 || exponent >= limit {
        scientific(rounded, None)
    } else {
        rounded.to_string()
    }
}

/// The name of the Go type that Kubernetes decodes such a value into.
pub(crate) fn go_type(value: &Value) -> &'static str {
    match value {
        Value::Null => "<nil>",
        Value::Bool(_) => "bool",
        Value::Number(number) if number.is_f64() => "float64",
        Value::Number(_) => "int64",
        Value::String(_) => "string",
        Value::Array(_) => "[]interface {}",
        Value::Object(_) => "map[string]interface {}",
    }
}

/// `%q`, or `%+q` when `ascii`.
pub(crate) fn quote(text: &str, mark: char, ascii: bool) -> String {
    let escape = |c: char| match c {
        '\x07' => "\\a".into(),
        '\x08' => "\\b".into(),
        '\x0b' => "\\v".into(),
        '\x0c' => "\\f".into(),
        '\n' | '\r' | '\t' | '\\' => c.escape_default().to_string(),
        _ if c == mark => format!("\\{c}"),
        _ if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        _ if c.is_ascii() || (!ascii && is_printable(c)) => c.to_string(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        _ => format!("\\U{:08x}", u32::from(c)),
    };

    format!(
        "{mark}{}{mark}",
        text.chars().map(escape).collect::<String>()
    )
}

pub(crate) fn is_printable(c: char) -> bool {
    let is_format = matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}');
    c == ' ' || !(c.is_control() || c.is_whitespace() || is_format)
}
