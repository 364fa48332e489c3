//! Everything that talks to the API server: watches, caches, the applier and the lease.
//!
//! A settled CR is reconciled from caches alone. Each write's answer goes straight into its cache, so
//! the next reconcile never sees the world from before that write.

mod api;
mod apply;
mod autoscalers;
mod children;
mod definitions;
mod discovery;
mod echoes;
mod error;
mod filter;
mod lease;
mod lookups;
mod raw;
mod readiness;
mod record;
mod resources;
mod status;
mod store;
mod watch;

use std::{sync::Arc, time::Duration};

pub use api::{Api, Patch};
pub use apply::{Applied, Applier, Change};
pub use definitions::Definition;
pub use discovery::Resource;
pub use error::Error;
pub use filter::Filter;
use konsort_domain::ObjectId;
pub use lease::Election;
pub use lookups::Reads;
pub use raw::is_readable;
pub use resources::{Resources, Sighting};
pub use status::{Condition, StatusUpdate};
pub use watch::{Task, WatchHealth};

use crate::{
    autoscalers::Autoscalers, children::Children, discovery::Discovery, lookups::Lookups,
    watch::Watches,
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
pub struct Cluster(Arc<Shared>);

struct Shared {
    watches: Arc<Watches>,
    children: Arc<Children>,
    autoscalers: Autoscalers,
    lookups: Arc<Lookups>,
    /// The value of the Katalog's label.
    katalog: String,
}

impl Cluster {
    /// Starts no watch until something is asked for.
    pub fn new(api: Api, settings: Settings, waker: Waker) -> Self {
        let katalog = konsort_contract::label_value(&settings.katalog);
        let watches = Arc::new(Watches::new(Discovery::new(api.clone()), api, settings));
        let children = Children::new(watches.clone(), &katalog, waker.clone());
        let autoscalers = Autoscalers::new(watches.clone(), children.clone());
        Self(Arc::new(Shared {
            lookups: Lookups::new(watches.clone(), waker),
            watches,
            children,
            autoscalers,
            katalog,
        }))
    }

    /// Plain requests.
    pub fn api(&self) -> &Api {
        &self.0.watches.api
    }

    /// How a kind is served.
    pub async fn resolve(&self, kind: &konsort_domain::Kind) -> Result<Arc<Resource>, Error> {
        self.0.watches.discovery.resolve(kind).await
    }

    /// The state of every watch.
    pub fn watch_health(&self) -> Vec<WatchHealth> {
        self.0.watches.health()
    }
}
