//! How an operator runs.

use std::time::Duration;

use konsort_revision::rights::Setting;

/// How an operator runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// The one namespace to work in, if the host has rights only there.
    pub namespace: Option<String>,
    /// Where its records and its Lease are.
    pub records_namespace: String,
    /// How long one watch request lasts.
    pub watch_timeout: Duration,
    /// With leader election: this host's identity, and the lease's duration.
    pub election: Option<(String, Duration)>,
    /// How often OCI tags are asked for again.
    pub tag_period: Duration,
    /// How the API server reaches its webhooks, if it serves any.
    pub webhooks: Option<konsort_webhooks::Settings>,
}

impl Options {
    /// The part of them on which the host's rights depend.
    pub(crate) fn setting(&self) -> Setting<'_> {
        Setting {
            namespace: self.namespace.as_deref(),
            elects: self.election.is_some(),
            serves_webhooks: self.webhooks.is_some(),
            given_secret: self
                .webhooks
                .as_ref()
                .and_then(|webhooks| webhooks.given_secret.as_deref()),
        }
    }
}
