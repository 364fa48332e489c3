//! A Cluster's backups and restores, through the operator's Barman Cloud plugin.

use konsort_sdk::{
    Instance,
    contract::{BackupState, annotations::NEEDS},
    prelude::*,
    server::{Archive, Backup, BackupLog, Location},
};

use super::annotation;
use crate::Database;

pub const BACKUP: Kind = Kind::new("postgresql.cnpg.io/v1", "Backup");
pub const SCHEDULED_BACKUP: Kind = Kind::new("postgresql.cnpg.io/v1", "ScheduledBackup");
pub const OBJECT_STORE: Kind = Kind::new("barmancloud.cnpg.io/v1", "ObjectStore");

const PLUGIN: &str = "barman-cloud.cloudnative-pg.io";
/// On the Cluster: the name under which it archives.
const SERVER_NAME: &str = "konsort.dev/archive-name";
/// The port of a `bucket` resource in the cluster.
const BUCKET_PORT: u16 = 8333;

/// Where one Cluster is restored from, and where it archives to.
pub struct Archives<'a> {
    database: &'a Database,
    request: &'a MotifRequest,
    cluster: &'a Value,
    server_name: String,
}

impl<'a> Archives<'a> {
    pub fn new(
        database: &'a Database,
        request: &'a MotifRequest,
        cluster: &'a Value,
    ) -> Result<Self> {
        let instance = &request.instance;
        let mut server_name = instance.name.clone();
        // Barman refuses a name that has been used, so one that is restored from itself counts up: `db`, `db.2`, `db.3`.
        if let Some(restore) = &database.restore {
            let (namespace, source) = restore.origin(instance)?;
            let (stem, number) = source.split_once('.').unwrap_or((source, "1"));
            if namespace == instance.namespace && stem == instance.name {
                server_name = format!(
                    "{stem}.{}",
                    number.parse::<u32>().unwrap_or(1).saturating_add(1)
                );
            }
        }
        if let Some(earlier) = annotation(cluster, SERVER_NAME) {
            server_name = earlier.into();
        }
        Ok(Self {
            database,
            request,
            cluster,
            server_name,
        })
    }

    fn name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.request.instance.name)
    }

    /// What the Cluster needs for both. `application` names its database, its owner and that one's Secret.
    pub fn cluster_fields(&self, mut application: Value) -> Result<Value> {
        let plugin = |store: &str, server: &str| json!({"name": PLUGIN, "parameters": {"barmanObjectName": self.name(store), "serverName": server}});

        let mut spec = json!({});
        if let Some(restore) = &self.database.restore {
            let (_, source) = restore.origin(&self.request.instance)?;
            application["source"] = "origin".into();
            if let Some(time) = restore.time()? {
                application["recoveryTarget"] = json!({"targetTime": time});
            }
            spec["bootstrap"] = json!({"recovery": application});
            spec["externalClusters"] =
                json!([{"name": "origin", "plugin": plugin("restore", source)}]);
        } else {
            spec["bootstrap"] = json!({"initdb": application});
        }

        if self.database.backup.is_some() {
            let mut archiver = plugin("backup", &self.server_name);
            archiver["isWALArchiver"] = true.into();
            spec["plugins"] = json!([archiver]);
        }
        Ok(json!({"metadata": {"annotations": {SERVER_NAME: self.server_name}}, "spec": spec}))
    }

    pub fn plan(&self, is_serving: bool) -> Result<Plan> {
        let instance = &self.request.instance;
        let mut plan = Plan::new();
        if let Some(restore) = &self.database.restore {
            let (namespace, _) = restore.origin(instance)?;
            let bucket = Bucket {
                input: "restore",
                key: "from",
                archive: &restore.from,
                location: restore.s3.as_ref(),
            };
            plan.add(bucket.object_store(&self.name("restore"), instance, namespace)?);
        } else {
            plan = plan.without(OBJECT_STORE, self.name("restore"));
        }

        match &self.database.backup {
            Some(backup) => Ok(plan.and(self.backups(backup, is_serving)?)),
            None => Ok(plan.without(OBJECT_STORE, self.name("backup"))),
        }
    }

    fn backups(&self, backup: &Backup, is_serving: bool) -> Result<Plan> {
        let instance = &self.request.instance;
        let name = self.name("backup");
        let live = |kind: &Kind, name: &str| self.request.child(kind, name).unwrap_or(&Value::Null);

        let mut log = BackupLog::new(self.request, backup, live(&SCHEDULED_BACKUP, &name))?;
        let window =
            &live(&OBJECT_STORE, &name)["status"]["serverRecoveryWindow"][&self.server_name];
        log.succeeded(&window["lastSuccessfulBackupTime"]);
        log.failed(
            &window["lastFailedBackupTime"],
            "see `kubectl get backups.postgresql.cnpg.io`",
        );
        log.status.source = format!("{}/{}", instance.namespace, self.server_name);
        log.status.restorable_from = window["firstRecoverabilityPoint"].as_str().map(Into::into);
        self.note_conditions(&mut log);

        let spec = json!({
            "cluster": {"name": instance.name},
            "method": "plugin",
            "pluginConfiguration": {"name": PLUGIN},
            // A replica's backup is reported complete before the log that it needs has been archived.
            "target": "primary",
        });
        let requested = log.requested_name().map(|name| {
            note_requested(&mut log, live(&BACKUP, &name));
            objects::named(&BACKUP, &name).merge(json!({"spec": spec}))
        });

        // Its schedule has a first field for seconds. The log is of no use before a first whole backup, so that is made at once.
        let schedule = objects::named(&SCHEDULED_BACKUP, &name)
            .merge(json!({"spec": spec}))
            .merge(json!({"spec": {"schedule": format!("0 {}", backup.schedule), "immediate": true, "backupOwnerReference": "self"}}));
        let has_schedule = !live(&SCHEDULED_BACKUP, &name).is_null();
        let schedule = if is_serving || has_schedule {
            schedule
        } else {
            schedule.keep()
        };

        let bucket = Bucket {
            input: "backup",
            key: "to",
            archive: &backup.to,
            location: backup.s3.as_ref(),
        };
        let retention = format!("{}d", backup.keep_for()?.as_secs() / 86_400);
        let store = bucket
            .object_store(&name, instance, &instance.namespace)?
            .merge(json!({"spec": {"retentionPolicy": retention}}));
        Ok(log.plan(schedule, requested, is_serving)?.with(store))
    }

    fn note_conditions(&self, log: &mut BackupLog) {
        let conditions = self.cluster["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        for condition in conditions.filter(|condition| condition["status"] == "False") {
            let message = condition["message"].as_str().unwrap_or_default();
            if condition["type"] == "ContinuousArchiving" {
                log.obstructed(&format!(
                    "the write-ahead log is not being archived: {message}"
                ));
            } else if condition["reason"] == "LastBackupFailed" {
                log.failed(&condition["lastTransitionTime"], message);
            }
        }
    }
}

