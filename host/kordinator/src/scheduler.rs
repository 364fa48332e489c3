//! All entries, and the rules that tie them together.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::{task::AbortHandle, time::Instant};

use crate::{
    Cause, Dependency, EntrySpec, Handler, Health, Key, Lane, Need, Outcome, Snapshot, Source,
    Verdict, Work, autoscale::Scaler, queue::Queue, stats::Stats,
};

pub(crate) struct Scheduler {
    /// Each after its dependencies, so one pass settles them all.
    entries: Vec<Entry>,
    /// Why no pool runs.
    paused: Option<&'static str>,
}

impl Default for Scheduler {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
            paused: Some("starting"),
        }
    }
}

pub(crate) struct Entry {
    spec: EntrySpec,
    pub queue: Queue,
    source: Source,
    /// Whether its CRD has ever been seen, which tells "gone" from "not there yet".
    was_served: bool,
    blocker: Option<Blocker>,
    waiting_since: Instant,
    started: Option<(SystemTime, Instant)>,
    closed: bool,
    scaler: Scaler,
    pub stats: Stats,
    tasks: HashMap<Key, AbortHandle>,
}

/// Why an entry's workers do not run.
#[derive(Clone, PartialEq, Eq)]
enum Blocker {
    /// The CRD of this entry has gone.
    Gone(String),
    Waiting(String),
}

/// A reconcile to start.
pub(crate) struct Job {
    pub entry: String,
    pub work: Work,
    pub handler: Arc<dyn Handler>,
    pub timeout: Duration,
}

impl Entry {
    fn new(spec: EntrySpec, now: Instant) -> Self {
        Self {
            spec,
            queue: Queue::default(),
            source: Source::Syncing,
            was_served: false,
            blocker: Some(Blocker::Waiting("starting".into())),
            waiting_since: now,
            started: None,
            closed: false,
            scaler: Scaler::default(),
            stats: Stats::default(),
            tasks: HashMap::new(),
        }
    }

    pub fn set_source(&mut self, source: Source) {
        self.source = source;
        self.was_served |= matches!(source, Source::Ready | Source::Terminating);
        if source == Source::Missing {
            self.forget_all();
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.queue.forget(key);
        self.stats.forget(key);
    }

    pub fn forget_all(&mut self) {
        self.queue.forget_all();
        self.stats.forget_all();
    }

    pub fn is_running(&self, key: &Key) -> bool {
        self.tasks.contains_key(key)
    }

    fn cancel_tasks(&self) {
        for task in self.tasks.values() {
            task.abort();
        }
    }

    /// The workers and the resync period that apply now.
    fn size(&self) -> (usize, Duration) {
        let scaled = self.spec.autoscale.as_ref().filter(|_| self.scaler.active);
        scaled.map_or((self.spec.workers, self.spec.resync), |scaled| {
            (scaled.workers, scaled.resync)
        })
    }

    /// Runs `change`, and brings the CRs' timers in line if it shortens the resync period.
    fn resizing(&mut self, now: Instant, change: impl FnOnce(&mut Self)) {
        let before = self.size();
        change(self);
        let (workers, resync) = self.size();
        if workers != before.0 {
            tracing::info!(
                entry = self.spec.name,
                from = before.0,
                to = workers,
                "resized the pool"
            );
        }
        if resync != before.1 {
            self.queue.resync_within(resync, now);
        }
    }

    fn meets(&self, need: Need) -> bool {
        // Once it has succeeded it stays good enough: failures show on dependants, but do not stop them.
        self.blocker.is_none() && (need == Need::Started || self.stats.has_succeeded())
    }

    fn health(&self) -> (Health, Option<String>) {
        match &self.blocker {
            Some(Blocker::Gone(name)) if *name == self.spec.name => {
                (Health::Degraded, Some("its CRD has been deleted".into()))
            }
            Some(Blocker::Gone(name)) => (
                Health::Degraded,
                Some(format!("the CRD of its dependency {name} has been deleted")),
            ),
            Some(Blocker::Waiting(reason)) => (Health::Pending, Some(reason.clone())),
            None if self.stats.consecutive_failures() >= self.spec.failure_threshold => {
                let failing = match self.stats.failing() {
                    1 => "1 CR fails".into(),
                    count => format!("{count} CRs fail"),
                };
                let failures = self.stats.consecutive_failures();
                let error = self.stats.last_error().unwrap_or_default();
                (
                    Health::Degraded,
                    Some(format!(
                        "{failing}, with {failures} failures in a row: {error}"
                    )),
                )
            }
            None if self.stats.has_succeeded() => (Health::Healthy, None),
            None => (Health::Started, None),
        }
    }

    fn set_blocker(&mut self, blocker: Option<Blocker>, now: Instant) {
        if blocker == self.blocker {
            return;
        }
        match (&self.blocker, &blocker) {
            (_, None) => {
                self.started = Some((SystemTime::now(), now));
                self.stats.record_start(now - self.waiting_since);
            }
            (None, _) => {
                self.started = None;
                self.waiting_since = now;
            }
            _ => {}
        }
        self.blocker = blocker;
        match self.health() {
            _ if self.spec.retired => {}
            (_, None) => tracing::info!(entry = self.spec.name, workers = self.size().0, "started"),
            (health, Some(reason)) => {
                tracing::info!(entry = self.spec.name, reason, "{}", health.as_str())
            }
        }
    }

    fn next_job(&mut self, now: Instant) -> Option<Job> {
        let is_cached = matches!(self.source, Source::Ready | Source::Terminating);
        if self.closed || !is_cached || self.queue.running() >= self.size().0 {
            return None;
        }
        let capacity = |lane: &Lane| match lane {
            Lane::Deletion => usize::MAX,
            _ if self.blocker.is_some() => 0,
            Lane::Main => usize::MAX,
            Lane::Target(name) => self.spec.shares.get(&**name).copied().unwrap_or(usize::MAX),
        };
        let work = self.queue.pop(capacity, now)?;
        Some(Job {
            entry: self.spec.name.clone(),
            work,
            handler: self.spec.handler.clone(),
            timeout: self.spec.timeout,
        })
    }
}

impl Scheduler {
    pub fn entry_mut(&mut self, name: &str) -> Option<&mut Entry> {
        self.entries
            .iter_mut()
            .find(|entry| entry.spec.name == name)
    }

    fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.spec.name == name)
    }

    pub fn configure(&mut self, specs: Vec<EntrySpec>, now: Instant) {
        let mut old = std::mem::take(&mut self.entries);
        for spec in specs {
            let kept = old
                .iter()
                .position(|entry| entry.spec.name == spec.name)
                .map(|at| old.swap_remove(at));
            let mut entry = kept.unwrap_or_else(|| Entry::new(spec.clone(), now));
            entry.resizing(now, |entry| {
                if spec.autoscale.is_none() {
                    entry.scaler = Scaler::default();
                }
                entry.spec = spec;
            });
            self.entries.push(entry);
        }
        for removed in &old {
            removed.cancel_tasks();
        }
        self.settle(now);
    }

    pub fn set_paused(&mut self, reason: Option<&'static str>) {
        self.paused = reason;
        if reason.is_some() {
            for entry in &self.entries {
                entry.cancel_tasks();
            }
        }
    }

    /// Stops an entry from taking more work, and says whether it is idle.
    pub fn close(&mut self, name: &str) -> bool {
        let Some(entry) = self.entry_mut(name) else {
            return true;
        };
        entry.closed = true;
        entry.queue.running() == 0
    }

    /// Works out which entries may run.
    fn settle(&mut self, now: Instant) {
        for at in 0..self.entries.len() {
            let blocker = self.blocker(&self.entries[at]);
            self.entries[at].set_blocker(blocker, now);
        }
    }

    fn blocker(&self, entry: &Entry) -> Option<Blocker> {
        let waiting = |reason: &str| Some(Blocker::Waiting(reason.into()));
        let dependencies = || {
            entry
                .spec
                .depends_on
                .iter()
                .map(|(name, need)| (name, *need, self.entry(name)))
        };
        let gone_upstream = dependencies().find_map(|(.., other)| {
            other?
                .blocker
                .clone()
                .filter(|blocker| matches!(blocker, Blocker::Gone(_)))
        });
        match entry.source {
            _ if entry.spec.retired => waiting("it has left the Katalog"),
            Source::Missing | Source::Terminating if entry.was_served => {
                Some(Blocker::Gone(entry.spec.name.clone()))
            }
            _ if gone_upstream.is_some() => gone_upstream,
            Source::Missing | Source::Terminating => waiting("waiting for its CRD to be installed"),
            Source::Syncing => waiting("waiting for its caches to fill"),
            Source::Ready if self.paused.is_some() => self.paused.and_then(waiting),
            Source::Ready => {
                let (name, need, _) = dependencies()
                    .find(|(_, need, other)| !other.is_some_and(|other| other.meets(*need)))?;
                Some(Blocker::Waiting(format!(
                    "waiting for {name} to be {}",
                    need.as_str()
                )))
            }
        }
    }

    /// Starts all that can start, and gives the time at which that may next change by itself.
    pub fn dispatch(
        &mut self,
        now: Instant,
        mut start: impl FnMut(Job) -> AbortHandle,
    ) -> Option<Instant> {
        self.settle(now);
        for entry in &mut self.entries {
            entry.queue.fire_timers(now);
        }
        self.autoscale(now);
        for entry in self.entries.iter_mut().filter(|_| self.paused.is_none()) {
            while let Some(job) = entry.next_job(now) {
                entry.tasks.insert(job.work.key.clone(), start(job));
            }
        }
        self.entries
            .iter()
            .flat_map(|entry| [entry.queue.next_timer(), entry.scaler.next_check])
            .flatten()
            .min()
    }

    fn autoscale(&mut self, now: Instant) {
        let is_due = |entry: &Entry| {
            entry.spec.autoscale.is_some() && entry.scaler.next_check.is_none_or(|at| at <= now)
        };
        if !self.entries.iter().any(is_due) {
            return;
        }
        let snapshot = self.snapshot(now);
        for entry in self.entries.iter_mut().filter(|entry| is_due(entry)) {
            let Some(autoscale) = entry.spec.autoscale.clone() else {
                continue;
            };
            let triggered = (autoscale.trigger)(&entry.spec.name, &snapshot);
            entry.resizing(now, |entry| entry.scaler.update(triggered, &autoscale, now));
        }
    }

    /// Records the end of a reconcile. `None` is one that was cancelled, and must run again.
    pub fn finish(
        &mut self,
        name: &str,
        key: &Key,
        task: tokio::task::Id,
        outcome: Option<Outcome>,
        took: Duration,
        now: Instant,
    ) {
        let Some(entry) = self
            .entry_mut(name)
            .filter(|entry| entry.tasks.get(key).is_some_and(|known| known.id() == task))
        else {
            return;
        };
        entry.tasks.remove(key);
        if outcome.is_none() {
            entry.queue.wake(key, Cause::Change, now);
        }
        let outcome = outcome.unwrap_or_else(|| Verdict::Skipped.into());
        entry.stats.record(key, &outcome.verdict, took);
        entry
            .queue
            .finish(key, &outcome, entry.size().1, entry.spec.backoff, now);
        if !entry.queue.contains(key) {
            // It was deleted while it ran.
            entry.stats.forget(key);
        }
    }

    pub fn snapshot(&mut self, now: Instant) -> Vec<Snapshot> {
        self.settle(now);
        let dependency = |(name, need): &(String, Need)| {
            let other = self.entry(name);
            let health = other.map(|other| other.health().0).unwrap_or_default();
            Dependency {
                name: name.clone(),
                need: *need,
                health,
                satisfied: other.is_some_and(|other| other.meets(*need)),
            }
        };
        let snapshot = |entry: &Entry| {
            let (health, reason) = entry.health();
            let (workers, resync) = entry.size();
            Snapshot {
                name: entry.spec.name.clone(),
                health,
                reason,
                source: entry.source,
                retired: entry.spec.retired,
                dependencies: entry.spec.depends_on.iter().map(dependency).collect(),
                started: entry.started.map(|(at, since)| (at, now - since)),
                workers,
                busy: entry.queue.running(),
                resync,
                autoscaled: entry.scaler.active,
                queue_depth: entry.queue.depth(),
                resources: entry.queue.len(),
                failing: entry.stats.failing(),
                latency_p95: entry.stats.latency_p95(),
                error_percent: entry.stats.error_percent(),
                totals: entry.stats.totals(),
            }
        };
        self.entries.iter().map(snapshot).collect()
    }
}
