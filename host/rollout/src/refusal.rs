//! Why a revision does not serve.

use serde::{Deserialize, Serialize};

/// What refused a revision.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Stage {
    /// Reading its files, and compiling its plugins.
    Load,
    /// Planning for every live CR, with nothing written.
    Shadow,
    /// Running on some CRs, in any of its steps.
    Canary,
    /// A person, with `abort` or `undo`.
    Manual,
}

impl Stage {
    /// Every stage.
    pub const ALL: [Self; 4] = [Self::Load, Self::Shadow, Self::Canary, Self::Manual];

    /// Its name in routes, logs and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Shadow => "shadow",
            Self::Canary => "canary",
            Self::Manual => "manual",
        }
    }

    /// Whether such a refusal stands until a person acts. The others may pass by themselves.
    pub(crate) fn is_final(self) -> bool {
        match self {
            Self::Load | Self::Shadow => false,
            Self::Canary | Self::Manual => true,
        }
    }
}

/// Why a revision does not serve.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    /// What refused it.
    pub stage: Stage,
    /// The entry at fault, if there is one.
    pub entry: Option<String>,
    /// That entry's digest, or else the revision's.
    pub digest: String,
    /// The cause.
    pub reason: String,
}
