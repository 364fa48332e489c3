//! One shared watch per child kind, filtered by the Katalog's label, and indexed by owner.

use std::{collections::HashMap, sync::Arc};

use konsort_apply::Lifetime;
use konsort_domain::{Kind, ObjectId, marks};
use parking_lot::Mutex;

use crate::{
    Wake, Waker,
    cached_child::CachedChild,
    error::{Error, WriteError},
    filter::Filter,
    pending_writes::PendingWrites,
    raw::{self, Raw},
    scope::Scoping,
    store::{Delta, Store},
    sync::{Availability, SyncState},
    watch::{Task, WatchEvent, Watches},
};

pub(crate) struct Children {
    watches: Arc<Watches>,
    filter: Filter,
    waker: Waker,
    state: Mutex<State>,
    pending: PendingWrites,
}

/// How a child was written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Written {
    /// By an apply, after which it is as planned by definition.
    Applied,
    Otherwise,
}

/// Whether children of one kind are left to prune.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leftovers {
    /// There are none.
    None,
    /// There are some, or they have not been listed yet.
    Some,
    /// The host may not list them.
    Forbidden,
}

#[derive(Default)]
struct State {
    /// There are few, and a kind is looked up by borrowed parts.
    kinds: Vec<Watched>,
    by_owner: HashMap<Box<str>, Vec<Arc<CachedChild>>>,
}

struct Watched {
    kind: Kind,
    store: Store<CachedChild>,
    sync: SyncState,
    _watch: Task,
}

impl State {
    fn store(&mut self, group: &str, kind: &str) -> Option<&mut Store<CachedChild>> {
        self.kinds
            .iter_mut()
            .find(|watched| watched.kind.kind == kind && watched.kind.group() == group)
            .map(|watched| &mut watched.store)
    }

    fn reindex(&mut self, delta: &Delta<CachedChild>) {
        if let Some(old) = &delta.old
            && let Some(owner) = &old.owner
            && let Some(siblings) = self.by_owner.get_mut(owner)
        {
            siblings.retain(|sibling| !Arc::ptr_eq(sibling, old));
            if siblings.is_empty() {
                self.by_owner.remove(owner);
            }
        }
        if let Some(new) = &delta.new
            && let Some(owner) = &new.owner
        {
            self.by_owner
                .entry(owner.clone())
                .or_default()
                .push(new.clone());
        }
    }
}

impl Children {
    pub fn new(watches: Arc<Watches>, katalog_label: &str, waker: Waker) -> Arc<Self> {
        let filter = Filter {
            labels: [(marks::KATALOG.into(), katalog_label.into())].into(),
            ..Filter::default()
        };
        Arc::new(Self {
            watches,
            filter,
            waker,
            state: Mutex::default(),
            pending: PendingWrites::default(),
        })
    }

    /// Starts the watch of a kind, unless it runs already.
    pub fn watch(self: &Arc<Self>, kind: &Kind) -> SyncState {
        let mut state = self.state.lock();
        // A version that is not served gives way to another.
        state.kinds.retain(|old| {
            !old.kind.same_kind(kind) || old.kind == *kind || !old.sync.is_not_served()
        });
        if let Some(watched) = state
            .kinds
            .iter()
            .find(|watched| watched.kind.same_kind(kind))
        {
            return watched.sync.clone();
        }

        let sync = SyncState::default();
        state.kinds.push(Watched {
            kind: kind.clone(),
            store: Store::default(),
            sync: sync.clone(),
            _watch: self.start_watch(kind.clone(), sync.clone()),
        });
        sync
    }

    fn start_watch(self: &Arc<Self>, kind: Kind, sync: SyncState) -> Task {
        let children = Arc::downgrade(self);
        let mut is_first_list = true;
        self.watches.start_scoped(
            kind.clone(),
            self.filter.clone(),
            Scoping::Narrowed,
            move |event: WatchEvent| {
                let Some(children) = children.upgrade() else {
                    return;
                };
                let availability = Availability::after(&event);
                let _observing = children.pending.observe();
                let deltas = children.update(kind.group(), &kind.kind, |store| {
                    store.observe(event, CachedChild::new)
                });

                // Every CR is reconciled after the first list in any case, and in a better order.
                if !is_first_list {
                    for delta in &deltas {
                        children.announce(delta);
                    }
                }
                is_first_list &= availability.is_none();
                sync.update(availability);
            },
        )
    }

