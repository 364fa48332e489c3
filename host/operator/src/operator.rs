//! One running operator.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use konsort_cluster::{Api, Cluster, Election, Settings, Wake, WatchHealth};
use konsort_domain::{Kind, marks};
use konsort_katalog::Report;
use konsort_kordinator::{Cause, Key, Kordinator, Snapshot, Source};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use crate::{
    Attempt, Loader, Revision, RolloutView, Runner,
    records::{Records, Subject},
    rollout::Candidate,
    runner::Host,
    schedule,
    view::View,
    webhooks::{self, Certificate},
};

/// How long reconciles in flight get to finish at shutdown.
const DRAIN: Duration = Duration::from_secs(10);

/// How an operator runs.
#[derive(Clone, Debug)]
pub struct Options {
    /// The one namespace to work in, if the host has rights only there.
    pub namespace: Option<String>,
    /// Where its records and its Lease are.
    pub records_namespace: String,
    /// How long one watch request lasts.
    pub watch_timeout: Duration,
    /// With leader election: this host's identity, and the lease's duration.
    pub election: Option<(String, Duration)>,
    /// How often OCI tags are asked for again.
    pub tag_period: Duration,
    /// How the API server reaches its webhooks, if it serves any.
    pub webhooks: Option<webhooks::Settings>,
}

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
    pub(crate) host: Arc<Host>,
    pub(crate) loader: Loader,
    pub(crate) options: Options,
    pub(crate) leading: watch::Sender<bool>,
    pub(crate) rollout: Mutex<RolloutView>,
    pub(crate) missing_rights: Mutex<Vec<String>>,
    pub(crate) certificate: watch::Sender<Option<Certificate>>,
    pub(crate) revision: watch::Sender<Arc<Revision>>,
    runners: Arc<RwLock<Vec<Arc<Runner>>>>,
    election: Option<Election>,
    first: Mutex<Option<Candidate>>,
}

impl Operator {
    /// Starts the watches. If `attempt` failed, the last good revision is taken from the cluster.
    pub async fn start(
        api: Api,
        loader: Loader,
        attempt: Attempt,
        options: Options,
    ) -> Result<Self, StartError> {
        let records = |name: &str| Records::new(api.clone(), &options.records_namespace, name);
        let revision = match &attempt.result {
            Ok(loaded) => loaded.value.clone(),
            Err(report) => {
                let broken = || StartError::Katalog(report.clone());
                let replay = records(report.katalog.as_ref().ok_or_else(broken)?)
                    .stored_files()
                    .await
                    .ok()
                    .flatten()
                    .ok_or_else(broken)?;
                loader
                    .load_from(Some(replay))
                    .await
                    .result
                    .map_err(|_| broken())?
                    .value
            }
        };
        let records = records(&revision.name);
        records.refresh().await?;

        let runners = Arc::<RwLock<Vec<Arc<Runner>>>>::default();
        let settings = Settings {
            katalog: revision.name.clone(),
            namespace: options.namespace.clone(),
            watch_timeout: options.watch_timeout,
        };
        let election = options.election.clone().map(|(identity, duration)| {
            Election::new(
                &api,
                &options.records_namespace,
                &marks::operator_name(&revision.name),
                identity,
                duration,
            )
        });
        let cluster = Cluster::new(api, settings, waker(Arc::downgrade(&runners)));
        let operator = Self {
            host: Arc::new(Host {
                cluster,
                kordinator: Kordinator::default(),
                records,
                finalizer: marks::finalizer(&revision.name),
            }),
            leading: watch::Sender::new(election.is_none()),
            election: election.transpose()?,
            rollout: Mutex::default(),
            missing_rights: Mutex::default(),
            certificate: watch::Sender::new(None),
            revision: watch::Sender::new(revision.clone()),
            first: Mutex::new(Some(attempt.into())),
            loader,
            options,
            runners,
        };
        operator.close_pools();
        operator.activate(revision).await;
        Ok(operator)
    }

    /// Runs until `stop` is ready. Then it drains its entries in reverse order, and releases the lease.
    pub async fn run(&self, stop: impl Future<Output = ()>) {
        let (kordinator, Some(first)) = (&self.host.kordinator, self.first.lock().take()) else {
            return;
        };
        let elect = async {
            let Some(election) = &self.election else {
                return std::future::pending().await;
            };
            let on_change = |is_leading| {
                self.leading.send_replace(is_leading);
                self.close_pools();
            };
            election.run(on_change).await
        };
        let serve = async {
            tokio::select! {
                () = stop => tracing::info!("shutting down"),
                never = self.follow_files(first) => match never {},
            }
            kordinator.shutdown(DRAIN).await;
        };
        // On the workers' threads, so that starting a reconcile wakes no other thread.
        let dispatcher = kordinator.clone();
        let mut dispatching =
            konsort_cluster::Task::new(tokio::spawn(
                async move { match dispatcher.run().await {} },
            ));
        tokio::select! {
            () = serve => {}
            Err(error) = &mut dispatching => tracing::error!(%error, "the dispatcher has stopped"),
            never = elect => match never {},
            never = self.check_rights() => match never {},
            never = self.keep_webhooks() => match never {},
        }
        drop(dispatching);
        if let Some(election) = &self.election {
            election.release().await;
        }
    }

