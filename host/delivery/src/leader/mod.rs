//! The leader's part: feeds the rollout its events, and carries out its decisions.

mod accept;
mod announce;
mod commands;
mod moving;
mod reports;

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use futures::future::{BoxFuture, OptionFuture};
use konsort_cluster::Error;
use konsort_controller::{Context, Controller, Observation};
use konsort_records::Follower;
use konsort_revision::Revision;
use konsort_rollout::{Decision, Event, Phase, Refusal, Rollout};
use tokio::{
    sync::{mpsc::UnboundedReceiver, watch},
    time::{Instant, sleep, sleep_until, timeout},
};

use self::reports::Reports;
use crate::{Delivery, files::Loaded, shadow::Untested};

const RECORDS_RETRY: Duration = Duration::from_secs(1);
const SHADOW_HEAD_START: Duration = Duration::from_secs(3);
/// Progress that only people read is stored at most this often, and less often the more CRs have moved.
const REPORT_PERIOD: Duration = Duration::from_secs(1);
const REPORT_DELAY_PER_CR: Duration = Duration::from_millis(2);

pub(crate) struct Leader<'a> {
    delivery: &'a Delivery,
    context: &'a Context,
    files: watch::Receiver<Loaded>,
    rollout: Rollout,
    /// What the files hold.
    loaded: Loaded,
    shadow: Option<BoxFuture<'a, Result<Untested, Refusal>>>,
    /// What the shadow run that has just passed could not try.
    untested: Option<Untested>,
    observations: Option<UnboundedReceiver<Observation>>,
    /// With shards, reconciles are heard of through these.
    reports: Option<Reports>,
    /// The controllers that have a candidate.
    on_trial: Vec<Arc<Controller>>,
    /// The digest in the revision record.
    stored_digest: String,
    /// Why the command that is being carried out has failed.
    command_error: Option<String>,
    stored_phase: Phase,
    next_report: Instant,
}

/// Tries a use of the records until it works.
async fn persist<T, F: Future<Output = Result<T, Error>>>(attempt: impl Fn() -> F) -> T {
    loop {
        match attempt().await {
            Ok(done) => return done,
            Err(error) => {
                tracing::warn!(%error, "the operator's records are out of reach; trying again")
            }
        }
        sleep(RECORDS_RETRY).await;
    }
}

impl<'a> Leader<'a> {
    pub async fn run(
        delivery: &'a Delivery,
        mut files: watch::Receiver<Loaded>,
        record: &Follower<'_>,
    ) -> Infallible {
        let context = delivery.controllers.context();
        let stored_digest = delivery.restore_accepted().await;
        let stored = context.records.with(|state| state.rollout.clone());
        let loaded = files.borrow_and_update().clone();
        let mut leader = Self {
            delivery,
            context,
            files,
            rollout: Rollout::resume(&stored, Instant::now()),
            loaded,
            shadow: None,
            untested: None,
            observations: None,
            reports: context.shards().map(Reports::new),
            on_trial: Vec::new(),
            stored_digest,
            command_error: None,
            stored_phase: stored.phase,
            next_report: Instant::now(),
        };
        leader.withdraw_all(&stored);
        leader.handle(leader.loaded_event()).await;

        // One wait for the record spans many events, since a host that polls it would never get an answer otherwise.
        let mut record_changed = Box::pin(record.changed());
        loop {
            tokio::select! {
                event = leader.next_event() => leader.handle(event).await,
                version = &mut record_changed => {
                    record_changed.set(record.changed());
                    persist(|| context.records.settle_notes(&version)).await;
                    leader.repair_records(&version).await;
                    leader.answer(version.request()).await;
                }
            }
        }
    }

    fn candidate(&self) -> Option<Arc<Revision>> {
        self.loaded.clone().ok()
    }

    fn loaded_event(&self) -> Event {
        match &self.loaded {
            Ok(revision) => Event::Loaded(self.delivery.describe(revision)),
            Err(refusal) => Event::LoadFailed(refusal.clone()),
        }
    }

    async fn next_event(&mut self) -> Event {
        let tick = OptionFuture::from(self.rollout.next_tick().map(sleep_until));
        let shadow = OptionFuture::from(self.shadow.as_mut());
        let observation =
            OptionFuture::from(self.observations.as_mut().map(UnboundedReceiver::recv));
        let attempt = self.context.records.with(|state| state.attempt);
        let reports = self.reports.as_mut();
        let reported = OptionFuture::from(reports.map(|reports| reports.next_event(attempt)));
        tokio::select! {
            // A step is judged only on all that has been observed.
            biased;
            Ok(()) = self.files.changed() => {
                self.loaded = self.files.borrow_and_update().clone();
                self.loaded_event()
            }
            Some(result) = shadow => {
                self.shadow = None;
                Event::Shadowed(result.map(|untested| self.untested = Some(untested)))
            }
            Some(Some(observation)) = observation => match observation {
                Observation::Reconciled { uid, digest, standing } => Event::Reconciled { uid, digest, standing },
                Observation::Gone { uid } => Event::Gone(uid),
            },
            Some(event) = reported => event,
            Some(()) = tick => if self.is_blind() { Event::Blind } else { Event::Tick },
            else => std::future::pending().await,
        }
    }

