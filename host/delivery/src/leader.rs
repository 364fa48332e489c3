//! The leader's part: feeds the rollout its events, and carries out its decisions.

use std::{
    collections::{HashSet, VecDeque},
    convert::Infallible,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::future::{BoxFuture, OptionFuture};
use konsort_cluster::Error;
use konsort_controller::{Candidate, Controller, Observation, is_reconciled};
use konsort_domain::Manifest;
use konsort_revision::Revision;
use konsort_rollout::{Canary, Decision, Event, Phase, Refusal, Resource, Rollout, Stage};
use tokio::{
    sync::{mpsc::UnboundedReceiver, watch},
    time::{Instant, sleep, sleep_until},
};

use crate::{Delivery, files::Loaded, history::Refused};

const RECORDS_RETRY: Duration = Duration::from_secs(1);

pub(crate) struct Leader<'a> {
    delivery: &'a Delivery,
    files: watch::Receiver<Loaded>,
    rollout: Rollout,
    /// What the files hold, if they load.
    candidate: Option<Arc<Revision>>,
    shadow: Option<BoxFuture<'a, Result<Vec<Canary>, Refusal>>>,
    observations: Option<UnboundedReceiver<Observation>>,
    /// The controllers that have a candidate.
    moved: Vec<Arc<Controller>>,
}

impl Drop for Leader<'_> {
    fn drop(&mut self) {
        self.move_back();
    }
}

async fn wait_for_records(error: Error) {
    tracing::warn!(%error, "the operator's records are out of reach; trying again");
    sleep(RECORDS_RETRY).await;
}

impl<'a> Leader<'a> {
    pub async fn run(delivery: &'a Delivery, files: watch::Receiver<Loaded>) -> Infallible {
        let mut leader = Self {
            delivery,
            files,
            rollout: Rollout::default(),
            candidate: None,
            shadow: None,
            observations: None,
            moved: Vec::new(),
        };
        while let Err(error) = leader.restore_accepted().await {
            wait_for_records(error).await;
        }
        loop {
            let event = leader.next_event().await;
            leader.handle(event).await;
        }
    }

    /// On taking the lead, goes back to what last served. Whatever else this host has loaded is untried.
    async fn restore_accepted(&mut self) -> Result<(), Error> {
        let records = &self.delivery.controllers.context().records;
        records.refresh().await?;
        let mut revision = self.delivery.revision();
        if !self.delivery.has_accepted()
            && let Some(accepted) = self.delivery.source.load_accepted(records).await?
        {
            revision = accepted;
        }
        self.delivery.activate(revision).await;
        Ok(())
    }

    async fn next_event(&mut self) -> Event {
        let tick = OptionFuture::from(self.rollout.next_tick().map(sleep_until));
        let shadow = OptionFuture::from(self.shadow.as_mut());
        let observation =
            OptionFuture::from(self.observations.as_mut().map(UnboundedReceiver::recv));
        tokio::select! {
            Ok(()) = self.files.changed() => {
                let loaded = self.files.borrow_and_update().clone();
                self.candidate = loaded.clone().ok();
                match loaded {
                    Ok(revision) => Event::Loaded(revision.digest.clone()),
                    Err(refusal) => Event::LoadFailed(refusal),
                }
            }
            Some(result) = shadow => {
                self.shadow = None;
                Event::Shadowed(result)
            }
            Some(Some(observation)) = observation => match observation {
                Observation::Reconciled { uid, digest, standing } => Event::Reconciled { uid, digest, standing },
                Observation::Gone { uid } => Event::Gone(uid),
            },
            Some(()) = tick => Event::Tick,
            else => std::future::pending().await,
        }
    }

    /// Handles an event, and those that its decisions lead to. No change of the files interrupts this.
    async fn handle(&mut self, event: Event) {
        let mut decisions = VecDeque::from(self.rollout.handle(event, Instant::now()));
        while let Some(decision) = decisions.pop_front() {
            match self.carry_out(&decision).await {
                Ok(Some(event)) => decisions.extend(self.rollout.handle(event, Instant::now())),
                Ok(None) => {}
                Err(error) => {
                    wait_for_records(error).await;
                    decisions.push_front(decision);
                }
            }
        }
    }

    async fn carry_out(&mut self, decision: &Decision) -> Result<Option<Event>, Error> {
        match (decision, self.candidate.clone()) {
            (Decision::Move, _) => self.move_resources(),
            (Decision::Refuse(refusal), _) => self.refuse(refusal).await?,
            (Decision::Shadow, Some(candidate)) => {
                self.shadow = Some(Box::pin(self.delivery.shadow(candidate)))
            }
            (Decision::List(entry), _) => {
                return Ok(Some(Event::Listed(entry.clone(), self.list(entry).await)));
            }
            (Decision::Promote, Some(candidate)) => {
                self.promote(candidate).await?;
                return Ok(Some(Event::Promoted));
            }
            (Decision::Shadow | Decision::Promote, None) => {}
        }
        Ok(None)
    }

