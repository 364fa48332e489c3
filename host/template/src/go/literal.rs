//! Go's string, character and number constants.

use std::str::Chars;

use serde_json::{Number, Value};

use crate::error::ParseError;

/// Reads the rest of a constant that began with `quote`.
pub(super) fn quoted(quote: char, rest: &str) -> Result<(Value, &str), ParseError> {
    let unterminated =
        || ParseError::new(format!("a constant that starts with {quote} does not end"));
    if quote == '`' {
        let (raw, after) = rest.split_once('`').ok_or_else(unterminated)?;
        return Ok((raw.replace('\r', "").into(), after));
    }

    let mut chars = rest.chars();
    let mut units = Vec::new();
    loop {
        match chars.next() {
            None | Some('\n') => return Err(unterminated()),
            Some(c) if c == quote => break,
            Some('\\') => match escape(quote, &mut chars) {
                Some(unit) => units.push(unit),
                None => return Err(ParseError::new("invalid escape in a constant")),
            },
            Some(c) => units.push(Unit::Char(c)),
        }
    }

    let value = match (quote, units.as_slice()) {
        ('\'', [Unit::Char(c)]) => u32::from(*c).into(),
        ('\'', [Unit::Byte(byte)]) => (*byte).into(),
        ('\'', _) => {
            return Err(ParseError {
                message: "single quotes hold one character".into(),
                help: Some("write a string in double quotes".into()),
            });
        }
        _ => {
            let bytes = units.iter().flat_map(Unit::bytes).collect();
            let text = String::from_utf8(bytes).map_err(|_| ParseError {
                message: "this constant's bytes are not UTF-8 text".into(),
                help: Some("write them in base64, under `patch.data` of a Secret or `patch.binaryData` of a ConfigMap".into()),
            })?;
            text.into()
        }
    };

    Ok((value, chars.as_str()))
}

enum Unit {
    Char(char),
    Byte(u8),
}

impl Unit {
    fn bytes(&self) -> Vec<u8> {
        match self {
            Self::Char(c) => c.to_string().into_bytes(),
            Self::Byte(byte) => vec![*byte],
        }
    }
}

fn escape(quote: char, chars: &mut Chars) -> Option<Unit> {
    let first = chars.next()?;
    let mut digits = |start: u32, count: usize, radix: u32| {
        (0..count).try_fold(start, |sum, _| {
            sum.checked_mul(radix)?
                .checked_add(chars.next()?.to_digit(radix)?)
        })
    };

    Some(Unit::Char(match first {
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        'u' => char::from_u32(digits(0, 4, 16)?)?,
        'U' => char::from_u32(digits(0, 8, 16)?)?,
        'x' => return digits(0, 2, 16)?.try_into().ok().map(Unit::Byte),
        '0'..='7' => {
            return digits(first.to_digit(8)?, 2, 8)?
                .try_into()
                .ok()
                .map(Unit::Byte);
        }
        c if c == '\\' || c == quote => c,
        _ => return None,
    }))
}

/// Reads the number at the start of `rest`.
pub(super) fn number(rest: &str) -> Result<(Value, &str), ParseError> {
    let is_hex = rest
        .trim_start_matches(['+', '-'])
        .get(..2)
        .is_some_and(|start| start.eq_ignore_ascii_case("0x"));

    let continues = |(at, c): (usize, char)| match c {
        '+' | '-' => at == 0 || (!is_hex && rest[..at].ends_with(['e', 'E'])),
        _ => c.is_ascii_alphanumeric() || c == '.' || c == '_',
    };
    let end = rest.char_indices().find(|&at| !continues(at));
    let (text, after) = rest.split_at(end.map_or(rest.len(), |(at, _)| at));

    match number_value(&text.replace('_', "").to_ascii_lowercase()) {
        Some(value) => Ok((value, after)),
        None => Err(ParseError::new(format!("`{text}` is not a number"))),
    }
}

fn number_value(text: &str) -> Option<Value> {
    let (sign, digits) = match text.strip_prefix('-') {
        Some(digits) => (-1, digits),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };

    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ if digits.contains(['.', 'e']) => {
            return Number::from_f64(text.parse().ok()?).map(Value::Number);
        }
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };

    let size = u64::from_str_radix(digits, radix).ok()?;
    let number = i64::try_from(sign * i128::from(size)).ok()?;
    Some(number.into())
}
