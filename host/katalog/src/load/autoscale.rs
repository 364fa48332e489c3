//! When and how an entry's pool of workers grows.

use std::time::Duration;

use super::{Loader, kinds::EntryKinds};
use crate::{
    model::{Autoscale, Condition, Conditions, Operator, Pool, Subject, Test, Tree},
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
    pub(super) fn autoscale(
        &mut self,
        node: &Node,
        baseline: &Pool,
        entry_kinds: &EntryKinds,
    ) -> Autoscale {
        let mut autoscale = preset(node.text("profile"), baseline);
        autoscale.interval = node.duration("interval").unwrap_or(autoscale.interval);
        autoscale.cooldown = node.duration("cooldown").unwrap_or(autoscale.cooldown);
        autoscale.pool.workers = node.count("do.workers").unwrap_or(autoscale.pool.workers);
        autoscale.pool.max_depth = node
            .count("do.queueDepth")
            .unwrap_or(autoscale.pool.max_depth);
        autoscale.pool.resync = node.duration("do.resync").unwrap_or(autoscale.pool.resync);
        if let Some(conditions) = node.get("conditions") {
            // A schedule counts for one interval, so that no check misses it.
            self.scope.cron_window = Some(autoscale.interval);
            autoscale.when = self.conditions(conditions);
            self.scope.cron_window = None;
            let items = ["when", "or", "anyOf"]
                .into_iter()
                .flat_map(|key| conditions.list(key));
            for field in items.filter_map(|item| item.get("field")) {
                self.check_metric(field, entry_kinds);
            }
        }
        autoscale
    }

    fn check_metric(&mut self, field: &Node, entry_kinds: &EntryKinds) {
        let metric = match field.as_text().split('.').collect::<Vec<_>>()[..] {
            ["cross", entry, ..] if !entry_kinds.contains_key(entry) => {
                self.error(field.span, format!("unknown entry `{entry}`"))
                    .suggest(entry, entry_kinds.keys().map(String::as_str));
                return;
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

/// What an autoscale profile stands for.
struct Preset {
    when: Vec<Test>,
    workers_factor: f64,
    depth_factor: f64,
    interval_seconds: u64,
    cooldown_seconds: u64,
}

fn preset(profile: Option<&str>, baseline: &Pool) -> Autoscale {
    let depth = match baseline.max_depth {
        0 => REFERENCE_DEPTH as f64,
        depth => depth as f64,
    };

    let above = |metric: &str, bound: f64| {
        Test::Field(
            Subject::Path(format!("metrics.{metric}")),
            vec![(Operator::Greater, Tree::Constant(bound.to_string().into()))],
        )
    };

    let preset = match profile {
        Some("burst") => Preset {
            when: vec![above("queueDepth", 0.6 * depth)],
            workers_factor: 4.0,
            depth_factor: 10.0,
            interval_seconds: 5,
            cooldown_seconds: 30,
        },
        Some("steady") => Preset {
            when: vec![
                above("queueDepth", 0.4 * depth),
                above("workersBusyPercent", 70.0),
            ],
            workers_factor: 2.0,
            depth_factor: 3.0,
            interval_seconds: 30,
            cooldown_seconds: 120,
        },
        Some("batch") => Preset {
            when: vec![Test::Time(23 * 60, 2 * 60 - 1)],
            workers_factor: 3.0,
            depth_factor: 8.0,
            interval_seconds: 60,
            cooldown_seconds: 300,
        },
        Some("latency-sensitive") => Preset {
            when: vec![above("reconcileDurationP95Ms", 200.0)],
            workers_factor: 2.5,
            depth_factor: 1.0,
            interval_seconds: 15,
            cooldown_seconds: 60,
        },
        Some("cost-optimized") => Preset {
            when: vec![
                above("workersIdlePercent", 60.0),
                above("queueDepth", 0.8 * depth),
            ],
            workers_factor: 0.5,
            depth_factor: 0.5,
            interval_seconds: 30,
            cooldown_seconds: 600,
        },
        _ => Preset {
            when: Vec::new(),
            workers_factor: 1.0,
            depth_factor: 1.0,
            interval_seconds: 15,
            cooldown_seconds: 120,
        },
    };

    let scaled = |count: usize, factor: f64| (count as f64 * factor).ceil() as usize;
    Autoscale {
        interval: Duration::from_secs(preset.interval_seconds),
        cooldown: Duration::from_secs(preset.cooldown_seconds),
        when: Conditions {
            all: vec![Condition {
                tests: preset.when,
                negate: false,
            }],
            any: Vec::new(),
        },
        pool: Pool {
            workers: scaled(baseline.workers, preset.workers_factor),
            max_depth: scaled(baseline.max_depth, preset.depth_factor),
            ..baseline.clone()
        },
    }
}
