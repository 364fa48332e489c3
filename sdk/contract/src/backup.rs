//! What a resource says of its backups, under `status.resources.<name>.backup` of its CR.

use serde::{Deserialize, Serialize};

/// How one resource's backups are doing. Times are in RFC 3339.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct BackupStatus {
    /// The resource's name.
    pub resource: String,
    /// How they are doing.
    pub state: BackupState,
    /// The cause, if they are failing.
    pub message: Option<String>,
    /// When the last good backup ended.
    pub last_success: Option<String>,
    /// What `restore.source` calls them: `<namespace>/<instance>`.
    pub source: String,
    /// The Secret of their bucket, in that namespace.
    pub secret: String,
    /// For a server that can be restored to any moment: the earliest one.
    pub restorable_from: Option<String>,
    /// The backup that a person last asked for.
    pub request: Option<BackupRequest>,
}

/// How a resource's backups are doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BackupState {
    /// None has ended yet.
    #[default]
    Pending,
    /// The last one is good.
    Succeeded,
    /// The last one failed.
    Failed,
    /// One should have ended by now.
    Overdue,
}

impl BackupState {
    /// Whether a person must act.
    pub fn is_failing(self) -> bool {
        matches!(self, Self::Failed | Self::Overdue)
    }
}

/// One value of [`BACKUP_NOW`](crate::annotations::BACKUP_NOW), and what became of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BackupRequest {
    /// That value.
    pub id: String,
    /// Never `Overdue`.
    pub state: BackupState,
}
