//! Runs kube's `watcher` for any kind, for as long as its task lives.

use std::{
    convert::Infallible,
    sync::{Arc, Weak},
    time::Duration,
};

use futures::StreamExt;
use konsort_domain::{Kind, Slots};
use kube::{
    Client,
    api::ApiResource,
    runtime::watcher::{self, Event, watcher},
};
use parking_lot::Mutex;
use tokio::{sync::watch, time::Instant};

use crate::{
    Settings,
    api::Api,
    discovery::Discovery,
    error::Error,
    filter::{Filter, selector},
    raw::Raw,
    resource::Resource,
    scope::{Scope, Scoping},
    sync::Availability,
    wire::Wire,
};

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LAST_RETRY: Duration = Duration::from_secs(5);
/// How long past its timeout a watch may go unanswered.
const SILENCE: Duration = Duration::from_secs(3);
/// Bounds the memory of a first list. Even metadata can be large: kubectl copies whole objects into it.
const PAGE_SIZE: u32 = 250;

/// A background task that stops when this is dropped.
pub type Task = tokio_util::task::AbortOnDropHandle<()>;

/// What a watch reports: a `watcher::Event`, or that there will be none for now.
pub(crate) enum WatchEvent {
    /// A full list starts.
    Listing,
    Listed(Raw),
    /// The list is complete.
    Synced,
    Changed(Raw),
    Deleted(Raw),
    /// The kind is not served, or may not be listed. The watch keeps trying.
    Unavailable(Error),
    /// The watch has failed in another way. What it last said may be untrue until the next list is complete.
    Failing(Error),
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

/// How one watch is doing, shared between its task and [`Watches::health`].
struct WatchStatus {
    kind: Kind,
    last_answer: Mutex<Instant>,
    error: Mutex<Option<Error>>,
    /// The takeovers that came before its last list.
    listed_after: watch::Sender<u64>,
}

impl WatchStatus {
    fn answered(&self) {
        *self.last_answer.lock() = Instant::now();
        *self.error.lock() = None;
    }

    /// Logs an error once, however often it repeats.
    fn failed(&self, error: &Error) {
        let message = error.to_string();
        let earlier = self.error.lock().replace(error.clone());
        if earlier.is_some_and(|earlier| earlier.to_string() == message) {
            return;
        }
        match error {
            Error::NotServed(_) | Error::Refused { code: 410, .. } => {
                tracing::debug!(error = message, "a watch starts over");
            }
            _ => tracing::warn!(error = message, "a watch failed, and is retried"),
        }
    }
}

/// Starts watches, and knows how each is doing.
pub(crate) struct Watches {
    pub discovery: Arc<Discovery>,
    pub api: Api,
    pub settings: Settings,
    scope: watch::Sender<Scope>,
    statuses: Mutex<Vec<Weak<WatchStatus>>>,
}

impl Watches {
    pub fn new(discovery: Arc<Discovery>, api: Api, settings: Settings, slots: Slots) -> Self {
        Self {
            discovery,
            api,
            settings,
            scope: watch::Sender::new(Scope {
                slots,
                takeovers: 0,
            }),
            statuses: Mutex::default(),
        }
    }

    pub fn narrow(&self, slots: Slots) {
        self.scope
            .send_if_modified(|scope| std::mem::replace(&mut scope.slots, slots) != slots);
    }

    /// Waits until each watch that a takeover affects has listed again, failed or stopped.
    pub async fn take_over(&self, slots: Slots) {
        let takeovers = self.scope.borrow().takeovers + 1;
        self.scope.send_replace(Scope { slots, takeovers });

        let statuses = self.statuses.lock().clone();
        for status in statuses {
            let listed = status
                .upgrade()
                .map(|status| status.listed_after.subscribe());
            if let Some(mut listed) = listed {
                let _ = listed.wait_for(|&after| after >= takeovers).await;
            }
        }
    }

    pub fn health(&self) -> Vec<WatchHealth> {
        let statuses = self.statuses.lock();
        statuses
            .iter()
            .filter_map(Weak::upgrade)
            .map(|status| WatchHealth {
                kind: status.kind.clone(),
                age: status.last_answer.lock().elapsed(),
                error: status.error.lock().as_ref().map(Error::to_string),
            })
            .collect()
    }

