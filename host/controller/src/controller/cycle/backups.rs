//! Keeps what a CR's resources say of their backups, for its condition, its Events and the metrics.

use konsort_apply::{BACKUP_FAILING, Condition, backup_condition, clip, settle_backups};
use konsort_domain::{Event, Manifest};
use serde_json::{Map, Value};

use super::Cycle;

impl Cycle<'_> {
    /// Notes the reports in a plan's status, and gives the Event for a failure that is news.
    pub(super) fn note_backups(&self, status: &mut Map<String, Value>) -> Option<Event> {
        let backups = settle_backups(status, &self.resource);
        let before = self.backup_condition();
        let mut known = self.controller.backups.lock();
        if backups.is_empty() {
            known.remove(&self.work.key);
            return None;
        }

        let failing =
            backup_condition(&backups, &self.resource).filter(|condition| condition.holds);
        known.insert(self.work.key.clone(), backups);
        let Condition {
            reason, message, ..
        } = failing?;
        let is_stored = self
            .resource
            .condition(BACKUP_FAILING)
            .is_some_and(|stored| stored["message"] == clip(&message));
        let is_known = before.is_some_and(|before| before.message == message);
        (!is_stored && !is_known).then(|| Event::warning(reason, message))
    }

    pub(super) fn backup_condition(&self) -> Option<Condition> {
        let known = self.controller.backups.lock();
        backup_condition(
            known.get(&self.work.key).map_or(&[], Vec::as_slice),
            &self.resource,
        )
    }
}
