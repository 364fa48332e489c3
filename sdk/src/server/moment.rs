//! A time as Kubernetes writes it.

use std::{fmt, time::SystemTime};

use serde::{Deserialize, Serialize};
use time::{UtcDateTime, format_description::well_known::Rfc3339};

/// Whole seconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Moment(pub i64);

impl Moment {
    /// Reads RFC 3339.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(
            UtcDateTime::parse(text, &Rfc3339).ok()?.unix_timestamp(),
        ))
    }

    pub fn in_utc(self) -> UtcDateTime {
        UtcDateTime::from_unix_timestamp(self.0).unwrap_or(UtcDateTime::MAX)
    }
}

impl From<SystemTime> for Moment {
    fn from(time: SystemTime) -> Self {
        let since = time
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        Self(since.as_secs().try_into().unwrap_or(i64::MAX))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = self.in_utc();
        write!(
            f,
            "{}T{:02}:{:02}:{:02}Z",
            time.date(),
            time.hour(),
            time.minute(),
            time.second()
        )
    }
}
