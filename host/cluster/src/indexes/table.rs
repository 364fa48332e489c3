//! One index of one kind: which objects have each key, and which CRs have asked for it.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use konsort_domain::{Child, Index, ObjectId};

/// A key within one namespace, or within all.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    namespace: Option<String>,
    text: String,
}

#[derive(Default)]
struct Row {
    objects: BTreeSet<ObjectId>,
    readers: HashSet<ObjectId>,
}

pub(super) struct Table {
    index: Index,
    /// Each object that has a key, with its keys.
    objects: BTreeMap<ObjectId, (Arc<Child>, Vec<String>)>,
    rows: HashMap<Key, Row>,
}

/// The rows that an object with these keys is in.
fn rows_of(id: &ObjectId, keys: &[String]) -> Vec<Key> {
    let mut rows = Vec::new();
    for text in keys {
        rows.push(Key {
            namespace: None,
            text: text.clone(),
        });
        if id.namespace.is_some() {
            rows.push(Key {
                namespace: id.namespace.clone(),
                text: text.clone(),
            });
        }
    }
    rows
}

impl Table {
    pub fn new<'a>(index: Index, objects: impl Iterator<Item = &'a Arc<Child>>) -> Self {
        let mut table = Self {
            index,
            objects: BTreeMap::new(),
            rows: HashMap::new(),
        };
        for object in objects {
            table.insert(object, &mut HashSet::new());
        }
        table
    }

    /// Adds or replaces an object. `readers` gets the CRs that this bears on.
    pub fn insert(&mut self, object: &Arc<Child>, readers: &mut HashSet<ObjectId>) {
        let keys = (self.index.keys_of)(&Arc::new(object.unpack()));
        if !self.index.follows_contents
            && let Some((known, known_keys)) = self.objects.get_mut(&object.id)
            && *known_keys == keys
        {
            *known = object.clone();
            return;
        }

        self.remove(&object.id, readers);
        for key in rows_of(&object.id, &keys) {
            let row = self.rows.entry(key).or_default();
            row.objects.insert(object.id.clone());
            readers.extend(row.readers.iter().cloned());
        }
        if !keys.is_empty() {
            self.objects
                .insert(object.id.clone(), (object.clone(), keys));
        }
    }

    pub fn remove(&mut self, id: &ObjectId, readers: &mut HashSet<ObjectId>) {
        let Some((_, keys)) = self.objects.remove(id) else {
            return;
        };
        for key in rows_of(id, &keys) {
            if let Some(row) = self.rows.get_mut(&key) {
                row.objects.remove(id);
                readers.extend(row.readers.iter().cloned());
            }
            self.drop_if_empty(&key);
        }
    }

    /// The one of `keys` that the fewest objects have. Among those that none has, the one with the fewest readers.
    pub fn rarest(&self, namespace: Option<&str>, keys: &[String]) -> Option<Key> {
        let keys = keys.iter().map(|text| Key {
            namespace: namespace.map(Into::into),
            text: text.clone(),
        });
        keys.min_by_key(|key| {
            self.rows
                .get(key)
                .map(|row| (row.objects.len(), row.readers.len()))
                .unwrap_or_default()
        })
    }

    /// The objects in one row that have all of `keys`.
    pub fn find(&self, row: &Key, keys: &[String]) -> Vec<Arc<Child>> {
        let ids = self.rows.get(row).into_iter().flat_map(|row| &row.objects);
        ids.filter_map(|id| self.objects.get(id))
            .filter(|(_, own)| keys.iter().all(|key| own.contains(key)))
            .map(|(object, _)| object.clone())
            .collect()
    }

    pub fn subscribe(&mut self, key: &Key, reader: &ObjectId) {
        self.rows
            .entry(key.clone())
            .or_default()
            .readers
            .insert(reader.clone());
    }

    pub fn unsubscribe(&mut self, key: &Key, reader: &ObjectId) {
        if let Some(row) = self.rows.get_mut(key) {
            row.readers.remove(reader);
        }
        self.drop_if_empty(key);
    }

    fn drop_if_empty(&mut self, key: &Key) {
        if self
            .rows
            .get(key)
            .is_some_and(|row| row.objects.is_empty() && row.readers.is_empty())
        {
            self.rows.remove(key);
        }
    }
}
