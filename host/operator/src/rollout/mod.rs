//! How a new revision goes live: load, shadow, canary, promote. A refusal at any step leaves the last
//! good revision serving.

mod canary;
mod judge;
mod view;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

pub(crate) use canary::Canary;
use konsort_artifacts::Stamps;
use konsort_cluster::Error;
use konsort_domain::Event;
pub use view::{Refusal, RolloutView, Swap};

use crate::{Attempt, Operator, Revision};

/// How often files are checked for changes.
const POLL_PERIOD: Duration = Duration::from_millis(250);
/// How often a refused revision is tried again, since the cause may lie in the cluster or a registry.
const RETRY_PERIOD: Duration = Duration::from_secs(30);

/// What the files hold.
pub(crate) struct Candidate {
    revision: Result<Arc<Revision>, Refusal>,
    stamps: Stamps,
}

impl From<Attempt> for Candidate {
    fn from(
        Attempt {
            result,
            digest,
            stamps,
        }: Attempt,
    ) -> Self {
        let refuse = |report: konsort_katalog::Report| {
            Refusal::new(None, &digest, "load", report.to_string())
        };
        Self {
            revision: result.map(|loaded| loaded.value).map_err(refuse),
            stamps,
        }
    }
}

impl Operator {
    /// Keeps the serving revision in step with the files, and opens the pools while this host leads.
    pub(crate) async fn follow_files(&self, mut candidate: Candidate) -> std::convert::Infallible {
        let mut leading = self.leading.subscribe();
        loop {
            let is_leading = *leading.borrow_and_update();
            let mut is_established = false;
            loop {
                let work = async {
                    if is_leading {
                        self.lead(&candidate, &mut is_established).await
                    } else {
                        self.stand_by(&candidate).await
                    }
                    let is_worth_retrying = self
                        .rollout
                        .lock()
                        .refusal
                        .as_ref()
                        .is_some_and(|refusal| refusal.step != "canary");
                    let follows_tags = candidate
                        .revision
                        .as_ref()
                        .map_or(true, |revision| revision.follows_tags);
                    let waits = [
                        is_worth_retrying.then_some(RETRY_PERIOD),
                        follows_tags.then_some(self.options.tag_period),
                    ];
                    match waits.into_iter().flatten().min() {
                        Some(wait) => tokio::time::sleep(wait).await,
                        None => std::future::pending().await,
                    }
                };
                tokio::select! {
                    () = work => {}
                    () = changed(&candidate.stamps) => {}
                    _ = leading.changed() => break,
                }
                let attempt = self.loader.load().await;
                if attempt.stamps != candidate.stamps {
                    attempt
                        .result
                        .iter()
                        .flat_map(|loaded| &loaded.warnings.diagnostics)
                        .for_each(|warning| tracing::warn!("{warning}"));
                }
                candidate = attempt.into();
            }
        }
    }

    /// A standby writes nothing, so it takes any revision that loads, to keep the right caches warm.
    async fn stand_by(&self, candidate: &Candidate) {
        let accepted = candidate
            .revision
            .clone()
            .and_then(|revision| self.check_name(&revision).map(|()| revision));
        self.rollout.lock().refusal = accepted.as_ref().err().cloned();
        if let Ok(revision) = accepted {
            self.rollout.lock().note_serving(&revision);
            self.activate(revision).await;
        }
    }

