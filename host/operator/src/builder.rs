//! Starts an operator from a Rust program.

use std::{path::PathBuf, sync::Arc, time::Duration};

use konsort_cluster::Api;
use konsort_delivery::Source;
use konsort_domain::{Reconciler, ShardCount};
use konsort_revision::{Loader, NativeReconcilers};
use konsort_sandbox::{COMPILE_COMMAND, Sandbox, compile_main};

use crate::{
    operator::{Operator, StartError},
    options::Options,
};

const WATCH_TIMEOUT: Duration = Duration::from_secs(60);
/// Longer than kube's own wait for a silent watch, so that this only ends a silent list or write.
const READ_TIMEOUT: Duration = Duration::from_secs(70);
const TAG_PERIOD: Duration = Duration::from_secs(60);
const LEASE_DURATION: Duration = Duration::from_secs(15);

/// A [`Builder`] could not start its operator.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// There is no kubeconfig, and this is not a pod.
    #[error("cannot find a cluster: {0}")]
    Config(#[source] Box<kube::config::InferConfigError>),
    /// The running program cannot be found, and so could not compile plugins.
    #[error("cannot find this program's own file: {0}")]
    Program(#[source] std::io::Error),
    /// The Katalog does not load, or the cluster cannot be used.
    #[error(transparent)]
    Start(#[from] StartError),
}

/// Starts an [`Operator`] whose Katalog may name reconcilers that are written in Rust.
///
/// Such a reconciler gets what every entry gets: a pool of workers, dependency order, health, routes
/// and metrics. It is part of the program, so no sandbox or grant limits it.
///
/// ```no_run
/// # async fn example(greeter: impl konsort_domain::Reconciler + 'static) -> Result<(), konsort_operator::BuildError> {
/// use konsort_operator::Builder;
///
/// // The Katalog has `reconciler: {constructor: {plugin: greeter}}`.
/// let operator = Builder::new("katalog.yaml").reconciler(greeter).start().await?;
/// operator.run(std::future::pending()).await;
/// # Ok(())
/// # }
/// ```
#[must_use]
pub struct Builder {
    katalog: PathBuf,
    native: NativeReconcilers,
    config: Option<kube::Config>,
    namespace: Option<String>,
    identity: Option<String>,
    shards: Option<ShardCount>,
}

impl Builder {
    /// An operator for the Katalog in this file, which is followed as it changes.
    ///
    /// Call this first in `main`. Wasm plugins are compiled in a child process, which is the same program
    /// again, and that process does its work and exits inside this call.
    pub fn new(katalog: impl Into<PathBuf>) -> Self {
        compile_if_asked();
        Self {
            katalog: katalog.into(),
            native: NativeReconcilers::default(),
            config: None,
            namespace: None,
            identity: None,
            shards: None,
        }
    }

    /// Adds a reconciler. An entry's `constructor` or `hooks` gives the name in its description as `plugin`.
    pub fn reconciler(mut self, reconciler: impl Reconciler + 'static) -> Self {
        self.native.insert(Arc::new(reconciler));
        self
    }

    /// Uses this cluster. By default it is that of the kubeconfig, or else of the pod.
    pub fn config(mut self, config: kube::Config) -> Self {
        self.config = Some(config);
        self
    }

    /// Works in one namespace alone, with no cluster-wide rights.
    pub fn namespace(mut self, namespace: impl Into<String>) -> Self {
        self.namespace = Some(namespace.into());
        self
    }

    /// Writes only while holding a Lease. No two replicas may have the same `identity`.
    pub fn leader_election(mut self, identity: impl Into<String>) -> Self {
        self.identity = Some(identity.into());
        self
    }

    /// Shares the CRs between the replicas. Like [`leader_election`](Self::leader_election), which it includes.
    pub fn shards(mut self, identity: impl Into<String>, count: ShardCount) -> Self {
        self.shards = Some(count);
        self.leader_election(identity)
    }

    /// Loads the Katalog and starts the watches. Nothing is reconciled until [`Operator::run`].
    pub async fn start(self) -> Result<Arc<Operator>, BuildError> {
        let cache = konsort_tools::cache_folder();
        let program = own_program().map_err(BuildError::Program)?;
        let loader = Loader {
            files: vec![self.katalog],
            sandbox: Arc::new(Sandbox::new(program, cache.join("compiled"))),
            options: konsort_artifacts::Options {
                cache: cache.join("oci"),
                ..Default::default()
            },
        };
        let source = Source::new(loader, self.native, TAG_PERIOD);
        let attempt = source.load().await;
        konsort_delivery::log_warnings(&attempt);

        let config = match self.config {
            Some(config) => config,
            None => kube::Config::infer()
                .await
                .map_err(|error| BuildError::Config(error.into()))?,
        };
        let api = Api::connect(config, READ_TIMEOUT)
            .await
            .map_err(StartError::from)?;
        let options = Options {
            records_namespace: self
                .namespace
                .clone()
                .unwrap_or_else(|| api.default_namespace().into()),
            namespace: self.namespace,
            watch_timeout: WATCH_TIMEOUT,
            election: self.identity.map(|identity| (identity, LEASE_DURATION)),
            tag_period: TAG_PERIOD,
            webhooks: None,
        };
        Ok(Arc::new(
            Operator::start_from(api, source, attempt, options, self.shards).await?,
        ))
    }
}

/// If the sandbox started this process to compile a plugin, this does so and exits.
pub fn compile_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments
        .next()
        .is_none_or(|first| first != COMPILE_COMMAND)
    {
        return;
    }
    if let Err(message) = compile_main(&arguments.next().unwrap_or_default().to_string_lossy()) {
        eprintln!("{message}");
        std::process::exit(1);
    }
    std::process::exit(0);
}

/// The running program, for the sandbox to start again.
pub fn own_program() -> std::io::Result<PathBuf> {
    // This link still leads to it after an upgrade has replaced its file.
    let link = PathBuf::from(format!("/proc/{}/exe", std::process::id()));
    if link.exists() {
        Ok(link)
    } else {
        std::env::current_exe()
    }
}
