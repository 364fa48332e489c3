//! The phases of a rollout, and the moves between them.

use std::{collections::BTreeMap, mem, time::Duration};

use konsort_domain::Standing;
use konsort_katalog::model::Steps;
use tokio::time::Instant;

use crate::{
    command::{Command, CommandError},
    event::{Candidate, Decision, Event, Notice, Resource},
    member::Members,
    progress::{Phase, Progress},
    refusal::{Refusal, Stage},
    track::{TICK, Track, Verdict},
};

/// A longer time between ticks means that the host stood still, and saw nothing meanwhile.
const MAX_GAP: Duration = Duration::from_secs(5);
/// How often a refused shadow run is tried again, since the cause may lie in the cluster.
const RETRY_PERIOD: Duration = Duration::from_secs(30);
/// How long the way back is followed. CRs that are slower still go back, whenever their entry runs.
const ROLLBACK_PATIENCE: Duration = Duration::from_secs(60);
/// How many refused revisions are remembered, so that the stored progress stays small.
const MAX_REJECTED: usize = 16;

/// A [`Phase`], with what it needs to know.
#[derive(Debug, Default)]
enum State {
    #[default]
    Serving,
    Shadow,
    Stepping,
    Promoting,
    RollingBack {
        refusal: Refusal,
        until: Instant,
    },
    Refused {
        refusal: Refusal,
        retry_at: Option<Instant>,
    },
}

/// The progress of one operator's revisions.
#[derive(Debug)]
pub struct Rollout {
    state: State,
    /// What the files hold, once they have been loaded.
    candidate: Option<Candidate>,
    /// The digest of the candidate that the last leader was stepping, until the files have been loaded.
    resumed: Option<String>,
    /// A new candidate's shadow run leaves these as they are, so that no CR moves twice.
    tracks: Vec<Track>,
    is_paused: bool,
    rejected: BTreeMap<String, Refusal>,
    last_tick: Instant,
}

impl Rollout {
    /// Carries on from what the last leader stored. It decides nothing until the files have been loaded.
    pub fn resume(stored: &Progress, now: Instant) -> Self {
        let state = match (stored.phase, stored.refusal.clone()) {
            (Phase::RollingBack, Some(refusal)) => State::RollingBack {
                refusal,
                until: now + ROLLBACK_PATIENCE,
            },
            _ => State::Serving,
        };
        let had_passed_shadow = matches!(stored.phase, Phase::Stepping | Phase::Promoting);
        Self {
            state,
            candidate: None,
            resumed: had_passed_shadow.then(|| stored.candidate.clone()),
            tracks: stored.entries.iter().map(Track::resume).collect(),
            is_paused: stored.paused,
            rejected: stored.rejected.clone(),
            last_tick: now,
        }
    }

    /// Where the candidate stands.
    pub fn phase(&self) -> Phase {
        match self.state {
            State::Serving => Phase::Serving,
            State::Shadow => Phase::Shadow,
            State::Stepping => Phase::Stepping,
            State::Promoting => Phase::Promoting,
            State::RollingBack { .. } => Phase::RollingBack,
            State::Refused { .. } => Phase::Refused,
        }
    }

    /// What to store, and to show.
    pub fn progress(&self) -> Progress {
        let refusal = match &self.state {
            State::RollingBack { refusal, .. } | State::Refused { refusal, .. } => {
                Some(refusal.clone())
            }
            State::Serving | State::Shadow | State::Stepping | State::Promoting => None,
        };
        let steps = |track: &Track| {
            steps_of(self.candidate.as_ref(), track)
                .filter(|_| matches!(self.state, State::Stepping))
        };
        Progress {
            candidate: self
                .candidate
                .as_ref()
                .map(|candidate| candidate.digest.clone())
                .unwrap_or_default(),
            phase: self.phase(),
            paused: self.is_paused,
            refusal,
            entries: self
                .tracks
                .iter()
                .map(|track| track.progress(steps(track)))
                .collect(),
            rejected: self.rejected.clone(),
        }
    }

