//! The state machine that accepts or refuses a new revision. Events go in, and decisions come out.
//!
//! ```text
//! Serving ─► Shadow ─► Canary ─► Promoting ─► Serving
//!              └─────────┴─► Refused
//! ```
//!
//! It does no I/O, and is told the time.

mod canary;
mod refusal;

use std::time::Duration;

use canary::Progress;
pub use canary::{Canary, Resource};
use konsort_domain::Standing;
pub use refusal::{Refusal, Stage};
use tokio::time::Instant;

const TICK: Duration = Duration::from_millis(250);
/// How often a refused shadow run is tried again, since the cause may lie in the cluster.
const RETRY_PERIOD: Duration = Duration::from_secs(30);

/// Where the revision in the files stands.
#[derive(Debug, Default)]
pub enum Phase {
    /// It is the accepted one.
    #[default]
    Serving,
    /// It plans for every CR, and writes nothing.
    Shadow,
    /// It runs on some CRs.
    Canary(Vec<Canary>),
    /// It has passed, and is being stored.
    Promoting,
    /// It does not serve.
    Refused {
        /// When its shadow run is tried again, if that is what refused it.
        retry_at: Option<Instant>,
    },
}

/// Something that happened.
#[derive(Debug)]
pub enum Event {
    /// The files hold a revision with this digest.
    Loaded(String),
    /// The files do not load.
    LoadFailed(Refusal),
    /// The shadow run has ended, with the canaries that must follow.
    Shadowed(Result<Vec<Canary>, Refusal>),
    /// These are the CRs of an entry, as [`Decision::List`] asked.
    Listed(String, Vec<Resource>),
    /// A reconcile has ended.
    Reconciled {
        /// The CR's UID.
        uid: String,
        /// The digest of the program that it had.
        digest: String,
        /// How the CR is doing now.
        standing: Standing,
    },
    /// The CR with this UID has gone.
    Gone(String),
    /// The candidate is stored, and serves.
    Promoted,
    /// The time of [`Rollout::next_tick`] has come.
    Tick,
}

/// Something for the host to do.
#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    /// Run the candidate in shadow.
    Shadow,
    /// List the CRs of this entry.
    List(String),
    /// Give each CR the program that the phase now has for it.
    Move,
    /// Make the candidate the accepted revision.
    Promote,
    /// Say that the candidate is refused.
    Refuse(Refusal),
}

/// The progress of one operator's revisions.
#[derive(Debug, Default)]
pub struct Rollout {
    /// The digest of what the files hold, if they load.
    candidate: Option<String>,
    phase: Phase,
    last_tick: Option<Instant>,
}

impl Rollout {
    /// Where the candidate stands.
    pub fn phase(&self) -> &Phase {
        &self.phase
    }

    /// When an [`Event::Tick`] is due.
    pub fn next_tick(&self) -> Option<Instant> {
        match self.phase {
            Phase::Canary(_) => self.last_tick.map(|last| last + TICK),
            Phase::Refused { retry_at } => retry_at,
            Phase::Serving | Phase::Shadow | Phase::Promoting => None,
        }
    }

