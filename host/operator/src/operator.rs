//! One running operator.

use std::{convert::Infallible, future::pending, sync::Arc, time::Duration};

use konsort_cluster::{Api, Cluster, Election, Error, Settings, Shards, Task, WatchHealth};
use konsort_controller::{Context, Controller, Controllers};
use konsort_delivery::{Delivery, History, Source};
use konsort_domain::{Failure, Manifest, ObjectId, Request, ShardCount, Slot, Slots, marks};
use konsort_katalog::{Report, model::Entry};
use konsort_kordinator::{Health, Snapshot};
use konsort_records::Records;
use konsort_revision::{Attempt, Loader, NativeReconcilers, Revision};
use konsort_rollout::Progress;
use konsort_webhooks::{Certificate, Hook, Webhooks};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::{sync::watch, time::Instant};

use crate::options::Options;

/// How long reconciles in flight get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(10);
/// How soon rights that were missing are asked for again.
const RIGHTS_RECHECK: Duration = Duration::from_secs(15);

/// An operator cannot start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The Katalog does not load, and no earlier revision was kept.
    #[error(transparent)]
    Katalog(Report),
    /// The cluster cannot be used.
    #[error(transparent)]
    Cluster(#[from] konsort_cluster::Error),
}

/// Runs a Katalog against a cluster.
pub struct Operator {
    options: Options,
    delivery: Delivery,
    election: Option<Election>,
    leading: watch::Sender<bool>,
    webhooks: Option<Webhooks>,
    missing_rights: Mutex<Vec<String>>,
    /// What the files held at the start, until [`run`](Self::run) takes it.
    first: Mutex<Option<Attempt>>,
}

impl Operator {
    /// Starts the watches. If `attempt` failed, the last good revision is taken from the cluster.
    pub async fn start(
        api: Api,
        loader: Loader,
        attempt: Attempt,
        options: Options,
    ) -> Result<Self, StartError> {
        let source = Source::new(loader, NativeReconcilers::default(), options.tag_period);
        Self::start_from(api, source, attempt, options, None).await
    }

    /// Like [`start`](Self::start), for one of several replicas that share the CRs. With no election there is only one, which has them all.
    pub async fn start_sharded(
        api: Api,
        loader: Loader,
        attempt: Attempt,
        options: Options,
        shards: ShardCount,
    ) -> Result<Self, StartError> {
        let source = Source::new(loader, NativeReconcilers::default(), options.tag_period);
        Self::start_from(api, source, attempt, options, Some(shards)).await
    }

    pub(crate) async fn start_from(
        api: Api,
        source: Source,
        attempt: Attempt,
        options: Options,
        shards: Option<ShardCount>,
    ) -> Result<Self, StartError> {
        let home = &options.records_namespace;
        let revision = match &attempt.result {
            Ok(loaded) => loaded.value.clone(),
            Err(report) => source
                .last_good(&api, home, report.katalog.as_deref())
                .await
                .ok_or_else(|| StartError::Katalog(report.clone()))?,
        };
        let katalog = &revision.name;
        let records = Records::new(api.clone(), home, katalog);
        records.refresh().await?;

        let mut election = match options.election.clone() {
            Some((identity, duration)) => Some(Election::new(
                &api,
                home,
                &marks::operator_name(katalog),
                identity,
                duration,
            )?),
            None => None,
        };
        let shards = election.as_mut().zip(shards);
        let shards = shards.map(|(election, count)| Arc::new(election.shard(count)));
        let leading = watch::Sender::new(election.is_none());

        let settings = Settings {
            katalog: katalog.clone(),
            namespace: options.namespace.clone(),
            watch_timeout: options.watch_timeout,
        };
        let controllers = Controllers::new(api, settings, records, shards);
        let cluster = controllers.context().cluster.clone();
        let webhooks = options
            .webhooks
            .clone()
            .map(|settings| Webhooks::new(cluster, settings, katalog, home));
        Ok(Self {
            delivery: Delivery::start(source, controllers, leading.subscribe(), revision).await,
            options,
            election,
            leading,
            webhooks,
            missing_rights: Mutex::default(),
            first: Mutex::new(Some(attempt)),
        })
    }

