//! Random changes under random faults. Afterwards the cluster must be what a fresh render says.
//! With shards, each write must also have come from the holder of its CR's shard.
//!
//! Each fault comes once, in a seeded order. `scripts/soak` sets a seed, and a time to go on for.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    process::Stdio,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};

use crate::harness::*;

const CHILD_KINDS: [&str; 6] = [
    "ConfigMap",
    "Deployment",
    "NetworkPolicy",
    "Secret",
    "Service",
    "StatefulSet",
];

/// How many CRs the entry has whose revisions roll out in steps.
const WEBS: usize = 4;

const SHARDS: u8 = 6;

#[derive(Clone, Copy, PartialEq)]
enum Hosts {
    LeaderAndStandby,
    ThreeSharded,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    KillLeader,
    KillReplica,
    ScaleDownAndUp,
    RestartServer,
    RestoreEtcd,
    DropWatches,
    StallWatches,
    FailRequests,
    DeleteCrd,
    FailOver,
    GoodPlugin,
    BadPlugin,
    GoodPods,
    BrokenPods,
}

struct Soak {
    hosts: Vec<(Host, Proxy)>,
    layout: Hosts,
    /// How many hosts have been started, each with an account of its own.
    started: usize,
    lab: Lab,
    random: StdRng,
    /// The first password seen for each CR's UID, and for each retained Secret's name.
    passwords: HashMap<String, String>,
    version: u32,
    /// The version of the image that the entry `web` has been accepted with.
    image: u32,
    may_kill: bool,
}

impl Soak {
    fn new(layout: Hosts, seed: u64) -> Self {
        let lab = Lab::on(Cluster::without_controllers(), "soak");
        lab.define("Thing", json!({}))
            .define("Other", json!({}))
            .define("Web", json!({}))
            .cluster
            .start_controllers();
        for n in 0..WEBS {
            lab.put("Web", &format!("web-{n}"), json!({}));
        }
        lab.write_bytes("probe.wasm", &probe(0, "good"));
        let random = StdRng::seed_from_u64(seed);
        let mut soak = Self {
            hosts: Vec::new(),
            layout,
            started: 0,
            lab,
            random,
            passwords: HashMap::new(),
            version: 0,
            image: 0,
            may_kill: true,
        };
        soak.write_katalog("good:0");
        soak.start_host();
        soak.start_host();
        if layout == Hosts::ThreeSharded {
            soak.start_host();
        }
        soak
    }

    fn write_katalog(&self, image: &str) {
        let plugin = "operatorBox: {reconciler: {workers: 2, resync: 1h, queue: {retryBackoff: {max: 2s}}, \
            constructor: {plugin: ./probe.wasm, managedResources: [{kind: ConfigMap}], limits: {timeout: 60s}}}}";
        let deadline = if image.starts_with("good") {
            "5m"
        } else {
            "3s"
        };
        let web = format!(
            "operatorBox: {{reconciler: {{rollout: {{steps: [1], bake: 1s, deadline: {deadline}}}}}, \
             onReconcile: {{deployments: [{{name: '{{{{ .metadata.name }}}}', image: '{image}'}}]}}}}"
        );
        self.lab.katalog(&[
            ("thing", include_str!("files/soak.yaml")),
            ("other", plugin),
            ("web", &web),
        ]);
    }

    /// Plays the part of the node, on which only the good images start. Gives each Deployment's generation.
    fn run_pods(&self) -> Vec<Value> {
        let mut deployments = self.lab.list("Deployment");
        deployments.retain(|deployment| deployment.name().starts_with("web-"));
        for deployment in &deployments {
            let image = deployment["spec"]["template"]["spec"]["containers"][0]["image"].text();
            let generation = &deployment["metadata"]["generation"];
            let up = u8::from(image.starts_with("good"));
            let status = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": up, "availableReplicas": up});
            if deployment["status"]["observedGeneration"] != *generation {
                self.lab.patch_part(
                    "Deployment",
                    deployment.name(),
                    "status",
                    json!({"status": status}),
                );
            }
        }
        deployments
            .iter()
            .map(|deployment| deployment["metadata"]["generation"].clone())
            .collect()
    }

