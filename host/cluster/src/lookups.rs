//! Reads of objects that are not children.
//!
//! An answer is kept for as long as some CR's last reconcile used it. A watch on its kind's metadata,
//! which stores nothing, drops the answer and requeues those CRs when the object changes. So memory
//! follows what is read, and not the size of the cluster.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use konsort_domain::{Child, Index, Kind, Labels, Manifest, ObjectId};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    Cluster, Wake, Waker,
    error::Error,
    filter::Filter,
    indexes::{Indexes, Search, Subscription},
    raw::compact,
    sync::{Availability, SyncState},
    watch::{Task, WatchEvent, Watches},
};

type Answer = Vec<Arc<Value>>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Query {
    kind: Kind,
    namespace: Option<String>,
    /// One name, or else all that have the labels.
    name: Option<String>,
    labels: Labels,
}

#[derive(Default)]
struct Slot {
    answer: Option<Answer>,
    /// Counts changes, so that an answer that was overtaken on its way is not kept.
    changes: u64,
    readers: HashSet<ObjectId>,
}

impl Slot {
    /// Drops the answer, and adds its readers to those that must run again.
    fn invalidate(&mut self, readers: &mut Vec<ObjectId>) {
        self.answer = None;
        self.changes += 1;
        readers.extend(self.readers.iter().cloned());
    }

    /// An answer that is still on its way may have any object.
    fn may_hold(&self, object: &Value) -> bool {
        self.answer
            .as_ref()
            .is_none_or(|answer| answer.iter().any(|known| known.uid() == object.uid()))
    }
}

#[derive(Default)]
struct State {
    watches: HashMap<Kind, (SyncState, Task)>,
    gets: HashMap<Query, Slot>,
    lists: HashMap<Query, Slot>,
    by_reader: HashMap<ObjectId, HashSet<Query>>,
}

impl State {
    fn slots(&mut self, query: &Query) -> &mut HashMap<Query, Slot> {
        if query.name.is_some() {
            &mut self.gets
        } else {
            &mut self.lists
        }
    }

    /// Drops the answers that this event may have changed, and gives their readers.
    fn invalidate(&mut self, kind: &Kind, event: &WatchEvent) -> Vec<ObjectId> {
        match event {
            WatchEvent::Changed(object) | WatchEvent::Deleted(object) => {
                self.invalidate_object(kind, &object.compact())
            }
            // Anything may have happened in the gap before a new list.
            WatchEvent::Synced => self.invalidate_kind(kind),
            WatchEvent::Listing
            | WatchEvent::Listed(_)
            | WatchEvent::Unavailable(_)
            | WatchEvent::Failing(_) => Vec::new(),
        }
    }

    fn invalidate_object(&mut self, kind: &Kind, object: &Value) -> Vec<ObjectId> {
        let get = Query {
            kind: kind.clone(),
            namespace: object.namespace().map(Into::into),
            name: Some(object.name().into()),
            labels: Labels::new(),
        };
        let mut readers = Vec::new();
        for (list, slot) in &mut self.lists {
            if list.kind != *kind || list.namespace.is_some() && list.namespace != get.namespace {
                continue;
            }
            let matches = list
                .labels
                .iter()
                .all(|(key, value)| object.label(key) == Some(value));
            if matches || slot.may_hold(object) {
                slot.invalidate(&mut readers);
            }
        }
        if let Some(slot) = self.gets.get_mut(&get) {
            slot.invalidate(&mut readers);
        }
        readers
    }

    fn invalidate_kind(&mut self, kind: &Kind) -> Vec<ObjectId> {
        let mut readers = Vec::new();
        for (query, slot) in self.gets.iter_mut().chain(&mut self.lists) {
            if query.kind == *kind {
                slot.invalidate(&mut readers);
            }
        }
        readers
    }
}

pub(crate) struct Lookups {
    watches: Arc<Watches>,
    waker: Waker,
    state: Mutex<State>,
}