    /// Runs until `stop` is ready. Then it drains its entries in reverse order, and releases the lease.
    pub async fn run(&self, stop: impl Future<Output = ()>) {
        let Some(first) = self.first.lock().take() else {
            return;
        };
        let kordinator = &self.context().kordinator;
        let mut is_drained = false;
        let serve = async {
            tokio::select! {
                () = stop => tracing::info!("shutting down"),
                never = self.delivery.run(first) => match never {},
            }
            let began = Instant::now();
            kordinator.shutdown(DRAIN).await;
            is_drained = began.elapsed() < DRAIN;
        };

        // On the workers' threads, so that starting a reconcile wakes no other thread.
        let dispatcher = kordinator.clone();
        let mut dispatching =
            Task::new(tokio::spawn(async move { match dispatcher.run().await {} }));
        tokio::select! {
            () = serve => {}
            Err(error) = &mut dispatching => tracing::error!(%error, "the dispatcher has stopped"),
            never = self.elect() => match never {},
            never = self.share_shards() => match never {},
            never = self.check_rights() => match never {},
            never = self.keep_webhooks() => match never {},
            never = self.context().cluster.watch_for_outages() => match never {},
        }

        drop(dispatching);
        if let Some(shards) = self.shards() {
            shards.release(is_drained).await;
        }
        if let Some(election) = &self.election {
            election.release().await;
        }
    }

    async fn elect(&self) -> Infallible {
        let Some(election) = &self.election else {
            return pending().await;
        };
        let on_change = |is_leading| {
            self.leading.send_replace(is_leading);
            self.delivery.close_pools();
        };
        election.run(on_change).await
    }

    async fn share_shards(&self) -> Infallible {
        let Some(shards) = self.shards() else {
            return pending().await;
        };
        let report = || self.delivery.report(&self.snapshot());
        tokio::select! {
            never = Box::pin(shards.run(report)) => never,
            never = Box::pin(self.delivery.controllers().follow_shards()) => never,
        }
    }

    async fn keep_webhooks(&self) -> Infallible {
        let Some(webhooks) = &self.webhooks else {
            return pending().await;
        };
        webhooks
            .run(self.delivery.revisions(), self.leading.subscribe())
            .await
    }

    /// Names the missing rights at the start, and for each new revision.
    async fn check_rights(&self) -> Infallible {
        let mut revisions = self.delivery.revisions();
        loop {
            let revision = revisions.borrow_and_update().clone();
            let missing =
                konsort_delivery::missing_rights(self.context(), &revision, self.options.setting())
                    .await;
            let has_all = missing.as_ref().is_ok_and(Vec::is_empty);
            if let Ok(missing) = missing {
                self.note_missing_rights(missing);
            }
            tokio::select! {
                _ = revisions.changed() => {}
                () = tokio::time::sleep(RIGHTS_RECHECK), if !has_all => {}
            }
        }
    }

    fn note_missing_rights(&self, missing: Vec<String>) {
        let mut known = self.missing_rights.lock();
        if *known != missing && !missing.is_empty() {
            let rights = missing.join(", ");
            tracing::warn!(
                rights,
                "this host lacks rights; `konsort generate rbac` prints all that it needs"
            );
        }
        *known = missing;
    }

    fn context(&self) -> &Context {
        self.delivery.controllers().context()
    }

    /// The revision that plans.
    pub fn revision(&self) -> Arc<Revision> {
        self.delivery.revision()
    }

    /// That revision, whenever it changes.
    pub fn revisions(&self) -> watch::Receiver<Arc<Revision>> {
        self.delivery.revisions()
    }

    /// What has become of new revisions.
    pub fn history(&self) -> History {
        self.delivery.history()
    }

    /// The rollout, as the leader last stored it.
    pub fn progress(&self) -> Progress {
        self.context().records.with(|state| state.rollout.clone())
    }

