//! An entry, in the kordinator's terms.

use std::{sync::Arc, time::Duration};

use konsort_katalog::model::{self, Entry, Subject, Test};
use konsort_kordinator::{Autoscale, Backoff, EntrySpec, Handler, Need, Snapshot};
use konsort_template::Context;
use serde_json::{Value, json};

use crate::entry_state;

pub(crate) fn of_entry(entry: &Arc<Entry>, handler: Arc<dyn Handler>) -> EntrySpec {
    let need = |(name, need): &(String, _)| {
        (
            name.clone(),
            if *need == model::Need::Healthy {
                Need::Healthy
            } else {
                Need::Started
            },
        )
    };
    let model::Backoff {
        initial,
        max,
        multiplier,
    } = entry.pool.backoff;
    EntrySpec {
        name: entry.name.clone(),
        handler,
        depends_on: entry.depends_on.iter().map(need).collect(),
        workers: entry.pool.workers,
        shares: entry
            .targets
            .iter()
            .filter_map(|(name, target)| Some((name.clone(), target.workers?)))
            .collect(),
        resync: entry.pool.resync,
        timeout: entry.pool.timeout,
        failure_threshold: entry.pool.failure_threshold,
        backoff: Backoff {
            initial,
            max,
            multiplier,
        },
        autoscale: entry.autoscale.as_ref().map(|autoscale| {
            let entry = entry.clone();
            Autoscale {
                trigger: Arc::new(move |_, all| is_triggered(&entry, all, jiff::Timestamp::now())),
                interval: autoscale.interval,
                cooldown: autoscale.cooldown,
                workers: autoscale.pool.workers,
                resync: autoscale.pool.resync,
            }
        }),
        retired: false,
    }
}

/// An entry that has left the Katalog, and only finishes deletions.
pub(crate) fn of_retired(name: &str, handler: Arc<dyn Handler>) -> EntrySpec {
    EntrySpec {
        name: name.into(),
        handler,
        depends_on: Vec::new(),
        workers: 2,
        shares: [].into(),
        resync: Duration::from_secs(60),
        timeout: Duration::from_secs(120),
        failure_threshold: usize::MAX,
        backoff: Backoff {
            initial: Duration::from_millis(500),
            max: Duration::from_secs(30),
            multiplier: 2.0,
        },
        autoscale: None,
        retired: true,
    }
}

fn is_triggered(entry: &Entry, all: &[Snapshot], now: jiff::Timestamp) -> bool {
    let Some(autoscale) = &entry.autoscale else {
        return false;
    };
    let cross: Value = all
        .iter()
        .map(|other| (other.name.clone(), entry_state::of(other)))
        .collect();
    let own = &cross[&entry.name];
    let scope = json!({"metrics": own["metrics"], "health": own["health"], "cross": cross});
    let context = Context::new(scope.into(), entry.logic.notes.clone(), now, false);
    // A missing field would count as 0, and so pass `lessThan`.
    let is_known = |test: &Test| !matches!(test, Test::Field(Subject::Path(path), _) if context.lookup(path).is_null());
    let is_met = |condition: &model::Condition| {
        condition.tests.iter().all(is_known)
            && konsort_generic::is_met(condition, &context) == Ok(true)
    };
    autoscale.when.all.iter().all(is_met)
        && (autoscale.when.any.is_empty() || autoscale.when.any.iter().any(is_met))
}
