//! Admission webhooks: their certificate, their configurations, and their answers.
//!
//! Every replica serves them. Only the leader writes the certificate and the configurations.

mod certificate;
mod configuration;
mod review;

use std::{convert::Infallible, sync::Arc, time::Duration};

pub use certificate::Certificate;
use konsort_cluster::{Filter, Resource, Task};
use konsort_domain::{Failure, Kind, marks};
use tokio::sync::{Notify, watch};

use crate::Operator;

/// How often the certificate's age is looked at.
const RENEWAL_CHECK: Duration = Duration::from_secs(3600);
const RETRY: Duration = Duration::from_secs(2);

/// One of the two webhooks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    /// Defaults and overrides.
    Mutate,
    /// Denials and warnings.
    Validate,
}

impl Hook {
    /// Both, in the order that the API server calls them.
    pub const ALL: [Self; 2] = [Self::Mutate, Self::Validate];

    /// Its route.
    pub fn path(self) -> &'static str {
        if self == Self::Mutate {
            "/mutate"
        } else {
            "/validate"
        }
    }

    /// The kind of its configuration.
    pub fn resource(self) -> Resource {
        let name = if self == Self::Mutate {
            "MutatingWebhookConfiguration"
        } else {
            "ValidatingWebhookConfiguration"
        };
        let kind = Kind::new("admissionregistration.k8s.io/v1", name);
        Resource {
            plural: kind.plural(),
            kind,
            namespaced: false,
            has_status: false,
        }
    }
}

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

/// The Secret in which replicas share their certificate.
pub fn secret_name(katalog: &str) -> String {
    format!("{}-webhook", marks::operator_name(katalog))
}

/// The name of both configurations. Hosts that each have a namespace need their own.
pub fn configuration_name(katalog: &str, namespace: Option<&str>) -> String {
    namespace
        .into_iter()
        .fold(marks::operator_name(katalog), |name, namespace| {
            format!("{name}.{namespace}")
        })
}

impl Operator {
    /// The certificate to serve, whenever it changes. There is none if this host serves no webhooks.
    pub fn certificate(&self) -> Option<watch::Receiver<Option<Certificate>>> {
        self.options
            .webhooks
            .as_ref()
            .map(|_| self.certificate.subscribe())
    }

    /// Keeps the certificate fresh, and the configurations in step with it and with the revision.
    pub(crate) async fn keep_webhooks(&self) -> Infallible {
        let Some(settings) = &self.options.webhooks else {
            return std::future::pending().await;
        };
        let (mut revisions, mut leading) = (self.revision.subscribe(), self.leading.subscribe());
        let katalog = self.revision().name.clone();
        let secret = settings
            .given_secret
            .clone()
            .unwrap_or_else(|| secret_name(&katalog));
        let configuration = configuration_name(&katalog, self.namespace());

        let changed = Arc::new(Notify::new());
        let _secret = self.follow_one(Resource::builtin("Secret"), &secret, &changed);
        let _hooks =
            Hook::ALL.map(|hook| self.follow_one(hook.resource(), &configuration, &changed));
        let mut last_failure = None;
        loop {
            let failure = self
                .sync_webhooks(settings, &secret, &configuration)
                .await
                .err();
            if let Some(error) = failure.as_ref().filter(|_| failure != last_failure) {
                tracing::warn!(%error, "the webhooks are not set up; trying again");
            }
            last_failure = failure;
            tokio::select! {
                () = changed.notified() => {}
                _ = revisions.changed() => {}
                _ = leading.changed() => {}
                () = tokio::time::sleep(if last_failure.is_some() { RETRY } else { RENEWAL_CHECK }) => {}
            }
        }
    }

    fn follow_one(&self, resource: Resource, name: &str, changed: &Arc<Notify>) -> Task {
        let (namespace, changed) = (
            Some(self.options.records_namespace.clone()),
            changed.clone(),
        );
        let filter = Filter {
            namespace,
            fields: [("metadata.name".into(), name.into())].into(),
            ..Filter::default()
        };
        self.host
            .cluster
            .follow(resource.kind, filter, move |_| changed.notify_one())
    }

    async fn sync_webhooks(
        &self,
        settings: &Settings,
        secret: &str,
        configuration: &str,
    ) -> Result<(), Failure> {
        let (api, secrets) = (self.host.cluster.api(), Resource::builtin("Secret"));
        let id = secrets.id(Some(&self.options.records_namespace), secret);
        let stored = api.get(&secrets, &id).await?.unwrap_or_default();
        let current = Certificate::stored_in(&stored);
        if current.is_some() {
            self.certificate
                .send_if_modified(|served| std::mem::replace(served, current.clone()) != current);
        }
        if !self.is_leader() {
            return Ok(());
        }

        let service = || {
            format!(
                "{}.{}.svc",
                marks::operator_name(&self.revision().name),
                self.options.records_namespace
            )
        };
        let (host, now) = (
            settings.direct_host.clone().unwrap_or_else(service),
            jiff::Timestamp::now(),
        );
        match current {
            Some(current)
                if settings.given_secret.is_some()
                    || certificate::is_fresh(&stored, &host, now) =>
            {
                self.configure_webhooks(settings, configuration, &current)
                    .await
            }
            None if settings.given_secret.is_some() => {
                Err(Failure::transient(format!("{id} has no certificate yet")))
            }
            old => {
                let new =
                    Certificate::issue(&host, now, old.as_ref()).map_err(Failure::permanent)?;
                // The API server learns to trust it before any replica serves it.
                self.configure_webhooks(settings, configuration, &new)
                    .await?;
                api.patch(
                    &secrets,
                    &id,
                    konsort_cluster::Patch::apply(&new.to_secret(&id, &host, now)),
                )
                .await?;
                tracing::info!(host, "issued the webhooks' certificate");
                Ok(())
            }
        }
    }
}
