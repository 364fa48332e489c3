//! One shared watch per child kind, filtered by the Katalog's label, and indexed by owner.

use std::{collections::HashMap, sync::Arc};

use konsort_domain::{Child, Kind, ObjectId, marks};
use parking_lot::Mutex;

use crate::{
    Cluster, Error, Filter, Task, Wake, Waker,
    echoes::Echoes,
    raw::Raw,
    record::Record,
    store::{self, Delta, Store},
    watch::{Readiness, Watches},
};

pub(crate) struct Children {
    watches: Arc<Watches>,
    filter: Filter,
    waker: Waker,
    state: Mutex<State>,
    echoes: Echoes,
}

#[derive(Default)]
struct State {
    /// There are few, and a kind is looked up by borrowed parts.
    kinds: Vec<Watched>,
    by_owner: HashMap<Box<str>, Vec<Arc<Record>>>,
}

struct Watched {
    kind: Kind,
    store: Store<Record>,
    readiness: Readiness,
    _watch: Task,
}

impl State {
    fn store(&mut self, group: &str, kind: &str) -> Option<&mut Store<Record>> {
        self.kinds
            .iter_mut()
            .find(|watched| watched.kind.kind == kind && watched.kind.group() == group)
            .map(|watched| &mut watched.store)
    }

    fn reindex(&mut self, delta: &Delta<Record>) {
        if let Some((old, owner)) = delta
            .old
            .as_ref()
            .and_then(|old| Some((old, old.owner.as_ref()?)))
            && let Some(siblings) = self.by_owner.get_mut(owner)
        {
            siblings.retain(|sibling| !Arc::ptr_eq(sibling, old));
            if siblings.is_empty() {
                self.by_owner.remove(owner);
            }
        }
        if let Some((new, owner)) = delta
            .new
            .as_ref()
            .and_then(|new| Some((new, new.owner.clone()?)))
        {
            self.by_owner.entry(owner).or_default().push(new.clone());
        }
    }
}

impl Children {
    pub fn new(watches: Arc<Watches>, katalog: &str, waker: Waker) -> Arc<Self> {
        let filter = Filter {
            labels: [(marks::KATALOG.into(), katalog.into())].into(),
            ..Filter::default()
        };
        Arc::new(Self {
            watches,
            filter,
            waker,
            state: Mutex::default(),
            echoes: Echoes::default(),
        })
    }

    /// Starts the watch of a kind, unless it runs already.
    pub fn watch(self: &Arc<Self>, kind: &Kind) -> Readiness {
        let mut state = self.state.lock();
        // A version that is not served gives way to another.
        state.kinds.retain(|old| {
            !old.kind.same_kind(kind) || old.kind == *kind || !old.readiness.is_not_served()
        });
        if let Some(watched) = state
            .kinds
            .iter()
            .find(|watched| watched.kind.same_kind(kind))
        {
            return watched.readiness.clone();
        }
        let readiness = Readiness::default();
        let (children, progress, watched, mut is_first_list) =
            (Arc::downgrade(self), readiness.clone(), kind.clone(), true);
        let watch = self
            .watches
            .start(kind.clone(), self.filter.clone(), move |news| {
                let Some(children) = children.upgrade() else {
                    return;
                };
                let announce = progress.after(&news);
                // Every CR is reconciled after the first list in any case, and in a better order.
                let wakes = !is_first_list;
                is_first_list &= !matches!(
                    news,
                    crate::watch::News::Synced | crate::watch::News::Unavailable(_)
                );
                let deltas = children.update(watched.group(), &watched.kind, |store| {
                    store.observe(news, Record::new)
                });
                if wakes {
                    deltas.iter().for_each(|delta| children.announce(delta));
                }
                announce();
            });
        state.kinds.push(Watched {
            kind: kind.clone(),
            store: Store::default(),
            readiness: readiness.clone(),
            _watch: watch,
        });
        readiness
    }

    fn update(
        &self,
        group: &str,
        kind: &str,
        change: impl FnOnce(&mut Store<Record>) -> Vec<Delta<Record>>,
    ) -> Vec<Delta<Record>> {
        let mut state = self.state.lock();
        let deltas = state.store(group, kind).map(change).unwrap_or_default();
        deltas.iter().for_each(|delta| state.reindex(delta));
        deltas
    }

