//! Backups to a bucket, and restores from it. The server's own tools write and read the files.

mod inputs;
mod log;
mod schedule;

pub use inputs::{Archive, Backup, Location, Restore};
use konsort_contract::{BackupState, annotations::NEEDS, archive};
pub use log::BackupLog;
use serde_json::{Value, json};

use super::{Server, pod};
use crate::{
    about::Kind,
    error::Result,
    objects::{self, Container},
    plan::Object,
};

const DUMP: &str = "/work/dump";
const VOLUME: &str = "/volume";
/// A CronJob's name is part of its Jobs' labels.
const MAX_CRON_JOB_NAME: usize = 52;
/// A backup that is not complete after a day is taken to be abandoned, so none may run that long.
const DEADLINE_SECONDS: u32 = 20 * 3600;

/// Gives a container the folder that all steps share, and a `/tmp`.
fn with_scratch(container: Container) -> Container {
    container
        .mount("work", "/work", json!({"emptyDir": {}}))
        .mount("tmp", "/tmp", json!({"emptyDir": {}}))
}

fn with_remote(container: Container, name: &str, secret: &str) -> Container {
    let env = archive::remote(name, secret);
    env.into_iter().fold(container, |container, variable| {
        container.push("env", variable)
    })
}

fn rclone(name: &str, script: &str, secret: &str) -> Container {
    let container = Container::new(archive::IMAGE)
        .set("name", name)
        .script(script);
    with_scratch(with_remote(container, "archive", secret))
}