    /// Takes an event, and says what to do about it.
    pub fn handle(&mut self, event: Event, now: Instant) -> Vec<Decision> {
        match (event, &mut self.phase) {
            (Event::Loaded(digest), _) if self.candidate.as_ref() == Some(&digest) => Vec::new(),
            (Event::Loaded(digest), _) => {
                self.candidate = Some(digest);
                self.phase = Phase::Shadow;
                vec![Decision::Move, Decision::Shadow]
            }
            (Event::LoadFailed(refusal), _) => {
                self.candidate = None;
                self.refuse(refusal, now)
            }
            (Event::Shadowed(Err(refusal)), Phase::Shadow) => self.refuse(refusal, now),
            (Event::Shadowed(Ok(canaries)), Phase::Shadow) => {
                self.phase = Phase::Canary(canaries);
                self.handle(Event::Tick, now)
            }
            (Event::Listed(entry, resources), Phase::Canary(canaries)) => {
                if let Some(canary) = canaries.iter_mut().find(|canary| canary.entry == entry) {
                    canary.choose(resources, now);
                }
                vec![Decision::Move]
            }
            (
                Event::Reconciled {
                    uid,
                    digest,
                    standing,
                },
                Phase::Canary(canaries),
            ) => {
                let canary = canaries.iter_mut().find(|canary| canary.digest == digest);
                match canary.map(|canary| canary.observe(&uid, &standing)) {
                    Some(Err(refusal)) => self.refuse(refusal, now),
                    Some(Ok(())) | None => Vec::new(),
                }
            }
            (Event::Gone(uid), Phase::Canary(canaries)) => {
                for canary in canaries {
                    canary.forget(&uid);
                }
                Vec::new()
            }
            (Event::Tick, Phase::Canary(canaries)) => {
                self.last_tick = Some(now);
                if canaries
                    .iter()
                    .all(|canary| canary.progress(now) == Progress::Passed)
                {
                    self.phase = Phase::Promoting;
                    return vec![Decision::Promote];
                }
                let empty = canaries
                    .iter()
                    .filter(|canary| canary.progress(now) == Progress::NeedsMembers);
                empty
                    .map(|canary| Decision::List(canary.entry.clone()))
                    .collect()
            }
            (
                Event::Tick,
                Phase::Refused {
                    retry_at: Some(due),
                },
            ) if *due <= now => {
                self.phase = Phase::Shadow;
                vec![Decision::Shadow]
            }
            (Event::Promoted, Phase::Promoting) => {
                self.phase = Phase::Serving;
                vec![Decision::Move]
            }
            _ => Vec::new(),
        }
    }

    fn refuse(&mut self, refusal: Refusal, now: Instant) -> Vec<Decision> {
        let retry_at = match refusal.stage {
            Stage::Shadow => Some(now + RETRY_PERIOD),
            Stage::Load | Stage::Canary => None,
        };
        self.phase = Phase::Refused { retry_at };
        vec![Decision::Move, Decision::Refuse(refusal)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BAKE: Duration = Duration::from_secs(60);

    /// A rollout whose canary is on the first of two CRs.
    fn in_canary() -> Rollout {
        let mut rollout = Rollout::default();
        let resource = |uid: &str| Resource {
            uid: uid.into(),
            name: uid.into(),
            is_reconciled: Some(true),
        };
        let canary = Canary::new("site".into(), "new".into(), 50, BAKE);
        rollout.handle(Event::Loaded("revision".into()), Instant::now());
        let asked = rollout.handle(Event::Shadowed(Ok(vec![canary])), Instant::now());
        assert_eq!(asked, [Decision::List("site".into())]);
        rollout.handle(
            Event::Listed("site".into(), vec![resource("b"), resource("a")]),
            Instant::now(),
        );
        rollout
    }

    fn reconciled(standing: Standing) -> Event {
        Event::Reconciled {
            uid: "a".into(),
            digest: "new".into(),
            standing,
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_canary_is_promoted_once_it_has_baked() {
        let mut rollout = in_canary();
        rollout.handle(reconciled(Standing::Working), Instant::now());
        assert_eq!(rollout.handle(Event::Tick, Instant::now()), []);
        tokio::time::advance(BAKE).await;
        assert_eq!(
            rollout.handle(Event::Tick, Instant::now()),
            [Decision::Promote]
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_canary_that_fails_is_refused_and_not_tried_again() {
        let mut rollout = in_canary();
        let decisions = rollout.handle(
            reconciled(Standing::Stalled("invalid".into())),
            Instant::now(),
        );
        assert!(
            matches!(&decisions[..], [Decision::Move, Decision::Refuse(refusal)] if refusal.stage == Stage::Canary)
        );
        assert_eq!(rollout.next_tick(), None);
    }
}