    /// For each entry that is in its steps, the CRs that get the candidate. All others get the accepted revision.
    pub fn members(&self) -> Vec<(&str, Members)> {
        match self.state {
            State::Stepping | State::Promoting => self
                .tracks
                .iter()
                .map(|track| (track.entry.as_str(), track.members()))
                .collect(),
            State::Serving | State::Shadow | State::RollingBack { .. } | State::Refused { .. } => {
                Vec::new()
            }
        }
    }

    /// Whether it needs to hear of reconciles and deletions.
    pub fn is_watching(&self) -> bool {
        !self.tracks.is_empty()
    }

    /// When an [`Event::Tick`] is due.
    pub fn next_tick(&self) -> Option<Instant> {
        match self.state {
            State::Stepping | State::RollingBack { .. } => Some(self.last_tick + TICK),
            State::Refused { retry_at, .. } => retry_at,
            State::Serving | State::Shadow | State::Promoting => None,
        }
    }

    /// Takes the steps that the candidate's shadow run has called for.
    pub fn amend(&mut self, candidate: Candidate) {
        if let Some(known) = self
            .candidate
            .as_mut()
            .filter(|known| known.digest == candidate.digest)
        {
            known.changes = candidate.changes;
        }
    }

    /// Takes an event, and says what to do about it.
    pub fn handle(&mut self, event: Event, now: Instant) -> Vec<Decision> {
        match event {
            Event::Loaded(candidate) => self.load(candidate, now),
            Event::LoadFailed(refusal) => {
                self.candidate = None;
                self.resumed = None;
                self.refuse(refusal, now)
            }
            Event::Shadowed(result) => match (&self.state, result) {
                (State::Shadow, Ok(())) => self.start_steps(now),
                (State::Shadow, Err(refusal)) => self.refuse(refusal, now),
                _ => Vec::new(),
            },
            Event::Listed(entry, resources) => self.take_list(&entry, resources),
            Event::Reconciled {
                uid,
                digest,
                standing,
            } => {
                self.observe(&uid, &digest, &standing);
                Vec::new()
            }
            Event::Gone(uid) => {
                self.forget(&uid);
                Vec::new()
            }
            Event::Promoted => self.finish_promotion(),
            Event::Undone(digest) => self.reject_undone(digest),
            Event::Tick => self.tick(now),
            Event::Blind => {
                self.lose_sight(now);
                Vec::new()
            }
        }
    }

    /// Takes a person's command, and says what to do about it.
    pub fn command(
        &mut self,
        command: Command,
        now: Instant,
    ) -> Result<Vec<Decision>, CommandError> {
        let is_under_way = matches!(self.state, State::Shadow | State::Stepping);
        let is_refused = matches!(
            self.state,
            State::RollingBack { .. } | State::Refused { .. }
        );
        match command {
            Command::Pause if is_under_way => {
                self.is_paused = true;
                Ok(vec![Decision::Announce(Notice::Paused)])
            }
            Command::Resume if is_under_way => {
                self.is_paused = false;
                Ok(vec![Decision::Announce(Notice::Resumed)])
            }
            Command::Resume if is_refused => {
                let candidate = self.candidate.take().ok_or(CommandError::NotLoaded)?;
                self.rejected.remove(&candidate.digest);
                Ok(vec![Decision::Reload])
            }
            Command::Promote if matches!(self.state, State::Shadow) => Err(CommandError::InShadow),
            Command::Promote if is_under_way => {
                self.state = State::Promoting;
                Ok(vec![Decision::Promote])
            }
            Command::Abort | Command::Undo if is_under_way => {
                let candidate = self.candidate.as_ref().ok_or(CommandError::NotLoaded)?;
                let refusal = by_hand(
                    &candidate.digest,
                    "it was aborted with `konsort rollout abort`",
                );
                Ok(self.refuse(refusal, now))
            }
            Command::Undo => Ok(vec![Decision::Undo]),
            Command::Pause | Command::Promote if is_refused => Err(CommandError::Refused),
            Command::Pause | Command::Resume | Command::Promote | Command::Abort => {
                Err(CommandError::NothingUnderWay)
            }
        }
    }

