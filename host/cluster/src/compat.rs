//! Names from earlier releases.

#![allow(deprecated)]

use std::sync::Arc;

use konsort_domain::{Plan, Planned};

use crate::{Applier, Cluster, Filter, ObjectEvent, Resource, Resources};

#[doc(hidden)]
#[deprecated(note = "use `ObjectEvent`")]
pub type Sighting<'a> = ObjectEvent<'a>;

#[doc(hidden)]
#[deprecated(note = "use `konsort_domain::is_readable`")]
pub fn is_readable(object: &serde_json::Value) -> bool {
    konsort_domain::is_readable(object)
}

impl Cluster {
    #[doc(hidden)]
    #[deprecated(note = "use `watch_terminating`")]
    pub fn watch_strays(
        &self,
        resource: Arc<Resource>,
        filter: Filter,
        finalizer: String,
        report: impl Fn(Sighting) + Send + Sync + 'static,
    ) -> Resources {
        let namespace = filter.namespace.clone();
        let is_wanted = move |object: &serde_json::Value| {
            konsort_domain::Manifest::has_finalizer(object, &finalizer) && !filter.selects(object)
        };
        self.watch_terminating(resource, namespace, is_wanted, report)
    }
}

impl Applier<'_> {
    #[doc(hidden)]
    #[deprecated(note = "use `assess`")]
    pub fn obstacle(&self, plan: &Plan) -> Option<String> {
        let mut children = plan
            .objects
            .iter()
            .filter_map(|planned| self.own_child(&planned.id()));
        children.find_map(|child| Some(format!("{}: {}", child.id(), child.unready_cause()?)))
    }

    #[doc(hidden)]
    #[deprecated(note = "use `needs_cleanup`")]
    pub fn is_loose(&self, planned: &Planned) -> bool {
        self.needs_cleanup(planned)
    }
}
