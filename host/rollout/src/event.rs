//! What goes into the state machine, and what comes out.

use konsort_domain::Standing;
use konsort_katalog::model::Steps;

use crate::refusal::Refusal;

/// The revision that the files hold.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// Its digest.
    pub digest: String,
    /// Whether any entry must be tried in shadow.
    pub needs_shadow: bool,
    /// The changed entries that move in steps.
    pub changes: Vec<Change>,
}

/// A changed entry that moves in steps.
#[derive(Clone, Debug)]
pub struct Change {
    /// The entry's name.
    pub entry: String,
    /// The digest of its new program.
    pub digest: String,
    /// Its steps.
    pub steps: Steps,
}

/// A CR that a step may choose.
#[derive(Clone, Debug)]
pub struct Resource {
    /// Its UID.
    pub uid: String,
    /// Its kind and name, for people.
    pub name: String,
    /// Whether it is reconciled, and its children are ready.
    pub is_working: bool,
    /// Whether `rollout.first` selects it.
    pub goes_first: bool,
}

/// Something that happened.
#[derive(Clone, Debug)]
pub enum Event {
    /// The files hold this revision.
    Loaded(Candidate),
    /// The files do not load.
    LoadFailed(Refusal),
    /// The shadow run has ended.
    Shadowed(Result<(), Refusal>),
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
    /// The revision with this digest gives way to the one before it.
    Undone(String),
    /// The time of [`next_tick`](crate::Rollout::next_tick) has come.
    Tick,
    /// That time has come, but the cluster is out of sight, so what is known of it may be stale.
    Blind,
}

/// Something for the host to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Load the candidate's changes again, and answer with [`Event::Loaded`].
    Reload,
    /// Run the candidate in shadow, and answer with [`Event::Shadowed`].
    Shadow,
    /// Answer with [`Event::Listed`] for this entry, once its CRs are known.
    List(String),
    /// Store the progress, and then give each CR the program that [`members`](crate::Rollout::members) says.
    Move,
    /// Make the candidate the accepted revision, and answer with [`Event::Promoted`].
    Promote,
    /// Go back to the revision before the accepted one, and answer with [`Event::Undone`].
    Undo,
    /// Say that the candidate is refused.
    Refuse(Refusal),
    /// Tell people of the rollout's progress.
    Announce(Notice),
}

/// Progress that people hear of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// An entry has begun a step.
    StepStarted {
        /// The entry's name.
        entry: String,
        /// The step, from 1.
        step: usize,
        /// How many steps it has, with the last one to all.
        steps: usize,
        /// How many CRs have the candidate now.
        moved: usize,
        /// How many CRs there are.
        total: usize,
    },
    /// An entry has passed a step.
    StepPassed {
        /// The entry's name.
        entry: String,
        /// The step, from 1.
        step: usize,
    },
    /// A person has paused the rollout.
    Paused,
    /// A person has resumed it.
    Resumed,
    /// A revision that took steps is accepted.
    Promoted,
    /// The CRs of a refused revision have the accepted one again.
    RolledBack,
}
