//! Follows whether, and how, an entry's CRD is served.

use std::{sync::Arc, time::Duration};

use konsort_domain::{Kind, Manifest, Schema};
use serde_json::Value;
use tokio::sync::watch;

use crate::{Cluster, Error, Filter, Resource, Task, resource::group_url, watch::WatchEvent};

/// How often discovery is asked by a host that may not watch CRDs.
const POLL_PERIOD: Duration = Duration::from_secs(2);

/// A CRD that is being served.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Tells a CRD from an earlier one of its name. Empty if CRDs cannot be read.
    pub uid: String,
    /// How its CRs are served: at the wanted version if there is one, or else at the stored one.
    pub resource: Arc<Resource>,
    /// Their schema.
    pub schema: Arc<Schema>,
    /// Whether it is being deleted.
    pub terminating: bool,
}

/// `None` until the first answer, and then whether there is a definition.
type Known = Option<Option<Definition>>;

impl Definition {
    /// Whether one watch serves the CRs of both.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.resource == earlier.resource
            && (self.uid == earlier.uid || self.uid.is_empty() || earlier.uid.is_empty())
    }

    fn of(crd: &Value, wanted: &Kind) -> Option<Self> {
        crd.condition("Established")
            .filter(|condition| condition["status"] == "True")?;
        let spec = &crd["spec"];
        let served = || {
            spec["versions"]
                .items()
                .iter()
                .filter(|version| version["served"] == true)
        };
        let version = served().find(|version| version["name"] == wanted.version());
        let version = version.or(served().max_by_key(|version| version["storage"] == true))?;
        let resource = Resource {
            kind: Kind::new(
                format!("{}/{}", wanted.group(), version["name"].text()),
                spec["names"]["kind"].text(),
            ),
            plural: spec["names"]["plural"].text().into(),
            namespaced: spec["scope"] == "Namespaced",
            has_status: version["subresources"]["status"].is_object(),
        };
        Some(Self {
            uid: crd.uid().into(),
            resource: resource.into(),
            schema: Schema::of_version(version).into(),
            terminating: crd.is_terminating(),
        })
    }
}

impl Cluster {
    /// Reports the definition of a kind whenever it changes.
    pub fn follow_definition(&self, kind: &Kind, plural: &str) -> (watch::Receiver<Known>, Task) {
        let (sender, receiver) = watch::channel(None);
        let publish = move |definition: Option<Definition>| {
            sender.send_if_modified(|known: &mut Known| {
                known.replace(definition.clone()) != Some(definition)
            });
        };
        let name = format!("{plural}.{}", kind.group());
        let cluster = self.clone();
        let kind = kind.clone();
        let task = tokio::spawn(async move {
            if kind.builtin().is_some() {
                let resource = Resource::builtin(&kind.kind).into();
                publish(Some(Definition {
                    uid: String::new(),
                    resource,
                    schema: Arc::default(),
                    terminating: false,
                }));
                return std::future::pending().await;
            }
            if cluster.watches.settings.namespace.is_none() {
                cluster.watch_definition(&kind, name, publish).await;
            } else {
                cluster.poll_definition(&kind, publish).await;
            }
        });
        (receiver, Task::new(task))
    }

    /// Polls only while CRDs may not be watched. An API server that has just started refuses that for a moment.
    async fn watch_definition(
        &self,
        kind: &Kind,
        name: String,
        publish: impl Fn(Option<Definition>) + Clone + Send + 'static,
    ) {
        let (set_forbidden, mut forbidden) = watch::channel(false);
        let publish_polled = publish.clone();
        let still_forbidden = forbidden.clone();
        // The borrow keeps a polled answer from following the watch's first.
        let publish_polled = |definition| {
            let is_forbidden = still_forbidden.borrow();
            if *is_forbidden {
                publish_polled(definition);
            }
        };
        let filter = Filter {
            fields: [("metadata.name".into(), name)].into(),
            ..Filter::default()
        };
        let watched = kind.clone();
        let mut listed = None;
        let _watch = self.watches.start(
            Resource::builtin("CustomResourceDefinition").kind,
            filter,
            move |event| match event {
                WatchEvent::Listing => listed = None,
                WatchEvent::Listed(crd) => listed = Definition::of(&crd.compact(), &watched),
                WatchEvent::Synced => {
                    set_forbidden.send_replace(false);
                    publish(listed.take());
                }
                WatchEvent::Changed(crd) => publish(Definition::of(&crd.compact(), &watched)),
                WatchEvent::Deleted(_) => publish(None),
                WatchEvent::Failing(_) => {}
                WatchEvent::Unavailable(_) => {
                    set_forbidden.send_replace(true);
                }
            },
        );
        while forbidden
            .wait_for(|&is_forbidden| is_forbidden)
            .await
            .is_ok()
        {
            tokio::select! {
                () = self.poll_definition(kind, &publish_polled) => {}
                _ = forbidden.wait_for(|&is_forbidden| !is_forbidden) => {}
            }
        }
    }

    async fn poll_definition(&self, kind: &Kind, publish: impl Fn(Option<Definition>)) {
        let mut schema = None;
        loop {
            match self.api().discover(kind).await {
                Ok(resource) => {
                    if schema.is_none() {
                        schema = self.published_schema(kind).await;
                    }
                    let schema = schema.clone().unwrap_or_default();
                    publish(Some(Definition {
                        uid: String::new(),
                        resource: resource.into(),
                        schema,
                        terminating: false,
                    }));
                }
                Err(Error::NotServed(_)) => {
                    schema = None;
                    publish(None);
                }
                Err(error) => tracing::debug!(%error, "discovery failed"),
            }
            tokio::time::sleep(POLL_PERIOD).await;
        }
    }

    /// The schema from the OpenAPI document, which every account may read.
    async fn published_schema(&self, kind: &Kind) -> Option<Arc<Schema>> {
        let document = self
            .api()
            .read(&format!("/openapi/v3{}", group_url(kind)), String::new)
            .await
            .ok()??;
        let is_ours = |schema: &&Value| {
            schema["x-kubernetes-group-version-kind"]
                .items()
                .iter()
                .any(|of| of["kind"] == *kind.kind && of["group"] == kind.group())
        };
        let schema = document["components"]["schemas"]
            .as_object()?
            .values()
            .find(is_ours)?;
        Some(Schema::of_version(&serde_json::json!({"schema": {"openAPIV3Schema": schema}})).into())
    }
}
