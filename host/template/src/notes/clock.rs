//! Time, always in UTC.

use std::time::Duration;

use jiff::{Timestamp, civil::Weekday, tz::Offset};
use konsort_domain::format_duration;

use super::call::{Call, Note, Outcome};

pub(super) const NOTES: &[(&str, Note)] = &[
    ("weekday", Note::of(0, is_weekday)),
    ("timeInWindow", Note::of(2, time_in_window)),
    ("timeUntil", Note::of(1, time_until)),
];

/// The minutes since midnight of an `HH:MM` time.
pub fn clock_minutes(text: &str) -> Option<u16> {
    let (hours, minutes) = text.trim().split_once(':')?;
    let hours: u16 = hours.parse().ok()?;
    let minutes: u16 = minutes.parse().ok()?;
    (hours < 24 && minutes < 60).then(|| hours * 60 + minutes)
}

fn is_weekday(call: &Call) -> Outcome {
    let day = Offset::UTC.to_datetime(call.now).weekday();
    let is_weekend = matches!(day, Weekday::Saturday | Weekday::Sunday);
    Ok((!is_weekend).into())
}

fn time_in_window(call: &Call) -> Outcome {
    let bound = |at| {
        clock_minutes(&call.text(at)?)
            .map(i64::from)
            .ok_or_else(|| call.wrong(at, "a time such as 09:30"))
    };
    let start = bound(0)?;
    let end = bound(1)?;
    let now = call.now.as_second().rem_euclid(86_400) / 60;

    // A window that ends before it starts runs through midnight.
    let is_inside = if start <= end {
        (start..=end).contains(&now)
    } else {
        now >= start || now <= end
    };

    Ok(is_inside.into())
}

fn time_until(call: &Call) -> Outcome {
    let text = call.text(0)?;
    let then = if text.is_empty() {
        Ok(call.now)
    } else {
        text.parse::<Timestamp>()
    };
    let then = then.map_err(|_| call.wrong(0, "an RFC 3339 time"))?;

    // A time in the past is no time away.
    let seconds = then.duration_since(call.now).as_secs();
    let left = Duration::from_secs(seconds.try_into().unwrap_or_default());
    Ok(format_duration(left).into())
}
