//! Durations as Katalogs write them.

use std::time::Duration;

const DAY: f64 = 86_400.0;
/// Keeps the sum of any duration and any clock reading in range.
const MAX_SECONDS: f64 = 200.0 * 365.0 * DAY;

/// The text is not a duration.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a duration, such as 500ms, 1h30m or 90d")]
pub struct InvalidDuration(String);

/// Reads Go's syntax (`1h30m`), with the long units `d`, `w`, `mo` (30 days) and `y` (365 days).
pub fn parse_duration(text: &str) -> Result<Duration, InvalidDuration> {
    seconds(text.trim())
        .filter(|&seconds| seconds <= MAX_SECONDS)
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or_else(|| InvalidDuration(text.into()))
}

fn seconds(mut rest: &str) -> Option<f64> {
    if rest == "0" {
        return Some(0.0);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        let scale = match unit {
            "ns" => 1e-9,
            "us" | "µs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            "d" => DAY,
            "w" => 7.0 * DAY,
            "mo" => 30.0 * DAY,
            "y" => 365.0 * DAY,
            _ => return None,
        };
        total += number.parse::<f64>().ok()? * scale;
        if tail.is_empty() {
            return Some(total);
        }
        rest = tail;
    }
}

/// Writes a duration as Go does (`1h0m5s`), in whole seconds, or milliseconds below one second.
pub fn format_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, 0, 0) if duration.subsec_millis() > 0 => format!("{}ms", duration.subsec_millis()),
        (0, 0, s) => format!("{s}s"),
        (0, m, s) => format!("{m}m{s}s"),
        (h, m, s) => format!("{h}h{m}m{s}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn go_units_and_long_units_parse() {
        let cases = [
            ("500ms", 500),
            ("1h30m", 5_400_000),
            ("1.5d", 129_600_000),
            ("1mo", 2_592_000_000),
            ("0", 0),
        ];
        for (text, millis) in cases {
            assert_eq!(
                parse_duration(text),
                Ok(Duration::from_millis(millis)),
                "{text}"
            );
        }
        for bad in ["", "30", "never", "-1s", "1e3s", "s", "9999999999y"] {
            assert!(parse_duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn durations_print_as_in_go() {
        let printed =
            [0, 250, 61_000, 3_605_000].map(|ms| format_duration(Duration::from_millis(ms)));
        assert_eq!(printed, ["0s", "250ms", "1m1s", "1h0m5s"]);
    }
}
