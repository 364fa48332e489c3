//! One changed entry on its way through its steps.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use konsort_domain::{Standing, format_duration};
use konsort_katalog::model::Steps;

use crate::{
    event::{Notice, Resource},
    member::{Member, Members, Role, State, member_id},
    progress::EntryProgress,
    refusal::{Refusal, Stage},
};

/// How often a track is judged.
pub(crate) const TICK: Duration = Duration::from_millis(250);
/// How often other CRs are looked for, while none of a step's own can give evidence.
const RELIST_PERIOD: Duration = Duration::from_secs(5);
/// Bounds on what stored progress says for people.
const MAX_NAMES: usize = 20;
const MAX_AWAITED: usize = 5;
const MAX_CAUSE: usize = 512;

/// What a track needs next.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Wait,
    /// It needs the list of its entry's CRs.
    List,
    /// Its present step has passed.
    Passed,
    Failed(Refusal),
}

/// Why a track needs the list of its entry's CRs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Listing {
    /// To choose those of the next step.
    NextStep,
    /// To learn which of its members are left, after another host chose them.
    Resume,
}

#[derive(Debug)]
pub(crate) struct Track {
    pub entry: String,
    pub digest: String,
    /// The present step, from 1. It is 0 until the first has chosen its CRs.
    step: usize,
    /// How many steps there are, with the last one to all.
    last_step: usize,
    /// How many CRs the entry had at the last listing.
    total: usize,
    members: BTreeMap<String, Member>,
    /// CRs that worked until an earlier candidate had them. They are tried first again, as that may be the fix.
    former_witnesses: HashSet<String>,
    listing: Option<Listing>,
    /// Whether another host may have moved members that this one has not seen reconciled.
    is_resumed: bool,
    /// Counts only the time in which the cluster was watched.
    clock: Duration,
    step_started: Duration,
    last_listed: Option<Duration>,
}

impl Track {
    pub fn new(entry: String, digest: String, former_witnesses: HashSet<String>) -> Self {
        Self {
            entry,
            digest,
            step: 0,
            last_step: 1,
            total: 0,
            members: BTreeMap::new(),
            former_witnesses,
            listing: Some(Listing::NextStep),
            is_resumed: false,
            clock: Duration::ZERO,
            step_started: Duration::ZERO,
            last_listed: None,
        }
    }

    /// Carries on with the same step and CRs. Nobody watched them meanwhile, so its clocks start again.
    pub fn resume(stored: &EntryProgress) -> Self {
        let mut track = Self::new(stored.entry.clone(), stored.digest.clone(), HashSet::new());
        track.step = stored.step;
        track.last_step = stored.steps;
        track.total = stored.total;
        track.is_resumed = true;
        if stored.step > 0 {
            track.listing = Some(Listing::Resume);
        }
        for (ids, role) in [
            (&stored.witnesses, Role::Witness),
            (&stored.bystanders, Role::Bystander),
        ] {
            for id in ids.split_whitespace() {
                track
                    .members
                    .insert(id.into(), Member::new(String::new(), role));
            }
        }
        track
    }

    /// Takes the number of steps from the Katalog, which may have been edited during the rollout.
    pub fn adopt(&mut self, steps: &Steps) {
        let had_reached_all = self.step >= self.last_step;
        self.last_step = steps.sizes.len() + 1;
        if had_reached_all {
            self.step = self.last_step;
        } else {
            self.step = self.step.min(self.last_step - 1);
        }
    }

    pub fn is_at_last_step(&self) -> bool {
        self.step >= self.last_step
    }

    pub fn members(&self) -> Members {
        Members {
            ids: (!self.is_at_last_step()).then(|| self.members.keys().cloned().collect()),
        }
    }

    pub fn witnesses(&self) -> HashSet<String> {
        self.ids(Role::Witness).map(String::from).collect()
    }

    fn ids(&self, role: Role) -> impl Iterator<Item = &str> {
        self.members
            .iter()
            .filter(move |(_, member)| member.role == role)
            .map(|(id, _)| id.as_str())
    }

    pub fn observe(&mut self, uid: &str, digest: &str, standing: &Standing) {
        if digest == self.digest
            && let Some(member) = self.members.get_mut(member_id(uid))
        {
            // The clock was last read at a tick, so counting from the next one never shortens a bake.
            member.observe(standing.clone(), self.clock + TICK);
        }
    }

