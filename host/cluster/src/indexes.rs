//! Caches of whole kinds, for reads that look for objects by a value.
//!
//! A kind is cached from the first such read on. A change requeues only the CRs that asked for one of its keys.

mod table;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use konsort_domain::{Child, Index, Kind, ObjectId};
use parking_lot::Mutex;
use tokio::sync::watch;

use self::table::{Key, Table};
use crate::{
    Wake, Waker,
    filter::Filter,
    store::Store,
    sync::{Availability, SyncState},
    watch::{Task, WatchEvent, Watches},
};

/// How long a read waits for the cache to reach a version that another watch has seen.
const MAX_LAG: Duration = Duration::from_secs(2);

/// One key of one index that a CR has asked for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Subscription {
    kind: Kind,
    index: String,
    key: Key,
}

/// What a read looks for.
pub(crate) struct Search<'a> {
    pub kind: &'a Kind,
    pub namespace: Option<&'a str>,
    pub index: &'a Index,
    pub keys: &'a [String],
}

struct Cached {
    store: Store<Child>,
    /// By the index's name.
    tables: HashMap<String, Table>,
    sync: SyncState,
    /// The highest resource version that the watch has reported.
    version: watch::Sender<u64>,
    _watch: Task,
}

#[derive(Default)]
struct State {
    kinds: HashMap<Kind, Cached>,
    by_reader: HashMap<ObjectId, HashSet<Subscription>>,
}

pub(crate) struct Indexes {
    watches: Arc<Watches>,
    waker: Waker,
    state: Mutex<State>,
}

impl Cached {
    /// Takes an event, and gives the readers that it bears on.
    fn observe(&mut self, event: WatchEvent) -> HashSet<ObjectId> {
        let availability = Availability::after(&event);
        let version = match &event {
            WatchEvent::Listing => 0,
            WatchEvent::Listed(object)
            | WatchEvent::Changed(object)
            | WatchEvent::Deleted(object) => object
                .version()
                .unwrap_or_default()
                .max(*self.version.borrow()),
            _ => *self.version.borrow(),
        };

        let mut readers = HashSet::new();
        for delta in self
            .store
            .observe(event, |object, _| Child::new(&object.compact()))
        {
            for table in self.tables.values_mut() {
                match (&delta.new, &delta.old) {
                    (Some(new), _) => table.insert(new, &mut readers),
                    (None, Some(old)) => table.remove(&old.id, &mut readers),
                    (None, None) => {}
                }
            }
        }
        self.version.send_replace(version);
        self.sync.update(availability);
        readers
    }
}

impl Indexes {
    pub fn new(watches: Arc<Watches>, waker: Waker) -> Arc<Self> {
        Arc::new(Self {
            watches,
            waker,
            state: Mutex::default(),
        })
    }

    /// Caches a kind, and says whether that cache can be trusted. It waits to have seen `version`, if it soon can.
    pub async fn sync(self: &Arc<Self>, kind: &Kind, version: u64) -> bool {
        let (sync, mut seen) = {
            let mut state = self.state.lock();
            let cached = state
                .kinds
                .entry(kind.clone())
                .or_insert_with(|| self.start(kind.clone()));
            (cached.sync.clone(), cached.version.subscribe())
        };
        sync.wait().await.is_ok()
            && tokio::time::timeout(MAX_LAG, seen.wait_for(|&seen| seen >= version))
                .await
                .is_ok()
    }

    fn start(self: &Arc<Self>, kind: Kind) -> Cached {
        let indexes = Arc::downgrade(self);
        let watch = self
            .watches
            .start(kind.clone(), Filter::default(), move |event| {
                let Some(indexes) = indexes.upgrade() else {
                    return;
                };
                let readers = indexes
                    .state
                    .lock()
                    .kinds
                    .get_mut(&kind)
                    .map(|cached| cached.observe(event));
                for reader in readers.iter().flatten() {
                    (indexes.waker)(reader, Wake::Read);
                }
            });
        Cached {
            store: Store::default(),
            tables: HashMap::new(),
            sync: SyncState::default(),
            version: watch::Sender::default(),
            _watch: watch,
        }
    }

    /// The objects that a search finds, and the subscription that `reader` now has.
    pub fn find(
        &self,
        search: &Search,
        reader: Option<&ObjectId>,
    ) -> Option<(Vec<Arc<Child>>, Subscription)> {
        let mut state = self.state.lock();
        let Cached { store, tables, .. } = state.kinds.get_mut(search.kind)?;
        let table = tables
            .entry(search.index.name.clone())
            .or_insert_with(|| Table::new(search.index.clone(), store.items()));

        // Whatever changes the answer has every key, so following the rarest is enough.
        let key = table.rarest(search.namespace, search.keys)?;
        let found = table.find(&key, search.keys);
        let subscription = Subscription {
            kind: search.kind.clone(),
            index: search.index.name.clone(),
            key,
        };
        if let Some(reader) = reader {
            table.subscribe(&subscription.key, reader);
            state
                .by_reader
                .entry(reader.clone())
                .or_default()
                .insert(subscription.clone());
        }
        Some((found, subscription))
    }

    /// Keeps only these of a reader's subscriptions.
    pub fn retain(&self, reader: &ObjectId, used: &HashSet<Subscription>) {
        let mut state = self.state.lock();
        let Some(mut known) = state.by_reader.remove(reader) else {
            return;
        };
        for unused in known.extract_if(|subscription| !used.contains(subscription)) {
            if let Some(cached) = state.kinds.get_mut(&unused.kind)
                && let Some(table) = cached.tables.get_mut(&unused.index)
            {
                table.unsubscribe(&unused.key, reader);
            }
        }
        if !known.is_empty() {
            state.by_reader.insert(reader.clone(), known);
        }
    }
}
