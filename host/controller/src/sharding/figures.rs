//! What replicas tell each other of their entries, so that each can give the whole operator's state.

use std::{collections::BTreeMap, convert::Infallible, future::pending, sync::Arc};

use konsort_cluster::Report;
use konsort_kordinator::{Health, Kordinator, Snapshot};
use konsort_rollout::Logbook;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Sharding;
use crate::{Context, Controllers, State};

/// The bytes that a report may spend on single CRs. With the evidence, it must fit into a Lease's annotations.
const ROOM_FOR_STATES: usize = 32 << 10;
const MAX_WHY: usize = 160;

/// By the entry's name.
pub(super) type Figures = BTreeMap<String, EntryFigures>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct EntryFigures {
    resources: usize,
    failing: usize,
    queue_depth: usize,
    workers: usize,
    busy: usize,
    successes: u64,
    failures: u64,
    denials: u64,
    consecutive_failures: usize,
    last_error: Option<String>,
    has_succeeded: bool,
    /// Why it is degraded, if it is.
    problem: Option<String>,
    /// The CRs that do not work, and whose status does not say so, by their keys.
    states: BTreeMap<String, (State, String)>,
}

impl EntryFigures {
    fn of(entry: &Snapshot) -> Self {
        let totals = &entry.totals;
        let problem = entry.reason.as_deref();
        Self {
            resources: entry.resources,
            failing: entry.failing,
            queue_depth: entry.queue_depth,
            workers: entry.workers,
            busy: entry.busy,
            successes: totals.successes,
            failures: totals.failures,
            denials: totals.denials,
            consecutive_failures: totals.consecutive_failures,
            last_error: totals.last_error.as_deref().map(shorten),
            has_succeeded: totals.successes > 0 || entry.health == Health::Healthy,
            problem: problem
                .filter(|_| entry.health == Health::Degraded)
                .map(shorten),
            states: BTreeMap::new(),
        }
    }

    fn add_to(&self, entry: &mut Snapshot, replica: &str) {
        for (total, part) in [
            (&mut entry.resources, self.resources),
            (&mut entry.failing, self.failing),
            (&mut entry.queue_depth, self.queue_depth),
            (&mut entry.workers, self.workers),
            (&mut entry.busy, self.busy),
            (
                &mut entry.totals.consecutive_failures,
                self.consecutive_failures,
            ),
        ] {
            *total = total.saturating_add(part);
        }
        for (total, part) in [
            (&mut entry.totals.successes, self.successes),
            (&mut entry.totals.failures, self.failures),
            (&mut entry.totals.denials, self.denials),
        ] {
            *total = total.saturating_add(part);
        }
        if entry.totals.last_error.is_none() {
            entry.totals.last_error.clone_from(&self.last_error);
        }
        if let Some(problem) = self.problem.as_ref().filter(|_| entry.health.is_up()) {
            entry.health = Health::Degraded;
            entry.reason = Some(format!("on {replica}, {problem}"));
        }
    }
}

fn shorten(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_WHY)].into()
}

/// What the other replicas last said, by their identities.
pub(super) type Others = Arc<RwLock<BTreeMap<String, Figures>>>;

/// The state of the entries over all replicas.
#[derive(Clone, Default)]
pub(crate) struct Vitals {
    kordinator: Kordinator,
    others: Option<Others>,
}

impl Vitals {
    pub fn snapshot(&self) -> Vec<Snapshot> {
        self.add_others(self.kordinator.snapshot())
    }

    fn add_others(&self, mut entries: Vec<Snapshot>) -> Vec<Snapshot> {
        let Some(others) = &self.others else {
            return entries;
        };
        for (replica, figures) in others.read().iter() {
            for entry in &mut entries {
                if let Some(figures) = figures.get(&entry.name) {
                    figures.add_to(entry, replica);
                }
            }
        }
        entries
    }
}

impl Context {
    pub(crate) fn vitals(&self) -> Vitals {
        let sharding = self.sharding.as_ref();
        Vitals {
            kordinator: self.kordinator.clone(),
            others: sharding.map(|sharding| sharding.others.clone()),
        }
    }

    /// Adds the other replicas' figures to this one's. Latencies and error rates stay its own.
    pub fn with_other_replicas(&self, entries: Vec<Snapshot>) -> Vec<Snapshot> {
        self.vitals().add_others(entries)
    }
}

impl Sharding {
    /// What another replica has said of a CR.
    pub fn told_state(&self, entry: &str, key: &str) -> Option<(State, String)> {
        let others = self.others.read();
        others
            .values()
            .find_map(|figures| figures.get(entry)?.states.get(key).cloned())
    }
}

impl Controllers {
    /// What this replica tells the others. `entries` is its own state.
    pub fn report(&self, entries: &[Snapshot], is_willing: bool, is_behind: bool) -> Report {
        let Some(sharding) = &self.context().sharding else {
            return Report::default();
        };
        Report {
            is_willing,
            figures: json!(self.figures(entries)).to_string(),
            evidence: self.evidence(sharding, is_behind),
        }
    }

    fn figures(&self, entries: &[Snapshot]) -> Figures {
        let mut figures = Figures::new();
        let mut used = 0;
        for entry in entries {
            let mut own = EntryFigures::of(entry);
            let controller = self.named(&entry.name);
            for (key, state, why) in controller.iter().flat_map(|found| found.unwritten_states()) {
                // Once half of the room has gone, the counts matter more than the causes.
                let why = if used < ROOM_FOR_STATES / 2 {
                    shorten(&why)
                } else {
                    String::new()
                };
                used += json!((&key, state, &why)).to_string().len();
                if used > ROOM_FOR_STATES {
                    break;
                }
                own.states.insert(key, (state, why));
            }
            figures.insert(entry.name.clone(), own);
        }
        figures
    }

    fn evidence(&self, sharding: &Sharding, is_behind: bool) -> String {
        let context = self.context();
        let held = sharding.shards.terms().borrow().clone();
        let count = sharding.shards.count();

        let mut logbook = sharding.logbook.lock();
        if context
            .records
            .with(|state| state.rollout.entries.is_empty())
        {
            *logbook = Logbook::default();
        }
        let mut evidence =
            logbook.evidence(|slot| held.iter().any(|term| term.shard == count.shard_of(slot)));
        drop(logbook);

        let has_stale_trial = self.all().iter().any(|controller| {
            let is_on_trial = controller.candidate.read().is_some();
            is_on_trial && controller.cache_error().is_some()
        });
        evidence.is_blind = is_behind
            || has_stale_trial
            || context.cluster.outage().is_some()
            || !sharding.unopened(&held).is_empty();
        json!(evidence).to_string()
    }

    pub(super) async fn follow_figures(&self, sharding: &Sharding) -> Infallible {
        let mut rosters = sharding.shards.roster();
        while rosters.changed().await.is_ok() {
            let roster = rosters.borrow_and_update().clone();
            let mut others = BTreeMap::new();
            for replica in roster.replicas.iter().filter(|replica| !replica.is_self) {
                let mut figures: Figures =
                    serde_json::from_str(&replica.report.figures).unwrap_or_default();
                for (name, entry) in &figures {
                    if entry.has_succeeded {
                        let inbox = self.context().kordinator.inbox(name);
                        inbox.note_success_elsewhere();
                    }
                }
                // One that has lost its shards has no CRs to count, whatever it last said.
                if replica.shards.is_empty() {
                    figures.clear();
                }
                others.insert(replica.identity.clone(), figures);
            }
            *sharding.others.write() = others;
        }
        pending().await
    }
}
