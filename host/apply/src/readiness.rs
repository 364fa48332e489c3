//! Judges a child by its item's `readyWhen`, and words what is not ready.

use konsort_contract::{Readiness, is_status_stale};
use konsort_domain::{Manifest, ObjectId, ReadyRule};
use serde_json::Value;

/// What a rule says of a child, unless the usual rules must decide.
pub fn by_rule(rule: &ReadyRule, object: &Value) -> Option<Readiness> {
    // What held of an earlier spec says nothing of this one.
    if object.is_terminating() || is_status_stale(object) {
        return None;
    }
    Some(rule(object).map_or_else(Readiness::Progressing, |()| Readiness::Ready))
}

/// A child of `owner` that is not ready, and why.
pub fn describe_child(owner: &ObjectId, child: &ObjectId, cause: &str) -> String {
    match &child.namespace {
        Some(namespace) if child.namespace != owner.namespace => {
            format!("{}/{} in {namespace}: {cause}", child.kind, child.name)
        }
        _ => format!("{}/{}: {cause}", child.kind, child.name),
    }
}

/// Adds how many other children are not ready.
pub fn with_others(text: String, others: usize) -> String {
    match others {
        0 => text,
        1 => format!("{text}, and 1 more is not ready"),
        _ => format!("{text}, and {others} more are not ready"),
    }
}