impl Server<'_> {
    /// Adds scheduled backups. `dump` runs in a pod of its own, and writes its files into the empty folder `$DUMP`.
    pub fn back_up(&mut self, backup: &Backup, dump: Container) -> Result<()> {
        let dump =
            dump.set("name", "dump")
                .env("DUMP", DUMP)
                .mount("dump", DUMP, json!({"emptyDir": {}}));
        let save =
            self.saver(backup)?
                .env("DUMP", DUMP)
                .mount("dump", DUMP, json!({"emptyDir": {}}));
        self.schedule(backup, vec![with_scratch(dump)], save)
    }

    /// Adds scheduled copies of a server whose connection Secret has the keys of the `bucket` contract.
    pub fn back_up_bucket(&mut self, backup: &Backup) -> Result<()> {
        let save = with_remote(
            self.saver(backup)?,
            "own",
            &self.request.instance.secret_name(),
        );
        self.schedule(backup, Vec::new(), save.env("DUMP", "own:$(OWN_BUCKET)"))
    }

    fn saver(&self, backup: &Backup) -> Result<Container> {
        let instance = &self.request.instance;
        Ok(rclone("save", archive::SAVE, &backup.to.secret(instance))
            .env(
                "SOURCE",
                format!("{}/{}", instance.namespace, instance.name),
            )
            .env("RETENTION", backup.keep_for()?.as_secs().to_string()))
    }

    fn schedule(&mut self, backup: &Backup, steps: Vec<Container>, save: Container) -> Result<()> {
        let request = self.request;
        let mut name = format!("{}-backup", request.instance.name);
        if name.len() > MAX_CRON_JOB_NAME {
            name.clone_from(&request.instance.name);
        }

        let mut pod = pod::locked_down(
            self.uid,
            steps.into_iter().map(Self::sized).collect(),
            Self::sized(save),
        );
        pod["restartPolicy"] = "Never".into();
        let labels = objects::selector(&Kind::CRON_JOB, &name);
        let job = json!({"spec": {
            "backoffLimit": 1,
            "activeDeadlineSeconds": DEADLINE_SECONDS,
            "template": {"metadata": {"labels": labels}, "spec": pod},
        }});
        let cron_job = objects::named(&Kind::CRON_JOB, &name).merge(json!({"spec": {
            "schedule": backup.schedule,
            "timeZone": "Etc/UTC",
            "concurrencyPolicy": "Forbid",
            "successfulJobsHistoryLimit": 1,
            "jobTemplate": job,
        }}));

        let live = request
            .child(&Kind::CRON_JOB, &name)
            .unwrap_or(&Value::Null);
        let mut log = BackupLog::new(request, backup, live)?;
        let advice = format!(
            "see `kubectl logs --all-containers -l konsort.dev/workload={}`",
            labels["konsort.dev/workload"].as_str().unwrap_or_default()
        );
        note_scheduled(&mut log, &live["status"], &advice);

        let requested = log.requested_name().map(|name| {
            if let Some(live) = request.child(&Kind::JOB, &name) {
                note_requested(&mut log, &live["status"], &advice);
            }
            objects::named(&Kind::JOB, &name).merge(job)
        });

        let cron_job = with_need(cron_job, &backup.to, "backup.to");
        self.backups = log.plan(cron_job, requested, self.is_serving())?;
        Ok(())
    }

    /// Fills an empty volume from a backup, before the server starts.
    ///
    /// `script` runs in `container`. It reads the backup's files in `$DUMP`, and lays the data out in the empty folder
    /// `$TARGET` as it is to be on the volume.
    pub fn restore(&mut self, restore: &Restore, container: Container, script: &str) -> Result<()> {
        let fetch = self.fetcher(restore)?.env("DOWNLOAD", DUMP);
        self.fill(restore, fetch, container, script);
        Ok(())
    }

    /// Like [`restore`](Self::restore), but nothing is downloaded first: `script` has rclone, and `$DUMP` is a path for it.
    pub fn restore_bucket(
        &mut self,
        restore: &Restore,
        container: Container,
        script: &str,
    ) -> Result<()> {
        self.borrow_program(archive::IMAGE, "rclone");
        let container = with_remote(
            container,
            "archive",
            &restore.from.secret(&self.request.instance),
        );
        self.fill(restore, self.fetcher(restore)?, container, script);
        Ok(())
    }

    /// Puts a static program of another image on the `PATH` of the script that restores.
    pub fn borrow_program(&mut self, image: &str, program: &str) {
        let copy = r#"mkdir -p /work/bin && cp "$(command -v "$PROGRAM")" /work/bin"#;
        let container = Container::new(image)
            .set("name", format!("borrow-{program}"))
            .env("PROGRAM", program);
        self.prepare(with_scratch(container.script(copy)));
    }

    fn fetcher(&self, restore: &Restore) -> Result<Container> {
        let instance = &self.request.instance;
        let (namespace, name) = restore.origin(instance)?;
        let time = restore
            .time()?
            .unwrap_or_else(|| "9999-12-31T23:59:59Z".into());
        Ok(
            rclone("fetch", archive::FETCH, &restore.from.secret(instance))
                .env("SOURCE", format!("{namespace}/{name}"))
                .env("AT", time.replace(|c: char| !c.is_ascii_digit(), "")),
        )
    }

    fn fill(&mut self, restore: &Restore, fetch: Container, load: Container, script: &str) {
        let code = archive::shell(script)[2]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let load = with_scratch(
            load.set("name", "load")
                .env("LOAD", code)
                .script(include_str!("fill.sh")),
        );
        for step in [fetch, load] {
            let claim = self.claim_source();
            self.prepare(step.env("DATA_MOUNT", VOLUME).mount("data", VOLUME, claim));
        }
        self.restored_from = Some(restore.from.clone());
    }
}

/// Notes on an object that its CR must have the bucket which `input` names.
pub(super) fn with_need(object: Object, archive: &Archive, input: &str) -> Object {
    match archive.need(input) {
        Some(need) => object.annotation(NEEDS, json!([need]).to_string()),
        None => object,
    }
}

/// A CronJob does not say that a run failed, only that the last one is over and came after the last success.
fn note_scheduled(log: &mut BackupLog, status: &Value, advice: &str) {
    let started = &status["lastScheduleTime"];
    let succeeded = &status["lastSuccessfulTime"];
    log.succeeded(succeeded);
    if status["active"][0].is_null() && started.as_str() > succeeded.as_str() {
        log.failed(started, advice);
    }
}

fn note_requested(log: &mut BackupLog, status: &Value, advice: &str) {
    let conditions = status["conditions"].as_array().into_iter().flatten();
    for condition in conditions.filter(|condition| condition["status"] == "True") {
        if condition["type"] == "Complete" {
            log.succeeded(&status["completionTime"]);
            log.end_request(BackupState::Succeeded);
        } else if condition["type"] == "Failed" {
            log.failed(&condition["lastTransitionTime"], advice);
            log.end_request(BackupState::Failed);
        }
    }
}
