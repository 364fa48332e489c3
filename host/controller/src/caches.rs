//! An entry's CRD and its CRs, as the watches have them.

use std::sync::Arc;

use konsort_cluster::{Definition, Resources};
use konsort_domain::{Child, ObjectId};
use serde_json::Value;

#[derive(Clone)]
pub(crate) struct Caches {
    pub definition: Definition,
    pub selected: Arc<Resources>,
    /// The CRs that have left the entry's selectors, and whose deletion waits for its finalizer.
    pub unselected: Option<Arc<Resources>>,
}

impl Caches {
    fn both(&self) -> impl Iterator<Item = &Arc<Resources>> {
        std::iter::once(&self.selected).chain(&self.unselected)
    }

    /// A CR, with the cache that has it.
    pub fn find(&self, namespace: Option<&str>, name: &str) -> Option<(Arc<Resources>, Value)> {
        self.both()
            .find_map(|cache| Some((cache.clone(), cache.get(namespace, name)?)))
    }

    pub fn contains(&self, id: &ObjectId) -> bool {
        self.both().any(|cache| cache.contains(id))
    }

    /// Every CR, sorted by namespace and name.
    pub fn all(&self) -> Vec<Arc<Child>> {
        let mut all: Vec<_> = self.both().flat_map(|cache| cache.all()).collect();
        all.sort_by(|a, b| a.id.cmp(&b.id));
        all
    }
}
