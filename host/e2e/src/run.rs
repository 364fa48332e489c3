//! One test, from its set-up to its clean-up.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use konsort_domain::{Manifest, marks};
use konsort_katalog::model::{E2e, E2eCheck, E2eItem, Moment};
use konsort_revision::{Loader, Revision};
use konsort_template::Context;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::{checks, error::Error, host::Host, kubectl::finish, settings::Settings};

const RETRY_PERIOD: Duration = Duration::from_millis(500);
/// How long a step outside `expect` is tried, and the least that one try of a check gets.
const PATIENCE: Duration = Duration::from_secs(30);

/// How long Kubernetes' garbage collector may take to notice a new CRD. Until then no child goes with its CR.
const COLLECTOR_DELAY: Duration = Duration::from_secs(60);

/// What became of one item of `expect`.
pub enum Outcome {
    /// All its checks held.
    Passed,
    /// Its conditions do not hold.
    Skipped,
    /// This did not hold in time.
    Failed(String),
}

struct Run<'a> {
    test: &'a E2e,
    settings: &'a Settings,
    loader: &'a Loader,
    revision: Option<&'a Revision>,
    host: Option<Host>,
    /// The objects that were not there before, oldest first. Only these are deleted at the end.
    made: Vec<Value>,
    /// What the operator makes for itself.
    records: Vec<Value>,
    resources: Vec<Value>,
    moment: Moment,
    /// When the CRDs were installed.
    defined_at: Instant,
}

/// Runs one test, tells `report` of each item, and removes what it has made. `revision` is that of its Katalog.
pub async fn run(
    test: &E2e,
    revision: Option<&Revision>,
    loader: &Loader,
    settings: &Settings,
    mut report: impl FnMut(&str, Outcome),
) -> Result<(), Error> {
    sleep(test.wait).await;
    let mut run = Run {
        test,
        settings,
        loader,
        revision,
        host: None,
        made: Vec::new(),
        records: Vec::new(),
        resources: Vec::new(),
        moment: Moment::SetupComplete,
        defined_at: Instant::now(),
    };
    let result = run.set_up_and_check(&mut report).await;
    let cleaned = run.clean_up().await;
    result.and(cleaned)
}