    /// Rolls an image out among other changes, and perhaps a kill. Gives the exit code, and how many CRs it touched.
    fn roll_out(&mut self, image: &str) -> (Option<i32>, usize) {
        self.lab.await_rollout().ok();
        until("the pods run", || self.run_pods().len() == WEBS);
        self.lab.all_working("Web", WEBS);
        let before = self.run_pods();

        self.write_katalog(image);
        let mut waiting = self
            .lab
            .rollout_command("status --wait")
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        until("a CR has moved", || self.run_pods() != before);
        if self.may_kill && self.random.random() {
            self.hosts.remove(self.leader());
            self.start_host();
        }
        until("the rollout ends", || {
            self.churn(1);
            self.run_pods();
            waiting.try_wait().unwrap().is_some()
        });
        let touched = self
            .run_pods()
            .iter()
            .zip(&before)
            .filter(|(now, then)| now != then)
            .count();
        (waiting.wait().unwrap().code(), touched)
    }

    fn start_host(&mut self) {
        let proxy = Proxy::new(&self.lab);
        self.started += 1;
        let account = format!("host-{}", self.started);
        let connection = self.lab.kubeconfig(&account, Some(&proxy));
        let election = match self.layout {
            Hosts::LeaderAndStandby => "--leader-elect --lease-duration 6s".into(),
            Hosts::ThreeSharded => format!("--shards {SHARDS} --lease-duration 9s"),
        };
        let host = self
            .lab
            .start(&format!("{connection} {election} --watch-timeout 3s"));
        self.hosts.push((host, proxy));
    }

    fn leading(&self) -> Option<usize> {
        self.hosts
            .iter()
            .position(|(host, _)| host.json("/katalog")["isKonductor"] == true)
    }

    fn leader(&self) -> usize {
        eventually("a host leads", || self.leading())
    }

    /// Creates, edits and deletes CRs, and now and then deletes or edits a child, credentials too.
    fn churn(&mut self, steps: usize) {
        for _ in 0..steps {
            let kind = if self.random.random_ratio(2, 3) {
                "Thing"
            } else {
                "Other"
            };
            let name = format!(
                "{}-{}",
                kind.to_lowercase(),
                self.random.random_range(0..12)
            );
            let parts: Vec<_> = ["a", "b", "c"]
                .into_iter()
                .filter(|_| self.random.random())
                .collect();
            let spec = json!({
                "value": self.random.random::<u16>(),
                "parts": parts,
                "serves": self.random.random::<bool>(),
            });
            // These may fail: the object may have gone, or its CRD.
            match self.random.random_range(0..11) {
                0 | 1 => drop(
                    self.lab
                        .cluster
                        .send("DELETE", &self.lab.url(kind, &name), None),
                ),
                2 => drop(self.lab.cluster.send(
                    "DELETE",
                    &self.lab.url("ConfigMap", &format!("{name}-a")),
                    None,
                )),
                3 => {
                    let url = self
                        .lab
                        .url("ConfigMap", &format!("{name}-b?fieldManager=kubectl-edit"));
                    let edit = json!({"data": {"value": "by hand"}});
                    self.lab.cluster.send(
                        "PATCH",
                        &url,
                        Some(("application/merge-patch+json", &edit)),
                    );
                }
                // Only while the connection Secret has the password too.
                4 if self
                    .lab
                    .get("Secret", &format!("{name}-cache-app"))
                    .is_some() =>
                {
                    let url = self.lab.url("Secret", &format!("{name}-cache-credentials"));
                    self.lab.cluster.send("DELETE", &url, None);
                }
                _ => {
                    let (url, resource) = (
                        self.lab.url(kind, &name),
                        self.lab.resource(kind, &name, spec),
                    );
                    let body = Some(("application/apply-patch+yaml", &resource));
                    self.lab
                        .cluster
                        .send("PATCH", &format!("{url}?fieldManager=someone"), body);
                }
            }
            self.check_passwords();
        }
    }

    fn check_passwords(&mut self) {
        for secret in self.lab.list("Secret") {
            let life = secret["metadata"]["ownerReferences"][0]["uid"]
                .as_str()
                .unwrap_or(secret.name());
            let password = secret_value(&secret, "password");
            assert_eq!(
                *self
                    .passwords
                    .entry(life.into())
                    .or_insert(password.clone()),
                password,
                "{}",
                secret.name()
            );
        }
    }

