//! What rollouts have done, for routes and metrics.

use std::{
    collections::{BTreeMap, VecDeque},
    time::SystemTime,
};

use crate::Revision;

const HISTORY: usize = 100;

/// Why a revision does not serve.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The entry at fault, if there is one.
    pub entry: Option<String>,
    /// That entry's digest, or else the revision's.
    pub digest: String,
    /// The digest of what serves instead.
    pub serving: String,
    /// The step that refused it: `load`, `shadow` or `canary`.
    pub step: &'static str,
    /// The cause.
    pub reason: String,
}

impl Refusal {
    pub(super) fn new(
        entry: Option<&str>,
        digest: &str,
        step: &'static str,
        reason: String,
    ) -> Self {
        Self {
            entry: entry.map(Into::into),
            digest: digest.into(),
            serving: String::new(),
            step,
            reason,
        }
    }
}

/// The state of rollouts, for routes and metrics.
#[derive(Clone, Debug, Default)]
pub struct RolloutView {
    /// Why the files as they are now do not serve.
    pub refusal: Option<Refusal>,
    /// For each entry with a canary, the digest that it is trying.
    pub canaries: BTreeMap<String, String>,
    /// How many revisions were promoted.
    pub promotions: u64,
    /// How many were refused, by step.
    pub refusals: BTreeMap<&'static str, u64>,
    /// When the serving revision took over.
    pub since: Option<SystemTime>,
    /// The latest changes since this process started, newest first.
    pub history: VecDeque<Swap>,
}

/// One entry's new logic, and what became of it.
#[derive(Clone, Debug)]
pub struct Swap {
    /// When.
    pub at: SystemTime,
    /// The entry, unless the whole revision did not load.
    pub entry: Option<String>,
    /// The entry's digest, or else the revision's.
    pub digest: String,
    /// The name and digest of each of its plugins.
    pub plugins: Vec<(String, String)>,
    /// The step that refused it, and why.
    pub refused: Option<(&'static str, String)>,
}

impl RolloutView {
    fn remember(&mut self, swap: Swap) {
        self.history.push_front(swap);
        self.history.truncate(HISTORY);
    }

    /// Notes each entry that now serves another digest than it last did.
    pub(super) fn note_serving(&mut self, revision: &Revision) {
        for program in &revision.programs {
            let (entry, digest) = (
                Some(program.entry.name.clone()),
                program.entry.digest.clone(),
            );
            let last = self
                .history
                .iter()
                .find(|swap| swap.entry == entry && swap.refused.is_none());
            if last.is_none_or(|last| last.digest != digest) {
                let plugins = plugins(revision, entry.as_deref());
                self.remember(Swap {
                    at: SystemTime::now(),
                    entry,
                    digest,
                    plugins,
                    refused: None,
                });
            }
        }
    }

    /// Notes a refusal, and says whether it is a new one.
    pub(super) fn note_refused(&mut self, refusal: &Refusal, revision: Option<&Revision>) -> bool {
        let Refusal {
            entry,
            digest,
            step,
            reason,
            ..
        } = refusal.clone();
        let earlier = self.refusal.replace(refusal.clone());
        let is_news =
            earlier.is_none_or(|earlier| earlier.digest != digest || earlier.step != step);
        if is_news {
            *self.refusals.entry(step).or_default() += 1;
            let plugins = revision
                .map(|revision| plugins(revision, entry.as_deref()))
                .unwrap_or_default();
            self.remember(Swap {
                at: SystemTime::now(),
                entry,
                digest,
                plugins,
                refused: Some((step, reason)),
            });
        }
        is_news
    }
}

fn plugins(revision: &Revision, entry: Option<&str>) -> Vec<(String, String)> {
    let all = entry
        .and_then(|entry| revision.program(entry))
        .map(|program| program.plugins())
        .unwrap_or_default();
    all.into_iter()
        .map(|plugin| (plugin.name.clone(), plugin.digest.clone()))
        .collect()
}
