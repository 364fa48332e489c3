//! Runs kube's `watcher` for any kind, for as long as its task lives.

use std::{
    borrow::Cow,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::StreamExt;
use konsort_domain::Kind;
use kube::{
    Client,
    api::{ApiResource, ObjectMeta},
    core::DynamicResourceScope,
    runtime::watcher::{self, Event, watcher},
};
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::value::RawValue;
use tokio::time::Instant;

use crate::{
    Api, Error, Filter, Resource, Settings, api::selector, discovery::Discovery, raw::Raw,
};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// Bounds the memory of a first list. Even metadata can be large: kubectl copies whole objects into it.
const PAGE_SIZE: u32 = 250;

/// A background task that stops when this is dropped.
pub type Task = tokio_util::task::AbortOnDropHandle<()>;

/// What a watch reports.
pub(crate) enum News {
    /// A full list starts.
    Listing,
    Listed(Raw),
    /// The list is complete.
    Synced,
    Changed(Raw),
    Deleted(Raw),
    /// The kind is not served, or may not be listed. The watch keeps trying.
    Unavailable(Error),
}

/// The state of one watch.
#[derive(Clone, Debug)]
pub struct WatchHealth {
    /// What it watches.
    pub kind: Kind,
    /// The time since the server last answered it. A working watch is never older than its timeout.
    pub age: Duration,
    /// What went wrong, if that was the last thing to happen.
    pub error: Option<String>,
}

struct Pulse {
    kind: Kind,
    state: Mutex<(Instant, Option<String>)>,
}

pub(crate) struct Watches {
    pub discovery: Discovery,
    pub api: Api,
    pub settings: Settings,
    pulses: Mutex<Vec<Weak<Pulse>>>,
}

impl Watches {
    pub fn new(discovery: Discovery, api: Api, settings: Settings) -> Self {
        Self {
            discovery,
            api,
            settings,
            pulses: Mutex::default(),
        }
    }

    pub fn health(&self) -> Vec<WatchHealth> {
        let health = |pulse: Arc<Pulse>| {
            let (contact, error) = pulse.state.lock().clone();
            WatchHealth {
                kind: pulse.kind.clone(),
                age: contact.elapsed(),
                error,
            }
        };
        self.pulses
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .map(health)
            .collect()
    }

    pub fn start(
        self: &Arc<Self>,
        kind: Kind,
        mut filter: Filter,
        mut report: impl FnMut(News) + Send + 'static,
    ) -> Task {
        let pulse = Arc::new(Pulse {
            kind,
            state: Mutex::new((Instant::now(), None)),
        });
        let mut pulses = self.pulses.lock();
        pulses.retain(|pulse| pulse.strong_count() > 0);
        pulses.push(Arc::downgrade(&pulse));
        filter.namespace = filter.namespace.or(self.settings.namespace.clone());
        let watches = self.clone();
        Task::new(tokio::spawn(async move {
            let mut delay = FIRST_RETRY;
            loop {
                let error = match watches.discovery.resolve(&pulse.kind).await {
                    Ok(resource) if filter.metadata_only => {
                        watches
                            .follow::<true>(&resource, &filter, &pulse, &mut delay, &mut report)
                            .await
                    }
                    Ok(resource) => {
                        watches
                            .follow::<false>(&resource, &filter, &pulse, &mut delay, &mut report)
                            .await
                    }
                    Err(error) => error,
                };
                watches.discovery.forget(&pulse.kind);
                pulse.fail(&error);
                if error.is_settled() {
                    report(News::Unavailable(error));
                }
                back_off(&mut delay).await;
            }
        }))
    }

    /// Follows a resource until it is no longer served, or no longer allowed.
    async fn follow<const METADATA: bool>(
        &self,
        resource: &Arc<Resource>,
        filter: &Filter,
        pulse: &Arc<Pulse>,
        delay: &mut Duration,
        report: &mut (impl FnMut(News) + Send),
    ) -> Error {
        let dynamic = ApiResource {
            group: resource.kind.group().into(),
            version: resource.kind.version().into(),
            api_version: resource.kind.api_version.clone(),
            kind: resource.kind.kind.clone(),
            plural: resource.plural.clone(),
        };
        let client = self.client_for(pulse.clone());
        let api: kube::Api<Wire<METADATA>> =
            match filter.namespace.as_ref().filter(|_| resource.namespaced) {
                Some(namespace) => kube::Api::namespaced_with(client, namespace, &dynamic),
                None => kube::Api::all_with(client, &dynamic),
            };
        let config = watcher::Config {
            label_selector: (!filter.labels.is_empty()).then(|| selector(&filter.labels)),
            field_selector: (!filter.fields.is_empty()).then(|| selector(&filter.fields)),
            timeout: u32::try_from(self.settings.watch_timeout.as_secs()).ok(),
            page_size: Some(PAGE_SIZE),
            ..watcher::Config::default()
        };
        let mut events = std::pin::pin!(watcher(api, config));
        while let Some(event) = events.next().await {
            let cause = match event {
                Ok(event) => {
                    if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                        *delay = FIRST_RETRY;
                    }
                    report(match event {
                        Event::Init => News::Listing,
                        Event::InitApply(wire) => News::Listed(wire.raw.of(resource)),
                        Event::InitDone => News::Synced,
                        Event::Apply(wire) => News::Changed(wire.raw.of(resource)),
                        Event::Delete(wire) => News::Deleted(wire.raw.of(resource)),
                    });
                    continue;
                }
                Err(
                    watcher::Error::InitialListFailed(cause)
                    | watcher::Error::WatchStartFailed(cause)
                    | watcher::Error::WatchFailed(cause),
                ) => cause,
                Err(watcher::Error::WatchError(status)) => kube::Error::Api(status),
                Err(watcher::Error::NoResourceVersion) => break,
            };
            match Error::new(format!("watch {}", resource.plural), &cause, false) {
                Error::Refused { code: 404, .. } => break,
                // Too old a version: this starts over with a new list.
                error @ Error::Refused {
                    code: 403 | 410 | 504,
                    ..
                } => return error,
                error => pulse.fail(&error),
            }
            back_off(delay).await;
        }
        Error::NotServed(resource.kind.clone())
    }

    /// `watcher` reconnects in silence, so the pulse is taken at each answer instead.
    fn client_for(&self, pulse: Arc<Pulse>) -> Client {
        let (client, pulse) = (self.api.client.clone(), Arc::downgrade(&pulse));
        let service = tower::service_fn(move |request| {
            let (client, pulse) = (client.clone(), pulse.clone());
            async move {
                let response = client.send(request).await?;
                if let Some(pulse) = pulse.upgrade().filter(|_| response.status().is_success()) {
                    *pulse.state.lock() = (Instant::now(), None);
                }
                Ok::<_, kube::Error>(response)
            }
        });
        Client::new(service, "")
    }
}