fn note_requested(log: &mut BackupLog, backup: &Value) {
    let status = &backup["status"];
    match status["phase"].as_str() {
        Some("completed") => {
            log.succeeded(&status["stoppedAt"]);
            log.end_request(BackupState::Succeeded);
        }
        Some("failed" | "walArchivingFailing") => {
            log.failed(
                &backup["metadata"]["creationTimestamp"],
                status["error"].as_str().unwrap_or_default(),
            );
            log.end_request(BackupState::Failed);
        }
        _ => {}
    }
}

/// The bucket that `<input>.<key>` names.
struct Bucket<'a> {
    input: &'a str,
    key: &'a str,
    archive: &'a Archive,
    location: Option<&'a Location>,
}

impl Bucket<'_> {
    /// It is retained with its Cluster, whose disk would fill if it could not archive.
    fn object_store(&self, name: &str, instance: &Instance, namespace: &str) -> Result<Object> {
        let mut need = self.archive.need(&format!("{}.{}", self.input, self.key));
        // Barman reads only the credentials from a Secret.
        let (endpoint, bucket) = match (self.location, &mut need) {
            (Some(location), _) => (location.endpoint.clone(), location.bucket.clone()),
            (None, Some(need)) => {
                need.if_external = Some(format!("{}.s3", self.input));
                let bucket = Instance::new(&instance.system, &need.resource, &instance.namespace);
                (
                    Some(format!("http://{}:{BUCKET_PORT}", bucket.host())),
                    bucket.name,
                )
            }
            (None, None) => {
                return Err(Error::permanent(format!(
                    "{}: CloudNativePG cannot read a bucket's place from a Secret, so add `s3: {{endpoint, bucket}}`",
                    self.input
                )));
            }
        };

        let key = |key: &str| json!({"name": self.archive.secret(instance), "key": key});
        let mut configuration = json!({
            "destinationPath": format!("s3://{bucket}/konsort/{namespace}"),
            "s3Credentials": {"accessKeyId": key("accessKeyId"), "secretAccessKey": key("secretAccessKey"), "region": key("region")},
            "wal": {"compression": "gzip"},
            "data": {"compression": "gzip"},
        });
        if let Some(endpoint) = endpoint {
            configuration["endpointURL"] = endpoint.into();
        }

        // Many S3 servers refuse the checksums that its client sends by default.
        let env = [
            "AWS_REQUEST_CHECKSUM_CALCULATION",
            "AWS_RESPONSE_CHECKSUM_VALIDATION",
        ]
        .map(|name| json!({"name": name, "value": "when_required"}));
        Ok(objects::named(&OBJECT_STORE, name)
            .annotation(NEEDS, json!(Vec::from_iter(need)).to_string())
            .merge(json!({"spec": {"configuration": configuration, "instanceSidecarConfiguration": {"env": env}}}))
            .retained())
    }
}
