//! Schedules, as five fields of text or as a map of them. What is not a schedule is an error, never `* * * * *`.

use std::ops::RangeInclusive;

use serde_json::Value;

use super::call::{Call, Note, Outcome};
use crate::format::print::to_text;

type Schedule = [String; 5];

const KEYS: [&str; 5] = ["minute", "hour", "dayOfMonth", "month", "dayOfWeek"];
const RANGES: [RangeInclusive<u32>; 5] = [0..=59, 0..=23, 1..=31, 1..=12, 0..=6];
const MACROS: [(&str, &str); 7] = [
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
    ("@monthly", "0 0 1 * *"),
    ("@weekly", "0 0 * * 0"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@hourly", "0 * * * *"),
];

pub(super) const NOTES: &[(&str, Note)] = &[
    ("cronMinute", Note::of(1, |c| field(c, 0))),
    ("cronHour", Note::of(1, |c| field(c, 1))),
    ("cronDom", Note::of(1, |c| field(c, 2))),
    ("cronMonth", Note::of(1, |c| field(c, 3))),
    ("cronDow", Note::of(1, |c| field(c, 4))),
    ("cronField", Note::of(2, |c| field(c, c.count(1)?))),
    ("cronExpr", Note::of(5, expression)),
    ("cronToMap", Note::of(1, to_map)),
    ("cronFromMap", Note::of(1, from_map)),
    ("cronFromAny", Note::of(1, to_line)),
    ("cronNormalize", Note::of(1, to_line)),
    ("cronValid", Note::of(1, |c| Ok(is_valid(c).into()))),
    ("cronDescribe", Note::of(1, |c| Ok(describe(c).into()))),
];

fn or_any(field: &str) -> String {
    match field.trim() {
        "" => "*".into(),
        field => field.into(),
    }
}

/// The first argument's schedule, or none if that is missing or empty.
fn schedule(call: &Call) -> Result<Option<Schedule>, String> {
    if let map @ Value::Object(_) = call.value(0) {
        return Ok(Some(KEYS.map(|key| or_any(&to_text(&map[key])))));
    }

    let text = call.text(0)?;
    let text = text.trim();
    if text.is_empty() {
        return Ok(None);
    }
    let expansion = MACROS
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(text));
    let line = expansion.map_or(text, |(_, line)| line);
    let fields: Vec<_> = line.split_whitespace().map(String::from).collect();
    match fields.try_into() {
        Ok(fields) => Ok(Some(fields)),
        Err(_) => Err("a schedule has five fields, as in `0 2 * * 1-5`".into()),
    }
}

fn field(call: &Call, at: usize) -> Outcome {
    if at >= KEYS.len() {
        return Err(call.wrong(1, "from 0 to 4"));
    }
    Ok(schedule(call)?
        .as_ref()
        .map_or("*", |fields| &fields[at])
        .into())
}

fn expression(call: &Call) -> Outcome {
    let mut fields = Vec::new();
    for at in 0..KEYS.len() {
        fields.push(or_any(&call.text(at)?));
    }
    Ok(fields.join(" ").into())
}

fn to_map(call: &Call) -> Outcome {
    if call.value(0).is_object() {
        return Ok(call.value(0).clone());
    }
    Ok(schedule(call)?.map_or(Value::Null, |fields| KEYS.into_iter().zip(fields).collect()))
}

fn from_map(call: &Call) -> Outcome {
    call.map(0)?;
    to_line(call)
}

fn to_line(call: &Call) -> Outcome {
    Ok(schedule(call)?
        .map(|fields| fields.join(" "))
        .unwrap_or_default()
        .into())
}

fn is_valid(call: &Call) -> bool {
    let Ok(Some(fields)) = schedule(call) else {
        return false;
    };
    let mut fields = fields.iter().zip(&RANGES);
    fields.all(|(field, range)| field.split(',').all(|part| is_valid_part(part, range)))
}

fn number(text: &str) -> Option<u32> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

fn is_valid_part(part: &str, range: &RangeInclusive<u32>) -> bool {
    let within = |text: &str| number(text).filter(|number| range.contains(number));
    if let Some(step) = part.strip_prefix("*/") {
        return number(step).is_some_and(|step| step > 0);
    }
    match part.split_once('-') {
        Some((low, high)) => within(low)
            .zip(within(high))
            .is_some_and(|(low, high)| low <= high),
        None => part == "*" || within(part).is_some(),
    }
}

fn describe(call: &Call) -> String {
    let Ok(Some(fields)) = schedule(call) else {
        return "Invalid cron expression".into();
    };
    let [minute, hour, days @ ..] = fields.each_ref().map(String::as_str);
    let is_one_time = number(minute).is_some() && number(hour).is_some();
    match (hour, days) {
        ("*", ["*", "*", "*"]) if let Some(step) = minute.strip_prefix("*/") => {
            format!("Every {step} minutes")
        }
        ("*", ["*", "*", "*"]) if minute == "0" => "Every hour".into(),
        (_, ["*", "*", "*"]) if is_one_time => format!("At {hour}:{minute} every day"),
        (_, ["*", "*", day]) if is_one_time => format!("At {hour}:{minute} on day-of-week {day}"),
        (_, [day, "*", "*"]) if is_one_time => {
            format!("At {hour}:{minute} on day {day} of every month")
        }
        _ => format!("Cron: {}", fields.join(" ")),
    }
}
