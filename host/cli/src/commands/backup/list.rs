//! `konsort backup list`. A pod reads the bucket, since this machine may neither reach it nor see its Secret.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use konsort_cluster::{Api, Resource};
use konsort_contract::{BackupStatus, archive};
use konsort_domain::{Manifest, ObjectId};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::POLL_PERIOD;

/// Long enough to pull the image.
const PATIENCE: Duration = Duration::from_secs(300);

/// A backup's source, time, files and bytes.
pub type Row = [String; 4];

pub struct Lister<'a> {
    pub api: &'a Api,
    pub cluster_assigns_user: bool,
}

impl Lister<'_> {
    pub async fn of_resources(&self, reports: &[BackupStatus]) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for report in reports {
            if let Some(earliest) = &report.restorable_from {
                rows.push([
                    report.source.clone(),
                    format!("any since {earliest}"),
                    "-".into(),
                    "-".into(),
                ]);
            } else {
                let (namespace, _) = report.source.split_once('/').unwrap_or_default();
                rows.extend(self.read(namespace, &report.secret, &report.source).await?);
            }
        }
        Ok(rows)
    }

    /// The backups of `source`, or of all if that is empty.
    pub async fn read(&self, namespace: &str, secret: &str, source: &str) -> Result<Vec<Row>> {
        let pods = Resource::builtin("Pod");
        let pod = self
            .api
            .create(&pods, &self.pod(namespace, secret, source))
            .await?;
        let log = timeout(PATIENCE, self.log_at_end(&pod.id())).await;
        self.api.remove(&pods, &pod).await?;

        let log = log.context("the pod that reads the bucket did not end within 5 minutes")?;
        let log = log
            .with_context(|| format!("cannot read the bucket of the Secret {namespace}/{secret}"));
        Ok(log
            .map_err(|error| anyhow::anyhow!("{error:#}"))?
            .lines()
            .filter_map(row)
            .collect())
    }

    async fn log_at_end(&self, id: &ObjectId) -> Result<String> {
        loop {
            let pod = self
                .api
                .get(&Resource::builtin("Pod"), id)
                .await?
                .context("its pod was deleted")?;
            match pod["status"]["phase"].text() {
                "Succeeded" => return Ok(self.api.log(id).await?),
                "Failed" => bail!("{}", self.api.log(id).await?.trim()),
                _ => sleep(POLL_PERIOD).await,
            }
        }
    }

    fn pod(&self, namespace: &str, secret: &str, source: &str) -> Value {
        let mut env = archive::remote("archive", secret);
        env.push(json!({"name": "SOURCE", "value": source}));
        json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"generateName": "konsort-backups-", "namespace": namespace},
            "spec": {
                "restartPolicy": "Never",
                "activeDeadlineSeconds": PATIENCE.as_secs(),
                "automountServiceAccountToken": false,
                "securityContext": {
                    "runAsNonRoot": true,
                    "runAsUser": (!self.cluster_assigns_user).then_some(1000),
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
                "containers": [{
                    "name": "list",
                    "image": archive::IMAGE,
                    "command": archive::shell(archive::LIST),
                    "env": env,
                    "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}},
                    "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
                }],
            },
        })
    }
}

/// Any other line is one of rclone's own notices.
fn row(line: &str) -> Option<Row> {
    let [source, digits, files, bytes] = line.split(' ').collect::<Vec<_>>().try_into().ok()?;
    let time: Timestamp = format!("{}T{}Z", digits.get(..8)?, digits.get(8..)?)
        .parse()
        .ok()?;
    Some([source.into(), time.to_string(), files.into(), bytes.into()])
}

pub fn table(rows: &[Row]) -> String {
    let heading = ["SOURCE", "TIME", "FILES", "BYTES"].map(String::from);
    let all = || [&heading].into_iter().chain(rows);
    let [first, second] =
        [0, 1].map(|column| all().map(|row| row[column].len()).max().unwrap_or(0));
    all()
        .map(|[source, time, files, bytes]| {
            format!("{source:first$}  {time:second$}  {files:>5}  {bytes}\n")
        })
        .collect()
}
