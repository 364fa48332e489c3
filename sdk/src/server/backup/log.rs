//! What became of a resource's backups, whatever makes them.

use std::time::Duration;

use konsort_contract::{
    BackupRequest, BackupState, BackupStatus,
    annotations::{BACKUP_NOW, IGNORED, READINESS},
    label_value,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::inputs::Backup;
use crate::{
    error::Result,
    plan::{Object, Plan},
    request::MotifRequest,
    server::moment::Moment,
};

/// On the object that schedules the backups: a [`Record`] as JSON.
const RECORD: &str = "konsort.dev/backups";
/// How long after its scheduled time a backup that has not ended is overdue.
const GRACE_SECONDS: i64 = 3600;

/// What must outlast the objects from which it was learnt.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    success: Option<Moment>,
    failure: Option<(Moment, String)>,
    request: Option<BackupRequest>,
}

/// Gathers what is seen of one instance's backups, and gives its status. Times are as objects hold them.
pub struct BackupLog<'a> {
    request: &'a MotifRequest,
    backup: &'a Backup,
    record: Record,
    /// When the backups were first scheduled.
    since: Moment,
    obstacle: Option<String>,
    /// The status so far. Its `source` and `restorable_from` may be changed.
    pub status: BackupStatus,
}

fn time(value: &Value) -> Option<Moment> {
    Moment::parse(value.as_str()?)
}

impl<'a> BackupLog<'a> {
    /// Checks the input. `schedule` is the live object that schedules the backups, or null.
    pub fn new(request: &'a MotifRequest, backup: &'a Backup, schedule: &Value) -> Result<Self> {
        let instance = &request.instance;
        backup.check(instance)?;

        let stored = schedule["metadata"]["annotations"][RECORD].as_str();
        let mut record: Record = stored
            .and_then(|json| serde_json::from_str(json).ok())
            .unwrap_or_default();
        let is_meant = |id: &&str| {
            id.split_once('@')
                .map_or(!id.is_empty(), |(name, _)| name == instance.resource)
        };
        if let Some(id) = request.annotations[BACKUP_NOW].as_str().filter(is_meant)
            && record.request.as_ref().is_none_or(|known| known.id != id)
        {
            record.request.insert(BackupRequest::default()).id = id.into();
        }

        let mut status = BackupStatus::default();
        status.resource = instance.resource.clone();
        status.source = format!("{}/{}", instance.namespace, instance.name);
        status.secret = backup.to.secret(instance);
        let since = time(&schedule["metadata"]["creationMoment"]).unwrap_or(request.now.into());
        Ok(Self {
            request,
            backup,
            record,
            since,
            obstacle: None,
            status,
        })
    }

    /// Notes a good backup that ended at this time, unless that is null.
    pub fn succeeded(&mut self, at: &Value) {
        self.record.success = self.record.success.max(time(at));
    }

    /// Notes a backup that failed at this time, unless that is null.
    pub fn failed(&mut self, at: &Value, cause: &str) {
        if let Some(at) = time(at)
            && self
                .record
                .failure
                .as_ref()
                .is_none_or(|(known, _)| *known < at)
        {
            self.record.failure = Some((at, cause.into()));
        }
    }

    /// Notes that nothing can be saved at present.
    pub fn obstructed(&mut self, cause: &str) {
        self.obstacle = Some(cause.into());
    }

    /// A name for the object that makes the backup which a person last asked for.
    pub fn requested_name(&self) -> Option<String> {
        let id = &self.record.request.as_ref()?.id;
        // Any text with a slash in it gets a hash of 16 digits at its end.
        let hashed = label_value(&format!("/{id}"));
        Some(format!(
            "{}-now-{}",
            self.request.instance.name,
            hashed.get(hashed.len() - 6..)?
        ))
    }

    /// Notes how that backup ended.
    pub fn end_request(&mut self, state: BackupState) {
        if let Some(request) = &mut self.record.request {
            request.state = state;
        }
    }

    /// The schedule, the status, and the object for a backup that was asked for. That one waits until `is_serving`.
    pub fn plan(
        mut self,
        schedule: Object,
        requested: Option<Object>,
        is_serving: bool,
    ) -> Result<Plan> {
        let mut plan =
            Plan::new().with(schedule.annotation(RECORD, json!(self.record).to_string()));
        if let (Some(object), Some(request)) = (requested, &self.record.request) {
            let object = object.annotation(READINESS, IGNORED);
            let may_start = is_serving && request.state == BackupState::Pending;
            plan.add(if may_start {
                object.if_absent()
            } else {
                object.keep()
            });
        }

        let due = self
            .backup
            .next_run(self.record.success.unwrap_or(self.since))?;
        let slack = due.0 + GRACE_SECONDS - Moment::from(self.request.now).0;
        if slack.is_positive() {
            plan = plan.requeue_after(Duration::from_secs(slack.unsigned_abs()));
        }

        let Record {
            success,
            failure,
            request,
        } = self.record;
        let failure = failure.filter(|(at, _)| Some(*at) > success);
        let failure = failure.map(|(at, cause)| format!("the backup of {at} failed: {cause}"));
        (self.status.state, self.status.message) = match self.obstacle.or(failure) {
            Some(cause) => (BackupState::Failed, Some(cause)),
            None if !slack.is_positive() => (
                BackupState::Overdue,
                Some(format!("the backup that was due at {due} has not ended")),
            ),
            None if success.is_some() => (BackupState::Succeeded, None),
            None => (BackupState::Pending, None),
        };
        self.status.last_success = success.map(|at| at.to_string());
        self.status.request = request;
        Ok(plan.status(
            json!({"resources": {&self.request.instance.resource: {"backup": self.status}}}),
        ))
    }
}
