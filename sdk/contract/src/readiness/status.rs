//! The verdict on an object, and how its status is read. Whatever is absent or of another type is empty.

use serde_json::Value;

/// Whether an object works. A cause reads well after its name, as in `Deployment/web: 0 of 2 available`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    /// It does what its current spec says.
    Ready,
    /// It does not yet, and waiting may mend that.
    Progressing(String),
    /// It does not, and waiting is unlikely to mend that.
    Failed(String),
}

impl Readiness {
    /// Whether this is [`Ready`](Self::Ready).
    pub fn is_ready(&self) -> bool {
        *self == Self::Ready
    }

    /// Why the object is not ready.
    pub fn cause(&self) -> Option<&str> {
        match self {
            Self::Ready => None,
            Self::Progressing(cause) | Self::Failed(cause) => Some(cause),
        }
    }
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The API server leaves out most counts that are 0.
pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

pub(super) fn conditions(object: &Value) -> &[Value] {
    items(&object["status"]["conditions"])
}

pub(super) fn condition<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    conditions(object)
        .iter()
        .find(|found| found["type"] == name)
}

pub(super) fn is_true(object: &Value, name: &str) -> bool {
    condition(object, name).is_some_and(|found| found["status"] == "True")
}

/// A condition's message, or else its reason, or else just what it is.
pub(super) fn explanation(condition: &Value) -> String {
    match (text(&condition["reason"]), text(&condition["message"])) {
        ("", "") => {
            let status = condition["status"].as_str().unwrap_or("Unknown");
            format!("{} is {status}", text(&condition["type"]))
        }
        (reason, "") => reason.into(),
        (_, message) => message.into(),
    }
}

/// Like [`explanation`], but led by the reason, for those of Kubernetes' own that people search for.
pub(super) fn reason_and_message(condition: &Value) -> String {
    match (text(&condition["reason"]), text(&condition["message"])) {
        ("", _) | (_, "") => explanation(condition),
        (reason, message) => format!("{reason}: {message}"),
    }
}
