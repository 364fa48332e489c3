//! The cache of one kind of CR, and the writes to it.

use std::sync::Arc;

use konsort_domain::{Child, Kind, ObjectId};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    Cluster,
    api::{Api, Patch},
    error::Error,
    filter::Filter,
    pending_writes::PendingWrites,
    raw::{self, Raw},
    resource::Resource,
    scope::Scoping,
    store::{Delta, Store},
    sync::{Availability, SyncState},
    watch::{Task, WatchEvent},
};

/// What happened to a watched object.
#[derive(Clone, Copy, Debug)]
pub enum ObjectEvent<'a> {
    /// It was there when the watch began.
    Found(&'a Value),
    /// It is new.
    Created(&'a Value),
    /// Someone else changed it.
    Updated(&'a Value),
    /// The watch says that it has gone, or no longer matches. Every change before that has been seen.
    Deleted(&'a Value),
    /// A new list lacks it, or its kind is no longer served. What became of it is not known.
    Missing(&'a Value),
}

/// The watched objects of one kind.
pub struct Resources {
    /// How they are served.
    pub resource: Arc<Resource>,
    api: Api,
    cache: Arc<Cache>,
    _watch: Task,
}

#[derive(Default)]
struct Cache {
    store: Mutex<Store<Child>>,
    pending: PendingWrites,
    sync: SyncState,
}

/// Fills a [`Cache`] from a watch, as kube's `reflector` does.
struct Reflector {
    cache: Arc<Cache>,
    is_wanted: Box<dyn Fn(&Raw) -> bool + Send>,
    report: Arc<dyn Fn(ObjectEvent) + Send + Sync>,
    is_first_list: bool,
}

impl Reflector {
    fn handle(&mut self, event: WatchEvent) {
        let event = match event {
            WatchEvent::Listed(object) if !(self.is_wanted)(&object) => return,
            WatchEvent::Changed(object) if !(self.is_wanted)(&object) => {
                WatchEvent::Deleted(object)
            }
            wanted => wanted,
        };
        let availability = Availability::after(&event);
        let is_deletion = matches!(event, WatchEvent::Deleted(_));
        let ends_list = matches!(
            event,
            WatchEvent::Synced | WatchEvent::Unavailable(Error::NotServed(_))
        );

        let _observing = self.cache.pending.observe();
        // Kept, so that the object need not be parsed again to report it.
        let mut parsed = None;
        let deltas = self.cache.store.lock().observe(event, |object, _| {
            Child::new(parsed.insert(object.compact()))
        });
        for Delta { old, new, version } in deltas {
            let wrap: fn(&Value) -> ObjectEvent = match (&old, &new) {
                (_, None) if is_deletion => |object| ObjectEvent::Deleted(object),
                (_, None) => |object| ObjectEvent::Missing(object),
                (Some(_), _) => |object| ObjectEvent::Updated(object),
                (None, _) if self.is_first_list => |object| ObjectEvent::Found(object),
                (None, _) => |object| ObjectEvent::Created(object),
            };
            let Some(packed) = new.or(old) else { continue };
            let object = parsed.take().unwrap_or_else(|| packed.unpack());
            let report = self.report.clone();
            self.cache
                .pending
                .filter(&packed.id, version, move || report(wrap(&object)));
        }

        self.is_first_list &= !ends_list;
        self.cache.sync.update(availability);
    }
}

impl Cluster {
    /// Caches the objects of a kind, and tells `report` of each change that is not our own.
    pub fn watch(
        &self,
        resource: Arc<Resource>,
        filter: Filter,
        report: impl Fn(ObjectEvent) + Send + Sync + 'static,
    ) -> Resources {
        self.watches.discovery.forget(&resource.kind);
        let (cache, _watch) = self.reflect(resource.kind.clone(), filter, |_| true, report);
        Resources {
            resource,
            api: self.api().clone(),
            cache,
            _watch,
        }
    }

    /// Like [`watch`](Self::watch), for some of the objects that are being deleted. The server cannot select
    /// those, so it sends all.
    pub fn watch_terminating(
        &self,
        resource: Arc<Resource>,
        namespace: Option<String>,
        is_wanted: impl Fn(&Value) -> bool + Send + 'static,
        report: impl Fn(ObjectEvent) + Send + Sync + 'static,
    ) -> Resources {
        let all = Filter {
            namespace,
            ..Filter::default()
        };
        let is_wanted = move |raw: &Raw| raw.is_terminating() && is_wanted(&raw.compact());
        let (cache, _watch) = self.reflect(resource.kind.clone(), all, is_wanted, report);
        Resources {
            resource,
            api: self.api().clone(),
            cache,
            _watch,
        }
    }

    /// Tells `report` of the metadata of each object that changes. The kind need not be served yet.
    pub fn follow(
        &self,
        kind: Kind,
        filter: Filter,
        report: impl Fn(ObjectEvent) + Send + Sync + 'static,
    ) -> Task {
        let filter = Filter {
            metadata_only: true,
            ..filter
        };
        let (_cache, watch) = self.reflect(kind, filter, |_| true, report);
        watch
    }

    fn reflect(
        &self,
        kind: Kind,
        filter: Filter,
        is_wanted: impl Fn(&Raw) -> bool + Send + 'static,
        report: impl Fn(ObjectEvent) + Send + Sync + 'static,
    ) -> (Arc<Cache>, Task) {
        let cache = Arc::new(Cache::default());
        let mut reflector = Reflector {
            cache: cache.clone(),
            is_wanted: Box::new(is_wanted),
            report: Arc::new(report),
            is_first_list: true,
        };
        // What only wakes CRs is never planned from.
        let scoping = if filter.metadata_only {
            Scoping::Unaffected
        } else {
            Scoping::Relisted
        };
        let report = move |event| reflector.handle(event);
        (
            cache,
            self.watches.start_scoped(kind, filter, scoping, report),
        )
    }
}

impl Resources {
    /// Waits for the first full list, however long the kind stays out of reach.
    pub async fn synced(&self) {
        self.cache.sync.synced().await;
    }

    /// Waits for the first full list, or until it is known that there will be none.
    pub async fn listed(&self) -> Result<(), Error> {
        self.cache.sync.wait().await
    }

    /// Why the cache may be empty, or hold what is no longer true.
    pub fn error(&self) -> Option<Error> {
        self.cache.sync.error()
    }

    /// One CR.
    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<Value> {
        let packed = self
            .cache
            .store
            .lock()
            .get(&raw::name(namespace, name))
            .cloned();
        packed.map(|packed| packed.unpack())
    }

    /// Whether it has this CR.
    pub fn contains(&self, id: &ObjectId) -> bool {
        let name = raw::name(id.namespace.as_deref(), &id.name);
        self.cache.store.lock().get(&name).is_some()
    }

    /// Every CR, sorted by namespace and name.
    pub fn all(&self) -> Vec<Arc<Child>> {
        let mut all: Vec<_> = self.cache.store.lock().items().cloned().collect();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        all
    }

    /// Writes to a CR, and gives it as it is now.
    pub async fn patch(&self, id: &ObjectId, patch: Patch<'_>) -> Result<Value, Error> {
        self.patch_through(&self.api, id, patch).await
    }

    /// Like [`patch`](Self::patch), behind the fence of another client.
    pub async fn patch_through(
        &self,
        api: &Api,
        id: &ObjectId,
        patch: Patch<'_>,
    ) -> Result<Value, Error> {
        let mut object = Value::Null;
        let write = async {
            let answer = api.patch_raw(&self.resource, id, patch).await?;
            object = answer.compact();
            self.cache
                .store
                .lock()
                .wrote(&answer, |_, _| Child::new(&object));
            Ok(answer)
        };
        self.cache.pending.during(id, write).await?;
        Ok(object)
    }
}
