//! A real etcd, kube-apiserver and kube-controller-manager on loopback, for `--local` and for tests.
//!
//! There is no kubelet, so pods never start. Everything goes when the [`ControlPlane`] is dropped or
//! its process dies, however that happens.

mod credentials;
mod process;

use std::{
    fs, io,
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use konsort_tools::{Toolset, on_path};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::time::Instant;

use crate::{credentials::Credentials, process::ChildGuard};

const START_TIMEOUT: Duration = Duration::from_secs(180);
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const API_SERVER: &str = "kube-apiserver";
const PROGRAMS: [&str; 3] = ["etcd", API_SERVER, "kube-controller-manager"];
const TOOLS: Toolset = Toolset {
    name: "kubernetes-1.34",
    packages: &["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd"],
    what: "etcd, kube-apiserver and kube-controller-manager",
    by_hand: "put those three programs on PATH or in the folder that KUBEBUILDER_ASSETS names",
};

/// The control plane did not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its programs are missing.
    #[error(transparent)]
    Tools(#[from] konsort_tools::Error),
    /// A file, port or process could not be made.
    #[error("cannot set up the local control plane: {0}")]
    Setup(#[from] io::Error),
    /// One of its programs ended, or never got ready.
    #[error("{program} did not start. Its log ends:\n{log}")]
    Start {
        /// The program.
        program: &'static str,
        /// Its last lines.
        log: String,
    },
}

/// Where a control plane's program is: in KUBEBUILDER_ASSETS, on PATH, or else installed into the cache.
pub fn program(name: &str) -> Result<PathBuf, Error> {
    if let Some(assets) = std::env::var_os("KUBEBUILDER_ASSETS") {
        let path = Path::new(&assets).join(name);
        if path.is_file() {
            return Ok(path);
        }
    }

    match on_path(name) {
        Some(path) => Ok(path),
        None => Ok(TOOLS.install()?.join(name)),
    }
}

/// How to start a control plane.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// An audit policy, if requests are to be logged to [`ControlPlane::audit_log`].
    pub audit_policy: Option<Value>,
}

/// A running control plane.
pub struct ControlPlane {
    /// In order of starting. They are stopped in reverse.
    processes: Vec<ChildGuard>,
    folder: PathBuf,
    kubeconfig: Value,
    server_flags: String,
}

impl ControlPlane {
    /// Starts etcd and the API server, and waits until they are ready.
    pub async fn start(options: &Options) -> Result<Self, Error> {
        for name in PROGRAMS {
            program(name)?;
        }

        // Another process can take a port between our choosing it and its use. The server then ends at once.
        let began = Instant::now();
        match Self::try_start(options).await {
            Err(Error::Start {
                program: API_SERVER,
                ..
            }) if began.elapsed() < START_TIMEOUT => Self::try_start(options).await,
            started => started,
        }
    }

    async fn try_start(options: &Options) -> Result<Self, Error> {
        let folder = tempfile::Builder::new()
            .prefix("konsort-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()?
            .keep();
        let processes = vec![ChildGuard::folder(&folder)?];
        let mut plane = Self {
            processes,
            folder,
            kubeconfig: Value::Null,
            server_flags: String::new(),
        };
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let kubeconfig = Credentials::write(&plane.folder)?.kubeconfig(port);
        plane.kubeconfig = serde_json::to_value(kubeconfig).map_err(io::Error::other)?;
        fs::write(plane.kubeconfig_path(), format!("{:#}\n", plane.kubeconfig))?;

        plane.start_etcd()?;

        let mut flags = format!(
            "--etcd-servers=unix://etcd:0 --secure-port={port} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
            --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16 --authorization-mode=RBAC \
            --tls-cert-file=server.crt --tls-private-key-file=server.key --token-auth-file=tokens.csv \
            --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=accounts.key \
            --service-account-signing-key-file=accounts.key --allow-privileged --profiling=false"
        );

        if let Some(policy) = &options.audit_policy {
            fs::write(plane.folder.join("audit-policy.json"), policy.to_string())?;
            flags += " --audit-policy-file=audit-policy.json --audit-log-path=audit.log --audit-log-maxsize=100000";
        }

        plane.server_flags = flags;
        plane.restart_server().await?;
        Ok(plane)
    }

    /// Kills the API server and the controllers, and starts that server again over the same data.
    pub async fn restart_server(&mut self) -> Result<(), Error> {
        self.stop_server();
        self.spawn(API_SERVER, &self.server_flags.clone())?;
        self.wait_until_ready().await
    }

    /// Stops etcd too, lets `change` copy or replace its folder, and starts it and the API server again.
    pub async fn restart_etcd(&mut self, change: impl FnOnce(&Path)) -> Result<(), Error> {
        self.stop_server();
        self.processes.truncate(1);
        // A killed etcd leaves its sockets, and would not start beside them.
        for socket in ["etcd:0", "peer:0"] {
            fs::remove_file(self.folder.join(socket))?;
        }
        change(&self.folder.join("etcd"));
        self.start_etcd()?;
        self.restart_server().await
    }

    fn start_etcd(&mut self) -> Result<(), Error> {
        // Sockets in a private folder, since etcd has no password and holds every Secret.
        self.spawn(
            "etcd",
            "--data-dir=etcd --listen-client-urls=unix://etcd:0 --advertise-client-urls=unix://etcd:0 \
            --listen-peer-urls=unix://peer:0 --unsafe-no-fsync --log-level=warn",
        )
    }

    /// Kills the API server and the controllers. What is stored stays.
    pub fn stop_server(&mut self) {
        // The folder's guard, and etcd.
        self.processes.truncate(2);
    }

    /// Starts garbage collection and namespace deletion.
    ///
    /// The collector takes up to a minute to notice a later CRD, so install those that are known first.
    pub fn start_controllers(&mut self) -> Result<(), Error> {
        self.spawn(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --kube-api-qps=200 --kube-api-burst=400 \
            --controllers=garbagecollector,namespace,serviceaccount,pvc-protection,pv-protection",
        )
    }

    fn spawn(&mut self, name: &'static str, flags: &str) -> Result<(), Error> {
        let path = program(name)?;
        let process = ChildGuard::program(name, &path, flags.split_whitespace(), &self.folder)?;
        self.processes.push(process);
        Ok(())
    }

    async fn wait_until_ready(&mut self) -> Result<(), Error> {
        let client = kube::Client::try_from(self.config().await?).map_err(io::Error::other)?;
        let deadline = Instant::now() + START_TIMEOUT;

        // The namespace `default` is made a moment after the server calls itself ready.
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            while !answers(&client, path).await? {
                if let Some(program) = self.processes.iter_mut().find_map(ChildGuard::ended) {
                    return Err(self.did_not_start(program));
                }
                if Instant::now() > deadline {
                    return Err(self.did_not_start(API_SERVER));
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }

        Ok(())
    }

    fn did_not_start(&self, program: &'static str) -> Error {
        let path = self.folder.join(format!("{program}.log"));
        let log = fs::read_to_string(path).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        let last_lines = &lines[lines.len().saturating_sub(5)..];

        Error::Start {
            program,
            log: last_lines.join("\n"),
        }
    }

    /// An administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Value {
        &self.kubeconfig
    }

    /// The file that holds it.
    pub fn kubeconfig_path(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// An administrator's client configuration.
    pub async fn config(&self) -> io::Result<kube::Config> {
        let kubeconfig: Kubeconfig = serde_json::from_value(self.kubeconfig.clone())?;
        let options = KubeConfigOptions::default();
        let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &options)
            .await
            .map_err(io::Error::other)?;

        // kube would take `HTTPS_PROXY` even for loopback.
        config.proxy_url = None;
        Ok(config)
    }

    /// The audit log, one JSON event to a line.
    pub fn audit_log(&self) -> PathBuf {
        self.folder.join("audit.log")
    }
}

/// Whether a GET of `path` succeeds.
async fn answers(client: &kube::Client, path: &str) -> io::Result<bool> {
    let request = http::Request::get(path)
        .body(Vec::new())
        .map_err(io::Error::other)?;
    let answer = tokio::time::timeout(PROBE_TIMEOUT, client.request_text(request)).await;

    Ok(matches!(answer, Ok(Ok(_))))
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        // A vector drops its items from the front, and the last one started must stop first.
        self.processes.reverse();
    }
}