    /// The state of every entry. None is healthy while it cannot see the cluster.
    pub fn snapshot(&self) -> Vec<Snapshot> {
        let mut entries = self.context().kordinator.snapshot();
        let outage = self.outage();
        for entry in &mut entries {
            if outage.is_some() {
                entry.health = Health::Degraded;
                entry.reason = outage.clone();
            } else if let Some(cause) = self.cache_error(&entry.name) {
                if entry.health.is_up() {
                    entry.health = Health::Degraded;
                }
                entry.reason = Some(cause);
            }
        }
        entries
    }

    /// Like [`snapshot`](Self::snapshot), with the figures and the failures of the other sharded replicas.
    pub fn totals(&self) -> Vec<Snapshot> {
        self.context().with_other_replicas(self.snapshot())
    }

    /// This replica's part in the shards, if the operator has any.
    pub fn shards(&self) -> Option<&Shards> {
        self.context().shards()
    }

    /// A cluster that has this CR's children. They are listed for the purpose if another replica has the CR.
    pub async fn view_of(&self, owner: &ObjectId) -> Cluster {
        let context = self.context();
        if context.has(owner) {
            return context.cluster.clone();
        }
        context
            .view(Slots::from_iter([Slot::of(&owner.mark())]))
            .await
    }

    /// Why an entry cannot see its CRs or their children. A missing CRD has its own words, and an old version soon passes.
    fn cache_error(&self, entry: &str) -> Option<String> {
        match self.controller(entry)?.cache_error()? {
            Error::NotServed(_) | Error::Refused { code: 410, .. } => None,
            error => Some(error.to_string()),
        }
    }

    /// Why the API server is out of reach, while it is.
    pub fn outage(&self) -> Option<String> {
        self.context().cluster.outage()
    }

    /// Why some cache may be stale, while one of the watches fails.
    pub fn watch_failure(&self) -> Option<String> {
        self.context().cluster.watch_failure()
    }

    /// The controller of the entry with this name.
    pub fn controller(&self, name: &str) -> Option<Arc<Controller>> {
        self.delivery.controllers().named(name)
    }

    /// Whether this host holds the lease, or needs none.
    pub fn is_leader(&self) -> bool {
        *self.leading.borrow()
    }

    /// The rights that the serving revision needs, and this host lacks.
    pub fn missing_rights(&self) -> Vec<String> {
        self.missing_rights.lock().clone()
    }

    /// The state of every watch.
    pub fn watches(&self) -> Vec<WatchHealth> {
        self.context().cluster.watch_health()
    }

    /// The one namespace that it works in, if it is confined to one.
    pub fn namespace(&self) -> Option<&str> {
        self.options.namespace.as_deref()
    }

    /// The certificate to serve, whenever it changes. There is none if this host serves no webhooks.
    pub fn certificate(&self) -> Option<watch::Receiver<Option<Certificate>>> {
        self.webhooks.as_ref().map(Webhooks::certificate)
    }

    /// The answer to an AdmissionReview, by the accepted revision's rules.
    pub async fn admit(&self, hook: Hook, review: &Value) -> Result<Value, Failure> {
        let revision = self.accepted()?;
        konsort_webhooks::review(hook, review, &revision, async |entry, resource| {
            self.shadow_request(entry, resource).await
        })
        .await
    }

    /// The revision whose rules and tokens hold: never one that is untried or refused.
    pub fn accepted(&self) -> Result<Arc<Revision>, Failure> {
        let accepted = self.delivery.accepted();
        accepted
            .ok_or_else(|| Failure::transient("this replica does not have the accepted revision"))
    }

    /// A request for a CR that need not be stored. It has no side effects.
    pub async fn shadow_request(&self, entry: &Entry, resource: Value) -> Request {
        let controllers = self.delivery.controllers();
        let view = if entry.logic_of(&resource).reads("children") {
            self.view_of(&resource.id()).await
        } else {
            self.cluster().clone()
        };
        controllers.shadow_request(&view, entry, resource)
    }

    /// Its connection and its caches.
    pub fn cluster(&self) -> &Cluster {
        &self.context().cluster
    }

    /// The namespace of its records, its Lease and its Secrets.
    pub fn home(&self) -> &str {
        &self.options.records_namespace
    }

    /// Whether this host leads, whenever that changes.
    pub fn leading(&self) -> watch::Receiver<bool> {
        self.leading.subscribe()
    }
}
