//! A rollout as it is stored, for the next leader and for `konsort rollout status`.
//!
//! Every later release reads this, so a field is never renamed or removed.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{member::Members, refusal::Refusal};

/// Where the revision in the files stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Phase {
    /// It is the accepted one.
    #[default]
    Serving,
    /// It plans for every CR, and writes nothing.
    Shadow,
    /// It runs on some CRs, or on all of them, and is watched.
    Stepping,
    /// It has passed, and is being stored.
    Promoting,
    /// It was refused, and its CRs are moving back.
    RollingBack,
    /// It was refused.
    Refused,
}

impl Phase {
    /// Every phase.
    pub const ALL: [Self; 6] = [
        Self::Serving,
        Self::Shadow,
        Self::Stepping,
        Self::Promoting,
        Self::RollingBack,
        Self::Refused,
    ];

    /// Whether the candidate may yet be accepted.
    pub fn is_under_way(self) -> bool {
        matches!(self, Self::Shadow | Self::Stepping | Self::Promoting)
    }

    /// Its name in routes and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Serving => "serving",
            Self::Shadow => "shadow",
            Self::Stepping => "stepping",
            Self::Promoting => "promoting",
            Self::RollingBack => "rollingBack",
            Self::Refused => "refused",
        }
    }
}

/// A rollout at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Progress {
    /// The digest of the revision in the files. It is empty if they do not load.
    pub candidate: String,
    /// Where that revision stands.
    pub phase: Phase,
    /// Whether it is held in its present step.
    pub paused: bool,
    /// Why it was refused.
    pub refusal: Option<Refusal>,
    /// The entries that have CRs on a candidate, or on their way back.
    pub entries: Vec<EntryProgress>,
    /// The revisions that are not tried again by themselves, by their digests.
    pub rejected: BTreeMap<String, Refusal>,
}

/// One entry's steps at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct EntryProgress {
    /// The entry's name.
    pub entry: String,
    /// The digest of its new program.
    pub digest: String,
    /// Its present step, from 1. It is 0 until the first one has chosen its CRs.
    pub step: usize,
    /// How many steps it has, with the last one to all.
    pub steps: usize,
    /// How many CRs it had when the step began.
    pub total: usize,
    /// How many of them have moved.
    pub moved: usize,
    /// How many of those work.
    pub working: usize,
    /// How many of those the candidate has broken.
    pub broken: usize,
    /// The names of the first few that have moved.
    pub names: Vec<String>,
    /// What the step waits for, for people.
    pub awaiting: Vec<String>,
    /// The ends of the UIDs of the moved CRs that worked before, joined by spaces.
    pub(crate) witnesses: Arc<str>,
    /// The same of the other moved CRs.
    pub(crate) bystanders: Arc<str>,
}

impl EntryProgress {
    /// The CRs that get the candidate.
    pub fn members(&self) -> Members {
        let ids = [&self.witnesses, &self.bystanders]
            .into_iter()
            .flat_map(|ids| ids.split_whitespace());
        Members {
            ids: (self.step < self.steps).then(|| ids.map(String::from).collect()),
        }
    }
}