impl Lookups {
    pub fn new(watches: Arc<Watches>, waker: Waker) -> Arc<Self> {
        Arc::new(Self {
            watches,
            waker,
            state: Mutex::default(),
        })
    }

    /// Starts the watch of a kind, unless it runs already.
    fn watch(self: &Arc<Self>, kind: &Kind) -> SyncState {
        let mut state = self.state.lock();
        let (sync, _task) = state
            .watches
            .entry(kind.clone())
            .or_insert_with(|| self.start_watch(kind.clone()));
        sync.clone()
    }

    fn start_watch(self: &Arc<Self>, kind: Kind) -> (SyncState, Task) {
        let sync = SyncState::default();
        let progress = sync.clone();
        let lookups = Arc::downgrade(self);
        let filter = Filter {
            metadata_only: true,
            ..Filter::default()
        };
        let watch = self.watches.start(kind.clone(), filter, move |event| {
            let Some(lookups) = lookups.upgrade() else {
                return;
            };
            let readers = lookups.state.lock().invalidate(&kind, &event);
            progress.update(Availability::after(&event));
            for reader in &readers {
                (lookups.waker)(reader, Wake::Read);
            }
        });
        (sync, watch)
    }

    /// Keeps only these of a reader's queries.
    fn retain(&self, reader: &ObjectId, used: &HashSet<Query>) {
        let mut state = self.state.lock();
        let Some(mut known) = state.by_reader.remove(reader) else {
            return;
        };
        for query in known.extract_if(|query| !used.contains(query)) {
            let slots = state.slots(&query);
            let Some(slot) = slots.get_mut(&query) else {
                continue;
            };
            slot.readers.remove(reader);
            if slot.readers.is_empty() {
                slots.remove(&query);
            }
        }
        if !known.is_empty() {
            state.by_reader.insert(reader.clone(), known);
        }
    }
}

/// The reads of one reconcile.
pub struct Reads {
    lookups: Arc<Lookups>,
    /// The CR to requeue. A shadow run has none, and its reads leave no trace.
    reader: Option<ObjectId>,
    used: Mutex<HashSet<Query>>,
    indexes: Arc<Indexes>,
    subscribed: Mutex<HashSet<Subscription>>,
}

impl Cluster {
    /// Starts the reads of one reconcile of `reader`. With none, they go straight to the server.
    pub fn reads(&self, reader: Option<ObjectId>) -> Reads {
        Reads {
            lookups: self.lookups.clone(),
            reader,
            used: Mutex::default(),
            indexes: self.indexes.clone(),
            subscribed: Mutex::default(),
        }
    }

    /// Drops what was kept for a CR that has gone.
    pub fn forget_reads(&self, reader: &ObjectId) {
        self.lookups.retain(reader, &HashSet::new());
        self.indexes.retain(reader, &HashSet::new());
    }
}

impl Reads {
    /// One object. A kind that is not served has none.
    pub async fn get(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<Arc<Value>>, Error> {
        let query = self.query(kind, namespace, Some(name), Labels::new()).await;
        Ok(self.read(query).await?.pop())
    }

    /// The objects that have all of `labels`.
    pub async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &Labels,
    ) -> Result<Answer, Error> {
        let query = self.query(kind, namespace, None, labels.clone()).await;
        self.read(query).await
    }

    /// The objects that have all of `keys` in an index, as of the resource version `not_before` or later.
    ///
    /// Where the kind cannot be cached, this lists it.
    pub async fn find(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        index: &Index,
        keys: &[String],
        not_before: u64,
    ) -> Result<Vec<Arc<Child>>, Error> {
        let query = self.query(kind, namespace, None, Labels::new()).await;
        let search = Search {
            kind,
            namespace: query.namespace.as_deref(),
            index,
            keys,
        };
        if self.is_in_scope(&query)
            && self.indexes.sync(kind, not_before).await
            && let Some((found, subscription)) = self.indexes.find(&search, self.reader.as_ref())
        {
            self.subscribed.lock().insert(subscription);
            return Ok(found);
        }
        Ok(index.search(&self.read(query).await?, keys))
    }