impl Pulse {
    /// Logs an error once, however often it repeats.
    fn fail(&self, error: &Error) {
        let message = error.to_string();
        if self.state.lock().1.replace(message.clone()).as_ref() != Some(&message) {
            match error {
                Error::NotServed(_) | Error::Refused { code: 410, .. } => {
                    tracing::debug!(error = message, "a watch starts over")
                }
                _ => tracing::warn!(error = message, "a watch failed, and is retried"),
            }
        }
    }
}

async fn back_off(delay: &mut Duration) {
    tokio::time::sleep(delay.mul_f64(rand::random_range(0.8..1.2))).await;
    *delay = (*delay * 2).min(LAST_RETRY);
}

/// An object as it came. Any JSON will do, so one odd object cannot break its kind's watch.
#[derive(Clone, Debug)]
struct Wire<const METADATA: bool> {
    /// Only the resource version, which is all that `watcher` reads.
    meta: ObjectMeta,
    raw: Raw,
}

impl<'de, const METADATA: bool> Deserialize<'de> for Wire<METADATA> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        let raw = Raw::new(json.into()).map_err(D::Error::custom)?;
        Ok(Self {
            meta: ObjectMeta {
                resource_version: raw.resource_version.clone(),
                ..ObjectMeta::default()
            },
            raw,
        })
    }
}

impl<const METADATA: bool> kube::Resource for Wire<METADATA> {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn metadata_api() -> bool {
        METADATA
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

/// Whether a cache can be used.
#[derive(Clone, Debug, Default)]
pub(crate) enum Availability {
    #[default]
    Syncing,
    Synced,
    Unavailable(Error),
}

/// A watch's [`Availability`], to set and to wait for.
#[derive(Clone, Default)]
pub(crate) struct Readiness(tokio::sync::watch::Sender<Availability>);

impl Readiness {
    /// What to call once the cache has taken this news.
    pub fn after(&self, news: &News) -> impl FnOnce() + use<> {
        let (sender, state) = (
            self.0.clone(),
            match news {
                News::Synced => Some(Availability::Synced),
                News::Unavailable(error) => Some(Availability::Unavailable(error.clone())),
                _ => None,
            },
        );
        move || drop(state.map(|state| sender.send_replace(state)))
    }

    pub fn is_not_served(&self) -> bool {
        matches!(
            *self.0.borrow(),
            Availability::Unavailable(Error::NotServed(_))
        )
    }

    pub async fn synced(&self) {
        let _ = self
            .0
            .subscribe()
            .wait_for(|state| matches!(state, Availability::Synced))
            .await;
    }

    /// Waits for the first full list, or for the news that there will be none.
    pub async fn wait(&self) -> Result<(), Error> {
        match self
            .0
            .subscribe()
            .wait_for(|state| !matches!(state, Availability::Syncing))
            .await
            .as_deref()
        {
            Ok(Availability::Unavailable(error)) => Err(error.clone()),
            _ => Ok(()),
        }
    }
}
