//! Carries what a sharded replica sees of its CRs to the leader, which alone judges.
//!
//! A replica's report is its latest state, and the leader may miss any one of them. So a CR that has been
//! broken stays so in every later report, and one that works says how often it has begun to.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use konsort_domain::{Slot, Standing};
use serde::{Deserialize, Serialize};

use crate::{
    event::Event,
    member::{Member, Role, State, member_id},
};

/// These keep a report within the room that annotations have. A CR that is left out is waited for.
const MAX_SIGHTINGS: usize = 11_000;
const MAX_CAUSES: usize = 20;
const MAX_CAUSE: usize = 512;
const NO_CAUSE: &str = "see its status";

/// One replica's report.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Evidence {
    /// Whether the replica may be missing what happens to its CRs.
    pub is_blind: bool,
    attempt: u64,
    /// For each candidate's digest, words such as `3f6c0d5e71ab:w1`: a CR, and what was seen of it.
    sightings: BTreeMap<String, String>,
    /// The causes of a few of those words.
    causes: BTreeMap<String, String>,
}

/// What a replica has seen of the CRs that have had a candidate.
#[derive(Debug, Default)]
pub struct Logbook {
    attempt: u64,
    lines: HashMap<String, Line>,
}

#[derive(Debug)]
struct Line {
    digest: String,
    slot: Slot,
    /// Only the leader knows its role, so it is judged both ways.
    as_witness: Member,
    as_bystander: Member,
    /// How often it has begun to work.
    spells: u32,
    has_returned: bool,
}

impl Line {
    fn new(digest: &str, slot: Slot) -> Self {
        Self {
            digest: digest.into(),
            slot,
            as_witness: Member::new(String::new(), Role::Witness),
            as_bystander: Member::new(String::new(), Role::Bystander),
            spells: 0,
            has_returned: false,
        }
    }

    fn present(&self) -> (String, Option<&str>) {
        match &self.as_bystander.state {
            _ if self.has_returned => ("r".into(), None),
            State::Working { .. } => (format!("w{}", self.spells), None),
            State::Untouched => ("u".into(), None),
            State::NotWorking(cause) | State::Broken(cause) => ("n".into(), Some(cause)),
            State::Pending => ("n".into(), None),
        }
    }
}

impl Logbook {
    /// Starts afresh, unless its lines are of this attempt.
    pub fn turn_to(&mut self, attempt: u64) {
        if self.attempt != attempt {
            *self = Self {
                attempt,
                lines: HashMap::new(),
            };
        }
    }

    /// A reconcile by the candidate with this digest has ended.
    pub fn note_trial(&mut self, uid: &str, slot: Slot, digest: &str, standing: &Standing) {
        let line = self
            .lines
            .entry(member_id(uid).into())
            .or_insert_with(|| Line::new(digest, slot));
        if line.digest != digest {
            *line = Line::new(digest, slot);
        }
        let was_working = line.as_bystander.is_working() && !line.has_returned;
        line.as_witness.observe(standing.clone(), Duration::ZERO);
        line.as_bystander.observe(standing.clone(), Duration::ZERO);
        line.spells += u32::from(line.as_bystander.is_working() && !was_working);
        line.has_returned = false;
    }

    /// A reconcile by the accepted program has ended.
    pub fn note_return(&mut self, uid: &str, standing: &Standing) {
        if let Some(line) = self.lines.get_mut(member_id(uid)) {
            line.has_returned |= !matches!(standing, Standing::Retrying(_));
        }
    }

    /// The report of a replica that holds these slots. Of the CRs that it has handed over, only a breakage stays.
    pub fn evidence(&mut self, is_held: impl Fn(Slot) -> bool) -> Evidence {
        self.lines
            .retain(|_, line| is_held(line.slot) || line.as_witness.is_broken());
        let mut broken = Vec::new();
        let mut present = Vec::new();
        for (id, line) in &self.lines {
            if let State::Broken(cause) = &line.as_witness.state {
                broken.push((format!("{id}:b"), Some(cause.as_str()), &line.digest));
            }
            if is_held(line.slot) {
                let (sign, cause) = line.present();
                present.push((format!("{id}:{sign}"), cause, &line.digest));
            }
        }
        broken.sort();
        present.sort();

        let mut evidence = Evidence {
            attempt: self.attempt,
            ..Evidence::default()
        };
        for (word, cause, digest) in broken.into_iter().chain(present).take(MAX_SIGHTINGS) {
            let words = evidence.sightings.entry(digest.clone()).or_default();
            *words += &word;
            words.push(' ');
            if let Some(cause) = cause.filter(|_| evidence.causes.len() < MAX_CAUSES) {
                let cause = &cause[..cause.floor_char_boundary(MAX_CAUSE)];
                evidence.causes.insert(word, cause.into());
            }
        }
        evidence
    }
}