    /// Like [`list`](Self::list), but it asks nothing unless the answer can be kept and followed.
    pub(crate) async fn list_if_watched(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: Labels,
    ) -> Result<Answer, Error> {
        let query = self.query(kind, namespace, None, labels).await;
        if self.is_watched(&query).await {
            self.read(query).await
        } else {
            Ok(Vec::new())
        }
    }

    /// An object, if it is known to exist without asking.
    pub(crate) async fn known(&self, kind: &Kind, id: &ObjectId) -> Option<Arc<Value>> {
        let query = self
            .query(kind, id.namespace.as_deref(), Some(&id.name), Labels::new())
            .await;
        let state = self.lookups.state.lock();
        state.gets.get(&query)?.answer.as_ref()?.first().cloned()
    }

    /// Stops following what earlier reconciles read, and this one did not.
    pub fn finish(&self) {
        if let Some(reader) = &self.reader {
            self.lookups.retain(reader, &self.used.lock());
            self.indexes.retain(reader, &self.subscribed.lock());
        }
    }

    async fn query(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        name: Option<&str>,
        labels: Labels,
    ) -> Query {
        let watches = &self.lookups.watches;
        let namespace = match watches.discovery.resolve(kind).await {
            Ok(resource) if !resource.namespaced => None,
            _ => namespace.or(watches.settings.namespace.as_deref()),
        };
        Query {
            kind: kind.clone(),
            namespace: namespace.map(Into::into),
            name: name.map(Into::into),
            labels,
        }
    }

    /// Whether a change of the answer would be noticed, so that it can be kept.
    async fn is_watched(&self, query: &Query) -> bool {
        self.lookups.watch(&query.kind).wait().await.is_ok() && self.is_in_scope(query)
    }

    fn is_in_scope(&self, query: &Query) -> bool {
        let scope = &self.lookups.watches.settings.namespace;
        scope.is_none() || query.namespace.is_none() || query.namespace == *scope
    }

    async fn read(&self, query: Query) -> Result<Answer, Error> {
        let Some(reader) = &self.reader else {
            return self.fetch(&query).await;
        };
        let is_watched = self.is_watched(&query).await;
        self.used.lock().insert(query.clone());

        let changes_before = {
            let mut state = self.lookups.state.lock();
            state
                .by_reader
                .entry(reader.clone())
                .or_default()
                .insert(query.clone());
            let slot = state.slots(&query).entry(query.clone()).or_default();
            slot.readers.insert(reader.clone());
            if is_watched && let Some(answer) = &slot.answer {
                return Ok(answer.clone());
            }
            slot.changes
        };

        let answer = self.fetch(&query).await?;
        let mut state = self.lookups.state.lock();
        if is_watched
            && let Some(slot) = state.slots(&query).get_mut(&query)
            && slot.changes == changes_before
        {
            slot.answer = Some(answer.clone());
        }
        Ok(answer)
    }

    async fn fetch(&self, query: &Query) -> Result<Answer, Error> {
        let watches = &self.lookups.watches;
        let resource = match watches.discovery.resolve(&query.kind).await {
            Err(Error::NotServed(_)) => return Ok(Vec::new()),
            resolved => resolved?,
        };

        let namespace = query.namespace.as_deref();
        let mut objects = match &query.name {
            Some(name) if name.is_empty() => Vec::new(),
            Some(name) => Vec::from_iter(
                watches
                    .api
                    .get(&resource, &resource.id(namespace, name))
                    .await?,
            ),
            None => {
                watches
                    .api
                    .list(&resource, namespace, &query.labels)
                    .await?
            }
        };
        for object in &mut objects {
            compact(object);
        }
        Ok(objects.into_iter().map(Arc::new).collect())
    }
}
