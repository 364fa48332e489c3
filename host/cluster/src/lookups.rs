//! Reads of objects that are not children.
//!
//! An answer is kept for as long as some CR's last reconcile used it. A watch on its kind's metadata,
//! which stores nothing, drops the answer and requeues those CRs when the object changes. So memory
//! follows what is read, and not the size of the cluster.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use konsort_domain::{Kind, Labels, Manifest, ObjectId};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    Cluster, Error, Filter, Task, Wake, Waker,
    raw::compact,
    watch::{News, Readiness, Watches},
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

#[derive(Default)]
struct State {
    watches: HashMap<Kind, (Readiness, Task)>,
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

    /// Drops the answers that this news may have changed, and gives their readers.
    fn invalidate(&mut self, kind: &Kind, news: &News) -> Vec<ObjectId> {
        let touched: Vec<&mut Slot> = match news {
            News::Changed(object) | News::Deleted(object) => {
                let object = object.compact();
                let get = Query {
                    kind: kind.clone(),
                    namespace: object.namespace().map(Into::into),
                    name: Some(object.name().into()),
                    labels: Labels::new(),
                };
                let is_listed = |query: &Query, slot: &Slot| {
                    let matches = query
                        .labels
                        .iter()
                        .all(|(key, value)| object.label(key) == Some(value));
                    let did_match = slot.answer.as_ref().is_none_or(|answer| {
                        answer.iter().any(|known| known.uid() == object.uid())
                    });
                    query.kind == *kind
                        && (query.namespace.is_none() || query.namespace == get.namespace)
                        && (matches || did_match)
                };
                let lists = self
                    .lists
                    .iter_mut()
                    .filter(|(query, slot)| is_listed(query, slot))
                    .map(|(_, slot)| slot);
                lists.chain(self.gets.get_mut(&get)).collect()
            }
            // Anything may have happened in the gap before a new list.
            News::Synced => self
                .gets
                .iter_mut()
                .chain(&mut self.lists)
                .filter(|(query, _)| query.kind == *kind)
                .map(|(_, slot)| slot)
                .collect(),
            _ => Vec::new(),
        };
        let drop_answer = |slot: &mut Slot| {
            (slot.answer, slot.changes) = (None, slot.changes + 1);
            slot.readers.iter().cloned().collect::<Vec<_>>()
        };
        touched.into_iter().flat_map(drop_answer).collect()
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

    fn watch(self: &Arc<Self>, kind: &Kind) -> Readiness {
        let start = || {
            let readiness = Readiness::default();
            let (lookups, progress, watched) =
                (Arc::downgrade(self), readiness.clone(), kind.clone());
            let watch = self.watches.start(
                kind.clone(),
                Filter {
                    metadata_only: true,
                    ..Filter::default()
                },
                move |news| {
                    let Some(lookups) = lookups.upgrade() else {
                        return;
                    };
                    let readers = lookups.state.lock().invalidate(&watched, &news);
                    progress.after(&news)();
                    readers
                        .iter()
                        .for_each(|reader| (lookups.waker)(reader, Wake::Read));
                },
            );
            (readiness, watch)
        };
        self.state
            .lock()
            .watches
            .entry(kind.clone())
            .or_insert_with(start)
            .0
            .clone()
    }

    /// Keeps only these of a reader's queries.
    fn retain(&self, reader: &ObjectId, used: &HashSet<Query>) {
        let mut state = self.state.lock();
        let Some(mut known) = state.by_reader.remove(reader) else {
            return;
        };
        for query in known.extract_if(|query| !used.contains(query)) {
            let slots = state.slots(&query);
            if slots
                .get_mut(&query)
                .is_some_and(|slot| slot.readers.remove(reader) && slot.readers.is_empty())
            {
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
    /// The CR to requeue. A trial run has none, and its reads leave no trace.
    reader: Option<ObjectId>,
    used: Mutex<HashSet<Query>>,
}

impl Cluster {
    /// Starts the reads of one reconcile of `reader`. With none, they go straight to the server.
    pub fn reads(&self, reader: Option<ObjectId>) -> Reads {
        Reads {
            lookups: self.0.lookups.clone(),
            reader,
            used: Mutex::default(),
        }
    }

    /// Drops what was kept for a CR that has gone.
    pub fn forget_reads(&self, reader: &ObjectId) {
        self.0.lookups.retain(reader, &HashSet::new());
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
        Ok(self
            .read(self.query(kind, namespace, Some(name), Labels::new()).await)
            .await?
            .pop())
    }

    /// The objects that have all of `labels`.
    pub async fn list(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        labels: &Labels,
    ) -> Result<Answer, Error> {
        self.read(self.query(kind, namespace, None, labels.clone()).await)
            .await
    }

    /// An object, if it is known to exist without asking.
    pub(crate) async fn known(&self, kind: &Kind, id: &ObjectId) -> Option<Arc<Value>> {
        let query = self
            .query(kind, id.namespace.as_deref(), Some(&id.name), Labels::new())
            .await;
        self.lookups
            .state
            .lock()
            .gets
            .get(&query)?
            .answer
            .as_ref()?
            .first()
            .cloned()
    }

    /// Stops following what earlier reconciles read, and this one did not.
    pub fn finish(&self) {
        self.reader
            .iter()
            .for_each(|reader| self.lookups.retain(reader, &self.used.lock()));
    }

    async fn query(
        &self,
        kind: &Kind,
        namespace: Option<&str>,
        name: Option<&str>,
        labels: Labels,
    ) -> Query {
        let watches = &self.lookups.watches;
        let is_namespaced = watches
            .discovery
            .resolve(kind)
            .await
            .map_or(true, |resource| resource.namespaced);
        let namespace = namespace
            .or(watches.settings.namespace.as_deref())
            .filter(|_| is_namespaced);
        Query {
            kind: kind.clone(),
            namespace: namespace.map(Into::into),
            name: name.map(Into::into),
            labels,
        }
    }

    async fn read(&self, query: Query) -> Result<Answer, Error> {
        let Some(reader) = &self.reader else {
            return self.fetch(&query).await;
        };
        let scope = &self.lookups.watches.settings.namespace;
        let is_in_scope = scope.is_none() || query.namespace.is_none() || query.namespace == *scope;
        let is_watched = self.lookups.watch(&query.kind).wait().await.is_ok() && is_in_scope;
        self.used.lock().insert(query.clone());
        let changes = {
            let mut state = self.lookups.state.lock();
            state
                .by_reader
                .entry(reader.clone())
                .or_default()
                .insert(query.clone());
            let slot = state.slots(&query).entry(query.clone()).or_default();
            slot.readers.insert(reader.clone());
            if let Some(answer) = slot.answer.as_ref().filter(|_| is_watched) {
                return Ok(answer.clone());
            }
            slot.changes
        };
        let answer = self.fetch(&query).await?;
        if let Some(slot) = self
            .lookups
            .state
            .lock()
            .slots(&query)
            .get_mut(&query)
            .filter(|slot| is_watched && slot.changes == changes)
        {
            slot.answer = Some(answer.clone());
        }
        Ok(answer)
    }

    async fn fetch(&self, query: &Query) -> Result<Answer, Error> {
        let (watches, namespace) = (&self.lookups.watches, query.namespace.as_deref());
        let resource = match watches.discovery.resolve(&query.kind).await {
            Err(Error::NotServed(_)) => return Ok(Vec::new()),
            resolved => resolved?,
        };
        let objects = match &query.name {
            Some(name) if name.is_empty() => Vec::new(),
            Some(name) => watches
                .api
                .get(&resource, &resource.id(namespace, name))
                .await?
                .into_iter()
                .collect(),
            None => {
                watches
                    .api
                    .list(&resource, namespace, &query.labels)
                    .await?
            }
        };
        let pack = |mut object| {
            compact(&mut object);
            Arc::new(object)
        };
        Ok(objects.into_iter().map(pack).collect())
    }
}
