//! Why a revision does not serve.

/// A check that a new revision must pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Its files are read, and its plugins compiled.
    Load,
    /// It plans for every live CR, and writes nothing.
    Shadow,
    /// It runs on some CRs.
    Canary,
}

impl Stage {
    /// Every stage, in order.
    pub const ALL: [Self; 3] = [Self::Load, Self::Shadow, Self::Canary];

    /// Its name in routes, logs and metrics.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Shadow => "shadow",
            Self::Canary => "canary",
        }
    }
}

/// Why a revision does not serve.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The check that it failed.
    pub stage: Stage,
    /// The entry at fault, if there is one.
    pub entry: Option<String>,
    /// That entry's digest, or else the revision's.
    pub digest: String,
    /// The cause.
    pub reason: String,
}
