//! `konsort backup`. It knows no server: it asks through an annotation, and reads the answer in the CR's status.

mod list;

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use konsort_apply::backups_in;
use konsort_cluster::{Api, Patch, Resource};
use konsort_contract::{BackupState, BackupStatus, annotations::BACKUP_NOW};
use konsort_domain::{Manifest, format_duration, marks};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::print;
use crate::arguments::Backup;

const POLL_PERIOD: Duration = Duration::from_millis(500);

pub async fn run(command: Backup) -> Result<()> {
    let (Backup::Now { connection, .. } | Backup::List { connection, .. }) = &command;
    let api = connection.connect(connection.config().await?).await?;
    match &command {
        Backup::Now {
            owner,
            resource: only,
            timeout: patience,
            ..
        } => {
            let (resource, owner) = connection.find(&api, owner).await?;
            let late = |_| {
                anyhow!(
                    "it has not ended within {}; the CR's status will say when it has",
                    format_duration(*patience)
                )
            };
            timeout(*patience, now(&api, &resource, &owner, only.as_deref()))
                .await
                .map_err(late)?
        }
        Backup::List {
            owner,
            secret,
            cluster_assigns_user,
            ..
        } => {
            let lister = list::Lister {
                api: &api,
                cluster_assigns_user: *cluster_assigns_user,
            };
            let rows = match owner {
                Some(owner) => {
                    lister
                        .of_resources(&reports(&connection.find(&api, owner).await?.1, None)?)
                        .await?
                }
                None => {
                    lister
                        .read(
                            &connection.records_namespace(&api),
                            secret.as_deref().unwrap_or_default(),
                            "",
                        )
                        .await?
                }
            };
            Ok(print(&list::table(&rows))?)
        }
    }
}

/// What a CR's status says of the backups of its resources, or of `only` that one.
fn reports(owner: &Value, only: Option<&str>) -> Result<Vec<BackupStatus>> {
    let all = backups_in(&owner["status"]["resources"])
        .into_iter()
        .map(|(_, report)| report);
    let reports: Vec<_> = all
        .filter(|report| only.is_none_or(|name| report.resource == name))
        .collect();
    let named = only.map(|name| format!(" `{name}`")).unwrap_or_default();
    ensure!(
        !reports.is_empty(),
        "the status of {} shows no resource{named} with a `backup`",
        owner.id()
    );
    Ok(reports)
}

async fn now(api: &Api, resource: &Resource, owner: &Value, only: Option<&str>) -> Result<()> {
    reports(owner, only)?;
    let id = owner.id();
    ensure!(
        !marks::is_paused(owner),
        "{id} is paused, so no backup would be started"
    );

    let prefix = only.map(|name| format!("{name}@")).unwrap_or_default();
    let request = format!("{prefix}{:.3}", jiff::Timestamp::now());
    let annotated = json!({"metadata": {"annotations": {BACKUP_NOW: request}}});
    api.patch(resource, &id, Patch::Merge(&annotated)).await?;

    let mut ended = BTreeSet::new();
    let mut failures = Vec::new();
    loop {
        let owner = api
            .get(resource, &id)
            .await?
            .with_context(|| format!("{id} has been deleted"))?;
        ensure!(
            owner.annotation(BACKUP_NOW) == Some(&request),
            "someone has changed {BACKUP_NOW} meanwhile"
        );
        let reports = reports(&owner, only)?;
        for report in &reports {
            let answer = report
                .request
                .as_ref()
                .filter(|answer| answer.id == request);
            let state = answer.map_or(BackupState::Pending, |answer| answer.state);
            if state == BackupState::Pending || !ended.insert(report.source.clone()) {
                continue;
            }
            if state == BackupState::Succeeded {
                print(&format!(
                    "{}: backed up at {}\n",
                    report.source,
                    report.last_success.as_deref().unwrap_or_default()
                ))?;
            } else {
                failures.push(format!(
                    "{}: {}",
                    report.source,
                    report.message.as_deref().unwrap_or("the backup failed")
                ));
            }
        }
        if reports.iter().all(|report| ended.contains(&report.source)) {
            ensure!(failures.is_empty(), "{}", failures.join("\nerror: "));
            return Ok(());
        }
        sleep(POLL_PERIOD).await;
    }
}
