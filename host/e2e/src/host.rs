//! The operator under test: `konsort run`, as a process of this machine.

use std::{path::Path, process::Stdio, time::Duration};

use konsort_domain::{HttpCall, Manifest};
use konsort_revision::Revision;
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::{process::Child, time::Instant};

use crate::{
    dev_server::{self, DevServer},
    error::Error,
    settings::Settings,
};

const POLL_PERIOD: Duration = Duration::from_millis(100);
/// Long enough to compile plugins.
const START_TIMEOUT: Duration = Duration::from_secs(300);
const LOG_LINES_SHOWN: usize = 15;

pub(crate) struct Host {
    pub address: String,
    pub gateway: String,
    process: Child,
    log: NamedTempFile,
    _dev_server: Option<DevServer>,
}

impl Host {
    /// Starts it, and waits until every entry runs.
    pub async fn start(
        katalog: &Path,
        revision: &Revision,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let log = NamedTempFile::new()?;
        let mut command = settings.command(&settings.konsort, Path::new(""));
        command.args([
            "run",
            "--log-format=json",
            "--log-level=info",
            "--listen=127.0.0.1:0",
            "--gateway-listen=127.0.0.1:0",
        ]);
        command.arg("--file").arg(katalog).args(&settings.flags);
        match settings.webhook_host.as_deref() {
            Some(host @ "127.0.0.1") => {
                command.args(["--webhook-listen=127.0.0.1:0", "--webhook-host", host]);
            }
            Some(host) => {
                command.args(["--webhook-listen=:0", "--webhook-host", host]);
            }
            None if revision.needs_webhooks() => {
                let cause = "it needs webhooks; say with --webhook-host where the API server reaches this machine";
                return Err(Error::during("start the operator")(cause.into()));
            }
            None => {}
        }

        let mut dev_server = None;
        if settings.has_dev_server {
            let server = dev_server.insert(DevServer::start().await?);
            command
                .env("HTTP_PROXY", &server.url)
                .env("http_proxy", &server.url);
            command.args(["--allow-http", dev_server::NAME]);
        }

        let process = command
            .stdout(Stdio::null())
            .stderr(log.reopen()?)
            .spawn()?;
        let mut host = Self {
            address: String::new(),
            gateway: String::new(),
            process,
            log,
            _dev_server: dev_server,
        };
        let deadline = Instant::now() + START_TIMEOUT;
        while !host.has_started(settings.webhook_host.is_some()).await {
            if host.process.try_wait()?.is_some() || Instant::now() > deadline {
                return Err(Error::during("start the operator")(host.end_of_log()));
            }
            tokio::time::sleep(POLL_PERIOD).await;
        }
        Ok(host)
    }

    async fn has_started(&mut self, has_webhooks: bool) -> bool {
        for line in self
            .log()
            .lines()
            .filter_map(|line| line.parse::<Value>().ok())
        {
            if let Some((address, gateway)) = line["address"].as_str().zip(line["gateway"].as_str())
            {
                (self.address, self.gateway) = (address.into(), gateway.into());
            }
        }
        let katalog = self.route("katalog").await;
        // An entry may wait for another to have reconciled a CR, and there are none yet.
        let runs =
            |entry: &Value| entry["state"] != "pending" || !entry["dependsOn"].items().is_empty();
        let is_ready = katalog["OrkReady"] == true && katalog["crds"].items().iter().all(runs);
        is_ready && (!has_webhooks || self.log().contains("issued the webhooks' certificate"))
    }

    /// Whether it has reconciled this CR, or has decided not to. An object of another kind needs nothing.
    pub async fn has_seen(&self, resource: &Value, revision: &Revision) -> bool {
        let Some(entry) = revision.program_for(resource).map(|program| &program.entry) else {
            return true;
        };
        let namespace = resource.namespace().unwrap_or("default");
        let key = if entry.namespaced {
            format!("{namespace}/{}", resource.name())
        } else {
            resource.name().into()
        };
        let known = self
            .route(&format!("katalog/{}/cr/{key}", entry.name))
            .await;
        known["state"].as_str().is_some_and(|state| state != "new")
    }

    /// Whether no reconcile runs or is queued.
    pub async fn is_idle(&self) -> bool {
        let katalog = self.route("katalog").await;
        katalog.is_object()
            && katalog["crds"]
                .items()
                .iter()
                .all(|entry| entry["queueDepth"] == 0 && entry["workersActive"] == 0)
    }

    /// The JSON at one of its routes, or null.
    async fn route(&self, path: &str) -> Value {
        if self.address.is_empty() {
            return Value::Null;
        }
        let call = HttpCall {
            method: "GET".into(),
            url: format!("http://{}/{path}", self.address),
            ..HttpCall::default()
        };
        let reply = konsort_http::send(call, |_| Ok(())).await;
        reply
            .ok()
            .and_then(|reply| serde_json::from_slice(&reply.body).ok())
            .unwrap_or_default()
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap_or_default()
    }

    pub fn end_of_log(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        format!(
            "the operator's log ends:\n{}",
            lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
        )
    }

    pub async fn stop(mut self) {
        // This fails only if it has ended already.
        let _ = self.process.kill().await;
    }
}
