//! Hears, from the sharded replicas' Leases, how their CRs are doing under the candidate.

use std::{
    collections::{HashMap, VecDeque},
    future::pending,
    sync::Arc,
    time::Duration,
};

use konsort_cluster::{Roster, Shards};
use konsort_rollout::{Event, Evidence};
use tokio::sync::watch;

pub(super) struct Reports {
    rosters: watch::Receiver<Arc<Roster>>,
    lag: Duration,
    /// The last report of each replica.
    heard: HashMap<String, Evidence>,
    unread: VecDeque<Event>,
    is_any_blind: bool,
}

impl Reports {
    pub fn new(shards: &Shards) -> Self {
        Self {
            rosters: shards.roster(),
            lag: shards.report_lag(),
            heard: HashMap::new(),
            unread: VecDeque::new(),
            is_any_blind: false,
        }
    }

    /// Has all that the reports say told again, since the rollout may have new members.
    pub fn reread(&mut self) {
        self.heard.clear();
        self.rosters.mark_changed();
    }

    /// Whether something may be happening to a CR, and not be reported in time.
    pub fn is_blind(&self) -> bool {
        self.is_any_blind || !self.rosters.borrow().is_complete(self.lag)
    }

    /// The next thing that a replica has seen during this attempt.
    pub async fn next_event(&mut self, attempt: u64) -> Event {
        loop {
            if let Some(event) = self.unread.pop_front() {
                return event;
            }
            if self.rosters.changed().await.is_err() {
                return pending().await;
            }
            let roster = self.rosters.borrow_and_update().clone();
            self.read(&roster, attempt);
        }
    }

    fn read(&mut self, roster: &Roster, attempt: u64) {
        let mut heard = HashMap::new();
        self.is_any_blind = false;
        for replica in &roster.replicas {
            let evidence: Evidence =
                serde_json::from_str(&replica.report.evidence).unwrap_or_default();
            let earlier = self.heard.remove(&replica.identity).unwrap_or_default();
            self.unread.extend(evidence.events_since(&earlier, attempt));
            self.is_any_blind |= evidence.is_blind && !replica.shards.is_empty();
            heard.insert(replica.identity.clone(), evidence);
        }
        self.heard = heard;
    }
}
