//! The inputs `backup` and `restore`.

use std::time::Duration;

use konsort_contract::{annotations::Need, check_name, container_name, instance_name, secret_name};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::schedule::Schedule;
use crate::{
    about::Kind,
    error::{Error, Result},
    instance::Instance,
    server::moment::Moment,
};

/// The kinds that [`Server::back_up`](crate::server::Server::back_up) makes.
const KINDS: [Kind; 2] = [Kind::CRON_JOB, Kind::JOB];
const MAX_RETENTION_DAYS: u32 = 3650;

/// The bucket that holds the backups.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected the name of a bucket resource, or {secret: NAME}"
)]
#[non_exhaustive]
pub enum Archive {
    /// A `bucket` resource of the same CR or System.
    Resource(String),
    /// Any bucket.
    Secret {
        /// A Secret with the keys of the `bucket` contract.
        secret: String,
    },
}

impl Archive {
    /// The name of the Secret that opens it.
    pub fn secret(&self, instance: &Instance) -> String {
        match self {
            Self::Resource(name) => secret_name(&instance_name(&instance.system, name)),
            Self::Secret { secret } => secret.clone(),
        }
    }

    /// The resource that the CR must have, since `input` names it.
    pub fn need(&self, input: &str) -> Option<Need> {
        match self {
            Self::Resource(name) => Some(Need::new(input, name, "bucket")),
            Self::Secret { .. } => None,
        }
    }

    fn check(&self, instance: &Instance) -> Result<()> {
        if let Self::Resource(name) = self {
            check_name(name)?;
        }
        if self.secret(instance) == instance.secret_name() {
            return Err(Error::permanent("a resource cannot hold its own backups"));
        }
        Ok(())
    }
}

/// Where a bucket outside the cluster is, for an engine that cannot read that from its Secret.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Location {
    /// Its S3 API. With none, it is Amazon's.
    pub endpoint: Option<String>,
    /// Its name.
    pub bucket: String,
}

/// Scheduled backups.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(transform = Kind::only_if_set(&KINDS))]
#[non_exhaustive]
pub struct Backup {
    /// The bucket that holds them.
    pub to: Archive,
    /// Five cron fields, in UTC.
    #[serde(default = "nightly")]
    pub schedule: String,
    /// How long one is kept, in days or weeks. The newest is always kept.
    #[serde(default = "thirty_days")]
    pub retention: String,
    /// Where that bucket is, for an engine that cannot read it from the Secret.
    pub s3: Option<Location>,
}

fn nightly() -> String {
    "0 3 * * *".into()
}

fn thirty_days() -> String {
    "30d".into()
}

impl Backup {
    pub(super) fn check(&self, instance: &Instance) -> Result<()> {
        self.to
            .check(instance)
            .map_err(|error| error.during("backup.to"))?;
        self.next_run(Moment::default())?;
        self.keep_for()?;
        Ok(())
    }

    /// The retention.
    pub fn keep_for(&self) -> Result<Duration> {
        let count = |unit: char| self.retention.strip_suffix(unit)?.parse::<u32>().ok();
        match count('d').or_else(|| count('w')?.checked_mul(7)) {
            Some(days @ 1..=MAX_RETENTION_DAYS) => {
                Ok(Duration::from_secs(u64::from(days) * 86_400))
            }
            _ => Err(Error::permanent(format!(
                "backup.retention: `{}` is not a number of days or weeks, such as 30d or 4w, of at most {MAX_RETENTION_DAYS} days",
                self.retention
            ))),
        }
    }

    pub(super) fn next_run(&self, after: Moment) -> Result<Moment> {
        let schedule = Schedule::parse(&self.schedule);
        let next = schedule.and_then(|schedule| {
            schedule
                .next(after)
                .ok_or_else(|| "there is no such day".into())
        });
        next.map_err(|cause| {
            Error::permanent(format!("backup.schedule: `{}`: {cause}", self.schedule))
        })
    }
}

/// Fills an empty volume from a backup. A volume that holds data is left alone.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Restore {
    /// The bucket that holds the backups.
    pub from: Archive,
    /// Whose backups, as `INSTANCE` or `NAMESPACE/INSTANCE`. By default, those made under this resource's own name.
    pub source: Option<String>,
    /// `latest`, or a time such as 2026-03-01T12:00:00Z. Nothing that was written after it is restored.
    pub at: Option<String>,
    /// Where that bucket is, for an engine that cannot read it from the Secret.
    pub s3: Option<Location>,
}

impl Restore {
    /// The namespace and the name of the instance whose backups are read.
    pub fn origin<'a>(&'a self, instance: &'a Instance) -> Result<(&'a str, &'a str)> {
        self.from
            .check(instance)
            .map_err(|error| error.during("restore.from"))?;
        let source = self.source.as_deref().unwrap_or(&instance.name);
        let (namespace, name) = source
            .split_once('/')
            .unwrap_or((&instance.namespace, source));
        let is_label = |part: &str| !part.is_empty() && container_name(part) == part;
        if !is_label(namespace) || !name.split('.').all(is_label) {
            return Err(Error::permanent(format!(
                "restore.source: `{source}` is neither INSTANCE nor NAMESPACE/INSTANCE"
            )));
        }
        Ok((namespace, name))
    }

    /// The time that was named, in RFC 3339 and UTC.
    pub fn time(&self) -> Result<Option<String>> {
        let Some(at) = self.at.as_deref().filter(|&at| at != "latest") else {
            return Ok(None);
        };
        match Moment::parse(at) {
            Some(time) => Ok(Some(time.to_string())),
            None => Err(Error::permanent(format!(
                "restore.at: `{at}` is neither `latest` nor a time such as 2026-03-01T12:00:00Z"
            ))),
        }
    }
}
