//! Five cron fields, read as a CronJob reads them.
//!
//! The cron crates take other dialects too, and their time zones would make a plugin too large for a ConfigMap.

use crate::server::moment::Moment;

const DAY: i64 = 86_400;
/// A schedule for 29 February may wait this long.
const MAX_DAYS: i64 = 8 * 366;
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];

pub(super) struct Schedule {
    minutes: Vec<u8>,
    hours: Vec<u8>,
    days: Vec<u8>,
    months: Vec<u8>,
    weekdays: Vec<u8>,
    /// If both kinds of day are named, either is enough.
    takes_either_day: bool,
}

impl Schedule {
    pub fn parse(text: &str) -> Result<Self, String> {
        let [minutes, hours, days, months, weekdays] =
            text.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err("write five fields, as in \"0 3 * * *\"".into());
        };
        let is_any = |field: &str| {
            field
                .split(',')
                .any(|part| matches!(part, "*" | "?" | "*/1"))
        };
        Ok(Self {
            minutes: field(minutes, 0, 59, &[])?,
            hours: field(hours, 0, 23, &[])?,
            days: field(days, 1, 31, &[])?,
            months: field(months, 1, 12, &MONTHS)?,
            weekdays: field(weekdays, 0, 6, &WEEKDAYS)?,
            takes_either_day: !is_any(days) && !is_any(weekdays),
        })
    }

    /// Its first time after `after`, unless it names a day that there never is.
    pub fn next(&self, after: Moment) -> Option<Moment> {
        let today = after.0.div_euclid(DAY);
        for midnight in (today..today + MAX_DAYS).map(|day| day.saturating_mul(DAY)) {
            if !self.runs_on(Moment(midnight)) {
                continue;
            }
            for &hour in &self.hours {
                for &minute in &self.minutes {
                    let time = Moment(
                        midnight.saturating_add(i64::from(hour) * 3600 + i64::from(minute) * 60),
                    );
                    if time > after {
                        return Some(time);
                    }
                }
            }
        }
        None
    }

    fn runs_on(&self, day: Moment) -> bool {
        let date = day.in_utc().date();
        let has_day = self.days.contains(&date.day());
        let has_weekday = self
            .weekdays
            .contains(&date.weekday().number_days_from_sunday());
        let is_day = if self.takes_either_day {
            has_day || has_weekday
        } else {
            has_day && has_weekday
        };
        is_day && self.months.contains(&date.month().into())
    }
}

/// The values that one field names, in order. `names` stand for the values from `least` on.
fn field(text: &str, least: u8, most: u8, names: &[&str]) -> Result<Vec<u8>, String> {
    let invalid = || format!("`{text}` does not name values from {least} to {most}");
    let value = |word: &str| {
        let named = (least..=most)
            .zip(names)
            .find(|(_, name)| word.eq_ignore_ascii_case(name));
        let value = named.map(|(value, _)| value).or_else(|| word.parse().ok());
        value
            .filter(|value| (least..=most).contains(value))
            .ok_or_else(invalid)
    };

    let mut values = Vec::new();
    for part in text.split(',') {
        let (range, step) = part.split_once('/').unwrap_or((part, "1"));
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (value(first)?, value(last)?),
            None if matches!(range, "*" | "?") => (least, most),
            None if part.contains('/') => (value(range)?, most),
            None => (value(range)?, value(range)?),
        };
        match step.parse() {
            Ok(step @ 1..) if first <= last => values.extend((first..=last).step_by(step)),
            _ => return Err(invalid()),
        }
    }
    values.sort_unstable();
    values.dedup();
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_next_run_is_the_one_that_a_cron_job_would_start() {
        // A Wednesday.
        let now = Moment::parse("2026-04-01T03:00:00Z").unwrap();
        for (schedule, next) in [
            ("0 3 * * *", Some("2026-04-02T03:00:00Z")),
            ("*/20 * * * *", Some("2026-04-01T03:20:00Z")),
            ("5/30 1,22 * * *", Some("2026-04-01T22:05:00Z")),
            ("0 0 * * SAT", Some("2026-04-04T00:00:00Z")),
            ("0 0 3 * sat", Some("2026-04-03T00:00:00Z")),
            ("0 0 29 feb ?", Some("2028-02-29T00:00:00Z")),
            ("0 0 31 4 *", None),
        ] {
            let found = Schedule::parse(schedule).unwrap().next(now);
            assert_eq!(
                found.map(|time| time.to_string()).as_deref(),
                next,
                "{schedule}"
            );
        }
        for schedule in [
            "",
            "@daily",
            "0 0 L * *",
            "0 0 * * 7",
            "*/0 * * * *",
            "9-1 * * * *",
        ] {
            assert!(Schedule::parse(schedule).is_err(), "{schedule}");
        }
    }
}