    fn update(
        &self,
        group: &str,
        kind: &str,
        change: impl FnOnce(&mut Store<CachedChild>) -> Vec<Delta<CachedChild>>,
    ) -> Vec<Delta<CachedChild>> {
        let mut state = self.state.lock();
        let deltas = state.store(group, kind).map(change).unwrap_or_default();
        for delta in &deltas {
            state.reindex(delta);
        }
        deltas
    }

    /// Wakes a child's owner, and the one that it had before.
    fn announce(&self, delta: &Delta<CachedChild>) {
        let former = delta
            .old
            .iter()
            .filter(|old| delta.new.as_ref().is_none_or(|new| new.owner != old.owner));
        for child in former.chain(&delta.new) {
            if let Some(owner) = child.owner_id() {
                let waker = self.waker.clone();
                self.pending.filter(child.id(), delta.version, move || {
                    waker(&owner, Wake::Child)
                });
            }
        }
    }

    /// Why the cache of a kind that matters may be untrue.
    pub fn staleness(&self, matters: impl Fn(&Kind) -> bool) -> Option<Error> {
        let state = self.state.lock();
        state
            .kinds
            .iter()
            .find_map(|watched| watched.sync.staleness().filter(|_| matters(&watched.kind)))
    }

    pub fn leftovers(&self, kind: &Kind, owners: &Kind) -> Leftovers {
        let state = self.state.lock();
        let Some(watched) = state
            .kinds
            .iter()
            .find(|watched| watched.kind.same_kind(kind))
        else {
            return Leftovers::Some;
        };
        let is_left = |child: &Arc<CachedChild>| {
            child.lifetime == Lifetime::Plan
                && child
                    .owner_id()
                    .is_some_and(|owner| owner.is(owners.group(), &owners.kind))
        };
        match watched.sync.error() {
            Some(Error::NotServed(_)) => Leftovers::None,
            _ if watched.sync.has_synced() && !watched.store.items().any(is_left) => {
                Leftovers::None
            }
            Some(error) if error.code() == Some(403) => Leftovers::Forbidden,
            _ => Leftovers::Some,
        }
    }

    pub fn wake_owner(&self, child: &CachedChild) {
        if let Some(owner) = child.owner_id() {
            (self.waker)(&owner, Wake::Child);
        }
    }

    pub fn get(&self, id: &ObjectId) -> Option<Arc<CachedChild>> {
        let name = raw::name(id.namespace.as_deref(), &id.name);
        self.state
            .lock()
            .store(&id.group, &id.kind)?
            .get(&name)
            .cloned()
    }

    /// A CR's children, oldest first.
    pub fn of(&self, owner_mark: &str) -> Vec<Arc<CachedChild>> {
        let mut children = self
            .state
            .lock()
            .by_owner
            .get(owner_mark)
            .cloned()
            .unwrap_or_default();
        children.sort_by(|a, b| (&a.created, a.id()).cmp(&(&b.created, b.id())));
        children
    }

    pub fn any(&self, matches: impl Fn(&CachedChild) -> bool) -> bool {
        self.state
            .lock()
            .by_owner
            .values()
            .flatten()
            .any(|child| matches(child))
    }

    /// The kinds that are watched.
    pub fn kinds(&self) -> Vec<Kind> {
        let state = self.state.lock();
        let kinds = state.kinds.iter().map(|watched| watched.kind.clone());
        kinds.collect()
    }

    /// Runs a write, and caches its answer.
    pub async fn write(
        &self,
        id: &ObjectId,
        written: Written,
        request: impl Future<Output = Result<Raw, WriteError>>,
    ) -> Result<(), WriteError> {
        let write = async {
            let answer = request.await?;
            self.wrote(id, &answer, written);
            Ok(answer)
        };
        self.pending.during(id, write).await?;
        Ok(())
    }

    /// Takes the answer to a write.
    pub fn wrote(&self, id: &ObjectId, answer: &Raw, written: Written) {
        self.update(&id.group, &id.kind, |store| {
            let delta = store.wrote(answer, CachedChild::new);
            if written == Written::Applied
                && let Some(child) = store.made_of(answer)
            {
                child.ownership.set_intact();
            }
            Vec::from_iter(delta)
        });
    }

    pub fn deleted(&self, child: &CachedChild) {
        let id = child.id();
        let name = raw::name(id.namespace.as_deref(), &id.name);
        self.update(&id.group, &id.kind, |store| {
            Vec::from_iter(store.deleted(&name, |cached| cached.uid == child.uid))
        });
    }
}
