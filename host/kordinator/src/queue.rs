//! One entry's CRs, each of which is idle, queued or running.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::Duration,
};

use tokio::time::Instant;

use crate::{Backoff, Cause, Key, Lane, Outcome, Verdict, Work};

/// Repairs in a row, each soon after the last, from which a CR counts as contested.
const CONTEST_REPAIRS: u32 = 5;
const CONTEST_GAP: Duration = Duration::from_secs(10);
const CONTEST_BACKOFF: Backoff = Backoff {
    initial: Duration::from_secs(1),
    max: Duration::from_secs(60),
    multiplier: 2.0,
};
/// Reconciles in a row that may each follow only from the last one's writes. A status that holds the
/// time would otherwise never rest.
const MAX_FOLLOW_UPS: u32 = 20;

/// Resyncs start this far apart, a few at a time. A settled one never waits for anything, so a full resync
/// would otherwise take every processor from the changes that arrive meanwhile.
const RESYNC_GAP: Duration = Duration::from_micros(500);
const RESYNC_BURST: Duration = Duration::from_millis(2);

/// Changes sort ahead of resyncs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Change,
    Resync,
}

type Ticket = (Priority, u64);

#[derive(Default)]
struct Item {
    lane: Lane,
    ticket: Option<Ticket>,
    timer: Option<(Instant, Priority)>,
    /// The lane that it was taken from, while it runs.
    running: Option<Lane>,
    /// What arrived while it ran.
    pending: Option<Cause>,
    /// Whether it was deleted while it ran.
    gone: bool,
    failures: u32,
    follow_ups: u32,
    contest: Contest,
}

#[derive(Default)]
struct Contest {
    repairs: u32,
    /// Until when changes to children are held back.
    hold: Option<Instant>,
}

impl Contest {
    fn is_on(&self, now: Instant) -> bool {
        self.repairs >= CONTEST_REPAIRS && self.calm_at().is_some_and(|calm| now < calm)
    }

    fn calm_at(&self) -> Option<Instant> {
        self.hold.map(|hold| hold + CONTEST_GAP)
    }

    fn record_repair(&mut self, now: Instant) {
        self.repairs = if self.calm_at().is_some_and(|calm| now < calm) {
            self.repairs.saturating_add(1)
        } else {
            1
        };
        self.hold = Some(
            now + self
                .repairs
                .checked_sub(CONTEST_REPAIRS)
                .map_or(Duration::ZERO, |extra| CONTEST_BACKOFF.delay(extra)),
        );
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    items: HashMap<Key, Item>,
    ready: BTreeMap<Lane, BTreeMap<Ticket, Key>>,
    timers: BTreeSet<(Instant, Key)>,
    running: BTreeMap<Lane, usize>,
    tickets: u64,
    /// When the next resync may start, and whether one waits only for that.
    next_resync: Option<Instant>,
    is_paced: bool,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.items.contains_key(key)
    }

    pub fn depth(&self) -> usize {
        self.ready.values().map(BTreeMap::len).sum()
    }

    pub fn running(&self) -> usize {
        self.running.values().sum()
    }

    pub fn next_timer(&self) -> Option<Instant> {
        let paced = self.next_resync.filter(|_| self.is_paced);
        self.timers
            .first()
            .map(|&(at, _)| at)
            .into_iter()
            .chain(paced)
            .min()
    }

    pub fn observe(&mut self, key: Key, lane: Lane, cause: Cause, now: Instant) {
        let item = self.items.entry(key.clone()).or_default();
        item.gone = false;
        let old = std::mem::replace(&mut item.lane, lane.clone());
        if let Some(ticket) = item.ticket.filter(|_| old != lane) {
            self.ready.entry(old).or_default().remove(&ticket);
            self.ready
                .entry(lane)
                .or_default()
                .insert(ticket, key.clone());
        }
        self.wake(&key, cause, now);
    }

    pub fn wake(&mut self, key: &Key, cause: Cause, now: Instant) {
        let Some(item) = self.items.get_mut(key) else {
            return;
        };
        if item.running.is_some() {
            // The cause that runs soonest stands for them all.
            item.pending = [Cause::Change, Cause::Child, Cause::Resync]
                .into_iter()
                .find(|&rank| rank == cause || Some(rank) == item.pending);
            return;
        }
        match (cause, item.contest.hold.filter(|&hold| now < hold)) {
            (Cause::Child, Some(hold)) => self.schedule(key, hold, Priority::Change),
            (Cause::Resync, _) => self.enqueue(key, Priority::Resync),
            _ => self.enqueue(key, Priority::Change),
        }
    }

    pub fn wake_all(&mut self, cause: Cause, now: Instant) {
        let mut keys: Vec<_> = self.items.keys().cloned().collect();
        keys.sort();
        for key in &keys {
            self.wake(key, cause, now);
        }
    }

    pub fn forget(&mut self, key: &Key) {
        self.cancel_timer(key);
        match self.items.get_mut(key) {
            // It stays known until it ends, or a new CR of its name could run beside it.
            Some(item) if item.running.is_some() => {
                *item = Item {
                    running: item.running.take(),
                    gone: true,
                    ..Item::default()
                }
            }
            Some(item) => {
                if let Some(ticket) = item.ticket {
                    self.ready
                        .entry(item.lane.clone())
                        .or_default()
                        .remove(&ticket);
                }
                self.items.remove(key);
            }
            None => {}
        }
    }

