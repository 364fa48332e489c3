//! Arithmetic. As in Sprig, it is on whole numbers unless a name ends in `f`, and what is no number counts as 0.

use serde_json::{Number, Value};

use crate::{
    error::RenderError,
    limits::MAX_BUILT,
    notes::call::{Call, Note, Outcome},
};

pub(super) const NOTES: &[(&str, Note)] = &[
    ("int", Note::of(1, |c| Ok(integer(c.value(0)).into()))),
    ("int64", Note::of(1, |c| Ok(integer(c.value(0)).into()))),
    (
        "atoi",
        Note::of(1, |c| Ok(c.text(0)?.parse::<i64>().unwrap_or(0).into())),
    ),
    ("float64", Note::of(1, |c| finite(float(c.value(0))))),
    (
        "add1",
        Note::of(1, |c| whole(integer(c.value(0)).checked_add(1))),
    ),
    ("add", Note::at_least(1, |c| fold(c, i64::checked_add))),
    ("sub", Note::of(2, |c| fold(c, i64::checked_sub))),
    ("mul", Note::at_least(1, |c| fold(c, i64::checked_mul))),
    ("div", Note::of(2, |c| fold(c, i64::checked_div))),
    ("mod", Note::of(2, |c| fold(c, i64::checked_rem))),
    ("max", Note::at_least(1, |c| fold(c, |a, b| Some(a.max(b))))),
    ("min", Note::at_least(1, |c| fold(c, |a, b| Some(a.min(b))))),
    ("addf", Note::at_least(1, |c| fold_floats(c, |a, b| a + b))),
    ("subf", Note::at_least(1, |c| fold_floats(c, |a, b| a - b))),
    ("mulf", Note::at_least(1, |c| fold_floats(c, |a, b| a * b))),
    ("divf", Note::at_least(1, |c| fold_floats(c, |a, b| a / b))),
    ("maxf", Note::at_least(1, |c| fold_floats(c, f64::max))),
    ("minf", Note::at_least(1, |c| fold_floats(c, f64::min))),
    ("floor", Note::of(1, |c| finite(float(c.value(0)).floor()))),
    ("ceil", Note::of(1, |c| finite(float(c.value(0)).ceil()))),
    ("round", Note::of(2, round)),
    ("until", Note::of(1, until).building()),
    (
        "untilStep",
        Note::of(3, |c| {
            steps(
                integer(c.value(0)),
                integer(c.value(1)),
                integer(c.value(2)),
            )
        })
        .building(),
    ),
];

pub(super) fn integer(value: &Value) -> i64 {
    match value {
        Value::Number(number) => number.as_i64().unwrap_or_else(|| float(value) as i64),
        Value::Bool(flag) => i64::from(*flag),
        Value::String(text) => {
            let (whole, decimals) = text.split_once('.').unwrap_or((text, ""));
            let is_whole = decimals.bytes().all(|digit| digit == b'0');
            whole.parse().ok().filter(|_| is_whole).unwrap_or(0)
        }
        _ => 0,
    }
}

fn float(value: &Value) -> f64 {
    match value {
        Value::Number(number) => number.as_f64().unwrap_or(0.0),
        Value::Bool(flag) => f64::from(*flag),
        Value::String(text) => text.parse().unwrap_or(0.0),
        _ => 0.0,
    }
}

const OUT_OF_RANGE: &str = "division by zero, or a result out of range";

fn whole(result: Option<i64>) -> Outcome {
    Ok(result.ok_or(OUT_OF_RANGE)?.into())
}

fn finite(result: f64) -> Outcome {
    Ok(Number::from_f64(result).ok_or(OUT_OF_RANGE)?.into())
}

fn fold(call: &Call, step: fn(i64, i64) -> Option<i64>) -> Outcome {
    whole(
        call.values_from(1)
            .map(integer)
            .try_fold(integer(call.value(0)), step),
    )
}

/// Sprig calculates in decimal, so that 0.1 and 0.2 make 0.3. Fifteen digits hide the binary error.
fn fold_floats(call: &Call, step: fn(f64, f64) -> f64) -> Outcome {
    let result = call
        .values_from(1)
        .map(float)
        .fold(float(call.value(0)), step);
    finite(format!("{result:.14e}").parse().unwrap_or(result))
}

fn round(call: &Call) -> Outcome {
    let scale = 10_f64.powi(
        integer(call.value(1))
            .try_into()
            .map_err(|_| OUT_OF_RANGE)?,
    );
    finite((float(call.value(0)) * scale).round() / scale)
}

fn until(call: &Call) -> Outcome {
    let count = integer(call.value(0));
    steps(0, count, if count < 0 { -1 } else { 1 })
}

fn steps(start: i64, stop: i64, step: i64) -> Outcome {
    let mut numbers = Vec::new();
    let mut next = Some(start);
    while let Some(number) =
        next.filter(|&number| step > 0 && number < stop || step < 0 && number > stop)
    {
        if numbers.len() > MAX_BUILT / 16 {
            return Err(RenderError::Output.to_string());
        }
        numbers.push(number);
        next = number.checked_add(step);
    }
    Ok(numbers.into())
}