    /// Wakes a child's owner, and the one that it had before.
    fn announce(&self, delta: &Delta<Record>) {
        let former = delta
            .old
            .iter()
            .filter(|old| delta.new.as_ref().is_none_or(|new| new.owner != old.owner));
        for record in former.chain(&delta.new) {
            let (waker, Some(owner)) = (self.waker.clone(), record.owner_id()) else {
                continue;
            };
            self.echoes.filter(record.id(), delta.version, move || {
                waker(&owner, Wake::Child)
            });
        }
    }

    pub fn wake_owner(&self, record: &Record) {
        record
            .owner_id()
            .inspect(|owner| (self.waker)(owner, Wake::Child));
    }

    pub fn get(&self, id: &ObjectId) -> Option<Arc<Record>> {
        self.state
            .lock()
            .store(&id.group, &id.kind)?
            .get(&store::name(id.namespace.as_deref(), &id.name))
            .cloned()
    }

    /// A CR's children, oldest first.
    pub fn of(&self, owner_mark: &str) -> Vec<Arc<Record>> {
        let mut records = self
            .state
            .lock()
            .by_owner
            .get(owner_mark)
            .cloned()
            .unwrap_or_default();
        records.sort_by(|a, b| (&a.created, a.id()).cmp(&(&b.created, b.id())));
        records
    }

    pub fn any(&self, matches: impl Fn(&Record) -> bool) -> bool {
        self.state
            .lock()
            .by_owner
            .values()
            .flatten()
            .any(|record| matches(record))
    }

    /// Runs a write, and caches its answer. After an apply, the object is as planned by definition.
    pub async fn write(
        &self,
        id: &ObjectId,
        is_apply: bool,
        request: impl Future<Output = Result<Raw, Error>>,
    ) -> Result<(), Error> {
        let cached = async {
            request
                .await
                .inspect(|answer| self.wrote(id, answer, is_apply))
        };
        self.echoes.during(id, cached).await.map(drop)
    }

    /// Takes the answer to a write.
    pub fn wrote(&self, id: &ObjectId, answer: &Raw, is_apply: bool) {
        self.update(&id.group, &id.kind, |store| {
            let delta = store.wrote(answer, Record::new);
            store
                .made_of(answer)
                .filter(|_| is_apply)
                .inspect(|record| record.ownership.set_intact());
            delta.into_iter().collect()
        });
    }

    pub fn deleted(&self, record: &Record) {
        let (id, is_same) = (record.id(), |cached: &Record| cached.uid == record.uid);
        self.update(&id.group, &id.kind, |store| {
            store
                .deleted(&store::name(id.namespace.as_deref(), &id.name), is_same)
                .into_iter()
                .collect()
        });
    }
}

impl Cluster {
    /// Watches children of these kinds, and waits until each has been listed or found out of reach.
    pub async fn watch_children(&self, kinds: &[Kind]) {
        // A host that is confined to one namespace makes no other.
        let is_confined = self.0.watches.settings.namespace.is_some();
        let is_possible =
            |kind: &&Kind| !(is_confined && kind.kind == "Namespace" && kind.group().is_empty());
        let all: Vec<_> = kinds
            .iter()
            .filter(is_possible)
            .map(|kind| (kind, self.0.children.watch(kind)))
            .collect();
        if kinds.iter().any(crate::autoscalers::is_scalable) {
            self.0.autoscalers.synced().await;
        }
        for (kind, readiness) in all {
            // That may have been the watch of another version.
            if let Err(Error::NotServed(_)) = readiness.wait().await {
                let _ = self.0.children.watch(kind).wait().await;
            }
        }
    }

    /// A CR's children, oldest first.
    pub fn children(&self, owner: &ObjectId) -> Vec<Arc<Child>> {
        self.0
            .children
            .of(&owner.mark())
            .iter()
            .map(|record| record.child.clone())
            .collect()
    }

    /// Each of a CR's children, with what keeps it from being ready.
    pub fn children_readiness(&self, owner: &ObjectId) -> Vec<(ObjectId, Option<String>)> {
        let records = self.0.children.of(&owner.mark());
        records
            .iter()
            .map(|record| {
                (
                    record.id().clone(),
                    record.unready.as_deref().map(Into::into),
                )
            })
            .collect()
    }
}
