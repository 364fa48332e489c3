//! One CR that has moved to the candidate.

use std::{collections::HashSet, time::Duration};

use konsort_domain::{Standing, format_duration};
use konsort_katalog::model::Steps;

/// Failed reconciles in a row that break a CR.
const RETRY_LIMIT: u32 = 3;
/// The last twelve digits of a UUID are random, and tell CRs apart in a third of the room.
const ID_LENGTH: usize = 12;

/// How a CR is known in a rollout's stored progress.
pub(crate) fn member_id(uid: &str) -> &str {
    &uid[uid.floor_char_boundary(uid.len().saturating_sub(ID_LENGTH))..]
}

/// The CRs of an entry that get the candidate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Members {
    /// `None` is every CR, those that are made later too.
    pub(crate) ids: Option<HashSet<String>>,
}

impl Members {
    /// Whether the CR with this UID is one.
    pub fn contains(&self, uid: &str) -> bool {
        self.ids
            .as_ref()
            .is_none_or(|ids| ids.contains(member_id(uid)))
    }
}

/// What a CR can tell about the candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It worked before it moved, so it must work again.
    Witness,
    /// It did not, so its failure says nothing.
    Bystander,
}

/// How a CR is doing under the candidate. Times are on its track's clock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// No reconcile of it has ended.
    Pending,
    NotWorking(String),
    Working {
        since: Duration,
    },
    /// It is paused, or its gate is closed.
    Untouched,
    /// This is final.
    Broken(String),
}

#[derive(Debug)]
pub(crate) struct Member {
    pub name: String,
    pub role: Role,
    pub state: State,
    /// How long it has been waited for in this step, over all the times that it did not work.
    waited: Duration,
    has_worked: bool,
    retries: u32,
}

impl Member {
    pub fn new(name: String, role: Role) -> Self {
        Self {
            name,
            role,
            state: State::Pending,
            waited: Duration::ZERO,
            has_worked: false,
            retries: 0,
        }
    }

    pub fn observe(&mut self, standing: Standing, clock: Duration) {
        if self.is_broken() {
            return;
        }
        self.retries = if matches!(standing, Standing::Retrying(_)) {
            self.retries + 1
        } else {
            0
        };
        let is_witness = self.role == Role::Witness;
        self.state = match standing {
            Standing::Working if self.is_working() => return,
            Standing::Working => State::Working { since: clock },
            Standing::Untouched => State::Untouched,
            Standing::Stalled(cause) if is_witness => State::Broken(cause),
            Standing::Retrying(cause) if is_witness && self.retries >= RETRY_LIMIT => {
                State::Broken(cause)
            }
            // A crash on the way up may only be a wait for something else, such as a database.
            Standing::Crashing(cause) if is_witness && self.has_worked => State::Broken(cause),
            Standing::Waiting(cause)
            | Standing::Crashing(cause)
            | Standing::Retrying(cause)
            | Standing::Stalled(cause) => State::NotWorking(cause),
        };
        self.has_worked |= self.is_working();
    }

    /// Counts time against the deadline, if the CR is being waited for.
    pub fn wait(&mut self, elapsed: Duration, steps: &Steps) {
        let cause = match &self.state {
            State::Pending => "no reconcile of it has finished",
            State::NotWorking(cause) if self.role == Role::Witness => cause,
            _ => return,
        };
        self.waited += elapsed;
        if self.waited >= steps.deadline {
            let deadline = format_duration(steps.deadline);
            self.state = State::Broken(format!("it was not working within {deadline}: {cause}"));
        }
    }

    /// Each step has a whole deadline.
    pub fn begin_step(&mut self) {
        self.waited = Duration::ZERO;
    }

    /// Time in which the CR was not watched is no part of its bake.
    pub fn restart_bake(&mut self, clock: Duration) {
        if let State::Working { since } = &mut self.state {
            *since = clock;
        }
    }

    pub fn is_working(&self) -> bool {
        matches!(self.state, State::Working { .. })
    }

    pub fn is_broken(&self) -> bool {
        matches!(self.state, State::Broken(_))
    }

    /// Whether it has worked under the candidate, with no break, for the whole bake.
    pub fn is_evidence(&self, steps: &Steps, clock: Duration) -> bool {
        matches!(self.state, State::Working { since } if clock >= since.saturating_add(steps.bake))
    }

    /// Whether it may yet become evidence.
    pub fn is_live(&self) -> bool {
        !matches!(self.state, State::Untouched | State::Broken(_))
    }

    /// Whether the step can pass without waiting any longer for this CR.
    pub fn is_settled(&self, steps: &Steps, clock: Duration) -> bool {
        match self.state {
            State::Pending => false,
            State::Untouched | State::Broken(_) => true,
            State::NotWorking(_) | State::Working { .. } => {
                self.role == Role::Bystander || self.is_evidence(steps, clock)
            }
        }
    }
}
