//! Reconcilers that are compiled into the running program.

use std::{collections::BTreeMap, sync::Arc};

use konsort_domain::Reconciler;

/// Reconcilers that are compiled into the running program. A Katalog names one as it names a plugin.
#[derive(Clone, Default)]
pub struct NativeReconcilers(BTreeMap<String, Arc<dyn Reconciler>>);

impl NativeReconcilers {
    /// Adds a reconciler under the name in its description.
    pub fn insert(&mut self, reconciler: Arc<dyn Reconciler>) {
        self.0
            .insert(reconciler.description().name.clone(), reconciler);
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<dyn Reconciler>> {
        self.0.get(name).cloned()
    }
}