    pub fn forget(&mut self, uid: &str) {
        // What the candidate broke counts against it, even if someone has deleted it since.
        let id = member_id(uid);
        if self
            .members
            .get(id)
            .is_some_and(|member| !member.is_broken())
        {
            self.members.remove(id);
        }
    }

    pub fn advance_clock(&mut self, elapsed: Duration, steps: &Steps) {
        self.clock += elapsed;
        if self.listing != Some(Listing::Resume) {
            for member in self.members.values_mut() {
                member.wait(elapsed, steps);
            }
        }
    }

    pub fn restart_bake(&mut self) {
        for member in self.members.values_mut() {
            member.restart_bake(self.clock);
        }
    }

    /// Leaves a step that has passed. The next one begins once the CRs have been listed.
    pub fn pass_step(&mut self) -> Notice {
        self.listing = Some(Listing::NextStep);
        Notice::StepPassed {
            entry: self.entry.clone(),
            step: self.step,
        }
    }

    /// Takes the list of the entry's CRs, and moves more of them if the step has room.
    pub fn take_list(&mut self, mut resources: Vec<Resource>, steps: &Steps) -> Option<Notice> {
        self.total = resources.len();
        self.last_listed = Some(self.clock);
        let listed: HashSet<_> = resources
            .iter()
            .map(|resource| member_id(&resource.uid))
            .collect();
        self.members
            .retain(|id, member| listed.contains(id.as_str()) || member.is_broken());
        resources.retain(
            |resource| match self.members.get_mut(member_id(&resource.uid)) {
                Some(member) => {
                    member.name.clone_from(&resource.name);
                    false
                }
                None => true,
            },
        );

        match self.listing.take() {
            Some(Listing::NextStep) => Some(self.begin_step(resources, steps)),
            Some(Listing::Resume) => {
                self.step_started = self.clock;
                None
            }
            None => {
                // Those that have gone, or cannot be judged, prove nothing. One other takes their place.
                if !self.members.values().any(Member::is_live) {
                    self.choose(resources, 1);
                }
                None
            }
        }
    }

    fn begin_step(&mut self, others: Vec<Resource>, steps: &Steps) -> Notice {
        let size = |step: usize| {
            steps
                .sizes
                .get(step - 1)
                .map_or(self.total, |size| size.of(self.total))
        };
        let moved = self.total - others.len();
        // With few CRs, some steps would move none.
        let step = (self.step + 1..self.last_step)
            .find(|&step| size(step) > moved)
            .unwrap_or(self.last_step);
        let room = size(step).saturating_sub(moved);

        self.step = step;
        self.step_started = self.clock;
        for member in self.members.values_mut() {
            member.begin_step();
        }
        self.choose(others, room);
        Notice::StepStarted {
            entry: self.entry.clone(),
            step,
            steps: self.last_step,
            moved: moved + room,
            total: self.total,
        }
    }

    /// Working CRs go first, since only they are evidence. UIDs are random, so their order is a fair and stable one.
    fn choose(&mut self, mut others: Vec<Resource>, count: usize) {
        for resource in &mut others {
            resource.is_working |= self.former_witnesses.contains(member_id(&resource.uid));
        }
        others.sort_by(|a, b| {
            (!a.is_working, !a.goes_first, &a.uid).cmp(&(!b.is_working, !b.goes_first, &b.uid))
        });
        for resource in others.into_iter().take(count) {
            let role = if resource.is_working {
                Role::Witness
            } else {
                Role::Bystander
            };
            self.members.insert(
                member_id(&resource.uid).into(),
                Member::new(resource.name, role),
            );
        }
    }

    pub fn judge(&self, steps: &Steps) -> Verdict {
        if let Some(refusal) = self.breakage(steps) {
            return Verdict::Failed(refusal);
        }
        if self.listing.is_some() {
            return Verdict::List;
        }

        let members = || self.members.values();
        let is_settled = members().all(|member| member.is_settled(steps, self.clock));
        if members().any(|member| member.is_evidence(steps, self.clock)) {
            return if is_settled {
                Verdict::Passed
            } else {
                Verdict::Wait
            };
        }
        if self.total == 0 {
            // There is no CR to hurt.
            return Verdict::Passed;
        }

        let is_list_stale = self
            .last_listed
            .is_none_or(|at| self.clock - at >= RELIST_PERIOD);
        if self.members.is_empty() || is_list_stale && !members().any(Member::is_live) {
            return Verdict::List;
        }
        let deadline = self.step_started.saturating_add(steps.deadline);
        let may_yet_bake = members()
            .any(|member| matches!(member.state, State::Working { since } if since <= deadline));
        if is_settled && self.clock >= deadline && !may_yet_bake {
            return Verdict::Failed(self.lack_of_evidence(steps));
        }
        Verdict::Wait
    }

