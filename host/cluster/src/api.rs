//! Plain requests, with every write behind the fence of a Lease.

use std::time::Duration;

use http::{Method, header::CONTENT_TYPE};
use konsort_domain::{Labels, Manifest, ObjectId, is_readable, marks::FIELD_MANAGER};
use kube::{
    Client, Config,
    api::{DeleteParams, Preconditions, PropagationPolicy},
    client::ClientBuilder,
};
use serde_json::{Value, json};
use tokio::{sync::watch, time::Instant};

use crate::{
    backlog::BACKLOG,
    breaker::Breaker,
    error::{Error, WriteError},
    filter::selector,
    proxy,
    raw::{Raw, parse},
    resource::Resource,
};

/// Until when this host may write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Permission {
    Always,
    Until(Instant),
    Never,
}

impl Permission {
    pub fn holds(self) -> bool {
        match self {
            Self::Always => true,
            Self::Until(deadline) => Instant::now() < deadline,
            Self::Never => false,
        }
    }

    pub fn only_if(self, is_granted: bool) -> Self {
        if is_granted { self } else { Self::Never }
    }
}

/// A change to one object.
#[derive(Clone, Copy, Debug)]
pub enum Patch<'a> {
    /// Server-side apply.
    Apply {
        /// The fields that the manager wants.
        object: &'a Value,
        /// The field manager.
        manager: &'a str,
        /// Whether to take fields from other managers.
        force: bool,
    },
    /// A JSON merge patch.
    Merge(&'a Value),
    /// A JSON merge patch of the status subresource.
    Status(&'a Value),
}

impl<'a> Patch<'a> {
    /// A forced apply as Konsort.
    pub fn apply(object: &'a Value) -> Self {
        Self::Apply {
            object,
            manager: FIELD_MANAGER,
            force: true,
        }
    }
}

/// A client for untyped objects.
#[derive(Clone)]
pub struct Api {
    pub(crate) client: Client,
    pub(crate) config: std::sync::Arc<Config>,
    pub(crate) permission: watch::Sender<Permission>,
    breaker: Breaker,
    dry_run: bool,
}

impl Api {
    /// Connects, and checks that the server answers. A read that is silent for `patience` fails.
    pub async fn connect(mut config: Config, patience: Duration) -> Result<Self, Error> {
        const FIRST_CONTACT: Duration = Duration::from_secs(15);
        config.proxy_url = proxy::choose(&config);
        let action = reach(&config);
        config.read_timeout = Some(patience);
        config.headers.push((
            http::header::USER_AGENT,
            http::HeaderValue::from_static(concat!("konsort/", env!("CARGO_PKG_VERSION"))),
        ));
        let api = Self::new(config).map_err(|error| Error::new(action, &error, false))?;
        api.ping(FIRST_CONTACT).await?;
        Ok(api)
    }

    /// Checks that the server answers in time, and knows who is asking.
    pub(crate) async fn ping(&self, patience: Duration) -> Result<(), Error> {
        let action = || reach(&self.config);
        match tokio::time::timeout(patience, self.read("/api", action)).await {
            Ok(answer) => answer.map(|_| ()),
            Err(_) => Err(Error::Unreachable {
                action: action(),
                cause: format!("no answer within {patience:?}"),
            }),
        }
    }

    pub(crate) fn new(config: Config) -> Result<Self, kube::Error> {
        let breaker = Breaker::default();
        let client = ClientBuilder::try_from((config.clone(), breaker.clone()))?.build();
        Ok(Self {
            client,
            breaker,
            config: config.into(),
            permission: watch::Sender::new(Permission::Always),
            dry_run: false,
        })
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// A client whose writes the server checks, but does not store.
    #[must_use]
    pub fn dry_run(&self) -> Self {
        Self {
            dry_run: true,
            ..self.with_permission(Permission::Always)
        }
    }

    /// A client behind a fence of its own.
    pub(crate) fn with_permission(&self, permission: Permission) -> Self {
        Self {
            permission: watch::Sender::new(permission),
            ..self.clone()
        }
    }

    /// Whether it may write at this moment.
    pub fn may_write(&self) -> bool {
        self.permission.borrow().holds()
    }

    async fn send(
        &self,
        method: Method,
        url: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<String, kube::Error> {
        let mut request = http::Request::builder().method(method).uri(url);
        if let Some((content_type, _)) = body {
            request = request.header(CONTENT_TYPE, content_type);
        }
        let request = request.body(body.map_or_else(Vec::new, |(_, json)| json.to_bytes()));
        // Not `Client::request`, which logs an answer that it cannot parse.
        // Boxed, or every future that might send a request would carry its size.
        Box::pin(
            self.client
                .request_text(request.map_err(kube::Error::HttpError)?),
        )
        .await
    }

    /// The JSON at a path, or `None` for 404.
    pub(crate) async fn read(
        &self,
        url: &str,
        action: impl FnOnce() -> String,
    ) -> Result<Option<Value>, Error> {
        match self
            .send(Method::GET, url, None)
            .await
            .and_then(|text| parse(&text).map_err(kube::Error::SerdeError))
        {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            answer => answer
                .map(Some)
                .map_err(|error| Error::new(action(), &error, false)),
        }
    }

    /// Dropping the request also ends kube's own retries, so no write outlives the permission.
    async fn write(
        &self,
        method: Method,
        mut url: String,
        body: (&str, &Value),
        verb: &str,
        id: &ObjectId,
    ) -> Result<Raw, WriteError> {
        if self.dry_run {
            url += if url.contains('?') {
                "&dryRun=All"
            } else {
                "?dryRun=All"
            };
        }
        let is_fenced =
            matches!(*self.permission.borrow(), Permission::Until(_)) && self.may_write();
        let _in_flight = is_fenced.then(|| self.breaker.watch(self.permission.subscribe()));
        let unanswered = BACKLOG.enter();
        let answer = tokio::select! {
            biased;
            () = self.permission_ends() => return Err(Error::NotLeader(format!("{verb} {id}")).into()),
            answer = self.send(method, &url, Some(body)) => answer,
        };
        if answer.is_ok() && !self.dry_run {
            unanswered.succeeded();
        }

        let answer = answer.and_then(|text| Raw::new(text).map_err(kube::Error::SerdeError));
        answer.map_err(|error| WriteError::new(format!("{verb} {id}"), error, id.is_secret()))
    }

    pub(crate) async fn permission_ends(&self) {
        let mut permission = self.permission.subscribe();
        loop {
            let deadline = match *permission.borrow_and_update() {
                Permission::Always => None,
                Permission::Until(deadline) if Instant::now() < deadline => Some(deadline),
                _ => return,
            };
            tokio::select! {
                _ = permission.changed() => {}
                () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
            }
        }
    }

    /// One object, or `None` if the server confirms that it is absent.
    pub async fn get(&self, resource: &Resource, id: &ObjectId) -> Result<Option<Value>, Error> {
        self.read(&resource.object_url(id), || format!("get {id}"))
            .await
    }

    /// What the one container of a pod has printed.
    pub async fn log(&self, pod: &ObjectId) -> Result<String, Error> {
        let url = format!("{}/log", Resource::builtin("Pod").object_url(pod));
        let answer = self.send(Method::GET, &url, None).await;
        answer.map_err(|error| Error::new(format!("read the log of {pod}"), &error, false))
    }

    /// The objects that have all of `labels`.
    pub async fn list(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        labels: &Labels,
    ) -> Result<Vec<Value>, Error> {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("labelSelector", &selector(labels))
            .finish();
        let url = format!("{}?{query}", resource.collection_url(namespace));
        let mut list = self
            .read(&url, || format!("list {}", resource.plural))
            .await?
            .unwrap_or_default();
        if !is_readable(&list) {
            return Err(Error::Unreachable {
                action: format!("list {}", resource.plural),
                cause: "one of them is nested too deeply to read".into(),
            });
        }
        let mut items = list
            .get_mut("items")
            .and_then(Value::as_array_mut)
            .map(std::mem::take)
            .unwrap_or_default();
        for item in &mut items {
            resource.name_kind(item);
        }
        // The server's order is that of its storage keys, in which `a-b/` comes before `a/`.
        items.sort_by_cached_key(Manifest::id);
        Ok(items)
    }

    /// Creates an object with a plain POST.
    pub async fn create(&self, resource: &Resource, object: &Value) -> Result<Value, Error> {
        let url = format!(
            "{}?fieldManager={FIELD_MANAGER}",
            resource.collection_url(object.namespace())
        );
        Ok(self
            .write(
                Method::POST,
                url,
                ("application/json", object),
                "create",
                &object.id(),
            )
            .await?
            .whole())
    }

    /// Changes an object.
    pub async fn patch(
        &self,
        resource: &Resource,
        id: &ObjectId,
        patch: Patch<'_>,
    ) -> Result<Value, Error> {
        Ok(self.patch_raw(resource, id, patch).await?.whole())
    }

    pub(crate) async fn patch_raw(
        &self,
        resource: &Resource,
        id: &ObjectId,
        patch: Patch<'_>,
    ) -> Result<Raw, WriteError> {
        const MERGE: &str = "application/merge-patch+json";
        let url = resource.object_url(id);
        let (url, body, verb) = match patch {
            // An apply refuses unknown fields in any case. Validation would parse it again, to look for repeated keys.
            Patch::Apply {
                object,
                manager,
                force,
            } => (
                format!("{url}?fieldManager={manager}&force={force}&fieldValidation=Ignore"),
                ("application/apply-patch+yaml", object),
                "apply",
            ),
            Patch::Merge(changes) => (
                format!("{url}?fieldManager={FIELD_MANAGER}"),
                (MERGE, changes),
                "update",
            ),
            Patch::Status(changes) => (
                format!("{url}/status?fieldManager={FIELD_MANAGER}"),
                (MERGE, changes),
                "write the status of",
            ),
        };
        self.write(Method::PATCH, url, body, verb, id).await
    }

    /// Deletes the object with this UID. Gives the object if it is still going.
    pub(crate) async fn delete(
        &self,
        resource: &Resource,
        id: &ObjectId,
        uid: &str,
        propagation: PropagationPolicy,
    ) -> Result<Option<Raw>, Error> {
        let options = json!(DeleteParams {
            preconditions: Some(Preconditions {
                uid: Some(uid.into()),
                resource_version: None
            }),
            propagation_policy: Some(propagation),
            ..DeleteParams::default()
        });
        let body = ("application/json", &options);
        match self
            .write(Method::DELETE, resource.object_url(id), body, "delete", id)
            .await
        {
            Ok(answer) => Ok(Some(answer).filter(Raw::is_terminating)),
            // It has gone already, and another object may have its name.
            Err(failed) if matches!(failed.error.code(), Some(404 | 409)) => Ok(None),
            Err(failed) => Err(failed.error),
        }
    }
}

fn reach(config: &Config) -> String {
    let server = config.cluster_url.to_string();
    let action = format!("reach the API server at {}", server.trim_end_matches('/'));

    match &config.proxy_url {
        Some(url) => format!("{action} through the proxy {}", proxy::name(url)),
        None => action,
    }
}
