//! The cache of one kind of CR, and the writes to it.

use std::sync::Arc;

use konsort_domain::{Child, Event, Kind, Manifest, ObjectId};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Api, Cluster, Error, Filter, Patch, Resource, Task,
    echoes::Echoes,
    raw::Raw,
    store::{self, Delta, Store},
    watch::{News, Readiness},
};

/// What happened to a watched object.
#[derive(Clone, Copy, Debug)]
pub enum Sighting<'a> {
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
    echoes: Echoes,
    readiness: Readiness,
}

impl Cluster {
    /// Caches the objects of a kind, and tells `report` of each change that is not our own.
    pub fn watch(
        &self,
        resource: Arc<Resource>,
        filter: Filter,
        report: impl Fn(Sighting) + Send + Sync + 'static,
    ) -> Resources {
        self.0.watches.discovery.forget(&resource.kind);
        let (cache, _watch) = self.cache(resource.kind.clone(), filter, |_| true, report);
        Resources {
            resource,
            api: self.api().clone(),
            cache,
            _watch,
        }
    }

    /// Like [`watch`](Self::watch), for the objects that the filter's selectors leave out, and whose
    /// deletion waits for this finalizer. The server cannot select those, so it sends all.
    pub fn watch_strays(
        &self,
        resource: Arc<Resource>,
        filter: Filter,
        finalizer: String,
        report: impl Fn(Sighting) + Send + Sync + 'static,
    ) -> Resources {
        let all = Filter {
            namespace: filter.namespace.clone(),
            ..Filter::default()
        };
        let is_stray = move |object: &Raw| {
            let going = object.is_terminating().then(|| object.compact());
            going.is_some_and(|object| object.has_finalizer(&finalizer) && !filter.selects(&object))
        };
        let (cache, _watch) = self.cache(resource.kind.clone(), all, is_stray, report);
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
        report: impl Fn(Sighting) + Send + Sync + 'static,
    ) -> Task {
        self.cache(
            kind,
            Filter {
                metadata_only: true,
                ..filter
            },
            |_| true,
            report,
        )
        .1
    }

    fn cache(
        &self,
        kind: Kind,
        filter: Filter,
        is_wanted: impl Fn(&Raw) -> bool + Send + 'static,
        report: impl Fn(Sighting) + Send + Sync + 'static,
    ) -> (Arc<Cache>, Task) {
        let cache = Arc::new(Cache::default());
        let (filled, report, mut is_first_list) = (cache.clone(), Arc::new(report), true);
        let watch = self.0.watches.start(kind, filter, move |news| {
            let news = match news {
                News::Listed(object) if !is_wanted(&object) => return,
                News::Changed(object) if !is_wanted(&object) => News::Deleted(object),
                wanted => wanted,
            };
            let announce = filled.readiness.after(&news);
            let was_first_list = is_first_list;
            is_first_list &= !matches!(news, News::Synced | News::Unavailable(Error::NotServed(_)));
            let (is_deletion, mut seen) = (matches!(news, News::Deleted(_)), None);
            let deltas = filled
                .store
                .lock()
                .observe(news, |object, _| Child::new(seen.insert(object.compact())));
            for Delta { old, new, version } in deltas {
                let sighting: fn(&Value) -> Sighting = match (&old, &new) {
                    (_, None) if is_deletion => |object| Sighting::Deleted(object),
                    (_, None) => |object| Sighting::Missing(object),
                    (Some(_), _) => |object| Sighting::Updated(object),
                    (None, _) if was_first_list => |object| Sighting::Found(object),
                    (None, _) => |object| Sighting::Created(object),
                };
                let (report, Some(packed)) = (report.clone(), new.or(old)) else {
                    continue;
                };
                let object = seen.take().unwrap_or_else(|| packed.unpack());
                filled
                    .echoes
                    .filter(&packed.id, version, move || report(sighting(&object)));
            }
            announce();
        });
        (cache, watch)
    }

    /// Raises an Event on a CR. A failure is only logged: no reconcile depends on it.
    pub async fn raise(&self, about: &Value, event: &Event) {
        let now = format!("{:.0}", jiff::Timestamp::now());
        let stem: String = about.name().chars().take(200).collect();
        let object = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {
                "name": format!("{}.{:016x}", stem.trim_end_matches(['.', '-']), rand::random::<u64>()),
                "namespace": about.namespace().unwrap_or("default"),
            },
            "involvedObject": {
                "apiVersion": about["apiVersion"], "kind": about["kind"], "name": about.name(),
                "namespace": about.namespace(), "uid": about.uid(),
            },
            "type": if event.warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "message": crate::status::clip(&event.message),
            "source": {"component": "konsort"},
            "reportingComponent": "konsort",
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        if let Err(error) = self
            .api()
            .create(&Resource::builtin("Event"), &object)
            .await
        {
            tracing::debug!(%error, "an Event was lost");
        }
    }
}

impl Resources {
    /// Waits for the first full list, however long the kind stays out of reach.
    pub async fn synced(&self) {
        self.cache.readiness.synced().await;
    }

    /// Waits for the first full list, or for the news that there will be none.
    pub async fn listed(&self) -> Result<(), Error> {
        self.cache.readiness.wait().await
    }

    /// One CR.
    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<Value> {
        let packed = self
            .cache
            .store
            .lock()
            .get(&store::name(namespace, name))
            .cloned();
        packed.map(|packed| packed.unpack())
    }

    /// Every CR, sorted by namespace and name.
    pub fn all(&self) -> Vec<Arc<Child>> {
        let mut all: Vec<_> = self.cache.store.lock().items().cloned().collect();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        all
    }

    /// Writes to a CR, and gives it as it is now.
    pub async fn patch(&self, id: &ObjectId, patch: Patch<'_>) -> Result<Value, Error> {
        let mut object = Value::Null;
        let write = async {
            let answer = self.api.patch_raw(&self.resource, id, patch).await?;
            object = answer.compact();
            self.cache
                .store
                .lock()
                .wrote(&answer, |_, _| Child::new(&object));
            Ok(answer)
        };
        self.cache.echoes.during(id, write).await?;
        Ok(object)
    }
}