    /// The refusal, if more CRs are broken than `maxBroken` allows.
    fn breakage(&self, steps: &Steps) -> Option<Refusal> {
        let mut broken = self
            .members
            .values()
            .filter_map(|member| match &member.state {
                State::Broken(cause) => Some((&member.name, cause)),
                _ => None,
            });
        let (name, cause) = broken.next()?;
        let others = broken.count();
        if others < steps.max_broken.of_rounded_down(self.members.len()) {
            return None;
        }

        let place = if self.is_at_last_step() && self.step > 1 {
            "its last step"
        } else {
            "its canary"
        };
        let more = if others == 0 {
            String::new()
        } else {
            format!(" (and on {others} more)")
        };
        Some(self.refusal(format!("{place} failed on {name}{more}: {cause}")))
    }

    fn lack_of_evidence(&self, steps: &Steps) -> Refusal {
        let example = self
            .members
            .values()
            .find_map(|member| match &member.state {
                State::NotWorking(cause) | State::Broken(cause) => {
                    Some(format!("{}: {cause}", member.name))
                }
                _ => None,
            });
        self.refusal(format!(
            "no CR worked under it within {}, so nothing shows that it is good: {}",
            format_duration(steps.deadline),
            example.as_deref().unwrap_or("all are paused or gated"),
        ))
    }

    fn refusal(&self, reason: String) -> Refusal {
        Refusal {
            stage: Stage::Canary,
            entry: Some(self.entry.clone()),
            digest: self.digest.clone(),
            reason,
        }
    }

    /// Keeps only the members that the candidate may have changed.
    pub fn turn_back(&mut self) {
        if !self.is_resumed {
            self.members
                .retain(|_, member| member.state != State::Pending);
        }
    }

    /// On the way back: a member is done once another program has reconciled it.
    pub fn observe_return(&mut self, uid: &str, digest: &str, standing: &Standing) {
        if digest != self.digest && !matches!(standing, Standing::Retrying(_)) {
            self.members.remove(member_id(uid));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// With no `steps`, which is so outside the phase of stepping, it says nothing of what is awaited.
    pub fn progress(&self, steps: Option<&Steps>) -> EntryProgress {
        let members = || self.members.values();
        let mut names: Vec<_> = members()
            .map(|member| &member.name)
            .filter(|name| !name.is_empty())
            .collect();
        names.sort();
        EntryProgress {
            entry: self.entry.clone(),
            digest: self.digest.clone(),
            step: self.step,
            steps: self.last_step,
            total: self.total,
            moved: self.members.len(),
            working: members().filter(|member| member.is_working()).count(),
            broken: members().filter(|member| member.is_broken()).count(),
            names: names.into_iter().take(MAX_NAMES).cloned().collect(),
            awaiting: steps.map(|steps| self.awaited(steps)).unwrap_or_default(),
            witnesses: Vec::from_iter(self.ids(Role::Witness)).join(" ").into(),
            bystanders: Vec::from_iter(self.ids(Role::Bystander)).join(" ").into(),
        }
    }

    fn awaited(&self, steps: &Steps) -> Vec<String> {
        if self.listing.is_some() {
            return vec!["the list of its CRs".into()];
        }
        let has_evidence = self.members.values().any(|member| member.is_working());
        let mut awaited = Vec::new();
        for member in self.members.values() {
            match &member.state {
                State::Pending => awaited.push(format!("{}: its first reconcile", member.name)),
                State::NotWorking(cause) if member.role == Role::Witness || !has_evidence => {
                    awaited.push(format!(
                        "{}: {}",
                        member.name,
                        &cause[..cause.floor_char_boundary(MAX_CAUSE)]
                    ));
                }
                _ => {}
            }
            if awaited.len() == MAX_AWAITED {
                break;
            }
        }

        if awaited.is_empty() && self.judge(steps) != Verdict::Passed {
            let bake = format_duration(steps.bake);
            awaited.push(if has_evidence {
                format!("its CRs to keep working for {bake}")
            } else {
                "a CR that works".into()
            });
        }
        awaited
    }
}
