//! The cache of one kind of CR, and the writes to it.

use std::sync::Arc;

use konsort_domain::{Child, Event, Kind, Manifest, ObjectId};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    Api, Cluster, Error, Filter, Patch, Resource, Task,
    store::{self, Store},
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
    /// It has gone.
    Deleted(&'a Value),
}

/// The watched objects of one kind.
pub struct Resources {
    /// How they are served.
    pub resource: Arc<Resource>,
    api: Api,
    store: Arc<Mutex<Store<Child>>>,
    readiness: Readiness,
    _watch: Task,
}

impl Cluster {
    /// Caches the objects of a kind, and tells `report` of each change that is not our own.
    pub fn watch(
        &self,
        resource: Arc<Resource>,
        filter: Filter,
        report: impl Fn(Sighting) + Send + 'static,
    ) -> Resources {
        self.0.watches.discovery.forget(&resource.kind);
        let (store, readiness, _watch) = self.cache(resource.kind.clone(), filter, report);
        Resources { resource, api: self.api().clone(), store, readiness, _watch }
    }

    /// Tells `report` of the metadata of each object that changes. The kind need not be served yet.
    pub fn follow(&self, kind: Kind, filter: Filter, report: impl Fn(Sighting) + Send + 'static) -> Task {
        self.cache(kind, Filter { metadata_only: true, ..filter }, report).2
    }

    fn cache(
        &self,
        kind: Kind,
        filter: Filter,
        report: impl Fn(Sighting) + Send + 'static,
    ) -> (Arc<Mutex<Store<Child>>>, Readiness, Task) {
        let (store, readiness) = (Arc::new(Mutex::new(Store::default())), Readiness::default());
        let (cache, progress, mut is_first_list) = (store.clone(), readiness.clone(), true);
        let watch = self.0.watches.start(kind, filter, move |news| {
            let announce = progress.after(&news);
            let was_first_list = is_first_list;
            is_first_list &= !matches!(news, News::Synced | News::Unavailable(Error::NotServed(_)));
            let mut seen = Value::Null;
            let deltas = cache.lock().observe(news, |object, _| {
                seen = object.compact();
                Child::new(&seen)
            });
            for delta in deltas {
                match (delta.old, delta.new) {
                    (Some(old), None) => report(Sighting::Deleted(&old.unpack())),
                    (Some(_), _) => report(Sighting::Updated(&seen)),
                    (None, _) if was_first_list => report(Sighting::Found(&seen)),
                    (None, _) => report(Sighting::Created(&seen)),
                }
            }
            announce();
        });
        (store, readiness, watch)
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
        if let Err(error) = self.api().create(&Resource::builtin("Event"), &object).await {
            tracing::debug!(%error, "an Event was lost");
        }
    }
}

impl Resources {
    /// Waits for the first full list, however long the kind stays out of reach.
    pub async fn synced(&self) {
        self.readiness.synced().await;
    }

    /// Waits for the first full list, or for the news that there will be none.
    pub async fn listed(&self) -> Result<(), Error> {
        self.readiness.wait().await
    }

    /// One CR.
    pub fn get(&self, namespace: Option<&str>, name: &str) -> Option<Value> {
        let packed = self.store.lock().get(&store::name(namespace, name)).cloned();
        packed.map(|packed| packed.unpack())
    }

    /// Every CR, sorted by namespace and name.
    pub fn all(&self) -> Vec<Arc<Child>> {
        let mut all: Vec<_> = self.store.lock().items().cloned().collect();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        all
    }

    /// Writes to a CR, and gives it as it is now.
    pub async fn patch(&self, id: &ObjectId, patch: Patch<'_>) -> Result<Value, Error> {
        let answer = self.api.patch_raw(&self.resource, id, patch).await?;
        let object = answer.compact();
        self.store.lock().wrote(&answer, |_, _| Child::new(&object));
        Ok(object)
    }
}
