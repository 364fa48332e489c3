//! Go's `fmt.Sprintf`, for JSON values.

use std::{borrow::Cow, iter::Peekable, str::Chars};

use serde_json::Value;

use super::print::{display, each_scalar, general, go_type, quote, scientific};
use crate::limits::MAX_OUTPUT;

/// The largest width or precision.
const MAX_WIDTH: usize = 10_000;

#[derive(Default)]
struct Spec {
    left: bool,
    plus: bool,
    space: bool,
    zero: bool,
    sharp: bool,
    width: usize,
    precision: Option<usize>,
}

struct Arguments<'a> {
    all: &'a [Cow<'a, Value>],
    next: usize,
    reordered: bool,
}

impl<'a> Arguments<'a> {
    fn take(&mut self) -> Option<&'a Value> {
        let argument = self.all.get(self.next)?;
        self.next += 1;
        Some(argument)
    }

    /// Reads an explicit index such as `[2]`.
    fn seek(&mut self, chars: &mut Peekable<Chars>) -> Result<(), String> {
        if chars.next_if_eq(&'[').is_none() {
            return Ok(());
        }

        let index = digits(chars).unwrap_or(0);
        if !(1..=self.all.len()).contains(&index) || chars.next() != Some(']') {
            return Err("bad argument index".into());
        }

        self.next = index - 1;
        self.reordered = true;
        Ok(())
    }

    fn size(&mut self, chars: &mut Peekable<Chars>) -> Result<Option<i64>, String> {
        self.seek(chars)?;
        let size = match chars.next_if_eq(&'*') {
            Some(_) => Some(
                self.take()
                    .and_then(Value::as_i64)
                    .ok_or("`*` needs an integer")?,
            ),
            None => digits(chars).map(|size| i64::try_from(size).unwrap_or(i64::MAX)),
        };

        match size {
            Some(size) if size.unsigned_abs() > MAX_WIDTH as u64 => {
                Err(format!("a width or precision is over {MAX_WIDTH}"))
            }
            size => Ok(size),
        }
    }
}

fn digits(chars: &mut Peekable<Chars>) -> Option<usize> {
    let mut number: Option<usize> = None;
    while let Some(digit) = chars.next_if(char::is_ascii_digit) {
        let digit = digit.to_digit(10)? as usize;
        let tens = number.unwrap_or(0).saturating_mul(10);
        number = Some(tens.saturating_add(digit));
    }

    number
}

pub(crate) fn sprintf(format: &str, all: &[Cow<Value>]) -> Result<String, String> {
    let mut arguments = Arguments {
        all,
        next: 0,
        reordered: false,
    };
    let mut chars = format.chars().peekable();
    let mut out = String::new();
    while out.len() <= MAX_OUTPUT
        && let Some(c) = chars.next()
    {
        if c != '%' {
            out.push(c);
            continue;
        }

        let spec = Spec::read(&mut chars, &mut arguments)?;
        match chars.next() {
            None => out += "%!(NOVERB)",
            Some('%') => out.push('%'),
            Some(verb) => match arguments.take() {
                None => out += &format!("%!{verb}(MISSING)"),
                Some(value) if verb == 'T' => out += &spec.pad(go_type(value)),
                Some(value) => out += &each_scalar(value, &|scalar| spec.scalar(verb, scalar)),
            },
        }
    }

    let extra = all.get(arguments.next..).unwrap_or_default();
    if !extra.is_empty() && !arguments.reordered {
        let extra: Vec<_> = extra.iter().map(|value| typed(value)).collect();
        out += &format!("%!(EXTRA {})", extra.join(", "));
    }

    Ok(out)
}

fn typed(value: &Value) -> String {
    if value.is_null() {
        display(value)
    } else {
        format!("{}={}", go_type(value), display(value))
    }
}

impl Spec {
    fn read(chars: &mut Peekable<Chars>, arguments: &mut Arguments) -> Result<Self, String> {
        let mut spec = Self::default();
        while let Some(flag) = chars.next_if(|c| "-+ 0#".contains(*c)) {
            match flag {
                '-' => spec.left = true,
                '+' => spec.plus = true,
                ' ' => spec.space = true,
                '0' => spec.zero = true,
                _ => spec.sharp = true,
            }
        }

        let width = arguments.size(chars)?.unwrap_or_default();
        spec.left |= width < 0;
        spec.width = usize::try_from(width.abs()).unwrap_or_default();
        if chars.next_if_eq(&'.').is_some() {
            spec.precision = usize::try_from(arguments.size(chars)?.unwrap_or_default()).ok();
        }

        arguments.seek(chars)?;
        Ok(spec)
    }

