//! A [`Cluster`] whose host has only some of the CRs.

use std::sync::Arc;

use konsort_domain::{Labels, Slots, marks};

use crate::{
    Api, Cluster, Error, Settings, Term, Waker, cached_child::CachedChild, children::Children,
    raw::Raw, watch::Watches,
};

impl Cluster {
    /// Like [`new`](Self::new), but it caches no children until it [takes some over](Self::take_over).
    pub fn sharded(api: Api, settings: Settings, waker: Waker) -> Self {
        Self::of_slots(api, settings, waker, Slots::default())
    }

    /// Caches the children of these slots from now on, and waits until they and the CRs have been listed anew.
    pub async fn take_over(&self, slots: Slots) {
        self.watches.take_over(slots).await;
    }

    /// Drops the children of all but these slots, which must be cached already.
    pub fn narrow(&self, slots: Slots) {
        self.watches.narrow(slots);
    }

    /// The same caches, with writes that end when the term does.
    #[must_use]
    pub fn during(&self, term: &Term) -> Self {
        Self {
            api: term.api.clone(),
            ..self.clone()
        }
    }

    /// A look at the children of any slots, with caches of its own that last as long as it does. It wakes no CR.
    #[must_use]
    pub fn view(&self, slots: Slots) -> Self {
        let Watches {
            discovery,
            api,
            settings,
            ..
        } = &*self.watches;
        let watches = Watches::new(discovery.clone(), api.clone(), settings.clone(), slots);
        let children = Children::new(Arc::new(watches), &self.katalog_label, Arc::new(|_, _| ()));
        Self {
            children,
            ..self.clone()
        }
    }

    /// Whether any CR has such a child in this namespace. Other replicas' children are asked for.
    pub(crate) async fn has_child_in(
        &self,
        namespace: &str,
        matches: impl Fn(&CachedChild) -> bool,
    ) -> Result<bool, Error> {
        let is_inside = |child: &CachedChild| child.id().namespace.as_deref() == Some(namespace);
        if self
            .children
            .any(|child| is_inside(child) && matches(child))
        {
            return Ok(true);
        }
        if !self.is_sharded {
            return Ok(false);
        }

        let labels = Labels::from([(marks::KATALOG.into(), self.katalog_label.to_string())]);
        for kind in self.children.kinds() {
            let listed = match self.resolve(&kind).await {
                Ok(resource) if !resource.namespaced => continue,
                Ok(resource) => self.api().list(&resource, Some(namespace), &labels).await,
                Err(error) => Err(error),
            };
            let objects = match listed {
                // A cache would not have them either.
                Err(error) if error.is_settled() => continue,
                listed => listed?,
            };
            let mut children = objects
                .iter()
                .filter_map(|object| Raw::new(object.to_string()).ok())
                .map(|raw| CachedChild::new(&raw, None));
            if children.any(|child| child.owner.is_some() && matches(&child)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
