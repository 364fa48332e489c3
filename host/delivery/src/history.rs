//! What has become of new revisions, for routes and metrics.

use std::{
    collections::{BTreeMap, VecDeque},
    time::SystemTime,
};

use konsort_revision::{Program, Revision};
use konsort_rollout::{Phase, Progress, Refusal, Stage};

const MAX_SWAPS: usize = 100;

/// What has become of new revisions since this process started.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct History {
    /// Why the files as they are now do not serve.
    pub refused: Option<Refused>,
    /// For each entry that has a candidate on some CRs, that candidate's digest.
    pub candidates: BTreeMap<String, String>,
    /// How many revisions were promoted.
    pub promotions: u64,
    /// How many were refused at each stage.
    pub refusals: BTreeMap<Stage, u64>,
    /// When the serving revision took over.
    pub since: Option<SystemTime>,
    /// The latest changes, newest first.
    pub swaps: VecDeque<Swap>,
}

/// A refusal, and what serves instead.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refused {
    /// What was refused, and why.
    pub refusal: Refusal,
    /// The digest of what serves.
    pub serving: String,
}

/// One entry's new logic, and what became of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Swap {
    /// When.
    pub at: SystemTime,
    /// The entry, unless this is about the whole revision.
    pub entry: Option<String>,
    /// The entry's digest, or else the revision's.
    pub digest: String,
    /// The name and digest of each of its plugins.
    pub plugins: Vec<(String, String)>,
    /// The stage that refused it, and why.
    pub refused: Option<(Stage, String)>,
}

impl History {
    /// Notes each entry that now serves another digest than it last did, or else the revision if that is new.
    pub(crate) fn note_serving(&mut self, revision: &Revision, is_new: bool) {
        self.refused = None;
        let mut is_noted = false;
        for program in &revision.programs {
            let entry = Some(program.entry.name.clone());
            let digest = program.entry.digest.clone();
            let last = self
                .swaps
                .iter()
                .find(|swap| swap.entry == entry && swap.refused.is_none());
            if last.is_none_or(|last| last.digest != digest) {
                self.push(Swap {
                    at: SystemTime::now(),
                    entry,
                    digest,
                    plugins: plugins(program),
                    refused: None,
                });
                is_noted = true;
            }
        }

        // An edit of `workers`, say, changes no entry's plans.
        if is_new && !is_noted {
            self.push(Swap {
                at: SystemTime::now(),
                entry: None,
                digest: revision.digest.clone(),
                plugins: Vec::new(),
                refused: None,
            });
        }
    }

    /// Notes which entries have a candidate on some CRs.
    pub(crate) fn note_progress(&mut self, progress: &Progress) {
        self.candidates.clear();
        if let Phase::Shadow | Phase::Stepping = progress.phase {
            for entry in progress.entries.iter().filter(|entry| entry.moved > 0) {
                self.candidates
                    .insert(entry.entry.clone(), entry.digest.clone());
            }
        }
    }

    /// Notes the refusal of a candidate, and says whether it is a new one.
    pub(crate) fn note_refused(&mut self, refused: &Refused, candidate: Option<&Revision>) -> bool {
        let Refusal {
            stage,
            entry,
            digest,
            reason,
        } = refused.refusal.clone();
        let earlier = self.refused.replace(refused.clone());
        if earlier.is_some_and(|earlier| {
            earlier.refusal.digest == digest && earlier.refusal.stage == stage
        }) {
            return false;
        }

        *self.refusals.entry(stage).or_default() += 1;
        let program = candidate
            .zip(entry.as_deref())
            .and_then(|(revision, entry)| revision.program(entry));
        self.push(Swap {
            at: SystemTime::now(),
            plugins: program.map(|program| plugins(program)).unwrap_or_default(),
            entry,
            digest,
            refused: Some((stage, reason)),
        });
        true
    }

    fn push(&mut self, swap: Swap) {
        self.swaps.push_front(swap);
        self.swaps.truncate(MAX_SWAPS);
    }
}

fn plugins(program: &Program) -> Vec<(String, String)> {
    program
        .plugins()
        .into_iter()
        .map(|plugin| (plugin.name.clone(), plugin.digest.clone()))
        .collect()
}
