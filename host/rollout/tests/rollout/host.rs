//! A stand-in for the host: it carries out the rollout's decisions on CRs in memory.

use std::{
    collections::{BTreeMap, VecDeque},
    time::Duration,
};

use konsort_domain::Standing;
use konsort_katalog::model::{Amount, Steps};
use konsort_rollout::{
    Candidate, Change, Command, CommandError, Decision, Event, Members, Phase, Progress, Resource,
    Rollout,
};
use tokio::time::Instant;

pub const NONE: [usize; 0] = [];
pub const BAKE: Duration = Duration::from_secs(20);
pub const DEADLINE: Duration = Duration::from_secs(60);
pub const SECOND: Duration = Duration::from_secs(1);

pub fn steps(sizes: &[Amount]) -> Steps {
    Steps {
        sizes: sizes.into(),
        first: None,
        bake: BAKE,
        deadline: DEADLINE,
        max_broken: Amount::Count(0),
    }
}

pub fn uid(n: usize) -> String {
    format!("00000000-0000-4000-8000-{n:012x}")
}

pub fn waiting() -> Standing {
    Standing::Waiting("0 of 1 available".into())
}

pub struct Host {
    pub rollout: Rollout,
    pub resources: BTreeMap<usize, Resource>,
    pub steps: Steps,
    pub accepted: String,
    /// What the files hold. Its one entry has the same digest.
    pub files: String,
    /// The candidate that CRs have been given.
    pub moved: Option<(String, Members)>,
    /// Whether a shadow run passes as soon as it is asked for.
    pub passes_shadow: bool,
    pub decisions: Vec<Decision>,
    stored: String,
}

impl Host {
    /// `count` working CRs on the revision `old`.
    pub fn new(count: usize, steps: Steps) -> Self {
        let mut host = Self {
            rollout: Rollout::resume(&Progress::default(), Instant::now()),
            resources: BTreeMap::new(),
            steps,
            accepted: "old".into(),
            files: String::new(),
            moved: None,
            passes_shadow: true,
            decisions: Vec::new(),
            stored: String::new(),
        };
        for n in 0..count {
            host.add(n, true);
        }
        host.load("old");
        host
    }

    pub fn add(&mut self, n: usize, is_working: bool) {
        self.resources.insert(
            n,
            Resource {
                uid: uid(n),
                name: format!("Site s{n}"),
                is_working,
                goes_first: false,
            },
        );
    }

    pub fn delete(&mut self, n: usize) {
        self.resources.remove(&n);
        self.send(Event::Gone(uid(n)));
    }

    pub fn load(&mut self, digest: &str) {
        self.files = digest.into();
        self.send(self.loaded());
    }

    fn loaded(&self) -> Event {
        let is_change = self.files != self.accepted;
        let change = Change {
            entry: "site".into(),
            digest: self.files.clone(),
            steps: self.steps.clone(),
        };
        Event::Loaded(Candidate {
            digest: self.files.clone(),
            needs_shadow: is_change,
            changes: Vec::from_iter(is_change.then_some(change)),
        })
    }

    /// A new leader, which has only what was stored.
    pub fn restart(&mut self) {
        let stored = serde_json::from_str(&self.stored).unwrap();
        self.rollout = Rollout::resume(&stored, Instant::now());
        self.moved = None;
        self.send(self.loaded());
    }

    pub fn send(&mut self, event: Event) {
        let decisions = self.rollout.handle(event, Instant::now());
        self.carry_out(decisions);
    }

    pub fn command(&mut self, command: Command) -> Result<(), CommandError> {
        let decisions = self.rollout.command(command, Instant::now())?;
        self.carry_out(decisions);
        Ok(())
    }

    fn carry_out(&mut self, decisions: Vec<Decision>) {
        let mut decisions = VecDeque::from(decisions);
        while let Some(decision) = decisions.pop_front() {
            let event = match &decision {
                Decision::Reload => Some(self.loaded()),
                Decision::Shadow => self.passes_shadow.then_some(Event::Shadowed(Ok(()))),
                Decision::List(entry) => Some(Event::Listed(
                    entry.clone(),
                    self.resources.values().cloned().collect(),
                )),
                Decision::Promote => {
                    self.accepted = self.files.clone();
                    Some(Event::Promoted)
                }
                Decision::Undo => Some(Event::Undone(std::mem::replace(
                    &mut self.accepted,
                    "old".into(),
                ))),
                Decision::Move => {
                    self.moved = self
                        .rollout
                        .members()
                        .pop()
                        .map(|(_, members)| (self.files.clone(), members));
                    None
                }
                Decision::Refuse(_) | Decision::Announce(_) => None,
            };
            self.decisions.push(decision);
            if let Some(event) = event {
                decisions.extend(self.rollout.handle(event, Instant::now()));
            }
        }
        self.stored = serde_json::to_string(&self.rollout.progress()).unwrap();
    }

    /// The digest of the program that a CR has now.
    pub fn program_of(&self, n: usize) -> String {
        match &self.moved {
            Some((digest, members)) if members.contains(&uid(n)) => digest.clone(),
            _ => self.accepted.clone(),
        }
    }

    /// The CRs that have a candidate.
    pub fn members(&self) -> Vec<usize> {
        self.resources
            .keys()
            .copied()
            .filter(|&n| self.program_of(n) != self.accepted)
            .collect()
    }

    pub fn reconcile(&mut self, n: usize, standing: Standing) {
        if let Some(resource) = self.resources.get_mut(&n) {
            resource.is_working = standing == Standing::Working;
            self.send(Event::Reconciled {
                uid: uid(n),
                digest: self.program_of(n),
                standing,
            });
        }
    }

    pub fn reconcile_members(&mut self, standing: &Standing) {
        for n in self.members() {
            self.reconcile(n, standing.clone());
        }
    }

    /// Lets time pass, with every tick that is due.
    pub async fn pass(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while let Some(due) = self.rollout.next_tick().filter(|&due| due <= end) {
            tokio::time::sleep_until(due).await;
            self.send(Event::Tick);
        }
        tokio::time::sleep_until(end).await;
    }

    /// Has the step's CRs work for its whole bake.
    pub async fn pass_step(&mut self) {
        self.reconcile_members(&Standing::Working);
        self.pass(self.steps.bake + SECOND).await;
    }

    pub fn phase(&self) -> Phase {
        self.rollout.phase()
    }

    pub fn reason(&self) -> String {
        self.rollout
            .progress()
            .refusal
            .expect("it was not refused")
            .reason
    }

    pub fn stored_bytes(&self) -> usize {
        self.stored.len()
    }
}