    /// Makes a revision the one that plans. An entry keeps its watch and its queue while it watches the same CRs.
    pub(crate) async fn activate(&self, revision: Arc<Revision>) {
        let old = self.runners.read().clone();
        // An entry that runs already must not see a CR as lacking children that are merely not listed yet.
        let is_running = |program: &&Arc<crate::Program>| {
            old.iter()
                .any(|runner| runner.subject.kind.same_kind(&program.entry.kind))
        };
        if !old.is_empty() {
            let declared = revision
                .programs
                .iter()
                .filter(is_running)
                .flat_map(|program| program.kinds());
            let kinds: Vec<_> = self
                .host
                .records
                .with(|state| declared.chain(state.kinds.iter().cloned()).collect());
            self.host.cluster.watch_children(&kinds).await;
        }

        let (go, wait) = watch::channel(false);
        let runner = |name: &str, subject: Subject| {
            let kept = old
                .iter()
                .find(|runner| runner.name == name && runner.subject == subject)
                .cloned();
            kept.unwrap_or_else(|| Runner::new(&self.host, name, subject, wait.clone()))
        };
        let mut runners: Vec<_> = revision
            .programs
            .iter()
            .map(|program| runner(&program.entry.name, Subject::of(&program.entry)))
            .collect();
        let mut specs: Vec<_> = revision
            .programs
            .iter()
            .zip(&runners)
            .map(|(program, runner)| schedule::of_entry(&program.entry, runner.clone()))
            .collect();
        for (name, subject) in self.host.records.with(|state| state.owners.clone()) {
            if runners
                .iter()
                .all(|runner| !runner.subject.kind.same_kind(&subject.kind))
            {
                // One that leaves while this process runs keeps its deletion logic.
                let leaving = old.iter().find(|old| {
                    old.subject.kind.same_kind(&subject.kind)
                        && revision.program(&old.name).is_none()
                });
                let retired = leaving.cloned().unwrap_or_else(|| runner(&name, subject));
                specs.push(schedule::of_retired(&retired.name, retired.clone()));
                runners.push(retired);
            }
        }

        let is_new = |runner: &&Arc<Runner>| !old.iter().any(|old| Arc::ptr_eq(old, runner));
        runners
            .iter()
            .filter(is_new)
            .for_each(|runner| runner.inbox.reset());
        self.host.kordinator.configure(specs);
        revision
            .programs
            .iter()
            .zip(&runners)
            .for_each(|(program, runner)| runner.set_program(program.clone()));
        *self.runners.write() = runners;
        self.revision
            .send_if_modified(|active| std::mem::replace(active, revision).digest != active.digest);
        go.send_replace(true);
    }

    pub(crate) fn runner_for(&self, kind: &Kind) -> Option<Arc<Runner>> {
        self.runners
            .read()
            .iter()
            .find(|runner| runner.subject.kind.same_kind(kind))
            .cloned()
    }

    /// An entry's CRs once they are cached, unless its CRD is missing.
    pub(crate) async fn filled_view(&self, runner: &Runner) -> Option<View> {
        while self
            .snapshot()
            .iter()
            .any(|entry| entry.name == runner.name && entry.source == Source::Syncing)
        {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        runner.view.read().clone()
    }

    /// The revision that plans.
    pub fn revision(&self) -> Arc<Revision> {
        self.revision.borrow().clone()
    }

    /// The state of every entry.
    pub fn snapshot(&self) -> Vec<Snapshot> {
        self.host.kordinator.snapshot()
    }

    /// An entry by its name.
    pub fn runner(&self, name: &str) -> Option<Arc<Runner>> {
        self.runners
            .read()
            .iter()
            .find(|runner| runner.name == name)
            .cloned()
    }

    /// Whether this host holds the lease, or needs none.
    pub fn is_leader(&self) -> bool {
        *self.leading.borrow()
    }

    /// The state of rollouts.
    pub fn rollout(&self) -> RolloutView {
        self.rollout.lock().clone()
    }

    /// The rights that the serving revision needs, and this host lacks.
    pub fn missing_rights(&self) -> Vec<String> {
        self.missing_rights.lock().clone()
    }

    /// The state of every watch.
    pub fn watches(&self) -> Vec<WatchHealth> {
        self.host.cluster.watch_health()
    }

    /// The one namespace that it works in, if it is confined to one.
    pub fn namespace(&self) -> Option<&str> {
        self.options.namespace.as_deref()
    }
}

fn waker(runners: Weak<RwLock<Vec<Arc<Runner>>>>) -> konsort_cluster::Waker {
    Arc::new(move |owner, wake| {
        let Some(runners) = runners.upgrade() else {
            return;
        };
        if let Some(runner) = runners
            .read()
            .iter()
            .find(|runner| owner.is(runner.subject.kind.group(), &runner.subject.kind.kind))
        {
            runner.inbox.wake(
                &Key::new(owner.namespace.as_deref(), &owner.name),
                if wake == Wake::Child {
                    Cause::Child
                } else {
                    Cause::Change
                },
            );
        }
    })
}
