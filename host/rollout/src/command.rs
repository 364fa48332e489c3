//! What a person can ask of a rollout.

use serde::{Deserialize, Serialize};

/// What a person can ask of a rollout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Command {
    /// Take no further step. The CRs that have moved are still watched.
    Pause,
    /// Go on after a pause, or try a refused revision again from the start.
    Resume,
    /// Accept the candidate now, without its remaining steps.
    Promote,
    /// Refuse the candidate, and move its CRs back.
    Abort,
    /// Go back to the revision before the accepted one. During a rollout, this aborts it.
    Undo,
}

/// A command does not fit the rollout's phase.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// The files serve already.
    #[error("no rollout is under way")]
    NothingUnderWay,
    /// The shadow run may yet refuse it.
    #[error("the revision is still in its shadow run; try again when that has passed")]
    InShadow,
    /// A refused revision is never simply accepted.
    #[error("the revision was refused; `konsort rollout resume` tries it again from the start")]
    Refused,
    /// There is no candidate.
    #[error("the files do not load, so there is nothing to try")]
    NotLoaded,
}