    async fn lead(&self, candidate: &Candidate, is_established: &mut bool) {
        while let Err(error) = self.try_lead(candidate, is_established).await {
            tracing::warn!(%error, "the operator's records are out of reach; trying again");
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn try_lead(
        &self,
        candidate: &Candidate,
        is_established: &mut bool,
    ) -> Result<(), Error> {
        if !*is_established {
            self.restore_last_good().await?;
            *is_established = true;
        }
        let judged = async {
            let revision = candidate.revision.clone()?;
            self.check_name(&revision)?;
            self.judge(&revision).await?;
            self.bake(&revision)
                .await
                .map(|canaries| (revision, canaries))
        };
        match judged.await {
            Ok((revision, _canaries)) => self.promote(revision).await,
            Err(refusal) => self.refuse(refusal, candidate).await,
        }
    }

    /// On taking the lead, goes back to what last served. Whatever else this host has loaded is untried.
    async fn restore_last_good(&self) -> Result<(), Error> {
        let state = self.host.records.refresh().await?;
        let mut revision = self.revision();
        if !state.revision.is_empty() && state.revision != revision.digest {
            let replay = self.host.records.stored_files().await?;
            if replay.is_some()
                && let Ok(loaded) = self.loader.load_from(replay).await.result
            {
                revision = loaded.value;
            }
        }
        self.activate(revision).await;
        Ok(())
    }

    /// Whether the active revision is the last good one, and so may run while another is tried or refused.
    pub(super) fn has_last_good(&self) -> bool {
        let active = self.revision();
        self.host
            .records
            .with(|state| state.revision.is_empty() || state.revision == active.digest)
    }

    pub(super) fn open_pools(&self) {
        if self.is_leader() {
            self.host.kordinator.open();
        }
    }

    /// They open again only once this host leads, and the right revision has been established.
    pub(crate) fn close_pools(&self) {
        let reason = if self.is_leader() {
            "waiting for a revision to be accepted"
        } else {
            "standing by"
        };
        self.host.kordinator.pause(reason);
    }

    fn check_name(&self, revision: &Revision) -> Result<(), Refusal> {
        let serving = self.revision().name.clone();
        if revision.name == serving {
            return Ok(());
        }
        let reason = format!(
            "metadata.name changed from {serving} to {}, which makes it another operator",
            revision.name
        );
        Err(Refusal::new(None, &revision.digest, "load", reason))
    }

    async fn promote(&self, revision: Arc<Revision>) -> Result<(), Error> {
        let records = &self.host.records;
        let is_new = self.revision().digest != revision.digest;
        if records.with(|state| state.revision != revision.digest) {
            records
                .store_files(&revision.digest, revision.snapshot.as_ref())
                .await?;
        }
        let programs = || revision.programs.iter();
        let recorded = records.update(|state| {
            state
                .kinds
                .extend(programs().flat_map(|program| program.kinds()));
            let plugins = programs().flat_map(|program| program.plugins());
            state.contracts.extend(
                plugins.filter_map(|plugin| Some((plugin.name.clone(), plugin.contract.clone()?))),
            );
            state.entries = programs()
                .map(|program| (program.entry.name.clone(), program.entry.digest.clone()))
                .collect();
            (state.revision, state.rolled_back) = (revision.digest.clone(), None);
        });
        recorded.await?;
        self.activate(revision.clone()).await;
        self.open_pools();
        let mut rollout = self.rollout.lock();
        rollout.refusal = None;
        rollout.note_serving(&revision);
        if is_new {
            (rollout.promotions, rollout.since) = (rollout.promotions + 1, Some(SystemTime::now()));
            tracing::info!(digest = revision.digest, "a new revision is serving");
        }
        Ok(())
    }

    async fn refuse(&self, mut refusal: Refusal, candidate: &Candidate) -> Result<(), Error> {
        let (records, active) = (&self.host.records, self.revision());
        if let Some(revision) = candidate
            .revision
            .as_ref()
            .ok()
            .filter(|_| refusal.step == "canary")
        {
            records
                .update(|state| {
                    state.rolled_back = Some((revision.digest.clone(), refusal.reason.clone()))
                })
                .await?;
        }
        refusal.serving = match refusal
            .entry
            .as_ref()
            .and_then(|entry| active.program(entry))
        {
            _ if !self.has_last_good() => "nothing".into(),
            Some(program) => program.entry.digest.clone(),
            None => active.digest.clone(),
        };
        if self.has_last_good() {
            self.open_pools();
        }
        let is_news = self
            .rollout
            .lock()
            .note_refused(&refusal, candidate.revision.as_deref().ok());
        if is_news {
            let Refusal {
                entry,
                digest,
                serving,
                step,
                reason,
            } = &refusal;
            tracing::error!(
                entry,
                refused = digest,
                serving,
                step,
                reason,
                "a new revision was refused"
            );
            let about = Some(records.read("state").await?)
                .filter(|record| !record.is_null())
                .unwrap_or_else(|| records.stub("state"));
            self.host
                .cluster
                .raise(
                    &about,
                    &Event::warning(
                        "RevisionRefused",
                        format!("{digest} was refused, and {serving} keeps serving: {reason}"),
                    ),
                )
                .await;
        }
        Ok(())
    }
}

/// Waits until the files have changed, and have then held still, so that none is read half written.
async fn changed(stamps: &Stamps) {
    let mut last = stamps.clone();
    loop {
        tokio::time::sleep(POLL_PERIOD).await;
        let now = stamps.now();
        if now != *stamps && now == last {
            return;
        }
        last = now;
    }
}
