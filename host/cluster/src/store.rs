//! A cache that both a watch and our own writes feed, and that moves backwards only with a new list.

use std::{collections::HashMap, sync::Arc};

use crate::{
    error::Error,
    raw::{Name, Raw},
    watch::WatchEvent,
};

/// An item before and after. At least one of them is there.
pub(crate) struct Delta<T> {
    pub old: Option<Arc<T>>,
    pub new: Option<Arc<T>>,
    /// The version of `new`.
    pub version: Option<u64>,
}

impl<T> Delta<T> {
    fn removal(old: Arc<T>) -> Self {
        Self {
            old: Some(old),
            new: None,
            version: None,
        }
    }
}

struct Slot<T> {
    /// `None` is an object that we deleted, until the watch says so too.
    item: Option<Arc<T>>,
    version: u64,
    /// The list during which it was last known to exist.
    list: u32,
}

pub(crate) struct Store<T> {
    slots: HashMap<Name, Slot<T>>,
    /// The version up to which the watch has reported everything.
    watermark: u64,
    list: u32,
}

impl<T> Default for Store<T> {
    fn default() -> Self {
        Self {
            slots: HashMap::new(),
            watermark: 0,
            list: 0,
        }
    }
}

impl<T> Store<T> {
    pub fn get(&self, name: &str) -> Option<&Arc<T>> {
        self.slots.get(name)?.item.as_ref()
    }

    /// The item for this very version of an object.
    pub fn made_of(&self, object: &Raw) -> Option<&Arc<T>> {
        self.slots
            .get(&object.name)
            .filter(|slot| Some(slot.version) == object.version())?
            .item
            .as_ref()
    }

    pub fn items(&self) -> impl Iterator<Item = &Arc<T>> {
        self.slots.values().filter_map(|slot| slot.item.as_ref())
    }

    fn put(&mut self, object: &Raw, make: impl FnOnce(&Raw, Option<&T>) -> T) -> Option<Delta<T>> {
        let version = object.version();
        let slot = self.slots.entry(object.name.clone()).or_insert(Slot {
            item: None,
            version: 0,
            list: 0,
        });
        slot.list = self.list;
        if version.is_some_and(|version| version <= slot.version) {
            return None;
        }
        let new = Arc::new(make(object, slot.item.as_deref()));
        slot.version = version.unwrap_or_default();
        Some(Delta {
            old: slot.item.replace(new.clone()),
            new: Some(new),
            version,
        })
    }

    /// Takes the answer to one of our writes, unless the watch is past it: the object may have gone since.
    pub fn wrote(
        &mut self,
        object: &Raw,
        make: impl FnOnce(&Raw, Option<&T>) -> T,
    ) -> Option<Delta<T>> {
        if object
            .version()
            .is_some_and(|version| version <= self.watermark)
        {
            return None;
        }
        self.put(object, make)
    }

    /// Takes one of our deletions. The version stays, so that an older event does not bring the object back.
    pub fn deleted(&mut self, name: &str, is_same: impl FnOnce(&T) -> bool) -> Option<Delta<T>> {
        self.slots
            .get_mut(name)?
            .item
            .take_if(|item| is_same(item))
            .map(Delta::removal)
    }

    /// Takes what a watch says. Its echo of our own write changes nothing.
    pub fn observe(
        &mut self,
        event: WatchEvent,
        make: impl FnOnce(&Raw, Option<&T>) -> T,
    ) -> Vec<Delta<T>> {
        match event {
            WatchEvent::Listing => {
                self.list = self.list.wrapping_add(1);
                self.watermark = 0;
                Vec::new()
            }
            WatchEvent::Listed(object) => {
                // A list is the truth, also after etcd was restored to lower versions. Only a write since it began is newer.
                if let Some(slot) = self.slots.get_mut(&object.name)
                    && slot.list != self.list
                    && object.version() != Some(slot.version)
                {
                    slot.version = 0;
                }
                self.put(&object, make).into_iter().collect()
            }
            WatchEvent::Synced => self.sweep(),
            WatchEvent::Changed(object) => {
                self.watermark = object.version().unwrap_or_default();
                self.put(&object, make).into_iter().collect()
            }
            WatchEvent::Deleted(object) => {
                self.watermark = object.version().unwrap_or_default();
                let name = &object.name;
                // We may have made it again already.
                let is_current = self
                    .slots
                    .get(name)
                    .is_some_and(|slot| object.version().is_none_or(|gone| slot.version <= gone));
                if !is_current {
                    return Vec::new();
                }
                let old = self.slots.remove(name).and_then(|slot| slot.item);
                old.map(Delta::removal).into_iter().collect()
            }
            WatchEvent::Unavailable(Error::NotServed(_)) => {
                self.list = self.list.wrapping_add(1);
                self.sweep()
            }
            WatchEvent::Unavailable(_) | WatchEvent::Failing(_) => Vec::new(),
        }
    }

    /// Drops what the latest list did not have.
    fn sweep(&mut self) -> Vec<Delta<T>> {
        let gone = self.slots.extract_if(|_, slot| slot.list != self.list);
        gone.filter_map(|(_, slot)| slot.item.map(Delta::removal))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(name: &str, at: u64) -> Raw {
        Raw::new(json!({"metadata": {"name": name, "resourceVersion": at.to_string()}}).to_string())
            .unwrap()
    }

    fn keep(object: &Raw, _: Option<&u64>) -> u64 {
        object.version().unwrap()
    }

    #[test]
    fn a_late_watch_neither_undoes_nor_echoes_our_write() {
        let mut store = Store::default();
        store.wrote(&object("a", 7), keep);
        assert!(
            store
                .observe(WatchEvent::Changed(object("a", 5)), keep)
                .is_empty()
        );
        assert!(
            store
                .observe(WatchEvent::Deleted(object("a", 6)), keep)
                .is_empty()
        );
        assert!(
            store
                .observe(WatchEvent::Changed(object("a", 7)), keep)
                .is_empty()
        );
        assert_eq!(store.get("/a").map(|at| **at), Some(7));
    }

    #[test]
    fn a_new_list_wins_over_a_higher_version_from_before_it_but_not_over_a_write_since() {
        let mut store = Store::default();
        store.observe(WatchEvent::Changed(object("restored", 90)), keep);
        store.observe(WatchEvent::Listing, keep);
        store.wrote(&object("written", 9), keep);
        for name in ["restored", "written"] {
            store.observe(WatchEvent::Listed(object(name, 5)), keep);
        }
        assert_eq!(
            ["/restored", "/written"].map(|name| **store.get(name).unwrap()),
            [5, 9]
        );
    }

    #[test]
    fn a_late_answer_does_not_bring_back_a_deleted_object() {
        let mut store = Store::default();
        store.observe(WatchEvent::Changed(object("a", 7)), keep);
        store.observe(WatchEvent::Deleted(object("a", 8)), keep);
        store.wrote(&object("a", 7), keep);
        assert!(store.get("/a").is_none());
    }

    #[test]
    fn a_new_list_drops_what_went_in_the_gap_and_keeps_what_we_just_made() {
        let mut store = Store::default();
        store.observe(WatchEvent::Changed(object("gone", 1)), keep);
        store.observe(WatchEvent::Listing, keep);
        store.wrote(&object("fresh", 9), keep);
        let deltas = store.observe(WatchEvent::Synced, keep);
        assert_eq!(
            deltas
                .iter()
                .map(|delta| delta.old.as_deref().copied())
                .collect::<Vec<_>>(),
            [Some(1)]
        );
        assert!(store.get("/fresh").is_some());
    }
}