    fn scalar(&self, verb: char, value: &Value) -> String {
        let text = match value {
            Value::Null | Value::Bool(_) if verb == 'v' => Some(self.pad(&display(value))),
            Value::Bool(flag) if verb == 't' => Some(self.pad(&flag.to_string())),
            Value::String(text) => self.string(verb, text),
            Value::Number(number) => match number.as_i128() {
                Some(integer) => self.integer(verb, integer),
                None => number.as_f64().and_then(|float| self.float(verb, float)),
            },
            _ => None,
        };

        text.unwrap_or_else(|| format!("%!{verb}({})", typed(value)))
    }

    fn string(&self, verb: char, text: &str) -> Option<String> {
        let cut: String = text
            .chars()
            .take(self.precision.unwrap_or(usize::MAX))
            .collect();

        let hex = || {
            let bytes = text.bytes().take(self.precision.unwrap_or(usize::MAX));
            let pairs: Vec<_> = bytes.map(|byte| format!("{byte:02x}")).collect();
            pairs.join(if self.space { " " } else { "" })
        };

        Some(self.pad(&match verb {
            'v' if self.sharp => quote(&cut, '"', false),
            'v' | 's' => cut,
            'q' if self.sharp && !cut.contains(|c: char| c == '`' || c.is_control()) => {
                format!("`{cut}`")
            }
            'q' => quote(&cut, '"', self.plus),
            'x' => hex(),
            'X' => hex().to_uppercase(),
            _ => return None,
        }))
    }

    fn integer(&self, verb: char, integer: i128) -> Option<String> {
        let size = integer.unsigned_abs();
        let as_char = u32::try_from(integer)
            .ok()
            .and_then(char::from_u32)
            .unwrap_or(char::REPLACEMENT_CHARACTER);
        let sharp = |prefix| if self.sharp { prefix } else { "" };
        let (prefix, digits) = match verb {
            'v' | 'd' => ("", size.to_string()),
            'b' => (sharp("0b"), format!("{size:b}")),
            'o' => (sharp("0"), format!("{size:o}")),
            'O' => ("0o", format!("{size:o}")),
            'x' => (sharp("0x"), format!("{size:x}")),
            'X' => (sharp("0X"), format!("{size:X}")),
            'c' => return Some(self.pad(&as_char.to_string())),
            'q' => return Some(self.pad(&quote(&as_char.to_string(), '\'', self.plus))),
            'U' => return Some(self.pad(&format!("U+{size:04X}"))),
            _ => return None,
        };

        let sign = self.sign(verb, integer < 0);
        let zeros = if self.zero && !self.left {
            self.width.saturating_sub(sign.len())
        } else {
            0
        };
        let least = self.precision.unwrap_or(zeros);
        Some(self.fill(&format!("{sign}{prefix}{digits:0>least$}"), ' '))
    }

    fn float(&self, verb: char, float: f64) -> Option<String> {
        let size = float.abs();
        let precision = self.precision.unwrap_or(6);
        let digits = match verb.to_ascii_lowercase() {
            'v' | 'g' => general(size, self.precision),
            'e' => scientific(size, Some(precision)),
            'f' => format!("{size:.precision$}"),
            _ => return None,
        };
        let sign = self.sign(verb, float.is_sign_negative());
        let least = if self.zero && !self.left {
            self.width.saturating_sub(sign.len())
        } else {
            0
        };
        let text = self.fill(&format!("{sign}{digits:0>least$}"), ' ');

        Some(if verb.is_uppercase() {
            text.to_uppercase()
        } else {
            text
        })
    }

    fn sign(&self, verb: char, negative: bool) -> &'static str {
        if negative {
            "-"
        } else if self.plus && verb != 'v' {
            "+"
        } else if self.space {
            " "
        } else {
            ""
        }
    }

    fn pad(&self, text: &str) -> String {
        self.fill(text, if self.zero && !self.left { '0' } else { ' ' })
    }

    fn fill(&self, text: &str, filler: char) -> String {
        let padding = filler
            .to_string()
            .repeat(self.width.saturating_sub(text.chars().count()));
        if self.left {
            format!("{text}{padding}")
        } else {
            format!("{padding}{text}")
        }
    }
}