    fn load(&mut self, candidate: Candidate, now: Instant) -> Vec<Decision> {
        if self
            .candidate
            .as_ref()
            .is_some_and(|known| known.digest == candidate.digest)
        {
            return Vec::new();
        }
        let is_resumed = self
            .resumed
            .take()
            .is_some_and(|digest| digest == candidate.digest);
        let needs_shadow = candidate.needs_shadow && !is_resumed;
        let mut rejection = self.rejected.get(&candidate.digest).cloned();
        if let Some(
            refusal @ Refusal {
                stage: Stage::Canary,
                entry: None,
                ..
            },
        ) = &mut rejection
            && let Some(change) = candidate.changes.first()
        {
            // The first release stored no entry, and `rollout.accept` needs that entry's digest.
            refusal.entry = Some(change.entry.clone());
            refusal.digest = change.digest.clone();
        }
        self.candidate = Some(candidate);

        if let Some(refusal) = rejection {
            return self.refuse(refusal, now);
        }
        if matches!(self.state, State::RollingBack { .. }) {
            // Its CRs have the accepted revision, so a new try starts from the first step.
            self.tracks.clear();
        }
        if !needs_shadow {
            return self.start_steps(now);
        }
        self.state = State::Shadow;
        vec![Decision::Shadow]
    }

    /// An entry whose program is the same as in the last candidate goes on where it was.
    fn start_steps(&mut self, now: Instant) -> Vec<Decision> {
        let mut earlier = mem::take(&mut self.tracks);
        for change in self
            .candidate
            .iter()
            .flat_map(|candidate| &candidate.changes)
        {
            let mut track = match earlier
                .extract_if(.., |track| track.entry == change.entry)
                .next()
            {
                Some(same) if same.digest == change.digest => same,
                other => {
                    let witnesses = other.map(|track| track.witnesses()).unwrap_or_default();
                    Track::new(change.entry.clone(), change.digest.clone(), witnesses)
                }
            };
            track.adopt(&change.steps);
            self.tracks.push(track);
        }

        let changes_anything = self
            .candidate
            .as_ref()
            .is_some_and(|candidate| candidate.needs_shadow);
        if self.tracks.is_empty() && !(self.is_paused && changes_anything) {
            self.state = State::Promoting;
            return vec![Decision::Promote];
        }
        self.state = State::Stepping;
        self.last_tick = now;
        let mut decisions = self.judge(now);
        decisions.push(Decision::Move);
        decisions
    }

    fn take_list(&mut self, entry: &str, resources: Vec<Resource>) -> Vec<Decision> {
        let State::Stepping = self.state else {
            return Vec::new();
        };
        let Some(track) = self.tracks.iter_mut().find(|track| track.entry == entry) else {
            return Vec::new();
        };
        let Some(steps) = steps_of(self.candidate.as_ref(), track) else {
            return Vec::new();
        };

        let mut decisions = vec![Decision::Move];
        decisions.extend(track.take_list(resources, steps).map(Decision::Announce));
        decisions
    }

    fn observe(&mut self, uid: &str, digest: &str, standing: &Standing) {
        for track in &mut self.tracks {
            match self.state {
                State::RollingBack { .. } => track.observe_return(uid, digest, standing),
                _ => track.observe(uid, digest, standing),
            }
        }
    }

    fn forget(&mut self, uid: &str) {
        for track in &mut self.tracks {
            match self.state {
                State::RollingBack { .. } => track.observe_return(uid, "", &Standing::Untouched),
                _ => track.forget(uid),
            }
        }
    }

    fn lose_sight(&mut self, now: Instant) {
        self.last_tick = now;
        for track in &mut self.tracks {
            track.restart_bake();
        }
        if let State::Refused {
            retry_at: Some(due),
            ..
        } = &mut self.state
        {
            *due = now + TICK;
        }
    }

