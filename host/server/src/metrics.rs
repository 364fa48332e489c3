//! `/metrics`. The `controller_` series have Orkestra's names.

use std::{collections::BTreeMap, fmt, sync::Arc};

use axum::{
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use jiff::Timestamp;
use konsort_cluster::Roster;
use konsort_contract::BackupStatus;
use konsort_delivery::{History, Refused};
use konsort_kordinator::{DURATION_BUCKETS, Health, Histogram, Snapshot};
use konsort_operator::WatchHealth;
use konsort_rollout::{Phase, Progress, Stage};
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text::encode},
    metrics::MetricType,
    registry::Registry,
};

use crate::Shared;

pub(crate) async fn scrape(State(operator): Shared) -> Response {
    // Its own figures alone, since a query adds the replicas up.
    let mut entries = operator.snapshot();
    entries.retain(|entry| !entry.retired);
    let controllers = entries
        .iter()
        .filter_map(|entry| operator.controller(&entry.name));
    // A System repeats what its ResourceInstances say.
    let backups = controllers
        .flat_map(|controller| controller.backups())
        .map(|backup| (backup.source.clone(), backup))
        .collect();

    let mut registry = Registry::default();
    registry.register_collector(Box::new(Scrape {
        entries,
        backups,
        history: operator.history(),
        progress: operator.progress(),
        has_api_server: operator.outage().is_none(),
        watches: operator.watches(),
        is_leader: operator.is_leader(),
        roster: operator
            .shards()
            .map(|shards| shards.roster().borrow().clone()),
    }));

    let mut text = String::new();
    match encode(&mut text, &registry) {
        Ok(()) => (
            [(
                CONTENT_TYPE,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )],
            text,
        )
            .into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

#[derive(Debug)]
struct Scrape {
    entries: Vec<Snapshot>,
    /// By their source.
    backups: BTreeMap<String, BackupStatus>,
    history: History,
    progress: Progress,
    has_api_server: bool,
    watches: Vec<WatchHealth>,
    is_leader: bool,
    roster: Option<Arc<Roster>>,
}

enum Sample<'a> {
    Gauge(f64),
    Counter(u64),
    Histogram(&'a Histogram),
}

type Series<'a> = (Vec<(&'static str, &'a str)>, Sample<'a>);

fn family<'a>(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = Series<'a>>,
) -> fmt::Result {
    let mut series = series.into_iter().peekable();
    let kind = match series.peek() {
        None => return Ok(()),
        Some((_, Sample::Gauge(_))) => MetricType::Gauge,
        Some((_, Sample::Counter(_))) => MetricType::Counter,
        Some((_, Sample::Histogram(_))) => MetricType::Histogram,
    };
    let mut family = encoder.encode_descriptor(name, help, None, kind)?;
    for (labels, sample) in series {
        if labels.is_empty() {
            sample.encode(&mut family)?;
        } else {
            sample.encode(&mut family.encode_family(&labels)?)?;
        }
    }
    Ok(())
}

fn flag(holds: bool) -> Sample<'static> {
    Sample::Gauge(holds.into())
}

impl Sample<'_> {
    fn encode(&self, encoder: &mut MetricEncoder) -> fmt::Result {
        match self {
            Self::Gauge(value) => encoder.encode_gauge(value),
            Self::Counter(value) => encoder.encode_counter::<NoLabelSet, _, u64>(value, None),
            Self::Histogram(histogram) => {
                let buckets: Vec<_> = DURATION_BUCKETS
                    .into_iter()
                    .chain([f64::MAX])
                    .zip(histogram.counts)
                    .collect();
                encoder.encode_histogram::<NoLabelSet>(
                    histogram.sum,
                    histogram.counts.iter().sum(),
                    &buckets,
                    None,
                )
            }
        }
    }
}

fn running_workers(entry: &Snapshot) -> usize {
    entry.started.map_or(0, |_| entry.workers)
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        self.encode_entries(&mut encoder)?;
        self.encode_host(&mut encoder)?;
        self.encode_backups(&mut encoder)?;
        self.encode_revisions(&mut encoder)?;
        self.encode_rollout(&mut encoder)
    }
}

impl Scrape {
    fn encode_entries(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let entries = || {
            self.entries
                .iter()
                .map(|entry| (("crd", entry.name.as_str()), entry))
        };
        type Count = fn(&Snapshot) -> usize;
        let gauges: [(_, _, Count); 6] = [
            (
                "konsort_resources_failing",
                "CRs whose last reconcile failed",
                |entry| entry.failing,
            ),
            (
                "controller_queue_depth",
                "CRs that wait for a worker",
                |entry| entry.queue_depth,
            ),
            ("controller_resource_count", "CRs that exist", |entry| {
                entry.resources
            }),
            (
                "controller_workers_active",
                "Workers in the pool",
                running_workers,
            ),
            (
                "controller_workers_processing",
                "Workers that are reconciling",
                |entry| entry.busy,
            ),
            (
                "controller_workers_idle",
                "Workers that are free",
                |entry| running_workers(entry).saturating_sub(entry.busy),
            ),
        ];
        for (name, help, count) in gauges {
            family(
                encoder,
                name,
                help,
                entries().map(|(crd, entry)| (vec![crd], Sample::Gauge(count(entry) as f64))),
            )?;
        }
        let results = entries().flat_map(|(crd, Snapshot { totals, .. })| {
            [
                ("success", totals.successes),
                ("error", totals.failures),
                ("denied", totals.denials),
            ]
            .map(|(result, count)| (vec![crd, ("result", result)], Sample::Counter(count)))
        });
        family(
            encoder,
            "controller_reconcile",
            "Reconciles by result",
            results,
        )?;
        let durations =
            entries().map(|(crd, entry)| (vec![crd], Sample::Histogram(&entry.totals.durations)));
        family(
            encoder,
            "controller_reconcile_duration_seconds",
            "How long reconciles took",
            durations,
        )?;
        let starts = entries().map(|(crd, entry)| {
            (
                vec![crd, ("result", "success")],
                Sample::Counter(entry.totals.activations.counts.iter().sum()),
            )
        });
        family(
            encoder,
            "controller_crd_activation",
            "Starts of an entry's workers",
            starts,
        )?;
        let waits =
            entries().map(|(crd, entry)| (vec![crd], Sample::Histogram(&entry.totals.activations)));
        family(
            encoder,
            "controller_crd_activation_latency_seconds",
            "How long an entry waited to start",
            waits,
        )?;

        let states = entries().flat_map(|(crd, entry)| {
            Health::ALL.map(|state| {
                (
                    vec![crd, ("state", state.as_str())],
                    flag(entry.health == state),
                )
            })
        });
        family(
            encoder,
            "konsort_entry_state",
            "1 for the state that an entry is in",
            states,
        )
    }