impl Evidence {
    /// The events that this report adds to the same replica's `earlier` one. One of another attempt adds none.
    pub fn events_since(&self, earlier: &Self, attempt: u64) -> Vec<Event> {
        let mut events = Vec::new();
        for (digest, words) in self.sightings.iter().filter(|_| self.attempt == attempt) {
            let known = earlier.sightings.get(digest);
            let known = known.filter(|_| earlier.attempt == attempt);
            let known: HashSet<_> = known.iter().flat_map(|words| words.split(' ')).collect();
            for word in words.split(' ') {
                let cause = self.causes.get(word);
                if !known.contains(word) || cause != earlier.causes.get(word) {
                    events.extend(events_of(word, digest, cause));
                }
            }
        }
        events
    }
}

fn events_of(word: &str, digest: &str, cause: Option<&String>) -> Vec<Event> {
    let Some((id, sign)) = word.split_once(':') else {
        return Vec::new();
    };
    let cause = || cause.map_or(NO_CAUSE, String::as_str).to_owned();
    let reconciled = |digest: &str, standing| Event::Reconciled {
        uid: id.into(),
        digest: digest.into(),
        standing,
    };
    match sign {
        "b" => vec![reconciled(digest, Standing::Stalled(cause()))],
        "n" => vec![reconciled(digest, Standing::Waiting(cause()))],
        "u" => vec![reconciled(digest, Standing::Untouched)],
        "r" => vec![reconciled("", Standing::Untouched)],
        // A new spell starts its bake again.
        _ if sign.starts_with('w') => vec![
            reconciled(digest, Standing::Waiting(cause())),
            reconciled(digest, Standing::Working),
        ],
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(logbook: &mut Logbook, standings: &[Standing]) -> Evidence {
        for standing in standings {
            logbook.note_trial("a", Slot::of("a"), "new", standing);
        }
        let sent = serde_json::to_string(&logbook.evidence(|_| true)).unwrap();
        serde_json::from_str(&sent).unwrap()
    }

    fn standings(events: Vec<Event>) -> Vec<Standing> {
        let standing = |event| match event {
            Event::Reconciled { standing, .. } => standing,
            other => panic!("{other:?}"),
        };
        events.into_iter().map(standing).collect()
    }

    #[test]
    fn what_happens_between_two_reports_is_not_lost() {
        use Standing::*;
        let anew = [Waiting(NO_CAUSE.into()), Working];
        let mut logbook = Logbook::default();
        let first = report(&mut logbook, &[Working]);
        let same = report(&mut logbook, &[Working]);
        let relapsed = report(&mut logbook, &[Waiting("slow".into()), Working]);
        let crashed = report(&mut logbook, &[Crashing("exit 1".into()), Working]);

        assert_eq!(standings(first.events_since(&Evidence::default(), 0)), anew);
        assert_eq!(standings(same.events_since(&first, 0)), []);
        assert_eq!(standings(relapsed.events_since(&same, 0)), anew);
        assert_eq!(
            standings(crashed.events_since(&relapsed, 0))[0],
            Stalled("exit 1".into())
        );
    }

    #[test]
    fn an_earlier_attempt_proves_nothing_and_a_handover_keeps_only_a_breakage() {
        let mut logbook = Logbook::default();
        let nothing = Evidence::default();
        let broken = report(&mut logbook, &[Standing::Stalled("bad".into())]);
        assert!(broken.events_since(&nothing, 1).is_empty());
        assert_eq!(
            standings(logbook.evidence(|_| false).events_since(&nothing, 0)),
            [Standing::Stalled("bad".into())]
        );
        logbook.turn_to(1);
        assert!(logbook.evidence(|_| true).sightings.is_empty());
    }

    #[test]
    fn the_largest_report_leaves_room_in_an_annotation() {
        let mut logbook = Logbook::default();
        let cause = Standing::Stalled("é".repeat(1000));
        for n in 0..20_000 {
            logbook.note_trial(&format!("{n:036}"), Slot::of("a"), "new", &cause);
        }
        let sent = serde_json::to_string(&logbook.evidence(|_| true)).unwrap();
        assert!((150_000..200_000).contains(&sent.len()), "{}", sent.len());
    }
}
