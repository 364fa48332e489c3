//! Decides when each CR is reconciled, and how many at once. It knows nothing of what a reconcile does.
//!
//! ```text
//! watch ─► Inbox ─► one queue per entry ─► that entry's workers ─► Handler
//!                          ▲ dependencies, leadership and autoscaling open and size the pool
//! ```
//!
//! All scheduling state is plain data behind one lock, changed by synchronous code that is told the
//! time. One task turns it into running workers, so the rules can be tested on a paused clock.

mod autoscale;
mod dispatch;
mod health;
mod queue;
mod scheduler;
mod spec;
mod stats;
mod work;

use std::{sync::Arc, time::Duration};

pub use health::{Dependency, Health, Need, Snapshot, Source};
use parking_lot::Mutex;
pub use spec::{Autoscale, Backoff, EntrySpec, Trigger};
pub use stats::{DURATION_BUCKETS, Histogram, Totals};
use tokio::{sync::Notify, time::Instant};
pub use work::{Cause, Handler, Key, Lane, Outcome, Verdict, Work};

use crate::scheduler::Scheduler;

/// Runs the entries of one operator. Clones share one schedule.
#[derive(Clone, Default)]
pub struct Kordinator(Arc<Shared>);

#[derive(Default)]
struct Shared {
    scheduler: Mutex<Scheduler>,
    /// Tells the dispatcher that the scheduler has changed.
    changed: Notify,
    /// Tells a shutdown that a reconcile has ended.
    finished: Notify,
}

impl Kordinator {
    /// Dispatches work until it is dropped, which also cancels the reconciles in flight.
    pub async fn run(&self) -> std::convert::Infallible {
        dispatch::run(&self.0).await
    }

    fn update<T>(&self, change: impl FnOnce(&mut Scheduler, Instant) -> T) -> T {
        let result = change(&mut self.0.scheduler.lock(), Instant::now());
        self.0.changed.notify_one();
        result
    }

    /// Sets the entries, each after its dependencies. One that stays keeps its queue and its health.
    pub fn configure(&self, entries: Vec<EntrySpec>) {
        self.update(|scheduler, now| scheduler.configure(entries, now));
    }

    /// Lets the pools run. At first they do not.
    pub fn open(&self) {
        self.update(|scheduler, _| scheduler.set_paused(None));
    }

    /// Stops every pool, with a reason for their health. Reconciles in flight are cancelled, and queued again.
    pub fn pause(&self, reason: &'static str) {
        self.update(|scheduler, _| scheduler.set_paused(Some(reason)));
    }

    /// Where an entry's watch reports.
    pub fn inbox(&self, entry: &str) -> Inbox {
        Inbox {
            kordinator: self.clone(),
            entry: entry.into(),
        }
    }

    /// The state of every entry, in start order.
    pub fn snapshot(&self) -> Vec<Snapshot> {
        self.0.scheduler.lock().snapshot(Instant::now())
    }

    /// Stops the entries in reverse order. Each gets what is left of `grace` to finish its reconciles.
    pub async fn shutdown(&self, grace: Duration) {
        let deadline = Instant::now() + grace;
        for name in self.snapshot().into_iter().rev().map(|entry| entry.name) {
            let drained = async {
                loop {
                    let finished = self.0.finished.notified();
                    if self.update(|scheduler, _| scheduler.close(&name)) {
                        break;
                    }
                    finished.await;
                }
            };
            match tokio::time::timeout_at(deadline, drained).await {
                Ok(()) => tracing::info!(entry = name, "stopped"),
                Err(_) => {
                    tracing::warn!(entry = name, "stopped before its reconciles had finished")
                }
            }
        }
        self.pause("stopped");
    }
}

/// Where one entry's watch reports its events.
#[derive(Clone)]
pub struct Inbox {
    kordinator: Kordinator,
    entry: Arc<str>,
}

impl Inbox {
    fn update(&self, change: impl FnOnce(&mut scheduler::Entry, Instant)) {
        self.kordinator.update(|scheduler, now| {
            if let Some(entry) = scheduler.entry_mut(&self.entry) {
                change(entry, now);
            }
        });
    }

    /// A CR exists, and needs a reconcile.
    pub fn observe(&self, key: Key, lane: Lane, cause: Cause) {
        self.update(|entry, now| entry.queue.observe(key, lane, cause, now));
    }

    /// Something that a CR depends on has changed. A CR that was never observed is ignored.
    pub fn wake(&self, key: &Key, cause: Cause) {
        self.update(|entry, now| entry.queue.wake(key, cause, now));
    }

    /// Wakes every CR.
    pub fn wake_all(&self, cause: Cause) {
        self.update(|entry, now| entry.queue.wake_all(cause, now));
    }

    /// A CR has gone.
    pub fn forget(&self, key: &Key) {
        self.update(|entry, _| entry.forget(key));
    }

    /// Waits until no reconcile of this CR runs.
    pub async fn idle(&self, key: &Key) {
        let shared = &self.kordinator.0;
        loop {
            let finished = shared.finished.notified();
            if !shared
                .scheduler
                .lock()
                .entry_mut(&self.entry)
                .is_some_and(|entry| entry.is_running(key))
            {
                return;
            }
            finished.await;
        }
    }

    /// Forgets every CR, because another watch takes over.
    pub fn reset(&self) {
        self.update(|entry, _| {
            entry.forget_all();
            entry.set_source(Source::Syncing);
        });
    }

    /// Another replica has reconciled one of the entry's CRs, which its dependants may be waiting for.
    pub fn note_success_elsewhere(&self) {
        self.update(|entry, _| entry.stats.note_success_elsewhere());
    }

    /// The entry's CRD or its watch has changed state.
    pub fn set_source(&self, source: Source) {
        self.update(|entry, _| entry.set_source(source));
    }
}
