//! Workers, queues and their autoscaling.

use std::time::Duration;

use konsort_domain::{Manifest, merge_patch, parse_duration};
use serde_json::Value;

use super::{Loader, duration, entry::Identities};
use crate::{
    model::{
        Autoscale, Backoff, Condition, Conditions, Operator, Pool, ProfileClass, Rollout, Subject,
        Test, Tree,
    },
    node::Node,
};

/// The depth that autoscale profiles measure against when `maxDepth` is not set.
const REFERENCE_DEPTH: usize = 100;
const METRICS: [&str; 7] = [
    "queueDepth",
    "workers",
    "workersBusyPercent",
    "workersIdlePercent",
    "reconcileDurationP95Ms",
    "errorRatePercent",
    "autoscaleActive",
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
        let (queue, backoff) = (&settings["queue"], &settings["queue"]["retryBackoff"]);

        let written = operator_box.get("reconciler.queue.retryBackoff.multiplier");
        let multiplier = written
            .map_or(Some(2.0), |node| node.as_text().parse().ok())
            .filter(|factor| (1.0..=100.0).contains(factor));
        if let Some(node) = written.filter(|_| multiplier.is_none()) {
            self.error(
                node.span,
                format!("expected a number from 1 to 100, found {}", node.describe()),
            );
        }
        for key in [
            "reconciler.timeout",
            "autoscale.interval",
            "reconciler.queue.retryBackoff",
            "reconciler.queue.retryBackoff.initial",
            "reconciler.queue.retryBackoff.max",
        ] {
            if let Some(node) = operator_box
                .get(key)
                .filter(|_| duration(operator_box, key) == Some(Duration::ZERO))
            {
                self.error(node.span, "this duration cannot be zero")
                    .help("leave it out for the default");
            }
        }
        Pool {
            workers: count(&settings["workers"], 1),
            resync: time(&settings["resync"], 30.0),
            timeout: time(&settings["timeout"], 120.0),
            failure_threshold: count(&queue["failureThreshold"], 5),
            max_depth: count(&queue["maxDepth"], 0),
            backoff: Backoff {
                initial: time(
                    if backoff.is_string() {
                        backoff
                    } else {
                        &backoff["initial"]
                    },
                    0.5,
                ),
                max: time(&backoff["max"], 30.0),
                multiplier: multiplier.unwrap_or(2.0),
            },
        }
    }

    pub(super) fn rollout(&mut self, node: &Node) -> Rollout {
        let percent = node.get("canary").and_then(|canary| {
            let percent = canary
                .as_text()
                .strip_suffix('%')
                .and_then(|number| number.trim().parse().ok())
                .filter(|percent| (1..=100).contains(percent));
            if percent.is_none() {
                self.error(
                    canary.span,
                    format!(
                        "expected a share from 1% to 100%, found {}",
                        canary.describe()
                    ),
                );
            }
            percent
        });
        if let Some(bake) = node.get("bake").filter(|_| node.get("canary").is_none()) {
            self.error(bake.span, "`bake` is how long a canary runs")
                .help("add `canary: 10%`");
        }
        Rollout {
            max_deletes: node.count("maxDeletes"),
            accept: node.text("accept").map(Into::into),
            canary: percent.map(|percent| {
                (
                    percent,
                    duration(node, "bake").unwrap_or(Duration::from_secs(300)),
                )
            }),
        }
    }

    pub(super) fn autoscale(
        &mut self,
        node: &Node,
        baseline: &Pool,
        identities: &Identities,
    ) -> Autoscale {
        let mut autoscale = preset(node.text("profile"), baseline);
        autoscale.interval = duration(node, "interval").unwrap_or(autoscale.interval);
        autoscale.cooldown = duration(node, "cooldown").unwrap_or(autoscale.cooldown);
        autoscale.pool.workers = node.count("do.workers").unwrap_or(autoscale.pool.workers);
        autoscale.pool.max_depth = node
            .count("do.queueDepth")
            .unwrap_or(autoscale.pool.max_depth);
        autoscale.pool.resync = duration(node, "do.resync").unwrap_or(autoscale.pool.resync);
        if let Some(conditions) = node.get("conditions") {
            // A schedule counts for one interval, so that no check misses it.
            self.scope.cron_window = Some(autoscale.interval);
            autoscale.when = self.conditions(conditions);
            self.scope.cron_window = None;
            let items = ["when", "or", "anyOf"]
                .into_iter()
                .flat_map(|key| conditions.list(key));
            items
                .filter_map(|item| item.get("field"))
                .for_each(|field| self.check_metric(field, identities));
        }
        autoscale
    }

    fn check_metric(&mut self, field: &Node, identities: &Identities) {
        let metric = match field.as_text().split('.').collect::<Vec<_>>()[..] {
            ["cross", entry, ..] if !identities.contains_key(entry) => {
                return self
                    .error(field.span, format!("unknown entry `{entry}`"))
                    .suggest(entry, identities.keys().map(String::as_str));
            }
            ["metrics", metric] | ["cross", _, "metrics", metric] => metric,
            _ => return,
        };
        if !METRICS.contains(&metric) {
            self.warn(
                field.span,
                format!("unknown metric `{metric}`: this condition is always false"),
            )
            .suggest(metric, METRICS);
        }
    }
}

fn preset(profile: Option<&str>, baseline: &Pool) -> Autoscale {
    let depth = if baseline.max_depth == 0 {
        REFERENCE_DEPTH
    } else {
        baseline.max_depth
    } as f64;
    let above = |metric: &str, bound: f64| {
        Test::Field(
            Subject::Path(format!("metrics.{metric}")),
            vec![(Operator::Greater, Tree::Constant(bound.to_string().into()))],
        )
    };
    let (tests, workers, queue, interval, cooldown) = match profile {
        Some("burst") => (vec![above("queueDepth", 0.6 * depth)], 4.0, 10.0, 5, 30),
        Some("steady") => (
            vec![
                above("queueDepth", 0.4 * depth),
                above("workersBusyPercent", 70.0),
            ],
            2.0,
            3.0,
            30,
            120,
        ),
        Some("batch") => (vec![Test::Time(23 * 60, 2 * 60 - 1)], 3.0, 8.0, 60, 300),
        Some("latency-sensitive") => (
            vec![above("reconcileDurationP95Ms", 200.0)],
            2.5,
            1.0,
            15,
            60,
        ),
        Some("cost-optimized") => (
            vec![
                above("workersIdlePercent", 60.0),
                above("queueDepth", 0.8 * depth),
            ],
            0.5,
            0.5,
            30,
            600,
        ),
        _ => (Vec::new(), 1.0, 1.0, 15, 120),
    };
    let scaled = |count: usize, factor: f64| (count as f64 * factor).ceil() as usize;
    Autoscale {
        interval: Duration::from_secs(interval),
        cooldown: Duration::from_secs(cooldown),
        when: Conditions {
            all: vec![Condition {
                tests,
                negate: false,
            }],
            any: Vec::new(),
        },
        pool: Pool {
            workers: scaled(baseline.workers, workers),
            max_depth: scaled(baseline.max_depth, queue),
            ..baseline.clone()
        },
    }
}
