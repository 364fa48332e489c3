//! Time, always in UTC.

use std::time::Duration;

use jiff::{Timestamp, civil::Weekday, tz::Offset};
use konsort_domain::format_duration;

use super::{Call, Note, Outcome};

pub(super) const NOTES: &[(&str, Note)] = &[
    (
        "weekday",
        Note::of(0, |c| {
            Ok((!matches!(
                Offset::UTC.to_datetime(c.now).weekday(),
                Weekday::Saturday | Weekday::Sunday
            ))
            .into())
        }),
    ),
    ("timeInWindow", Note::of(2, time_in_window)),
    ("timeUntil", Note::of(1, time_until)),
];

/// The minutes since midnight of an `HH:MM` time.
pub fn clock_minutes(text: &str) -> Option<u16> {
    let (hours, minutes) = text.trim().split_once(':')?;
    let (hours, minutes): (u16, u16) = (hours.parse().ok()?, minutes.parse().ok()?);
    (hours < 24 && minutes < 60).then(|| hours * 60 + minutes)
}

fn time_in_window(call: &Call) -> Outcome {
    let bound = |at| {
        clock_minutes(&call.text(at)?)
            .map(i64::from)
            .ok_or_else(|| call.wrong(at, "a time such as 09:30"))
    };
    let (start, end, now) = (
        bound(0)?,
        bound(1)?,
        call.now.as_second().rem_euclid(86_400) / 60,
    );
    Ok(if start <= end {
        (start..=end).contains(&now)
    } else {
        now >= start || now <= end
    }
    .into())
}

fn time_until(call: &Call) -> Outcome {
    let text = call.text(0)?;
    let then = if text.is_empty() {
        Ok(call.now)
    } else {
        text.parse::<Timestamp>()
    };
    let seconds = then
        .map_err(|_| call.wrong(0, "an RFC 3339 time"))?
        .duration_since(call.now)
        .as_secs();
    Ok(format_duration(Duration::from_secs(seconds.try_into().unwrap_or_default())).into())
}
