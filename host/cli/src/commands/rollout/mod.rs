//! `konsort rollout`. It talks to the leader through the operator's state record, so it needs only a kubeconfig.

mod status;

use std::{process::ExitCode, time::Duration};

use anyhow::{Context, Result, bail};
use konsort_records::{Records, Reply, Request, State};
use konsort_rollout::Command;
use tokio::time::{sleep, timeout};

use super::print;
use crate::arguments::{Rollout, RolloutTarget};

const POLL_PERIOD: Duration = Duration::from_millis(250);
/// Long enough for a standby to take over from a leader that has just died.
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn run(command: Rollout) -> Result<ExitCode> {
    let (command, target) = match command {
        Rollout::Status(arguments) => return status::run(&arguments).await,
        Rollout::Pause(target) => (Command::Pause, target),
        Rollout::Resume(target) => (Command::Resume, target),
        Rollout::Promote(target) => (Command::Promote, target),
        Rollout::Abort(target) => (Command::Abort, target),
        Rollout::Undo(target) => (Command::Undo, target),
    };
    let name = target.name().await?;
    let records = target.records(&name).await?;

    let request = Request {
        id: format!(
            "{}-{}",
            jiff::Timestamp::now().as_nanosecond(),
            std::process::id()
        ),
        command,
        candidate: fetch(&records, &name).await?.rollout.candidate,
    };
    records.set_request(Some(&request)).await?;
    let Ok(answered) = timeout(REPLY_TIMEOUT, reply_to(&request, &records)).await else {
        // Or a host that started much later would still carry it out.
        records.set_request(None).await?;
        bail!("no host of {name} answered within {REPLY_TIMEOUT:?}, so the request was taken back");
    };

    let (reply, state) = answered?;
    if let Some(error) = reply.error {
        bail!("{error}");
    }
    print(&status::describe(&name, &state))?;
    Ok(ExitCode::SUCCESS)
}

async fn reply_to(request: &Request, records: &Records) -> Result<(Reply, State)> {
    loop {
        if let Some(state) = records.fetch().await?
            && let Some(reply) = state.reply.clone().filter(|reply| reply.id == request.id)
        {
            return Ok((reply, state));
        }
        sleep(POLL_PERIOD).await;
    }
}

async fn fetch(records: &Records, name: &str) -> Result<State> {
    let namespace = records.namespace();
    let state = records.fetch().await?;
    state.with_context(|| {
        format!(
            "no host of {name} has run in the namespace {namespace}; give its namespace with -n"
        )
    })
}

impl RolloutTarget {
    /// The Katalog's name. Files that do not load may still give it.
    async fn name(&self) -> Result<String> {
        if let Some(name) = &self.katalog {
            return Ok(name.clone());
        }
        match self.sources.loader()?.load().await.result {
            Ok(loaded) => Ok(loaded.value.name.clone()),
            Err(report) => report.katalog.clone().ok_or_else(|| report.into()),
        }
    }

    async fn records(&self, name: &str) -> Result<Records> {
        let api = self
            .connection
            .connect(self.connection.config().await?)
            .await?;
        let namespace = self.connection.records_namespace(&api);
        Ok(Records::new(api, &namespace, name))
    }
}
