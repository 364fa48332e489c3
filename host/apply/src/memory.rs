//! What a CR remembers of its children, so that one that has gone is not simply made again.

use std::{cell::LazyCell, collections::BTreeSet};

use konsort_contract::annotations::HOLDS_DATA;
use konsort_domain::{Manifest, ObjectId, Plan, Planned, Policy, marks};

use crate::{owner::Owner, runs::digest_of_run};

/// Whether this is a PersistentVolumeClaim.
pub fn is_claim(id: &ObjectId) -> bool {
    id.is("", "PersistentVolumeClaim")
}

/// Whether this outlives its CR for the sake of the data that it holds.
pub(crate) fn holds_data(planned: &Planned) -> bool {
    planned.retain
        && (is_claim(&planned.id()) || planned.object.annotation(HOLDS_DATA) == Some("true"))
}

fn seen_mark(id: &ObjectId) -> String {
    format!("{}{}", marks::SEEN, id.mark())
}

/// Each run of a Job has a mark of its own.
fn planned_mark(planned: &Planned) -> String {
    let mark = seen_mark(&planned.id());
    match digest_of_run(&planned.object) {
        Some(run) => format!("{mark}@{run}"),
        None => mark,
    }
}

impl Owner<'_> {
    /// Whether this object has had its one creation: it is from `onCreate`, a Job that a TTL removes, or one run of a Job.
    pub fn has_created(&self, planned: &Planned) -> bool {
        match planned.policy {
            Policy::CreateOnce => {
                self.created.contains(&planned.id().mark()) && !self.may_recreate(&planned.id())
            }
            _ if digest_of_run(&planned.object).is_some() => {
                self.created.contains(&planned_mark(planned)) && !self.may_recreate(&planned.id())
            }
            _ => self.is_expiring_job(planned) && self.has_seen(&planned.id()),
        }
    }

    /// Whether the CR has had this object, and no person has asked for it to be made anew.
    pub fn has_seen(&self, id: &ObjectId) -> bool {
        let is_claim_from_on_create = is_claim(id) && self.created.contains(&id.mark());
        (self.created.contains(&seen_mark(id)) || is_claim_from_on_create) && !self.may_recreate(id)
    }

    /// Whether a person has accepted that what this object held is lost.
    pub fn may_recreate(&self, id: &ObjectId) -> bool {
        let names = self
            .resource
            .annotation(marks::RECREATE)
            .unwrap_or_default();
        names.split(',').any(|name| name.trim() == id.name)
    }

    /// What to record on the CR once this object is known to exist.
    pub fn mark_to_remember(&self, planned: &Planned) -> Option<String> {
        if planned.policy == Policy::CreateOnce {
            return Some(planned.id().mark());
        }
        let is_data = holds_data(planned);
        let is_run = self.is_expiring_job(planned) || digest_of_run(&planned.object).is_some();
        (is_data || is_run || is_generated_credential(planned)).then(|| planned_mark(planned))
    }

    /// Forgets what the plan no longer lists, but for `onCreate` objects, and for passwords while their data is kept.
    pub fn forget_unlisted(
        &self,
        plan: &Plan,
        created: &mut BTreeSet<String>,
        keeps_data: impl FnOnce() -> bool,
    ) {
        if self.resource.is_terminating()
            || !created.iter().any(|mark| mark.starts_with(marks::SEEN))
        {
            return;
        }
        let listed: BTreeSet<_> = plan.objects.iter().map(planned_mark).collect();
        let keeps_data = LazyCell::new(keeps_data);
        let is_password = |mark: &str| mark.starts_with("/Secret/");
        created.retain(|mark| match mark.strip_prefix(marks::SEEN) {
            Some(object) => listed.contains(mark) || is_password(object) && *keeps_data,
            None => true,
        });
    }

    /// A deletion waits to see its Jobs end, so those are made again.
    fn is_expiring_job(&self, planned: &Planned) -> bool {
        planned.object["kind"] == "Job"
            && planned.object["apiVersion"] == "batch/v1"
            && !planned.object["spec"]["ttlSecondsAfterFinished"].is_null()
            && !self.resource.is_terminating()
    }

    /// Why the CR stops, and how to go on.
    pub fn describe_loss(&self, id: &ObjectId, what: &str) -> String {
        format!(
            "{id} {what}. Restore it from a backup; or, to go on without what it held, annotate this {} with {}={}",
            self.id.kind,
            marks::RECREATE,
            id.name
        )
    }
}

/// Whether this is a retained Secret whose values Konsort made, and could not make again.
pub fn is_generated_credential(planned: &Planned) -> bool {
    let is_generated = || {
        planned.secret_values.iter().any(|value| value.is_random())
            // A `once` Secret is planned as one to keep while it exists.
            || planned.policy == Policy::Keep
            || planned.policy == Policy::CreateIfAbsent && planned.object.annotation(marks::GENERATED_AT).is_some()
    };
    planned.retain && planned.object["kind"] == "Secret" && is_generated()
}
