//! Follows an operator's files, and loads them when they change.

use std::{convert::Infallible, sync::Arc, time::Duration};

use konsort_artifacts::{Snapshot, Stamps};
use konsort_revision::{Attempt, Loader, NativeReconcilers, Revision};
use konsort_rollout::{Refusal, Stage};
use tokio::{sync::watch, time::sleep};

/// How often files are checked for changes.
const POLL_PERIOD: Duration = Duration::from_millis(250);
/// How long changed files must stay as they are before they are read.
const SETTLE_TIME: Duration = Duration::from_secs(1);
/// How often files that do not load are tried again, since the cause may lie in a registry.
const RETRY_PERIOD: Duration = Duration::from_secs(30);

/// What the files hold.
pub(crate) type Loaded = Result<Arc<Revision>, Refusal>;

/// Where an operator's revisions come from.
pub struct Source {
    loader: Loader,
    native: NativeReconcilers,
    tag_period: Duration,
}

impl Source {
    /// A source whose OCI tags are asked for again every `tag_period`.
    pub fn new(loader: Loader, native: NativeReconcilers, tag_period: Duration) -> Self {
        Self {
            loader,
            native,
            tag_period,
        }
    }

    /// A digest of where the Katalogs are, which stays the same whatever they hold.
    pub(crate) fn location(&self) -> String {
        let folder = self.loader.options.bundle.clone().unwrap_or_default();
        let mut paths = Vec::new();
        for file in &self.loader.files {
            let path = std::path::absolute(folder.join(file)).unwrap_or_default();
            paths.extend(path.as_os_str().as_encoded_bytes());
            paths.push(0);
        }
        konsort_domain::digest(&paths)
    }

    /// Loads the files as they are now.
    pub async fn load(&self) -> Attempt {
        self.loader.load_with(&self.native, None).await
    }

    /// Loads files that the cluster has kept.
    pub async fn load_stored(&self, files: Snapshot) -> Option<Arc<Revision>> {
        let attempt = self.loader.load_with(&self.native, Some(files)).await;
        Some(attempt.result.ok()?.value)
    }

    /// Loads again after each change, and publishes the result.
    pub(crate) async fn follow(
        &self,
        mut last: Attempt,
        name: &str,
        publish: watch::Sender<Loaded>,
    ) -> Infallible {
        loop {
            let period = match &last.result {
                Ok(loaded) => loaded.value.follows_tags().then_some(self.tag_period),
                Err(_) => Some(self.tag_period.min(RETRY_PERIOD)),
            };
            let stamps = last.stamps;
            tokio::select! {
                () = changed(&stamps) => {}
                () = sleep(period.unwrap_or_default()), if period.is_some() => {
                    if stamps.now() != stamps {
                        changed(&stamps).await;
                    }
                }
            }

            last = self.load().await;
            if last.stamps != stamps {
                log_warnings(&last);
            }
            publish.send_modify(|published| *published = check(&last, name));
        }
    }
}

/// Logs what the loader has to say about a revision that loads.
pub fn log_warnings(attempt: &Attempt) {
    if let Ok(loaded) = &attempt.result {
        for warning in &loaded.warnings.diagnostics {
            tracing::warn!("{warning}");
        }
    }
}

/// The revision that an attempt gave, unless it failed or is not the operator with this name.
pub(crate) fn check(attempt: &Attempt, name: &str) -> Loaded {
    let reason = match &attempt.result {
        Ok(loaded) if loaded.value.name == name => return Ok(loaded.value.clone()),
        Ok(loaded) => format!(
            "metadata.name changed from {name} to {}, which makes it another operator",
            loaded.value.name
        ),
        Err(report) => report.to_string(),
    };
    Err(Refusal {
        stage: Stage::Load,
        entry: None,
        digest: attempt.digest.clone(),
        reason,
    })
}

/// Waits until the files have changed, and have then held still, so that none is read half written.
async fn changed(stamps: &Stamps) {
    let mut last = stamps.clone();
    let mut still_for = Duration::ZERO;
    while last == *stamps || still_for < SETTLE_TIME {
        sleep(POLL_PERIOD).await;
        let now = stamps.now();
        still_for = if now == last {
            still_for + POLL_PERIOD
        } else {
            Duration::ZERO
        };
        last = now;
    }
}
