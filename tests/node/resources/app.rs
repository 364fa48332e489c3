//! A CR named `a` with one resource, `main`, and the things that happen to it.

use std::{
    fs,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::clients::Client;
use crate::{
    harness::*,
    lab::{NodeLab, has_condition},
    stand_ins,
};

/// One bucket holds the backups of all tests that run at one time.
struct Vault {
    _host: Host,
    lab: NodeLab,
}

impl Vault {
    fn shared() -> Arc<Self> {
        static RUNNING: Mutex<(Weak<Vault>, u32)> = Mutex::new((Weak::new(), 0));
        let mut running = RUNNING.lock();
        if let Some(vault) = running.0.upgrade() {
            return vault;
        }

        stand_ins::seaweedfs();
        stand_ins::rclone();
        let lab = NodeLab::new(&format!("vault-{}", running.1));
        lab.define("Thing", json!({}))
            .thing("imports: [{motif: bucket}]");
        let host = lab.host("");
        lab.put("Thing", "the", json!({}));
        lab.ready_pods("StatefulSet", "the-bucket", 1);
        let vault = Arc::new(Self { _host: host, lab });
        *running = (Arc::downgrade(&vault), running.1 + 1);
        vault
    }
}

pub struct App {
    host: Host,
    lab: NodeLab,
    client: &'static Client,
    _vault: Arc<Vault>,
}

fn entry(client: &Client, more_inputs: &str) -> String {
    format!(
        "imports: [{{motif: {}, as: main, with: {{{more_inputs} {}}}}}]\n\
         operatorBox: {{onReconcile: {{deployments: [{{name: client, image: '{}', uses: [main]}}]}}}}",
        client.motif,
        client.inputs,
        stand_ins::CLIENTS
    )
}

impl App {
    pub fn under_first_release(client: &'static Client) -> Self {
        (client.images)();
        stand_ins::clients();
        let vault = Vault::shared();

        let lab = NodeLab::new(&format!("life-of-a-{}", client.motif));
        let keys = vault.lab.must("Secret", "the-bucket-app")["data"].take();
        lab.apply(json!({"kind": "Secret", "metadata": {"name": "vault"}, "data": keys}));
        let file = format!("{}.wasm", client.motif);
        lab.write_bytes(
            &format!("old/{file}"),
            &fs::read(project("tests/frozen/types-1").join(file)).unwrap(),
        );
        lab.define("Thing", json!({})).thing(&entry(client, ""));

        let host = lab.host("--plugins old");
        lab.put("Thing", "a", json!({}));
        let app = Self {
            host,
            lab,
            client,
            _vault: vault,
        };
        app.wait_until_usable();
        app
    }

    /// Moves to this release's plugin, and turns backups on.
    pub fn upgrade(&mut self) {
        self.host.stop();
        let shown = self
            .lab
            .konsort(&format!("diff {}", self.lab.kubeconfig("konsort", None)));
        assert_has(
            &shown.stdout,
            &format!("change StatefulSet {}/a-main", self.lab.name),
        );

        let (server, client) = (self.server(), self.client_pod());
        let inputs = format!(
            "{} backup: {{to: {{secret: vault}}}}, restore: '{{{{ .spec.restore }}}}',",
            self.client.new_inputs
        );
        self.lab.thing(&entry(self.client, &inputs));
        self.host = self.lab.host("");
        self.lab
            .wait("Pod", server.name(), |pod| pod.uid() != server.uid());
        self.wait_until_usable();
        assert_eq!(self.client_pod().uid(), client.uid());
    }

    pub fn create(&self, mut restore: Value) {
        restore["from"] = json!({"secret": "vault"});
        self.lab.put("Thing", "a", json!({"restore": restore}));
        self.lab.ready("Thing", "a");
    }

    fn server(&self) -> Value {
        self.lab.ready_pods("StatefulSet", "a-main", 1).remove(0)
    }

    fn client_pod(&self) -> Value {
        self.lab.ready_pods("Deployment", "client", 1).remove(0)
    }

    fn wait_until_usable(&self) {
        self.lab.children_ready("Thing", "a", "True");
        // A Service gets its endpoints a moment after its pod is ready.
        until("the client reaches the server", || {
            self.run(self.client.ping).code == Some(0)
        });
    }

    pub fn run(&self, script: &str) -> Ran {
        self.lab.exec(
            &self.client_pod(),
            &format!("{}\n{script}", self.client.prelude),
        )
    }

    /// Runs `konsort backup` for the CR.
    pub fn backup(&self, words: &str) -> String {
        let connection = self.lab.kubeconfig("konsort", None);
        self.lab
            .konsort(&format!(
                "backup {words} things.{}.test/a {connection}",
                self.lab.name
            ))
            .ok()
    }

    pub fn write(&self, first: u32, last: u32) {
        self.run(&format!("FIRST={first} LAST={last}\n{}", self.client.write))
            .ok();
    }

    #[track_caller]
    pub fn assert_records(&self, last: u32) {
        self.wait_until_usable();
        let read = self.run(self.client.read).ok();
        let mut records: Vec<u32> = read
            .split_whitespace()
            .map(|word| word.parse().unwrap())
            .collect();
        records.sort();
        assert_eq!(records, Vec::from_iter(1..=last));
        assert_eq!(
            self.server()["status"]["containerStatuses"][0]["restartCount"],
            0
        );
    }

    /// Gives the time that the command, the status and the metric all name.
    pub fn back_up(&self) -> String {
        let said = self.backup("now --timeout 3m");
        let time = said.split_whitespace().next_back().unwrap();
        assert_eq!(
            self.lab.must("Thing", "a")["status"]["resources"]["main"]["backup"]["lastSuccess"],
            time
        );
        let seconds = time.parse::<jiff::Timestamp>().unwrap().as_second();
        let metric = format!(
            "konsort_backup_last_success_timestamp_seconds{{source=\"{}/a-main\"}} {seconds}",
            self.lab.name
        );
        assert_has(&self.host.route("/metrics").1, &metric);
        time.into()
    }

    /// Runs the scheduled Job, and kills it when all its files are in the bucket.
    pub fn kill_a_backup_before_its_last_step(&self) {
        let mut pod =
            self.lab.must("CronJob", "a-main-backup")["spec"]["jobTemplate"]["spec"]["template"]
                .take();
        let script = &mut pod["spec"]["containers"][0]["command"][2];
        let stall = r#"rclone() { [ "$1" != rcat ] || { echo stalled; sleep 9999; }; command rclone "$@"; }"#;
        *script = format!("{stall}\n{}", script.text()).into();
        self.lab
            .apply(json!({"kind": "Pod", "metadata": {"name": "doomed"}, "spec": pod["spec"]}));
        until("the files are uploaded", || {
            run(&mut self.lab.kubectl("logs doomed -c save"))
                .stdout
                .contains("stalled")
        });
        self.lab.delete("Pod", "doomed");
        self.lab.wait_gone("Pod", "doomed");
    }

    pub fn lose_everything(&self) {
        self.lab.delete("Thing", "a");
        for (kind, name) in [
            ("Secret", "a-main-app"),
            ("Secret", "a-main-credentials"),
            ("PersistentVolumeClaim", "a-main-data"),
        ] {
            self.lab.wait_gone("Thing", "a");
            self.lab.delete(kind, name);
            self.lab.wait_gone(kind, name);
        }
    }

    pub fn assert_restore_fails(&self, cause: &str) {
        let wanted = self.lab.wait("StatefulSet", "a-main", |set| {
            set["status"]["observedGeneration"] == set["metadata"]["generation"]
        });
        self.lab.wait("Pod", "a-main-0", |pod| {
            let steps = pod["status"]["initContainerStatuses"].items();
            pod.label("controller-revision-hash") == wanted["status"]["updateRevision"].as_str()
                && steps
                    .iter()
                    .any(|step| step["name"] == "fetch" && step["restartCount"] != 0)
        });
        until("the pod says why", || {
            run(&mut self.lab.kubectl("logs a-main-0 -c fetch"))
                .stdout
                .contains(cause)
        });
        assert!(!has_condition(
            &self.lab.must("Pod", "a-main-0"),
            "Ready",
            "True"
        ));
        self.lab.children_ready("Thing", "a", "False");
    }

    /// The host dies when it has made the new values, when the server has them, and when the clients' Secret has.
    pub fn rotate_with_a_host_that_keeps_dying(&mut self) {
        let variable = self.client.password;
        let old = self
            .run(&format!("echo ${variable}"))
            .ok()
            .trim()
            .to_owned();
        let (server, client) = (self.server(), self.client_pod());
        let published = self.lab.must("Secret", "a-main-app")["data"].take();

        self.lab.patch(
            "Thing",
            "a",
            json!({"metadata": {"annotations": {"konsort.dev/rotate": "once"}}}),
        );
        self.lab.wait("Secret", "a-main-credentials", |secret| {
            secret.annotation("konsort.dev/generation").is_some()
        });
        self.host.kill();

        // The first host may have got this far before it died. Another would then go on to the next step.
        let has_new_values = |set: &Value| {
            set["spec"]["template"]
                .annotation("konsort.dev/generation")
                .is_some()
        };
        if !has_new_values(&self.lab.must("StatefulSet", "a-main")) {
            self.host = self.lab.host("");
            self.lab.wait("StatefulSet", "a-main", has_new_values);
            self.host.kill();
        }
        self.lab
            .wait("Pod", server.name(), |pod| pod.uid() != server.uid());
        self.server();
        assert_eq!(self.lab.must("Secret", "a-main-app")["data"], published);

        self.host = self.lab.start("");
        self.lab
            .wait("Secret", "a-main-app", |secret| secret["data"] != published);
        self.host.kill();

        self.host = self.lab.host("");
        self.lab.wait_for(
            "Thing",
            "a",
            json!({"status": {"resources": {"main": {"rotation": {"state": "Done"}}}}}),
        );
        self.lab.wait_gone("Pod", client.name());
        self.wait_until_usable();
        assert_ne!(
            self.run(&format!("export {variable}={old}\n{}", self.client.ping))
                .code,
            Some(0)
        );
        let kept = self.lab.must("Secret", "a-main-credentials");
        assert!(
            kept["data"]
                .as_object()
                .unwrap()
                .keys()
                .all(|key| key.ends_with("-1"))
        );
    }

    /// The node enforces no limit, so this compares the server's peak with it.
    pub fn assert_load_fits(&self) {
        let server = self.server();
        let limit = server["spec"]["containers"][0]["resources"]["limits"]["memory"].text();
        let limit: u64 = limit.strip_suffix("Mi").unwrap().parse().unwrap();

        // PostgreSQL has many processes that share memory, so their shares are added up while the load runs.
        let sample = "while :; do cat /proc/[0-9]*/smaps_rollup | awk '/^Pss:/ {sum += $2} END {print sum}'; sleep 0.2; done";
        self.lab
            .exec(
                &server,
                &format!("({sample}) >/dev/shm/samples 2>/dev/null </dev/null &"),
            )
            .ok();
        let copied: u64 = self.run(self.client.load).ok().trim().parse().unwrap_or(0);
        let kibibytes = |script: &str| {
            self.lab
                .exec(&server, script)
                .ok()
                .trim()
                .parse::<u64>()
                .unwrap()
        };
        let first = kibibytes("awk '/VmHWM/ {print $2}' /proc/1/status") + (copied >> 10);
        let peak = first.max(kibibytes("sort -n /dev/shm/samples | tail -n 1")) >> 10;

        eprintln!("the {} took {peak} MiB of {limit}", self.client.motif);
        assert!(peak < limit);
        assert_eq!(
            self.server()["status"]["containerStatuses"][0]["restartCount"],
            0
        );
    }
}
