//! Everything that talks to the API server: watches, caches, the applier and the lease.
//!
//! A settled CR is reconciled from caches alone. Each write's answer goes straight into its cache, so
//! the next reconcile never sees the world from before that write.

mod api;
mod apply;
mod autoscalers;
mod backlog;
mod breaker;
mod cached_child;
mod children;
mod compat;
mod definitions;
mod discovery;
mod drift;
mod error;
mod events;
mod filter;
mod indexes;
mod lease;
mod lookups;
mod managed_fields;
mod on_request;
mod outage;
mod pending_writes;
mod pods;
mod proxy;
mod raw;
mod resource;
mod resources;
mod scope;
mod sharding;
mod store;
mod sync;
mod watch;
mod wire;

use std::{sync::Arc, time::Duration};

pub use api::{Api, Patch};
pub use apply::{Applied, Applier, Change, Contested, PatchRecord, Patched};
pub use backlog::gather_answers;
pub use children::Leftovers;
pub use compat::*;
pub use definitions::Definition;
pub use error::Error;
pub use filter::Filter;
pub use konsort_apply::{Condition, StatusUpdate};
use konsort_domain::{Child, Kind, ObjectId, Slots};
pub use lease::{Election, Replica, Report, Roster, Shards, Term, TermGuard};
pub use lookups::Reads;
pub use on_request::{Page, Rejection};
use parking_lot::Mutex;
pub use resource::Resource;
pub use resources::{ObjectEvent, Resources};
pub use watch::{Task, WatchHealth};

use crate::{
    autoscalers::Autoscalers, children::Children, discovery::Discovery, indexes::Indexes,
    lookups::Lookups, resource::is_scalable, watch::Watches,
};

/// How a host sees its cluster.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The Katalog's name, which keeps its children apart from other operators'.
    pub katalog: String,
    /// The one namespace to work in, if the host has rights only there.
    pub namespace: Option<String>,
    /// How long one watch request lasts. A connection that goes silent is noticed soon after.
    pub watch_timeout: Duration,
}

/// Why a CR needs another reconcile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// One of its children changed.
    Child,
    /// An object that it read changed.
    Read,
}

/// Told of each CR that needs another reconcile.
pub type Waker = Arc<dyn Fn(&ObjectId, Wake) + Send + Sync>;

/// One host's connection and caches. Its watches stop when the last clone is dropped.
#[derive(Clone)]
pub struct Cluster {
    /// Its writes go through this, and so are behind this one's fence.
    api: Arc<Api>,
    /// Whether other replicas have some of the CRs.
    is_sharded: bool,
    watches: Arc<Watches>,
    children: Arc<Children>,
    autoscalers: Arc<Autoscalers>,
    lookups: Arc<Lookups>,
    indexes: Arc<Indexes>,
    outage: Arc<Mutex<Option<String>>>,
    /// The value of the Katalog's label.
    katalog_label: Arc<str>,
}

impl Cluster {
    /// Starts no watch until something is asked for.
    pub fn new(api: Api, settings: Settings, waker: Waker) -> Self {
        Self::of_slots(api, settings, waker, Slots::ALL)
    }

    fn of_slots(api: Api, settings: Settings, waker: Waker, slots: Slots) -> Self {
        let katalog_label = konsort_contract::label_value(&settings.katalog);
        let discovery = Arc::new(Discovery::new(api.clone()));
        let watches = Arc::new(Watches::new(discovery, api.clone(), settings, slots));
        let children = Children::new(watches.clone(), &katalog_label, waker.clone());
        Self {
            api: Arc::new(api),
            is_sharded: slots != Slots::ALL,
            autoscalers: Arc::new(Autoscalers::new(watches.clone(), children.clone())),
            lookups: Lookups::new(watches.clone(), waker.clone()),
            indexes: Indexes::new(watches.clone(), waker),
            watches,
            children,
            outage: Arc::default(),
            katalog_label: katalog_label.into(),
        }
    }

    /// Plain requests.
    pub fn api(&self) -> &Api {
        &self.api
    }

    /// The one namespace that the host works in, if it is confined to one.
    pub fn namespace(&self) -> Option<&str> {
        self.watches.settings.namespace.as_deref()
    }

    /// The value of the Katalog's label.
    pub fn katalog_label(&self) -> &str {
        &self.katalog_label
    }

    /// How a kind is served.
    pub async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>, Error> {
        self.watches.discovery.resolve(kind).await
    }

    /// The state of every watch.
    pub fn watch_health(&self) -> Vec<WatchHealth> {
        self.watches.health()
    }

    /// Watches children of these kinds, and waits until each has been listed or found out of reach.
    pub async fn watch_children(&self, kinds: &[Kind]) {
        let mut started = Vec::new();
        for kind in kinds {
            // A host that is confined to one namespace makes no other.
            let is_namespace = kind.kind == "Namespace" && kind.group().is_empty();
            if !(is_namespace && self.namespace().is_some()) {
                started.push((kind, self.children.watch(kind)));
            }
        }

        if kinds.iter().any(is_scalable) {
            self.autoscalers.synced().await;
        }
        for (kind, sync) in started {
            // That may have been the watch of another version.
            if let Err(Error::NotServed(_)) = sync.wait().await {
                let _ = self.children.watch(kind).wait().await;
            }
        }
    }

    /// Why the cached children of some kind that `matters` may not be those in the cluster.
    pub fn stale_children(&self, matters: impl Fn(&Kind) -> bool) -> Option<Error> {
        self.children.staleness(matters)
    }

    /// Whether the CRs of the kind `owners` have children of this kind that a plan would prune.
    pub fn leftovers(&self, kind: &Kind, owners: &Kind) -> Leftovers {
        self.children.leftovers(kind, owners)
    }

    /// A CR's children, oldest first.
    pub fn children(&self, owner: &ObjectId) -> Vec<Arc<Child>> {
        let children = self.children.of(&owner.mark());
        children.iter().map(|cached| cached.child.clone()).collect()
    }

    /// Each of a CR's children, with what keeps it from being ready.
    pub fn children_readiness(&self, owner: &ObjectId) -> Vec<(ObjectId, Option<String>)> {
        let children = self.children.of(&owner.mark());
        children
            .iter()
            .map(|cached| (cached.id().clone(), cached.unready_cause()))
            .collect()
    }
}
