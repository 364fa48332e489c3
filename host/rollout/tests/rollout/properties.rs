//! Random events, checked against a record of the CRs that is kept apart from the state machine.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use konsort_domain::Standing;
use konsort_katalog::model::{Amount, Steps};
use konsort_rollout::{Command, Decision, Event, Refusal, Stage};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tokio::time::Instant;

use crate::host::*;

const SEEDS: u64 = 200;
const EVENTS: usize = 250;

struct Trial {
    host: Host,
    random: StdRng,
    /// For each CR, the program that it works under, and since when that has been seen with no gap.
    working: HashMap<usize, (String, Instant)>,
    /// The revisions that were refused for good since the last promotion.
    refused: HashSet<String>,
    /// Whether the entry was ever seen with no CR since the last promotion.
    was_empty: bool,
    next_cr: usize,
    promotions: usize,
    refusals: usize,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let sizes = [Amount::Count(1), Amount::Percent(50)];
        let steps = Steps {
            bake: Duration::from_secs(random.random_range(0..4)),
            deadline: Duration::from_secs(random.random_range(2..12)),
            max_broken: Amount::Count(random.random_range(0..2)),
            ..steps(&sizes[..random.random_range(0..=2)])
        };
        let count = random.random_range(1..6);
        let mut host = Host::new(count, steps);
        host.decisions.clear();
        Self {
            host,
            random,
            working: HashMap::new(),
            refused: HashSet::new(),
            was_empty: false,
            next_cr: count,
            promotions: 0,
            refusals: 0,
        }
    }

    fn any_cr(&mut self) -> usize {
        let all: Vec<_> = self.host.resources.keys().copied().collect();
        all.choose(&mut self.random).copied().unwrap_or_default()
    }

    fn reconcile(&mut self, n: usize, standing: Standing) {
        let program = self.host.program_of(n);
        if standing != Standing::Working || !self.host.resources.contains_key(&n) {
            self.working.remove(&n);
        } else if self
            .working
            .get(&n)
            .is_none_or(|(known, _)| *known != program)
        {
            self.working.insert(n, (program, Instant::now()));
        }
        self.host.reconcile(n, standing);
    }

    /// Makes one random thing happen, and says whether it was a person's `promote`.
    async fn act(&mut self) -> bool {
        let cause = || "cause".to_owned();
        match self.random.random_range(0..100) {
            0..40 => {
                self.host
                    .pass(Duration::from_millis(self.random.random_range(0..1500)))
                    .await
            }
            40..60 => {
                for n in self.host.members() {
                    self.reconcile(n, Standing::Working);
                }
            }
            60..72 => {
                let all = [
                    Standing::Working,
                    waiting(),
                    Standing::Crashing(cause()),
                    Standing::Retrying(cause()),
                    Standing::Stalled(cause()),
                    Standing::Untouched,
                ];
                let standing = all.choose(&mut self.random).unwrap().clone();
                let n = self.any_cr();
                self.reconcile(n, standing);
            }
            72..75 => {
                let n = self.any_cr();
                self.working.remove(&n);
                self.host.delete(n);
            }
            75..79 => {
                self.host.add(self.next_cr, self.random.random());
                self.next_cr += 1;
            }
            79..86 => {
                self.host.passes_shadow = self.random.random_ratio(3, 4);
                self.host
                    .load(["a", "b", "c", "old"].choose(&mut self.random).unwrap());
            }
            86..90 => {
                let refusal = Refusal {
                    stage: Stage::Shadow,
                    entry: None,
                    digest: self.host.files.clone(),
                    reason: cause(),
                };
                self.host.send(Event::Shadowed(if self.random.random() {
                    Ok(())
                } else {
                    Err(refusal)
                }));
            }
            90..93 => {
                self.working.clear();
                self.host.restart();
            }
            93..95 => {
                for (_, since) in self.working.values_mut() {
                    *since = Instant::now();
                }
                self.host.send(Event::Blind);
            }
            _ => {
                let all = [
                    Command::Pause,
                    Command::Resume,
                    Command::Resume,
                    Command::Promote,
                    Command::Abort,
                ];
                let command = *all.choose(&mut self.random).unwrap();
                if command == Command::Resume {
                    self.refused.remove(&self.host.files);
                }
                return self.host.command(command).is_ok() && command == Command::Promote;
            }
        }
        false
    }

    async fn act_and_check(&mut self, seed: u64) {
        let accepted = self.host.accepted.clone();
        let is_by_hand = self.act().await;
        self.was_empty |= self.host.resources.is_empty();
        let files = self.host.files.clone();

        for decision in std::mem::take(&mut self.host.decisions) {
            match decision {
                Decision::Refuse(Refusal {
                    stage: Stage::Canary | Stage::Manual,
                    ..
                }) => {
                    self.refusals += usize::from(self.refused.insert(files.clone()));
                    assert_eq!(
                        self.host.members(),
                        NONE,
                        "seed {seed}: a refused revision kept CRs"
                    );
                }
                Decision::Promote => {
                    assert!(
                        !self.refused.contains(&files),
                        "seed {seed}: a refused revision was accepted"
                    );
                    if files != accepted && !is_by_hand && !self.was_empty {
                        let is_evidence = |(program, since): &(String, Instant)| {
                            *program == files && since.elapsed() >= self.host.steps.bake
                        };
                        assert!(
                            self.working.values().any(is_evidence),
                            "seed {seed}: accepted with no evidence"
                        );
                        self.promotions += 1;
                    }
                    self.refused.clear();
                    self.was_empty = self.host.resources.is_empty();
                }
                _ => {}
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_revision_is_accepted_without_evidence_and_a_refused_one_never_is() {
    let mut promotions = 0;
    let mut refusals = 0;
    for seed in 0..SEEDS {
        let mut trial = Trial::new(seed);
        for _ in 0..EVENTS {
            trial.act_and_check(seed).await;
        }
        promotions += trial.promotions;
        refusals += trial.refusals;
    }
    // Or the checks above would have had nothing to check.
    assert!(
        promotions > 200 && refusals > 200,
        "{promotions} and {refusals}"
    );
}
