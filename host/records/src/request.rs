//! How `konsort rollout` asks the leader for something: by an annotation on the state record.

use konsort_rollout::Command;
use serde::{Deserialize, Serialize};

/// The annotation that holds a [`Request`], as JSON.
pub(crate) const REQUEST: &str = "konsort.dev/rollout-request";

/// A command for the leader.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// Tells it from earlier requests.
    pub id: String,
    /// What is asked.
    pub command: Command,
    /// The candidate that the person saw. The command is refused if there is another one by now.
    pub candidate: String,
}

/// The leader's answer to a [`Request`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    /// The request's id.
    pub id: String,
    /// Why it was not carried out.
    pub error: Option<String>,
}