    /// What is wrong with the first watch that should work, and does not.
    pub fn failure(&self) -> Option<String> {
        let statuses = self.statuses.lock();
        statuses
            .iter()
            .filter_map(Weak::upgrade)
            .find_map(|status| match &*status.error.lock() {
                // Too old a version is mended at once, by a new list.
                Some(error) if error.is_settled() || error.code() == Some(410) => None,
                Some(error) => Some(error.to_string()),
                None if status.last_answer.lock().elapsed()
                    > self.settings.watch_timeout + SILENCE =>
                {
                    Some(format!("the watch of {} has gone silent", status.kind))
                }
                None => None,
            })
    }

    pub fn start(
        self: &Arc<Self>,
        kind: Kind,
        filter: Filter,
        report: impl FnMut(WatchEvent) + Send + 'static,
    ) -> Task {
        self.start_scoped(kind, filter, Scoping::Unaffected, report)
    }

    pub fn start_scoped(
        self: &Arc<Self>,
        kind: Kind,
        mut filter: Filter,
        scoping: Scoping,
        report: impl FnMut(WatchEvent) + Send + 'static,
    ) -> Task {
        let listed_after = match scoping {
            Scoping::Unaffected => u64::MAX,
            Scoping::Relisted | Scoping::Narrowed => 0,
        };
        let status = Arc::new(WatchStatus {
            kind,
            last_answer: Mutex::new(Instant::now()),
            error: Mutex::default(),
            listed_after: watch::Sender::new(listed_after),
        });
        let mut statuses = self.statuses.lock();
        statuses.retain(|status| status.strong_count() > 0);
        statuses.push(Arc::downgrade(&status));

        filter.namespace = filter.namespace.or(self.settings.namespace.clone());
        let watch = Watch {
            watches: self.clone(),
            filter,
            scoping,
            scope: *self.scope.borrow(),
            status,
            retry_delay: FIRST_RETRY,
            report: Box::new(report),
        };
        Task::new(tokio::spawn(watch.run()))
    }
}

/// One running watch.
struct Watch {
    watches: Arc<Watches>,
    filter: Filter,
    scoping: Scoping,
    /// The scope under which it last listed.
    scope: Scope,
    status: Arc<WatchStatus>,
    retry_delay: Duration,
    report: Box<dyn FnMut(WatchEvent) + Send>,
}

impl Watch {
    async fn run(mut self) {
        let mut scopes = self.watches.scope.subscribe();
        loop {
            self.scope = *scopes.borrow_and_update();
            let (scoping, old) = (self.scoping, self.scope);
            let is_outdated = async {
                let _ = scopes.wait_for(|&new| scoping.must_restart(old, new)).await;
            };
            tokio::select! {
                biased;
                () = is_outdated => {}
                never = self.keep_following() => match never {},
            }
        }
    }

    async fn keep_following(&mut self) -> Infallible {
        loop {
            let error = match self.watches.discovery.resolve(&self.status.kind).await {
                Ok(resource) if self.filter.metadata_only => self.follow::<true>(&resource).await,
                Ok(resource) => self.follow::<false>(&resource).await,
                Err(error) => error,
            };

            self.watches.discovery.forget(&self.status.kind);
            self.status.failed(&error);
            let event = if error.is_settled() {
                WatchEvent::Unavailable(error)
            } else {
                WatchEvent::Failing(error)
            };
            self.pass_on(event);
            self.back_off().await;
        }
    }

    fn pass_on(&mut self, event: WatchEvent) {
        let is_outside =
            |object: &Raw| self.scoping == Scoping::Narrowed && !self.scope.includes(object);
        let event = match event {
            WatchEvent::Listed(object) if is_outside(&object) => return,
            WatchEvent::Changed(object) if is_outside(&object) => WatchEvent::Deleted(object),
            inside => inside,
        };
        // A list that fails stops its own entries, and must not hold up a takeover for the others.
        let ends_list = Availability::after(&event).is_some();
        (self.report)(event);
        if ends_list {
            let listed_after = &self.status.listed_after;
            listed_after.send_modify(|after| *after = self.scope.takeovers.max(*after));
        }
    }

