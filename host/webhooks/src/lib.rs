//! Admission and conversion webhooks: their certificate, their configurations, and their answers.
//!
//! Every replica serves them. Only the leader writes the certificate and the configurations.

mod certificate;
mod configuration;
mod conversion;
mod hook;
mod protection;
mod review;

use std::{collections::BTreeMap, convert::Infallible, sync::Arc, time::Duration};

pub use certificate::Certificate;
pub use conversion::convert;
pub use hook::{CONVERT_PATH, Hook, PROTECT_PATH};
use jiff::Timestamp;
use konsort_cluster::{Cluster, Filter, Patch, Resource, Task};
use konsort_domain::{Failure, Kind, ObjectId, marks};
use konsort_revision::Revision;
pub use protection::protect;
pub use review::review;
use serde_json::json;
use tokio::sync::{Notify, watch};

use crate::configuration::{converted_definitions, definition_resource};

/// How often the certificate's age is looked at.
const RENEWAL_CHECK: Duration = Duration::from_secs(3600);
const RETRY: Duration = Duration::from_secs(2);

/// How the API server reaches a host's webhooks.
#[derive(Clone, Debug)]
pub struct Settings {
    /// For a host outside the cluster, its name or address. Otherwise it is behind the Service `konsort-<katalog>`.
    pub direct_host: Option<String>,
    /// The port, which is the Service's too.
    pub port: u16,
    /// A Secret with a certificate that someone else renews, such as cert-manager.
    pub given_secret: Option<String>,
    /// Whether a change is refused while no replica answers.
    pub fails_closed: bool,
}

/// Keeps one operator's webhooks registered, and their certificate fresh.
pub struct Webhooks {
    cluster: Cluster,
    settings: Settings,
    /// The Service in front of the replicas.
    service: ObjectId,
    secret: ObjectId,
    /// The name of both configurations.
    configuration: String,
    certificate: watch::Sender<Option<Certificate>>,
}

impl Webhooks {
    /// The webhooks of a Katalog whose host is in this namespace.
    pub fn new(cluster: Cluster, settings: Settings, katalog: &str, namespace: &str) -> Self {
        let secret = settings
            .given_secret
            .clone()
            .unwrap_or_else(|| marks::webhook_secret_name(katalog));
        Self {
            service: Resource::builtin("Service")
                .id(Some(namespace), &marks::operator_name(katalog)),
            secret: Resource::builtin("Secret").id(Some(namespace), &secret),
            configuration: marks::cluster_wide_name(katalog, cluster.namespace()),
            certificate: watch::Sender::new(None),
            cluster,
            settings,
        }
    }

    /// The certificate to serve, whenever it changes.
    pub fn certificate(&self) -> watch::Receiver<Option<Certificate>> {
        self.certificate.subscribe()
    }

    /// Keeps the certificate fresh, and the configurations in step with it and with the revision.
    pub async fn run(
        &self,
        mut revisions: watch::Receiver<Arc<Revision>>,
        mut leading: watch::Receiver<bool>,
    ) -> Infallible {
        let changed = Arc::new(Notify::new());
        let _secret = self.follow(
            Resource::builtin("Secret").kind,
            &self.secret.name,
            &changed,
        );
        let _hooks =
            Hook::ALL.map(|hook| self.follow(hook.resource().kind, &self.configuration, &changed));

        let mut definitions = BTreeMap::new();
        let mut last_failure = None;
        loop {
            let revision = revisions.borrow_and_update().clone();
            let names = converted_definitions(&revision);
            definitions.retain(|name, _| names.contains(name));
            for name in names {
                definitions.entry(name).or_insert_with_key(|name| {
                    self.follow(definition_resource().kind, name, &changed)
                });
            }

            let is_leader = *leading.borrow_and_update();
            let failure = self.sync(&revision, is_leader).await.err();
            if let Some(error) = &failure
                && failure != last_failure
            {
                tracing::warn!(%error, "the webhooks are not set up; trying again");
            }
            let pause = if failure.is_some() {
                RETRY
            } else {
                RENEWAL_CHECK
            };
            last_failure = failure;

            tokio::select! {
                () = changed.notified() => {}
                Ok(()) = revisions.changed() => {}
                Ok(()) = leading.changed() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    fn follow(&self, kind: Kind, name: &str, changed: &Arc<Notify>) -> Task {
        let filter = Filter {
            namespace: self.secret.namespace.clone(),
            fields: [("metadata.name".into(), name.into())].into(),
            ..Filter::default()
        };
        let changed = changed.clone();
        self.cluster
            .follow(kind, filter, move |_| changed.notify_one())
    }

    async fn sync(&self, revision: &Revision, is_leader: bool) -> Result<(), Failure> {
        let secrets = Resource::builtin("Secret");
        let stored = self
            .cluster
            .api()
            .get(&secrets, &self.secret)
            .await?
            .unwrap_or_default();
        let current = Certificate::stored_in(&stored);
        if current.is_some() && *self.certificate.borrow() != current {
            self.certificate.send_replace(current.clone());
        }

        let host = self.host_name();
        let now = Timestamp::now();
        let is_given = self.settings.given_secret.is_some();
        if !is_leader {
            if !is_given {
                self.ensure_stand_in(&host, now)?;
            }
            return Ok(());
        }

        match current {
            Some(current) if is_given || certificate::is_fresh(&stored, &host, now) => {
                self.configure(revision, &current).await
            }
            None if is_given => Err(Failure::transient(format!(
                "{} has no certificate yet",
                self.secret
            ))),
            old => {
                let new =
                    Certificate::issue(&host, now, old.as_ref()).map_err(Failure::permanent)?;
                // The API server learns to trust it before any replica serves it.
                self.configure(revision, &new).await?;
                let secret = json!(new.to_secret(&self.secret, &host, now));
                self.cluster
                    .api()
                    .patch(&secrets, &self.secret, Patch::apply(&secret))
                    .await?;
                tracing::info!(host, "issued the webhooks' certificate");
                Ok(())
            }
        }
    }

    /// Gives a standby a certificate of its own, which nothing trusts, until a leader has issued one.
    ///
    /// A replica without any is not ready. The leader may be an older pod that issues none, and a rolling
    /// update ends that pod only once its successor is ready.
    fn ensure_stand_in(&self, host: &str, now: Timestamp) -> Result<(), Failure> {
        if self.certificate.borrow().is_none() {
            let stand_in = Certificate::issue(host, now, None).map_err(Failure::permanent)?;
            self.certificate.send_replace(Some(stand_in));
        }

        Ok(())
    }

    /// The name by which the API server calls.
    fn host_name(&self) -> String {
        match &self.settings.direct_host {
            Some(host) => host.clone(),
            None => format!(
                "{}.{}.svc",
                self.service.name,
                self.service.namespace.as_deref().unwrap_or_default()
            ),
        }
    }
}