    fn suffer(&mut self, trouble: Trouble) {
        let flow = |soak: &Self, flow| soak.hosts.iter().for_each(|(_, proxy)| proxy.flow(flow));
        let leader = self.leader();
        self.churn(15);
        match trouble {
            Trouble::KillLeader => {
                drop(self.hosts.remove(leader));
                self.start_host();
            }
            Trouble::KillReplica => {
                drop(self.hosts.remove((leader + 1) % self.hosts.len()));
                self.start_host();
            }
            Trouble::ScaleDownAndUp => {
                let (mut host, _proxy) = self.hosts.remove(self.random.random_range(0..3));
                host.stop();
                self.churn(10);
                self.start_host();
            }
            Trouble::RestartServer => {
                self.lab.cluster.restart_server();
                self.lab.cluster.start_controllers();
            }
            Trouble::RestoreEtcd => {
                let backup = self.lab.cluster.back_up();
                let passwords = self.passwords.clone();
                self.churn(40);
                self.lab.cluster.restore(&backup);
                // Those made since the backup have gone with their data.
                self.passwords = passwords;
                self.lab.cluster.start_controllers();
            }
            Trouble::DropWatches => {
                flow(self, Flow::Held);
                self.churn(10);
                flow(self, Flow::Expired);
            }
            Trouble::StallWatches => flow(self, Flow::Silenced),
            Trouble::FailRequests => {
                for (_, proxy) in &self.hosts {
                    let mut random = StdRng::seed_from_u64(self.random.random());
                    proxy.rule(move |_, _| match random.random_range(0..12) {
                        0 => Fault::Status(429),
                        1 => Fault::Status(500),
                        2 => Fault::LostAnswer,
                        _ => Fault::None,
                    });
                }
            }
            Trouble::DeleteCrd => {
                let kind = if self.random.random() {
                    "Thing"
                } else {
                    "Other"
                };
                self.lab.undefine(kind);
                self.lab.define(kind, json!({}));
            }
            Trouble::FailOver => {
                self.hosts[leader].1.rule(|_, path| {
                    if path.contains("/leases") {
                        Fault::Hang
                    } else {
                        Fault::None
                    }
                });
                until("another host leads", || {
                    self.churn(1);
                    self.leading().is_some_and(|new| new != leader)
                });
            }
            Trouble::GoodPlugin => {
                self.version = (self.version + 1) % 4;
                self.lab
                    .write_bytes("probe.wasm", &probe(self.version, "good"));
            }
            Trouble::GoodPods => {
                self.image += 1;
                assert_eq!(
                    self.roll_out(&format!("good:{}", self.image)),
                    (Some(0), WEBS)
                );
            }
            Trouble::BrokenPods => {
                assert_eq!(self.roll_out("broken:1"), (Some(1), 1));
                self.write_katalog(&format!("good:{}", self.image));
            }
            Trouble::BadPlugin => {
                self.lab.write_bytes(
                    "probe.wasm",
                    &probe(9, "good")[..self.random.random_range(8..100_000)],
                );
                // A cut between two sections leaves a component that compiles, and exports nothing.
                self.hosts[leader].0.refusal("cannot load probe.wasm");
            }
        }
        self.churn(25);
        flow(self, Flow::Open);
        self.hosts.iter().for_each(|(_, proxy)| proxy.heal());
        self.lab
            .write_bytes("probe.wasm", &probe(self.version, "good"));
    }

    /// How the cluster differs from a fresh render of its CRs.
    fn difference(&self) -> Option<String> {
        let resources = ["Thing", "Other", "Web"]
            .map(|kind| self.lab.list(kind))
            .concat();
        let is_unsettled = |resource: &&Value| {
            let reported = resource["status"].get("value").is_none_or(|value| {
                value.text().parse().ok() == resource["spec"]["value"].as_u64()
            });
            resource.is_terminating() || !is_ready(resource) || !reported
        };
        if let Some(resource) = resources.iter().find(is_unsettled) {
            return Some(format!(
                "{} is not settled: {}",
                resource.id(),
                resource["status"]
            ));
        }
        let anywhere = |kind| {
            self.lab
                .cluster
                .send(
                    "GET",
                    &self.lab.url(kind, "").replace("namespaces/soak/", ""),
                    None,
                )
                .1
        };
        let mut live = HashMap::new();
        for kind in CHILD_KINDS {
            let all = anywhere(kind);
            for child in all["items"]
                .items()
                .iter()
                .filter(|child| child.label("konsort.dev/katalog").is_some())
            {
                live.insert((kind.to_owned(), child.name().to_owned()), child.clone());
            }
        }
        self.lab.write_bytes(
            "live.json",
            json!({"kind": "List", "items": resources})
                .to_string()
                .as_bytes(),
        );
        let plans = if resources.is_empty() {
            String::new()
        } else {
            self.lab.konsort("render --cr live.json -o json").ok()
        };
        let mut planned = BTreeSet::new();
        for plan in serde_json::Deserializer::from_str(&plans).into_iter::<Value>() {
            for mut object in plan.unwrap()["objects"].items().to_vec() {
                let key = (object["kind"].text().to_owned(), object.name().to_owned());
                object
                    .map_at(&[])
                    .retain(|field, _| ["spec", "data"].contains(&field.as_str()));
                if !live.get(&key).is_some_and(|child| includes(child, &object)) {
                    return Some(format!("{key:?} should be {object}"));
                }
                planned.insert(key);
            }
        }
        let is_retained =
            |child: &Value| child.annotation("konsort.dev/lifetime") == Some("retained");
        let orphan = live
            .iter()
            .find(|(key, child)| !planned.contains(key) && !is_retained(child));
        orphan.map(|(key, child)| {
            format!(
                "{key:?} is an orphan of {}",
                child["metadata"]["ownerReferences"]
            )
        })
    }