impl Run<'_> {
    async fn set_up_and_check(
        &mut self,
        report: &mut impl FnMut(&str, Outcome),
    ) -> Result<(), Error> {
        self.set_up().await?;

        let context = Context::new(
            Arc::new(json!({})),
            self.test.notes.clone(),
            jiff::Timestamp::now(),
            false,
        );
        let mut has_failed = false;
        for item in &self.test.expect {
            let applies = konsort_generic::holds(&item.when, &context).map_err(|failure| {
                Error::during(format!("judge {}", item.name))(failure.message)
            })?;
            if !applies {
                report(&item.name, Outcome::Skipped);
                continue;
            }

            self.advance_to(item.after).await?;
            let Err(mut cause) = self.wait_for(item).await else {
                report(&item.name, Outcome::Passed);
                continue;
            };
            cause += &self.show(&item.on_failure).await;
            if !std::mem::replace(&mut has_failed, true) {
                cause += &self.show(&self.test.on_failure).await;
                cause.extend(
                    self.host
                        .iter()
                        .map(|host| format!("\n{}", host.end_of_log())),
                );
            }
            report(&item.name, Outcome::Failed(cause));
        }
        Ok(())
    }

    async fn set_up(&mut self) -> Result<(), Error> {
        self.reserve_records().await?;
        let mut definitions = self.manifests(&self.test.definitions).await?;
        for entry in self
            .revision
            .iter()
            .flat_map(|revision| &revision.programs)
            .map(|program| &program.entry)
        {
            let Some(own) = entry
                .definition()
                .filter(|own| definitions.iter().all(|given| given.id() != own.id()))
            else {
                continue;
            };
            // One that allows any field must never replace someone's real one.
            if entry.crd.is_some() || !self.exists(&own).await? {
                definitions.push(own);
            }
        }
        self.apply(&definitions).await?;
        for definition in definitions
            .iter()
            .filter(|object| object["kind"] == "CustomResourceDefinition")
        {
            let arguments = [
                "wait",
                "--for=condition=Established",
                "crd",
                definition.name(),
            ];
            patiently(async || self.settings.ask(&arguments).await)
                .await
                .map_err(Error::during("install a CRD"))?;
        }

        self.defined_at = Instant::now();

        for (file, wait) in &self.test.setup {
            self.apply(&self.manifests(std::slice::from_ref(file)).await?)
                .await?;
            sleep(*wait).await;
        }
        for item in &self.test.awaited {
            self.wait_for(item)
                .await
                .map_err(Error::during(&item.name))?;
        }
        if let Some((katalog, revision)) = self.test.katalog.as_ref().zip(self.revision) {
            self.host = Some(Host::start(katalog, revision, self.settings).await?);
        }
        Ok(())
    }

    /// Notes what the operator will make for itself. If any of that exists, an operator of this name lives here already.
    async fn reserve_records(&mut self) -> Result<(), Error> {
        let Some(katalog) = self.revision.map(|revision| revision.name.as_str()) else {
            return Ok(());
        };
        let name = marks::operator_name(katalog);
        let selector = format!("--field-selector=metadata.name={name}-state");
        let others = self
            .settings
            .ask(&[
                "get",
                "configmaps",
                "--all-namespaces",
                "--output=name",
                &selector,
            ])
            .await;
        if !others
            .map_err(Error::during("reach the cluster"))?
            .trim()
            .is_empty()
        {
            let cause = format!(
                "the ConfigMap {name}-state shows that this operator is installed here; use another cluster"
            );
            return Err(Error::during("run the test")(cause));
        }

        let hooks = "admissionregistration.k8s.io/v1";
        for (api_version, kind, name) in [
            ("v1", "ConfigMap", format!("{name}-state")),
            ("v1", "ConfigMap", format!("{name}-revision")),
            ("v1", "Secret", marks::webhook_secret_name(katalog)),
            (hooks, "MutatingWebhookConfiguration", name.clone()),
            (hooks, "ValidatingWebhookConfiguration", name.clone()),
        ] {
            self.records
                .push(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}));
        }
        Ok(())
    }

    async fn advance_to(&mut self, moment: Moment) -> Result<(), Error> {
        if moment == Moment::SetupComplete || moment == self.moment {
            return Ok(());
        }
        if self.moment != Moment::Applied {
            self.resources = self.manifests(&self.test.resources).await?;
            self.apply(&self.resources.clone()).await?;
            self.moment = Moment::Applied;
        }
        if moment == Moment::Deleted {
            let deletion = self
                .send(
                    &["delete", "--ignore-not-found", "--wait=false"],
                    &self.resources,
                )
                .await;
            deletion.map_err(Error::during("delete the CRs"))?;
            self.moment = Moment::Deleted;
        }
        Ok(())
    }

    /// Tries an item until all of its checks pass in one round. An action is done only until it has passed once.
    async fn wait_for(&self, item: &E2eItem) -> Result<(), String> {
        sleep(item.wait).await;
        let mut deadline = Instant::now() + item.timeout;
        if self.moment == Moment::Deleted {
            deadline = deadline.max(self.defined_at + COLLECTOR_DELAY + item.timeout);
        }
        let mut pending: Vec<_> = item.checks.iter().collect();
        loop {
            let allowed = deadline.duration_since(Instant::now()).max(PATIENCE);
            let round = timeout(allowed, self.try_round(&mut pending)).await;
            match round.unwrap_or_else(|_| Err("a check did not end".into())) {
                Err(_) if Instant::now() < deadline => sleep(RETRY_PERIOD).await,
                result => return result,
            }
        }
    }

    async fn try_round(&self, pending: &mut Vec<&E2eCheck>) -> Result<(), String> {
        for check in pending.clone() {
            if checks::expects_absence(check) && !self.has_acted().await {
                return Err("the operator has not reconciled the CRs yet".into());
            }
            checks::attempt(check, self.settings, self.host.as_ref()).await?;
            if checks::is_action(check) {
                pending.retain(|other| !std::ptr::eq(*other, check));
            }
        }
        Ok(())
    }

    /// Until then, that an object is absent proves nothing.
    async fn has_acted(&self) -> bool {
        let Some((host, revision)) = self.host.as_ref().zip(self.revision) else {
            return true;
        };
        for resource in self
            .resources
            .iter()
            .filter(|_| self.moment == Moment::Applied)
        {
            // An earlier item may have deleted it.
            if !host.has_seen(resource, revision).await
                && self.exists(resource).await.unwrap_or(true)
            {
                return false;
            }
        }
        host.is_idle().await
    }

    async fn show(&self, questions: &[E2eCheck]) -> String {
        let mut shown = String::new();
        for question in questions {
            if let Ok(Ok(text) | Err(text)) = timeout(
                PATIENCE,
                checks::attempt(question, self.settings, self.host.as_ref()),
            )
            .await
            {
                shown += &format!("\n{}", text.trim_end());
            }
        }
        shown
    }

    async fn manifests(&self, files: &[PathBuf]) -> Result<Vec<Value>, Error> {
        self.loader
            .manifests(files)
            .await
            .map_err(|report| Error::during("read the test's files")(report.to_string()))
    }

    /// Runs a kubectl command on some objects.
    async fn send(&self, arguments: &[&str], objects: &[Value]) -> Result<String, String> {
        if objects.is_empty() {
            return Ok(String::new());
        }
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        let mut command = self.settings.kubectl_in(Path::new(""));
        finish(
            command.args(arguments).arg("--filename=-"),
            &list.to_string(),
        )
        .await?
        .output()
    }

    async fn exists(&self, object: &Value) -> Result<bool, Error> {
        let arguments = ["get", "--ignore-not-found", "--output=name"];
        let found =
            patiently(async || self.send(&arguments, std::slice::from_ref(object)).await).await;
        Ok(!found
            .map_err(Error::during(format!("look for {}", object.id())))?
            .trim()
            .is_empty())
    }

    async fn apply(&mut self, objects: &[Value]) -> Result<(), Error> {
        for object in objects {
            if !self.exists(object).await? {
                self.made.push(object.clone());
            }
            let applied = patiently(async || {
                self.send(&["apply", "--server-side"], std::slice::from_ref(object))
                    .await
            })
            .await;
            applied.map_err(Error::during(format!("apply {}", object.id())))?;
        }
        Ok(())
    }

    /// The CRs go while the operator can still finalize and convert them. Its own records go last.
    async fn clean_up(mut self) -> Result<(), Error> {
        let delete = ["delete", "--ignore-not-found", "--timeout=60s"];
        let mut refused = Vec::new();
        for object in self.made.iter().rev().map(std::slice::from_ref) {
            if self.send(&delete, object).await.is_err() {
                refused.extend_from_slice(object);
            }
        }
        if let Some(host) = self.host.take() {
            host.stop().await;
        }

        // Once the operator's webhooks have gone, what they protected can go too.
        for objects in [&self.records, &refused] {
            patiently(async || self.send(&delete, objects).await)
                .await
                .map_err(Error::during("clean up"))?;
        }
        Ok(())
    }
}

/// A new CRD or webhook takes a moment to answer.
async fn patiently(step: impl AsyncFn() -> Result<String, String>) -> Result<String, String> {
    let started = Instant::now();
    loop {
        match step().await {
            Err(_) if started.elapsed() < PATIENCE => sleep(RETRY_PERIOD).await,
            result => return result,
        }
    }
}