    fn encode_host(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        family(
            encoder,
            "konsort_leader",
            "1 if this host leads",
            [(Vec::new(), flag(self.is_leader))],
        )?;
        if let Some(roster) = &self.roster {
            let own = roster.replicas.iter().find(|replica| replica.is_self);
            let held = own.map_or(0, |replica| replica.shards.len());
            family(
                encoder,
                "konsort_shards_held",
                "The shards that this replica holds",
                [(Vec::new(), Sample::Gauge(held as f64))],
            )?;
            family(
                encoder,
                "konsort_shards_unheld",
                "The shards that no replica holds",
                [(Vec::new(), Sample::Gauge(roster.unheld.len() as f64))],
            )?;
        }
        family(
            encoder,
            "konsort_api_server_up",
            "0 while the API server is out of reach",
            [(Vec::new(), flag(self.has_api_server))],
        )?;
        let oldest = self
            .watches
            .iter()
            .filter(|watch| watch.error.is_none())
            .map(|watch| watch.age)
            .max()
            .unwrap_or_default();
        family(
            encoder,
            "konsort_watch_age_seconds",
            "The longest time since a watch was answered",
            [(Vec::new(), Sample::Gauge(oldest.as_secs_f64()))],
        )
    }

    fn encode_backups(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let mut successes = Vec::new();
        let mut failing = Vec::new();
        for (source, backup) in &self.backups {
            let labels = vec![("source", source.as_str())];
            let last = backup
                .last_success
                .as_ref()
                .and_then(|time| time.parse::<Timestamp>().ok());
            successes.push((
                labels.clone(),
                Sample::Gauge(last.map_or(0, Timestamp::as_second) as f64),
            ));
            failing.push((labels, flag(backup.state.is_failing())));
        }
        family(
            encoder,
            "konsort_backup_last_success_timestamp_seconds",
            "When a resource's last good backup ended, or 0",
            successes,
        )?;
        family(
            encoder,
            "konsort_backup_failing",
            "1 while a resource's backup has failed or is overdue",
            failing,
        )
    }

    fn encode_rollout(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let progress = &self.progress;
        let phases = Phase::ALL.map(|phase| {
            (
                vec![("phase", phase.as_str())],
                flag(progress.phase == phase),
            )
        });
        family(
            encoder,
            "konsort_rollout_phase",
            "1 for the phase that the rollout is in",
            phases,
        )?;
        family(
            encoder,
            "konsort_rollout_paused",
            "1 while the rollout is paused",
            [(Vec::new(), flag(progress.paused))],
        )?;

        let mut steps = Vec::new();
        let mut resources = Vec::new();
        for entry in &progress.entries {
            let crd = ("crd", entry.entry.as_str());
            steps.push((vec![crd], Sample::Gauge(entry.step as f64)));
            for (state, count) in [
                ("moved", entry.moved),
                ("working", entry.working),
                ("broken", entry.broken),
            ] {
                resources.push((vec![crd, ("state", state)], Sample::Gauge(count as f64)));
            }
        }
        family(
            encoder,
            "konsort_rollout_step",
            "The step that an entry is in, from 1",
            steps,
        )?;
        family(
            encoder,
            "konsort_rollout_resources",
            "CRs that have the candidate",
            resources,
        )
    }

    fn encode_revisions(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let mut results = Vec::new();
        for stage in Stage::ALL {
            let count = self.history.refusals.get(&stage).copied().unwrap_or(0);
            results.push((
                vec![("result", "refused"), ("step", stage.as_str())],
                Sample::Counter(count),
            ));
        }
        results.push((
            vec![("result", "promoted"), ("step", "")],
            Sample::Counter(self.history.promotions),
        ));
        family(
            encoder,
            "konsort_revisions",
            "New revisions by what became of them",
            results,
        )?;

        let refused = self.history.refused.iter().map(
            |Refused {
                 refusal, serving, ..
             }| {
                let labels = vec![
                    ("crd", refusal.entry.as_deref().unwrap_or_default()),
                    ("step", refusal.stage.as_str()),
                    ("refused", &refusal.digest),
                    ("serving", serving),
                ];
                (labels, flag(true))
            },
        );
        family(
            encoder,
            "konsort_revision_refused",
            "Present while the files hold a revision that was refused",
            refused,
        )
    }
}
