//! Jobs that run again when their spec changes, or that something waits for.

use konsort_domain::{Manifest, Planned, marks};
use serde_json::Value;

/// Whether this is a Job that counts as run only once it has succeeded.
pub fn counts_on_success(planned: &Planned) -> bool {
    run_of(&planned.object).is_some()
}

/// Whether a Job that exists must give way to the one that is planned.
pub fn is_another_run(planned: &Value, live: &Value) -> bool {
    digest_of_run(planned).is_some_and(|wanted| run_of(live) != Some(wanted))
}

/// The digest of a Job with `rerun: onChange`.
pub(crate) fn digest_of_run(object: &Value) -> Option<&str> {
    run_of(object).filter(|run| *run != marks::ONCE)
}

fn run_of(object: &Value) -> Option<&str> {
    object
        .annotation(marks::RUN)
        .filter(|_| object["kind"] == "Job")
}
