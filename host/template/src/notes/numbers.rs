//! Arithmetic. Integers stay exact; a whole result is an integer.

use serde_json::{Number, Value};

use super::call::{Call, Note, Outcome};

pub(super) const NOTES: &[(&str, Note)] = &[
    (
        "add",
        Note::of(2, |c| arithmetic(c, i64::checked_add, |a, b| a + b)),
    ),
    (
        "sub",
        Note::of(2, |c| arithmetic(c, i64::checked_sub, |a, b| a - b)),
    ),
    (
        "mul",
        Note::of(2, |c| arithmetic(c, i64::checked_mul, |a, b| a * b)),
    ),
    (
        "div",
        Note::of(2, |c| {
            arithmetic(
                c,
                |a, b| (a.checked_rem(b)? == 0).then(|| a / b),
                |a, b| a / b,
            )
        }),
    ),
    (
        "mod",
        Note::of(2, |c| arithmetic(c, i64::checked_rem, |a, b| a % b)),
    ),
    (
        "min",
        Note::of(2, |c| arithmetic(c, |a, b| Some(a.min(b)), f64::min)),
    ),
    (
        "max",
        Note::of(2, |c| arithmetic(c, |a, b| Some(a.max(b)), f64::max)),
    ),
    ("abs", Note::of(1, abs)),
    (
        "clamp",
        Note::of(3, |c| {
            whole(float(c, 0)?.max(float(c, 1)?).min(float(c, 2)?))
        }),
    ),
    ("toInt", Note::of(1, to_int)),
    ("toFloat", Note::of(1, |c| Ok(cast(c)?.into()))),
];

fn abs(call: &Call) -> Outcome {
    match integer(call, 0).and_then(i64::checked_abs) {
        Some(exact) => Ok(exact.into()),
        None => whole(float(call, 0)?.abs()),
    }
}

fn to_int(call: &Call) -> Outcome {
    match integer(call, 0) {
        Some(exact) => Ok(exact.into()),
        None => whole(cast(call)?.trunc()),
    }
}

fn integer(call: &Call, at: usize) -> Option<i64> {
    call.value(at)
        .as_i64()
        .or_else(|| call.value(at).as_str()?.trim().parse().ok())
}

fn float(call: &Call, at: usize) -> Result<f64, String> {
    let number = call
        .value(at)
        .as_f64()
        .or_else(|| call.value(at).as_str()?.trim().parse().ok());

    number
        .filter(|number| number.is_finite())
        .ok_or_else(|| call.wrong(at, "a number"))
}

fn cast(call: &Call) -> Result<f64, String> {
    match call.value(0) {
        Value::Null => Ok(0.0),
        Value::Bool(flag) => Ok(f64::from(*flag)),
        _ => float(call, 0),
    }
}

fn arithmetic(
    call: &Call,
    exact: fn(i64, i64) -> Option<i64>,
    approximate: fn(f64, f64) -> f64,
) -> Outcome {
    if let Some(a) = integer(call, 0)
        && let Some(b) = integer(call, 1)
        && let Some(result) = exact(a, b)
    {
        return Ok(result.into());
    }

    whole(approximate(float(call, 0)?, float(call, 1)?))
}

fn whole(number: f64) -> Outcome {
    if number.fract() == 0.0 && number.abs() < 2_f64.powi(63) {
        return Ok((number as i64).into());
    }

    Number::from_f64(number)
        .map(Value::Number)
        .ok_or_else(|| "division by zero, or a result out of range".into())
}