    fn settle(&mut self) {
        let mut last = None;
        until("the cluster is as planned", || {
            let now = self.difference();
            now.iter()
                .filter(|_| now != last)
                .for_each(|difference| eprintln!("  {difference}"));
            last = now;
            last.is_none()
        });
        self.check_passwords();
    }

    fn memory(&self) -> u64 {
        self.hosts
            .iter()
            .map(|(host, _)| host.memory("RssAnon"))
            .max()
            .unwrap()
    }
}

/// A race seldom comes twice, even with its seed, so a failure keeps all that was logged.
impl Drop for Soak {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let folder = tempfile::tempdir().unwrap().keep();
            fs::copy(&self.lab.cluster.audit_log, folder.join("audit.log")).unwrap();
            for (n, (host, _)) in self.hosts.iter().enumerate() {
                fs::write(folder.join(format!("host-{n}.log")), host.log()).unwrap();
            }
            eprintln!("the whole logs are in {}", folder.display());
        }
    }
}

#[test]
fn nothing_is_lost_by_a_leader_and_a_standby() {
    soak(Hosts::LeaderAndStandby);
}

#[test]
fn nothing_is_lost_or_written_out_of_turn_by_three_sharded_replicas() {
    let soak = soak(Hosts::ThreeSharded);
    let writes = soak.lab.assert_terms_kept(SHARDS);
    eprintln!("each of {writes} writes came from the holder of its shard");
    assert!(writes > 100);
}

fn soak(layout: Hosts) -> Soak {
    use Trouble::*;
    let setting = |name: &str| std::env::var(name).map_or(0, |number| number.parse().unwrap());
    let (mut soak, began) = (
        Soak::new(layout, setting("KONSORT_SOAK_SEED")),
        Instant::now(),
    );
    let length = Duration::from_secs(setting("KONSORT_SOAK_SECONDS"));
    let mut troubles = vec![
        KillLeader,
        RestartServer,
        RestoreEtcd,
        DropWatches,
        StallWatches,
        FailRequests,
        DeleteCrd,
        FailOver,
        GoodPlugin,
        BadPlugin,
        GoodPods,
        BrokenPods,
    ];
    if layout == Hosts::ThreeSharded {
        troubles.extend([KillReplica, ScaleDownAndUp]);
    }
    let mut go_on = |troubles: &mut [Trouble], end: Duration| loop {
        soak.may_kill = troubles.contains(&KillLeader);
        troubles.shuffle(&mut soak.random);
        for &trouble in &*troubles {
            eprintln!("{trouble:?} after {:.0?}", began.elapsed());
            soak.suffer(trouble);
            if soak.random.random_ratio(1, 3) {
                soak.settle();
            }
        }
        if began.elapsed() >= end {
            soak.settle();
            return soak.memory();
        }
    };
    go_on(&mut troubles, length / 2);

    // Memory is judged on hosts that are no longer killed.
    troubles.retain(|&trouble| {
        ![KillLeader, KillReplica, ScaleDownAndUp].contains(&trouble)
            && (!length.is_zero() || [DropWatches, GoodPlugin].contains(&trouble))
    });
    let (early, late) = (
        go_on(&mut troubles, length * 3 / 4),
        go_on(&mut troubles, length),
    );
    eprintln!("the larger host had {early} KiB of memory, and then {late} KiB");
    assert!(late < early + early / 4 + 2048);
    soak
}