    fn controller(&self, entry: &str) -> Option<Arc<Controller>> {
        let program = self.candidate.as_ref()?.program(entry)?;
        self.delivery.controllers.of_kind(&program.entry.kind)
    }

    async fn list(&mut self, entry: &str) -> Vec<Resource> {
        let Some(controller) = self.controller(entry) else {
            return Vec::new();
        };
        self.observations
            .get_or_insert_with(|| self.delivery.controllers.context().observe());
        controller.synced().await;

        let all = controller
            .resources()
            .into_iter()
            .map(|packed| packed.unpack());
        all.filter(|resource| !resource.is_terminating())
            .map(|resource| Resource {
                uid: resource.uid().into(),
                name: resource.id().to_string(),
                is_reconciled: resource
                    .condition("Ready")
                    .map(|_| is_reconciled(&resource)),
            })
            .collect()
    }

    fn move_back(&mut self) {
        self.observations = None;
        self.delivery.history.lock().candidates.clear();
        for controller in self.moved.drain(..) {
            controller.set_candidate(None);
        }
    }

    fn move_resources(&mut self) {
        let (Phase::Canary(canaries), Some(candidate)) = (self.rollout.phase(), &self.candidate)
        else {
            return self.move_back();
        };
        for canary in canaries {
            let members: HashSet<_> = canary.members().cloned().collect();
            if let Some(controller) = self.controller(&canary.entry)
                && let Some(program) = candidate.program(&canary.entry)
                && !members.is_empty()
            {
                tracing::info!(
                    entry = canary.entry,
                    digest = canary.digest,
                    resources = members.len(),
                    "started a canary"
                );
                controller.set_candidate(Some(Candidate::new(program.clone(), move |uid| {
                    members.contains(uid)
                })));
                self.moved.push(controller);

                let mut history = self.delivery.history.lock();
                history
                    .candidates
                    .insert(canary.entry.clone(), canary.digest.clone());
                history.refused = None;
            }
        }
        self.delivery.open_pools();
    }

    async fn promote(&mut self, revision: Arc<Revision>) -> Result<(), Error> {
        let records = &self.delivery.controllers.context().records;
        if records.with(|state| state.revision != revision.digest) {
            records
                .store_files(&revision.digest, revision.snapshot.as_ref())
                .await?;
        }
        let recorded = records.update(|state| {
            state.revision = revision.digest.clone();
            state.rolled_back = None;
            state.entries.clear();
            for program in &revision.programs {
                state
                    .entries
                    .insert(program.entry.name.clone(), program.entry.digest.clone());
                state.kinds.extend(program.kinds());
                for plugin in program.plugins() {
                    if let Some(contract) = &plugin.contract {
                        state
                            .contracts
                            .insert(plugin.name.clone(), contract.clone());
                    }
                }
            }
        });
        recorded.await?;

        let is_new = self.delivery.revision().digest != revision.digest;
        self.delivery.activate(revision.clone()).await;
        self.delivery.open_pools();

        let mut history = self.delivery.history.lock();
        history.note_serving(&revision);
        if is_new {
            history.promotions += 1;
            history.since = Some(SystemTime::now());
            tracing::info!(digest = revision.digest, "a new revision is serving");
        }
        Ok(())
    }

    async fn refuse(&mut self, refusal: &Refusal) -> Result<(), Error> {
        self.shadow = None;
        let context = self.delivery.controllers.context();
        if let (Stage::Canary, Some(candidate)) = (refusal.stage, &self.candidate) {
            let rolled_back = (candidate.digest.clone(), refusal.reason.clone());
            context
                .records
                .update(|state| state.rolled_back = Some(rolled_back))
                .await?;
        }

        let serving = if self.delivery.has_accepted() {
            self.delivery.open_pools();
            let active = self.delivery.revision();
            let program = refusal
                .entry
                .as_ref()
                .and_then(|entry| active.program(entry));
            program
                .map_or(&active.digest, |program| &program.entry.digest)
                .clone()
        } else {
            "nothing".into()
        };
        let refused = Refused {
            refusal: refusal.clone(),
            serving: serving.clone(),
        };
        if !self
            .delivery
            .history
            .lock()
            .note_refused(&refused, self.candidate.as_deref())
        {
            return Ok(());
        }

        let Refusal {
            stage,
            entry,
            digest,
            reason,
        } = refusal;
        tracing::error!(
            entry,
            refused = digest,
            serving,
            step = stage.as_str(),
            reason,
            "a new revision was refused"
        );
        let message = format!("{digest} was refused, and {serving} keeps serving: {reason}");
        let event = konsort_domain::Event::warning("RevisionRefused", message);
        context
            .cluster
            .raise(&context.records.event_target().await?, &event)
            .await;
        Ok(())
    }
}
