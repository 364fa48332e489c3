//! A control plane, and plain requests to it as its administrator.

use std::{
    io::{BufRead, BufReader},
    process::Command,
    sync::{Arc, LazyLock},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use konsort_local::{ControlPlane, Options};
use parking_lot::{Mutex, MutexGuard};

use super::*;

pub struct Cluster {
    /// A node has none that a test could restart.
    plane: Option<Mutex<ControlPlane>>,
    pub kubeconfig: Value,
    pub kubeconfig_path: PathBuf,
    pub audit_log: PathBuf,
    pub url: String,
    pub client: reqwest::Client,
}

/// A request that a host made, from the audit log.
#[derive(Clone, Debug)]
pub struct Request {
    pub account: String,
    pub verb: String,
    /// With any subresource, as in `sites/status`.
    pub resource: String,
    pub name: String,
    pub code: u64,
    pub received: String,
    pub answered: String,
    pub is_dry_run: bool,
    /// Whether it gives a Lease a holder.
    pub is_claim: bool,
}

impl Request {
    /// A watch counts when it starts, and any other request when it ends.
    pub fn parse(line: &str) -> Option<Self> {
        let event: Value = serde_json::from_str(line).ok()?;
        let stage = if event["verb"] == "watch" {
            "ResponseStarted"
        } else {
            "ResponseComplete"
        };
        let object = &event["objectRef"];
        let resource = format!(
            "{}/{}",
            object["resource"].text(),
            object["subresource"].text()
        );
        (event["stage"] == stage).then(|| Self {
            account: event["user"]["username"]
                .text()
                .rsplit(':')
                .next()
                .unwrap()
                .into(),
            verb: event["verb"].text().into(),
            resource: resource.trim_end_matches('/').into(),
            name: object["name"].text().into(),
            code: event["responseStatus"]["code"].as_u64().unwrap_or(0),
            received: event["requestReceivedTimestamp"].text().into(),
            answered: event["stageTimestamp"].text().into(),
            is_dry_run: event["requestURI"].text().contains("dryRun"),
            is_claim: event["requestObject"]["spec"]["holderIdentity"].is_string(),
        })
    }

    /// Records, leases, dry runs and access reviews do not count.
    pub fn is_write(&self) -> bool {
        let is_bookkeeping = self.is_record()
            || ["leases", "selfsubjectaccessreviews"].contains(&self.resource.as_str());
        !["get", "list", "watch"].contains(&self.verb.as_str())
            && !self.is_dry_run
            && !is_bookkeeping
    }

    pub fn is_record(&self) -> bool {
        self.resource == "configmaps" && self.name.starts_with("konsort-")
    }
}

impl Cluster {
    /// The node beside which this process runs, if there is one, and else a control plane.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Cluster>> =
            LazyLock::new(|| Cluster::node().unwrap_or_else(Cluster::start));
        SHARED.clone()
    }

    /// The node that `tests/node/rig/with-node` has announced.
    pub fn node() -> Option<Arc<Self>> {
        let state = PathBuf::from(std::env::var_os("KONSORT_NODE_STATE")?);
        let kubeconfig = std::env::var_os("KUBECONFIG")?.into();
        Some(Self::connect(kubeconfig, state.join("audit.jsonl"), None))
    }

    fn plane(&self) -> MutexGuard<'_, ControlPlane> {
        self.plane.as_ref().expect("this cluster is a node").lock()
    }

    pub fn start() -> Arc<Self> {
        let cluster = Self::without_controllers();
        cluster.start_controllers();
        cluster
    }

    pub fn start_controllers(&self) {
        self.plane().start_controllers().unwrap();
    }

    pub fn stop_server(&self) {
        self.plane().stop_server();
    }

    /// The controllers stay down until they are started again.
    pub fn restart_server(&self) {
        RUNTIME.block_on(self.plane().restart_server()).unwrap();
    }

    /// Copies etcd's folder. The controllers stay down until they are started again.
    pub fn back_up(&self) -> tempfile::TempDir {
        let backup = tempfile::tempdir().unwrap();
        let copy =
            |etcd: &Path| drop(run(Command::new("cp").arg("-a").arg(etcd).arg(backup.path())).ok());
        RUNTIME.block_on(self.plane().restart_etcd(copy)).unwrap();
        backup
    }

    /// Puts that copy in place of etcd's folder, so that resource versions go back too.
    pub fn restore(&self, backup: &tempfile::TempDir) {
        let replace = |etcd: &Path| {
            std::fs::remove_dir_all(etcd).unwrap();
            std::fs::rename(backup.path().join("etcd"), etcd).unwrap();
        };
        RUNTIME
            .block_on(self.plane().restart_etcd(replace))
            .unwrap();
    }

    pub fn without_controllers() -> Arc<Self> {
        let hosts = ["system:serviceaccounts"];
        let leases = json!([{"group": "coordination.k8s.io", "resources": ["leases"]}]);
        let rules = json!([
            {"level": "Request", "userGroups": hosts, "resources": leases},
            {"level": "Metadata", "userGroups": hosts},
            {"level": "None"},
        ]);
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": rules,
        });
        let plane = RUNTIME
            .block_on(ControlPlane::start(&Options {
                audit_policy: Some(policy),
            }))
            .unwrap();
        Self::connect(plane.kubeconfig_path(), plane.audit_log(), Some(plane))
    }

    fn connect(
        kubeconfig_path: PathBuf,
        audit_log: PathBuf,
        plane: Option<ControlPlane>,
    ) -> Arc<Self> {
        // The client needs the TLS provider that this installs.
        LazyLock::force(&RUNTIME);
        let kubeconfig: Value =
            serde_json::from_slice(&std::fs::read(&kubeconfig_path).unwrap()).unwrap();
        let server = &kubeconfig["clusters"][0]["cluster"];
        let authority = reqwest::Certificate::from_pem(
            &BASE64_STANDARD
                .decode(server["certificate-authority-data"].text())
                .unwrap(),
        )
        .unwrap();
        let client = reqwest::Client::builder()
            .tls_certs_only([authority])
            .no_proxy()
            .build()
            .unwrap();
        Arc::new(Self {
            url: server["server"].text().into(),
            kubeconfig,
            kubeconfig_path,
            audit_log,
            plane: plane.map(Mutex::new),
            client,
        })
    }

    pub fn send(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> (u16, Value) {
        let token = self.kubeconfig["users"][0]["user"]["token"].text();
        let mut request = self
            .client
            .request(method.parse().unwrap(), format!("{}{path}", self.url))
            .bearer_auth(token)
            .timeout(patience());
        if let Some((content_type, body)) = body {
            request = request
                .header("content-type", content_type)
                .body(body.to_string());
        }
        RUNTIME.block_on(async {
            let response = request.send().await.unwrap();
            (
                response.status().as_u16(),
                response.json().await.unwrap_or_default(),
            )
        })
    }

    pub fn kubectl(&self) -> Command {
        let mut command = Command::new(konsort_local::program("kubectl").unwrap());
        command
            .env("KUBECONFIG", &self.kubeconfig_path)
            .arg("--cache-dir")
            .arg(self.kubeconfig_path.with_file_name("kubectl"));
        command
    }

    /// Every request by an account of this namespace.
    pub fn requests(&self, namespace: &str) -> Vec<Request> {
        let prefix = format!("system:serviceaccount:{namespace}:");
        let lines = BufReader::new(std::fs::File::open(&self.audit_log).unwrap())
            .lines()
            .map_while(Result::ok);
        lines
            .filter(|line| line.contains(&prefix))
            .filter_map(|line| Request::parse(&line))
            .collect()
    }
}
