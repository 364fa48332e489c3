//! Evaluates `when` and `or`.

use std::borrow::Cow;

use jiff::{Timestamp, tz::TimeZone};
use konsort_domain::Failure;
use konsort_katalog::model::{Condition, Conditions, Operator, Subject, Test, Tree};
use konsort_template::{Context, to_text, type_name};
use regex::Regex;
use serde_json::Value;

/// A root of the context that maps each path of a `unique` condition to its answer.
pub(crate) const UNIQUE_ROOT: &str = "_unique";

/// Whether a `when` and an `or` hold in this context.
pub fn holds(conditions: &Conditions, context: &Context) -> Result<bool, Failure> {
    for condition in &conditions.all {
        if !is_met(condition, context)? {
            return Ok(false);
        }
    }

    for condition in &conditions.any {
        if is_met(condition, context)? {
            return Ok(true);
        }
    }

    Ok(conditions.any.is_empty())
}

/// Says that an item of a list, such as `when[1]`, does not hold, and what it looks at.
///
/// It quotes only the Katalog's own text, and never a value.
pub(crate) fn describe_unmet(list: &str, index: usize, condition: &Condition) -> String {
    let subject = match condition.tests.first() {
        Some(Test::Field(Subject::Path(path), _)) => path,
        Some(Test::Field(Subject::Value(tree), _)) => tree.written().unwrap_or("a value"),
        Some(Test::Time(..)) => "time",
        Some(Test::Days(_)) => "dayOfWeek",
        Some(Test::Cron(..)) => "cron",
        None => "nothing",
    };
    format!("{list}[{index}] does not hold: {subject}")
}

/// Whether one condition holds in this context.
pub fn is_met(condition: &Condition, context: &Context) -> Result<bool, Failure> {
    for test in &condition.tests {
        if !passes(test, context).map_err(|failure| failure.during("a condition"))? {
            return Ok(condition.negate);
        }
    }
    Ok(!condition.negate)
}

fn passes(test: &Test, context: &Context) -> Result<bool, Failure> {
    let now = || context.now().to_zoned_datetime(TimeZone::UTC);
    Ok(match test {
        Test::Field(subject, checks) => field_passes(subject, checks, context)?,
        Test::Time(after, before) => {
            let minute = u16::try_from(context.now().as_second().rem_euclid(86_400) / 60)
                .unwrap_or_default();
            if after <= before {
                (*after..=*before).contains(&minute)
            } else {
                minute >= *after || minute <= *before
            }
        }
        Test::Days(days) => {
            days[usize::from(now().weekday().to_monday_zero_offset().unsigned_abs())]
        }
        Test::Cron(cron, window) => {
            let second = Timestamp::from_second(context.now().as_second()).unwrap_or_default();
            let fired =
                cron.find_previous_occurrence(&second.to_zoned_datetime(TimeZone::UTC), true);
            fired.is_ok_and(|fired| {
                second.duration_since(fired.timestamp()).unsigned_abs() < *window
            })
        }
    })
}

fn field_passes(
    subject: &Subject,
    checks: &[(Operator, Tree)],
    context: &Context,
) -> Result<bool, Failure> {
    let value = match subject {
        Subject::Path(path) => Cow::Borrowed(context.lookup(path)),
        Subject::Value(tree) => Cow::Owned(tree.fill(context).map_err(Failure::permanent)?),
    };

    for (operator, operand) in checks {
        let passes = match (operator, subject) {
            (Operator::Unique, Subject::Path(path)) => context.lookup(UNIQUE_ROOT)[path] == true,
            _ => {
                let operand = operand.fill(context).map_err(Failure::permanent)?;
                compare(*operator, &value, &operand)?
            }
        };

        if !passes {
            return Ok(false);
        }
    }
    Ok(true)
}

fn compare(operator: Operator, value: &Value, operand: &Value) -> Result<bool, Failure> {
    let text = to_text(value);
    let wanted = to_text(operand);
    let items = || -> Vec<Cow<str>> {
        match operand {
            Value::Array(items) => items.iter().map(to_text).collect(),
            _ => wanted.split(',').map(|item| item.trim().into()).collect(),
        }
    };

    let number = || {
        if text.is_empty() {
            Some(0.0)
        } else {
            text.trim().parse::<f64>().ok()
        }
    };

    let order = || number()?.partial_cmp(&wanted.trim().parse().ok()?);
    let within = || match &items()[..] {
        [low, high] => Some((low.parse::<f64>().ok()?..=high.parse().ok()?).contains(&number()?)),
        _ => None,
    };

    let exists = match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty() && !map.contains_key("_placeholder"),
        _ => !text.is_empty(),
    };

    Ok(match operator {
        Operator::Equals => text == wanted,
        Operator::NotEquals => text != wanted,
        Operator::Contains => text.contains(&*wanted),
        Operator::NotContains => !text.contains(&*wanted),
        Operator::Prefix => text.starts_with(&*wanted),
        Operator::NotPrefix => !text.starts_with(&*wanted),
        Operator::Suffix => text.ends_with(&*wanted),
        Operator::NotSuffix => !text.ends_with(&*wanted),
        Operator::Regex => Regex::new(&wanted)
            .map_err(|_| Failure::permanent(format!("`{wanted}` is not a regular expression")))?
            .is_match(&text),
        Operator::Exists => exists,
        Operator::NotExists => !exists,
        Operator::Greater => order().is_some_and(|order| order.is_gt()),
        Operator::Less => order().is_some_and(|order| order.is_lt()),
        Operator::AtLeast => order().is_some_and(|order| order.is_ge()),
        Operator::AtMost => order().is_some_and(|order| order.is_le()),
        Operator::Between => within() == Some(true),
        Operator::NotBetween => within() == Some(false),
        Operator::In => items().contains(&text),
        Operator::NotIn => !items().contains(&text),
        Operator::TypeOf if wanted == "list" => type_name(value) == "slice",
        Operator::TypeOf => type_name(value) == wanted,
        Operator::Type(name) => type_name(value) == name,
        Operator::Unique => false,
    })
}
