//! The rotation of a generated Secret.
//!
//! A rotation takes three reconciles: save the old values, replace them, roll the workloads. Each step
//! is planned only when the one before is seen to be stored, so a crash in between loses nothing.

use std::time::Duration;

use jiff::Timestamp;
use konsort_domain::{Event, Failure, Manifest, ObjectId, Planned, Policy, marks, parse_duration};
use serde_json::Value;

use super::object::{empty_secret, renamed};
use crate::draft::{Draft, Item, Origin};

/// A copy of a Secret's values from before a rotation.
#[derive(Clone, Copy)]
enum Backup {
    /// The values before the last rotation.
    Previous,
    /// The first values, which a server with a volume may still want.
    Initial,
}

impl Backup {
    fn id(self, secret: &ObjectId) -> ObjectId {
        let suffix = match self {
            Self::Previous => "previous",
            Self::Initial => "initial",
        };

        ObjectId {
            name: format!("{}-{suffix}", secret.name),
            ..secret.clone()
        }
    }

    /// Whether it must be written before `live` may be replaced.
    fn is_owed(self, stored: Option<&Value>, live: &Value, is_retained: bool) -> bool {
        match self {
            Self::Previous => stored.is_none_or(|stored| stored["data"] != live["data"]),
            Self::Initial => is_retained && stored.is_none(),
        }
    }
}

impl<'a> Draft<'a> {
    pub(super) async fn rotate(
        &mut self,
        at: usize,
        origin: &Origin<'a>,
        live: &Value,
    ) -> Result<(), Failure> {
        let age = age(live, self.request.now);
        let remaining = rotation_period(origin).map(|period| period.saturating_sub(age));
        let is_due = remaining == Some(Duration::ZERO);
        let is_backed_up = self.plan_backups(at, live, is_due)?;

        if is_due && is_backed_up {
            let id = self.items[at].id.clone();
            let mut secret = self.generate(origin, &id).await?;
            secret.set_annotation(marks::ROTATED_AT, format!("{:.3}", self.request.now));
            self.replace(at, secret, Policy::Apply)?;

            let message = format!("rotated {id}; its last values are in {}-previous", id.name);
            self.plan
                .events
                .push(Event::normal("SecretRotated", message));
        } else if !is_due && let Some(remaining) = remaining {
            self.plan.requeue_within(remaining);
        }
        Ok(())
    }

    /// Keeps the backups that exist, and writes those that a due rotation needs. True if none is left to write.
    fn plan_backups(&mut self, at: usize, live: &Value, is_due: bool) -> Result<bool, Failure> {
        let part = self.items[at].part;
        let Planned { retain, pinned, .. } = self.items[at].planned;
        let planned = |object, policy| Planned {
            retain,
            pinned,
            ..Planned::new(object, policy)
        };

        let mut is_backed_up = true;
        for backup in [Backup::Previous, Backup::Initial] {
            let id = backup.id(&self.items[at].id);
            let stored = self.request.child(&id).map(|child| child.unpack());
            let mut object = empty_secret(&id);

            if is_due && backup.is_owed(stored.as_ref(), live, retain) {
                is_backed_up = false;
                object["data"] = live["data"].clone();
                // Applied, so that a stranger's Secret of this name is reported rather than taken for the backup.
                self.push(Item::new(planned(object, Policy::Apply), part, None))?;
            } else if stored.is_some() {
                self.push(Item::unlisted(planned(object, Policy::Keep), part))?;
            }
        }
        Ok(is_backed_up)
    }

    /// Brings a copy in line with the first, once that has rotated.
    pub(super) fn follow_rotation(
        &mut self,
        at: usize,
        first: &ObjectId,
        live: &Value,
    ) -> Result<(), Failure> {
        let Some(first) = self.request.child(first).map(|child| child.unpack()) else {
            return Ok(());
        };

        if first.annotation(marks::ROTATED_AT) > live.annotation(marks::ROTATED_AT) {
            let copy = renamed(&first, &self.items[at].id);
            self.replace(at, copy, Policy::Apply)?;
        }
        Ok(())
    }
}

/// How old a Secret's values are. Those of unknown age count as older than any period.
fn age(live: &Value, now: Timestamp) -> Duration {
    let created = live["metadata"]["creationTimestamp"].text();
    let made = live.annotation(marks::GENERATED_AT).unwrap_or(created);
    match made.parse::<Timestamp>() {
        Ok(made) => now.duration_since(made).try_into().unwrap_or_default(),
        Err(_) => Duration::MAX,
    }
}

/// Text that is not a duration, such as `never`, turns rotation off.
pub(super) fn rotation_period(origin: &Origin) -> Option<Duration> {
    // The stored time has whole seconds, so a shorter period would always be due.
    parse_duration(origin.fields["rotateAfter"].text())
        .ok()
        .filter(|period| period.as_secs() > 0)
}