    fn tick(&mut self, now: Instant) -> Vec<Decision> {
        let elapsed = now - mem::replace(&mut self.last_tick, now);
        match &self.state {
            State::Stepping if elapsed > MAX_GAP => {
                self.lose_sight(now);
                Vec::new()
            }
            State::Stepping => {
                for track in &mut self.tracks {
                    if let Some(steps) = steps_of(self.candidate.as_ref(), track) {
                        track.advance_clock(elapsed, steps);
                    }
                }
                self.judge(now)
            }
            State::RollingBack { refusal, until } => {
                let is_back = self.tracks.iter().all(Track::is_empty);
                if !is_back && now < *until {
                    return Vec::new();
                }
                self.rest(refusal.clone(), now);
                Vec::from_iter(is_back.then_some(Decision::Announce(Notice::RolledBack)))
            }
            State::Refused {
                retry_at: Some(due),
                ..
            } if *due <= now => {
                self.state = State::Shadow;
                vec![Decision::Shadow]
            }
            State::Serving | State::Shadow | State::Promoting | State::Refused { .. } => Vec::new(),
        }
    }

    /// Entries take their steps side by side, and the revision is accepted once all have passed their last.
    fn judge(&mut self, now: Instant) -> Vec<Decision> {
        let mut decisions = Vec::new();
        let mut finished = 0;
        for track in &mut self.tracks {
            let Some(steps) = steps_of(self.candidate.as_ref(), track) else {
                continue;
            };
            match track.judge(steps) {
                Verdict::Failed(refusal) => return self.refuse(refusal, now),
                Verdict::Wait => {}
                Verdict::List => decisions.push(Decision::List(track.entry.clone())),
                Verdict::Passed if self.is_paused => {}
                Verdict::Passed if track.is_at_last_step() => finished += 1,
                Verdict::Passed => {
                    decisions.push(Decision::Announce(track.pass_step()));
                    decisions.push(Decision::List(track.entry.clone()));
                }
            }
        }

        if finished == self.tracks.len() && !self.is_paused {
            self.state = State::Promoting;
            decisions.push(Decision::Promote);
        }
        decisions
    }

    fn finish_promotion(&mut self) -> Vec<Decision> {
        let State::Promoting = self.state else {
            return Vec::new();
        };
        let took_steps = !mem::take(&mut self.tracks).is_empty();
        self.state = State::Serving;
        self.is_paused = false;
        self.rejected.clear();

        let mut decisions = vec![Decision::Move];
        decisions.extend(took_steps.then_some(Decision::Announce(Notice::Promoted)));
        decisions
    }

    /// What the files hold is now a change from another revision, so it is loaded anew.
    fn reject_undone(&mut self, digest: String) -> Vec<Decision> {
        let refusal = by_hand(&digest, "it was undone with `konsort rollout undo`");
        self.rejected.insert(digest, refusal);
        self.candidate = None;
        vec![Decision::Reload]
    }

    fn refuse(&mut self, refusal: Refusal, now: Instant) -> Vec<Decision> {
        if let Some(candidate) = &self.candidate
            && refusal.stage.is_final()
        {
            self.rejected
                .insert(candidate.digest.clone(), refusal.clone());
            while self.rejected.len() > MAX_REJECTED {
                let other = self
                    .rejected
                    .keys()
                    .find(|&digest| *digest != candidate.digest)
                    .cloned();
                self.rejected.remove(&other.unwrap_or_default());
            }
        }

        self.is_paused = false;
        if self.tracks.is_empty() {
            self.rest(refusal.clone(), now);
        } else {
            for track in &mut self.tracks {
                track.turn_back();
            }
            self.state = State::RollingBack {
                refusal: refusal.clone(),
                until: now + ROLLBACK_PATIENCE,
            };
        }
        vec![Decision::Move, Decision::Refuse(refusal)]
    }

    fn rest(&mut self, refusal: Refusal, now: Instant) {
        let retry_at = (refusal.stage == Stage::Shadow).then_some(now + RETRY_PERIOD);
        self.tracks.clear();
        self.state = State::Refused { refusal, retry_at };
    }
}

/// The candidate's steps for a track, unless the track is of an earlier candidate.
fn steps_of<'a>(candidate: Option<&'a Candidate>, track: &Track) -> Option<&'a Steps> {
    let change = candidate?
        .changes
        .iter()
        .find(|change| change.digest == track.digest)?;
    Some(&change.steps)
}

fn by_hand(digest: &str, reason: &str) -> Refusal {
    Refusal {
        stage: Stage::Manual,
        entry: None,
        digest: digest.into(),
        reason: reason.into(),
    }
}
