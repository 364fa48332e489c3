//! An entry's workers and queue.

use std::time::Duration;

use konsort_domain::{Manifest, merge_patch, parse_duration};
use serde_json::Value;

use super::Loader;
use crate::{
    model::{Backoff, Pool, ProfileClass},
    node::Node,
};

const DEFAULT_MULTIPLIER: f64 = 2.0;
const NONZERO_DURATIONS: [&str; 5] = [
    "reconciler.timeout",
    "autoscale.interval",
    "reconciler.queue.retryBackoff",
    "reconciler.queue.retryBackoff.initial",
    "reconciler.queue.retryBackoff.max",
];

impl Loader<'_> {
    pub(super) fn pool(&mut self, operator_box: &Node) -> Pool {
        let profile = operator_box
            .text("reconciler.profile")
            .and_then(|name| self.scope.profiles.get(ProfileClass::Reconciler, name));
        let mut settings = profile.cloned().unwrap_or_default();
        if let Some(own) = operator_box.get("reconciler") {
            merge_patch(&mut settings, &own.to_json());
        }

        let count = |value: &Value, default| {
            value
                .as_u64()
                .and_then(|count| count.try_into().ok())
                .unwrap_or(default)
        };

        let time = |value: &Value, seconds| {
            parse_duration(value.text()).unwrap_or(Duration::from_secs_f64(seconds))
        };

        let queue = &settings["queue"];
        let backoff = &queue["retryBackoff"];
        let initial_backoff = if backoff.is_string() {
            backoff
        } else {
            &backoff["initial"]
        };

        let multiplier = self.backoff_multiplier(operator_box);
        for key in NONZERO_DURATIONS {
            self.refuse_zero_duration(operator_box, key);
        }

        Pool {
            workers: count(&settings["workers"], 1),
            resync: time(&settings["resync"], 30.0),
            timeout: time(&settings["timeout"], 120.0),
            failure_threshold: count(&queue["failureThreshold"], 5),
            max_depth: count(&queue["maxDepth"], 0),
            backoff: Backoff {
                initial: time(initial_backoff, 0.5),
                max: time(&backoff["max"], 30.0),
                multiplier,
            },
        }
    }

    fn backoff_multiplier(&mut self, operator_box: &Node) -> f64 {
        let Some(node) = operator_box.get("reconciler.queue.retryBackoff.multiplier") else {
            return DEFAULT_MULTIPLIER;
        };

        if let Ok(factor) = node.as_text().parse()
            && (1.0..=100.0).contains(&factor)
        {
            return factor;
        }

        let message = format!("expected a number from 1 to 100, found {}", node.describe());
        self.error(node.span, message);
        DEFAULT_MULTIPLIER
    }

    pub(super) fn refuse_zero_duration(&mut self, holder: &Node, key: &str) {
        if let Some(node) = holder.get(key)
            && holder.duration(key) == Some(Duration::ZERO)
        {
            self.error(node.span, "this duration cannot be zero")
                .help("leave it out for the default");
        }
    }
}