    /// Follows a resource until it is no longer served or allowed, or must be listed again.
    async fn follow<const METADATA: bool>(&mut self, resource: &Arc<Resource>) -> Error {
        let mut events = std::pin::pin!(watcher(self.api::<METADATA>(resource), self.config()));
        while let Some(event) = events.next().await {
            let (cause, was_open) = match event {
                Ok(event) => {
                    self.forward(event, resource);
                    continue;
                }
                Err(
                    watcher::Error::InitialListFailed(cause)
                    | watcher::Error::WatchStartFailed(cause),
                ) => (cause, false),
                Err(watcher::Error::WatchFailed(cause)) => (cause, true),
                Err(watcher::Error::WatchError(status)) => (kube::Error::Api(status), true),
                Err(watcher::Error::NoResourceVersion) => break,
            };

            let error = Error::new(format!("watch {}", resource.plural), &cause, false);
            match error.code() {
                Some(404) => break,
                // Forbidden, or too old a version.
                Some(403 | 410 | 504) => return error,
                Some(429) => {
                    self.status.failed(&error);
                    self.back_off().await;
                }
                // It is opened again soon, so that a restart of the server cannot pass unnoticed.
                _ if was_open => {
                    self.status.failed(&error);
                    tokio::time::sleep(FIRST_RETRY).await;
                }
                // The server was away, and may come back with an older state, of which a watch would say nothing.
                _ => return error,
            }
        }
        Error::NotServed(resource.kind.clone())
    }

    fn forward<const METADATA: bool>(
        &mut self,
        event: Event<Wire<METADATA>>,
        resource: &Arc<Resource>,
    ) {
        if matches!(event, Event::Apply(_) | Event::Delete(_)) {
            self.retry_delay = FIRST_RETRY;
        }
        self.pass_on(match event {
            Event::Init => WatchEvent::Listing,
            Event::InitApply(wire) => WatchEvent::Listed(wire.raw.of(resource)),
            Event::InitDone => WatchEvent::Synced,
            Event::Apply(wire) => WatchEvent::Changed(wire.raw.of(resource)),
            Event::Delete(wire) => WatchEvent::Deleted(wire.raw.of(resource)),
        });
    }

    fn api<const METADATA: bool>(&self, resource: &Resource) -> kube::Api<Wire<METADATA>> {
        let dynamic = ApiResource {
            group: resource.kind.group().into(),
            version: resource.kind.version().into(),
            api_version: resource.kind.api_version.clone(),
            kind: resource.kind.kind.clone(),
            plural: resource.plural.clone(),
        };
        match &self.filter.namespace {
            Some(namespace) if resource.namespaced => {
                kube::Api::namespaced_with(self.client(), namespace, &dynamic)
            }
            _ => kube::Api::all_with(self.client(), &dynamic),
        }
    }

    fn config(&self) -> watcher::Config {
        let Filter { labels, fields, .. } = &self.filter;
        let mut requirements = Vec::from_iter((!labels.is_empty()).then(|| selector(labels)));
        if self.scoping == Scoping::Narrowed {
            requirements.extend(self.scope.selector());
        }
        watcher::Config {
            label_selector: (!requirements.is_empty()).then(|| requirements.join(",")),
            field_selector: (!fields.is_empty()).then(|| selector(fields)),
            timeout: u32::try_from(self.watches.settings.watch_timeout.as_secs()).ok(),
            page_size: Some(PAGE_SIZE),
            ..watcher::Config::default()
        }
    }

    /// A client that notes each answer in the watch's status, since `watcher` reconnects in silence.
    fn client(&self) -> Client {
        let client = self.watches.api.client.clone();
        let status = Arc::downgrade(&self.status);
        let service = tower::service_fn(move |request| {
            let client = client.clone();
            let status = status.clone();
            async move {
                let response = client.send(request).await?;
                if response.status().is_success()
                    && let Some(status) = status.upgrade()
                {
                    status.answered();
                }
                Ok::<_, kube::Error>(response)
            }
        });
        Client::new(service, "")
    }

    async fn back_off(&mut self) {
        tokio::time::sleep(self.retry_delay.mul_f64(rand::random_range(0.8..1.2))).await;
        self.retry_delay = (self.retry_delay * 2).min(LAST_RETRY);
    }
}
