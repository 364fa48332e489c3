//! Gives a new program to a stable share of an entry's CRs first.

use std::{collections::HashMap, time::Duration};

use konsort_domain::Standing;
use tokio::time::Instant;

use crate::refusal::{Refusal, Stage};

/// Transient failures of one CR in a row that count as an error.
const RETRY_LIMIT: u32 = 3;

/// A CR that may be chosen.
#[derive(Clone, Debug)]
pub struct Resource {
    /// Its UID.
    pub uid: String,
    /// Its kind and name, for people.
    pub name: String,
    /// Whether its last reconcile succeeded, if its status says.
    pub is_reconciled: Option<bool>,
}

/// One changed entry that is tried on some CRs.
#[derive(Debug)]
pub struct Canary {
    /// The entry's name.
    pub entry: String,
    /// The digest of its new program.
    pub digest: String,
    percent: u8,
    bake: Duration,
    members: HashMap<String, Member>,
    /// `None` while CRs are still to be chosen.
    baked_at: Option<Instant>,
    /// Whether a reconcile of a member has come to a result that is not retried.
    was_tried: bool,
}

#[derive(Debug)]
struct Member {
    name: String,
    worked_before: bool,
    retries: u32,
}

/// How far a canary has come.
#[derive(PartialEq, Eq)]
pub(crate) enum Progress {
    NeedsMembers,
    Baking,
    Passed,
}

impl Canary {
    /// A canary on `percent` of an entry's CRs.
    pub fn new(entry: String, digest: String, percent: u8, bake: Duration) -> Self {
        Self {
            entry,
            digest,
            percent,
            bake,
            members: HashMap::new(),
            baked_at: None,
            was_tried: false,
        }
    }

    /// The UIDs of the CRs that get the new program.
    pub fn members(&self) -> impl Iterator<Item = &String> {
        self.members.keys()
    }

    /// UIDs are random, so the lowest are a fair sample, and the same one after a restart.
    pub(crate) fn choose(&mut self, mut resources: Vec<Resource>, now: Instant) {
        resources.sort_by_cached_key(|resource| {
            (resource.is_reconciled != Some(true), resource.uid.clone())
        });
        resources.truncate((resources.len() * usize::from(self.percent)).div_ceil(100));

        // With no CR there is nothing to wait for.
        self.was_tried = resources.is_empty();
        self.baked_at = Some(if resources.is_empty() {
            now
        } else {
            now + self.bake
        });
        for Resource {
            uid,
            name,
            is_reconciled,
        } in resources
        {
            self.members.insert(
                uid,
                Member {
                    name,
                    worked_before: is_reconciled != Some(false),
                    retries: 0,
                },
            );
        }
    }

    pub(crate) fn observe(&mut self, uid: &str, standing: &Standing) -> Result<(), Refusal> {
        let Some(member) = self.members.get_mut(uid) else {
            return Ok(());
        };
        let is_retried = matches!(standing, Standing::Retrying(_));
        self.was_tried |= !is_retried;
        if !member.worked_before {
            return Ok(());
        }

        member.retries = if is_retried { member.retries + 1 } else { 0 };
        match standing {
            Standing::Working | Standing::Untouched => Ok(()),
            Standing::Retrying(_) if member.retries < RETRY_LIMIT => Ok(()),
            Standing::Retrying(cause) | Standing::Stalled(cause) => Err(Refusal {
                stage: Stage::Canary,
                entry: Some(self.entry.clone()),
                digest: self.digest.clone(),
                reason: format!("its canary failed on {}: {cause}", member.name),
            }),
        }
    }

    pub(crate) fn forget(&mut self, uid: &str) {
        self.members.remove(uid);
    }

    pub(crate) fn progress(&self, now: Instant) -> Progress {
        let Some(baked_at) = self.baked_at else {
            return Progress::NeedsMembers;
        };
        // A CR that is being retried has neither passed nor failed yet.
        if now < baked_at || self.members.values().any(|member| member.retries > 0) {
            return Progress::Baking;
        }
        // CRs that were all deleted untried prove nothing, so others take their place.
        if self.members.is_empty() && !self.was_tried {
            Progress::NeedsMembers
        } else {
            Progress::Passed
        }
    }
}