    fn is_blind(&self) -> bool {
        self.context.cluster.outage().is_some()
            || self.reports.as_ref().is_some_and(Reports::is_blind)
            || self
                .on_trial
                .iter()
                .any(|controller| controller.cache_error().is_some())
    }

    /// Stored, so that the next leader takes the same steps.
    async fn add_steps_for(&mut self, untested: &Untested) {
        let records = &self.context.records;
        persist(|| records.update(|state| state.untested = untested.clone())).await;
        if let Ok(revision) = &self.loaded {
            self.rollout.amend(self.delivery.describe(revision));
        }
    }

    async fn handle(&mut self, event: Event) {
        if let Some(untested) = self.untested.take() {
            self.add_steps_for(&untested).await;
        }
        let is_tick = matches!(event, Event::Tick);
        let decisions = self.rollout.handle(event, Instant::now());
        self.carry_out_all(decisions).await;

        let is_report_due = is_tick && Instant::now() >= self.next_report;
        if is_report_due || self.rollout.phase() != self.stored_phase {
            self.store_progress().await;
        }
    }

    /// Carries out decisions, and those that they lead to. No change of the files interrupts this.
    async fn carry_out_all(&mut self, decisions: Vec<Decision>) {
        let mut decisions = VecDeque::from(decisions);
        self.observe_if_needed();
        while let Some(decision) = decisions.pop_front() {
            decisions.extend(self.carry_out(decision).await);
            self.observe_if_needed();
        }
    }

    fn observe_if_needed(&mut self) {
        if !self.rollout.is_watching() {
            self.observations = None;
        } else if self.observations.is_none() {
            self.observations = Some(self.context.observe());
        }
    }

    /// Carries out one decision, and gives those that its result leads to.
    async fn carry_out(&mut self, decision: Decision) -> Vec<Decision> {
        let mut result = None;
        match decision {
            Decision::Reload => result = Some(self.loaded_event()),
            Decision::List(entry) => {
                result = self
                    .list(&entry)
                    .map(|resources| Event::Listed(entry, resources))
            }
            Decision::Promote => {
                if let Some(candidate) = self.candidate() {
                    self.promote(candidate).await;
                    result = Some(Event::Promoted);
                }
            }
            Decision::Undo => return self.undo().await,
            Decision::Shadow => {
                if let Some(candidate) = self.candidate() {
                    self.start_shadow(candidate);
                }
                self.store_progress().await;
            }
            Decision::Move => {
                // Stored first, so that the next leader knows of every CR that has moved.
                self.store_progress().await;
                self.move_resources();
                if let Some(reports) = &mut self.reports {
                    reports.reread();
                }
            }
            Decision::Refuse(refusal) => self.announce_refusal(refusal).await,
            Decision::Announce(notice) => self.announce(notice).await,
        }
        result
            .map(|event| self.rollout.handle(event, Instant::now()))
            .unwrap_or_default()
    }

    /// A short shadow run ends before any CR is reconciled. A long one must not hold up the accepted revision.
    fn start_shadow(&mut self, candidate: Arc<Revision>) {
        let delivery = self.delivery;
        // CRs that the last leader moved would go back to the accepted revision meanwhile.
        let may_serve = delivery.has_accepted() && !self.rollout.is_watching();
        self.shadow = Some(Box::pin(async move {
            let mut shadow = Box::pin(delivery.shadow(candidate));
            if let Ok(result) = timeout(SHADOW_HEAD_START, &mut shadow).await {
                return result;
            }
            if may_serve {
                delivery.open_pools();
            }
            shadow.await
        }));
    }

    async fn store_progress(&mut self) {
        let progress = self.rollout.progress();
        let fingerprint = self
            .candidate()
            .map(|candidate| candidate.fingerprint().to_owned())
            .unwrap_or_default();
        let records = &self.context.records;

        persist(|| {
            records.update(|state| {
                if progress.phase.is_under_way() && !state.rollout.phase.is_under_way() {
                    state.attempt = state.attempt.wrapping_add(1);
                }
                state.rollout = progress.clone();
                state.fingerprint = fingerprint.clone();
            })
        })
        .await;

        if progress.phase != Phase::Shadow {
            self.shadow = None;
        }
        let moved: usize = progress.entries.iter().map(|entry| entry.moved).sum();
        let delay = REPORT_DELAY_PER_CR.saturating_mul(moved.try_into().unwrap_or(u32::MAX));
        self.next_report = Instant::now() + REPORT_PERIOD.max(delay);
        self.stored_phase = progress.phase;
        self.delivery.history.lock().note_progress(&progress);
    }
}