    pub fn forget_all(&mut self) {
        let keys: Vec<_> = self.items.keys().cloned().collect();
        for key in &keys {
            self.forget(key);
        }
    }

    fn enqueue(&mut self, key: &Key, priority: Priority) {
        self.cancel_timer(key);
        let Some(item) = self
            .items
            .get_mut(key)
            .filter(|item| item.ticket.is_none_or(|(queued, _)| priority < queued))
        else {
            return;
        };
        self.tickets += 1;
        let lane = self.ready.entry(item.lane.clone()).or_default();
        if let Some(old) = item.ticket.replace((priority, self.tickets)) {
            lane.remove(&old);
        }
        lane.insert((priority, self.tickets), key.clone());
    }

    /// Sets the CR's one timer, unless it will run sooner in any case.
    fn schedule(&mut self, key: &Key, at: Instant, priority: Priority) {
        let Some(item) = self
            .items
            .get_mut(key)
            .filter(|item| item.ticket.is_none() && item.timer.is_none_or(|(set, _)| at < set))
        else {
            return;
        };
        if let Some((old, _)) = item.timer.replace((at, priority)) {
            self.timers.remove(&(old, key.clone()));
        }
        self.timers.insert((at, key.clone()));
    }

    fn cancel_timer(&mut self, key: &Key) {
        if let Some((at, _)) = self.items.get_mut(key).and_then(|item| item.timer.take()) {
            self.timers.remove(&(at, key.clone()));
        }
    }

    pub fn fire_timers(&mut self, now: Instant) {
        self.is_paced = false;
        while self.next_timer().is_some_and(|at| at <= now) {
            let Some((_, key)) = self.timers.pop_first() else {
                break;
            };
            if let Some((_, priority)) = self.items.get(&key).and_then(|item| item.timer) {
                self.enqueue(&key, priority);
            }
        }
    }

    /// Brings every idle CR's next run within a new resync period.
    pub fn resync_within(&mut self, resync: Duration, now: Instant) {
        let idle: Vec<_> = self
            .items
            .iter()
            .filter(|(_, item)| item.running.is_none())
            .map(|(key, _)| key.clone())
            .collect();
        for key in &idle {
            self.schedule_resync(key, resync, now);
        }
    }

    fn schedule_resync(&mut self, key: &Key, resync: Duration, now: Instant) {
        if !resync.is_zero() {
            self.schedule(
                key,
                now + resync.mul_f64(rand::random_range(0.9..1.1)),
                Priority::Resync,
            );
        }
    }

    /// Takes the most urgent CR among the lanes that run fewer than their `capacity`.
    pub fn pop(&mut self, capacity: impl Fn(&Lane) -> usize, now: Instant) -> Option<Work> {
        let open = self
            .ready
            .iter_mut()
            .filter(|(lane, _)| self.running.get(lane).copied().unwrap_or(0) < capacity(lane));
        let ((priority, _), lane, queued) = open
            .filter_map(|(lane, queued)| Some((*queued.first_key_value()?.0, lane, queued)))
            .min_by_key(|&(ticket, ..)| ticket)?;
        if priority == Priority::Resync {
            let turn = self.next_resync.map_or(now, |turn| turn.max(now));
            self.is_paced = turn >= now + RESYNC_BURST;
            if self.is_paced {
                return None;
            }
            self.next_resync = Some(turn + RESYNC_GAP);
        }
        let (_, key) = queued.pop_first()?;
        let item = self.items.get_mut(&key)?;
        item.ticket = None;
        item.running = Some(lane.clone());
        *self.running.entry(lane.clone()).or_default() += 1;
        Some(Work {
            contested: item.contest.is_on(now),
            key,
        })
    }

    /// Ends a run, and decides when the next one is.
    pub fn finish(
        &mut self,
        key: &Key,
        outcome: &Outcome,
        resync: Duration,
        backoff: Backoff,
        now: Instant,
    ) {
        let Some(item) = self.items.get_mut(key) else {
            return;
        };
        if let Some(lane) = item.running.take() {
            self.running.entry(lane).and_modify(|count| *count -= 1);
        }
        if item.gone {
            self.items.remove(key);
            return;
        }
        if outcome.repaired {
            item.contest.record_repair(now);
        }
        let retry =
            matches!(outcome.verdict, Verdict::Transient(_)).then(|| backoff.delay(item.failures));
        item.failures = if retry.is_some() {
            item.failures.saturating_add(1)
        } else {
            0
        };
        let follows_up = outcome.follow_up
            && outcome.verdict == Verdict::Done
            && item.follow_ups < MAX_FOLLOW_UPS;
        item.follow_ups = if follows_up { item.follow_ups + 1 } else { 0 };
        // One more run after the calm, so that the CR's status stops saying that it is contested.
        let calm = item.contest.calm_at().filter(|_| item.contest.is_on(now));
        let pending = item.pending.take();

        if let Some(cause) = pending {
            self.wake(key, cause, now);
        }
        if follows_up {
            self.wake(key, Cause::Child, now);
        }
        let times = [
            retry.map(|delay| now + delay),
            outcome.requeue_after.map(|delay| now + delay),
            calm,
        ];
        if let Some(at) = times.into_iter().flatten().min() {
            self.schedule(key, at, Priority::Change);
        }
        if retry.is_none() {
            self.schedule_resync(key, resync, now);
        }
    }
}
