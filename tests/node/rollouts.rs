//! Rollouts over pods that really run: a good change reaches every CR, and a bad one stops at the first.

use std::{
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use parking_lot::Mutex;

use crate::{harness::*, image::BUSYBOX, lab::NodeLab};

const COUNT: usize = 4;

/// What each CR's pod runs. It is ready once `/tmp/up` exists.
struct Build {
    image: &'static str,
    script: &'static str,
    /// What a refusal must say of its pod.
    reason: &'static str,
}

const fn build(image: &'static str, script: &'static str, reason: &'static str) -> Build {
    Build {
        image,
        script,
        reason,
    }
}

const FIRST: Build = build("busybox", "touch /tmp/up; sleep 9999", "");
const GOOD: Build = build("busybox", "touch /tmp/up; sleep 8888", "");
const BAD: [Build; 4] = [
    build("busybox", "exit 7", "CrashLoopBackOff, exit 7"),
    build("busybox", "touch /tmp/up; sleep 10; exit 9", ", exit 9"),
    build(
        "missing",
        "touch /tmp/up; sleep 9999",
        "ImagePullBackOff: cannot pull localhost/missing:1",
    ),
    build(
        "busybox",
        "sleep 9999",
        "has not passed its readiness probe",
    ),
];

#[derive(Clone, Copy)]
enum Logic {
    Yaml,
    Plugin,
}

/// Four working CRs, and the hosts that take turns to run them.
struct Fleet {
    hosts: Vec<(Host, Proxy, Arc<AtomicBool>)>,
    lab: NodeLab,
    logic: Logic,
    trap: Arc<Mutex<Option<Trap>>>,
}

/// Picks the request at which the leader stands still, so that it can be killed in a phase that is short.
type Trap = Box<dyn FnMut(&str, &str) -> bool + Send>;

impl Fleet {
    fn new(name: &str, logic: Logic) -> Self {
        let lab = NodeLab::new(name);
        lab.define("Thing", json!({}));
        let mut fleet = Self {
            hosts: Vec::new(),
            lab,
            logic,
            trap: Arc::default(),
        };
        fleet.write(&FIRST);
        fleet.start_host();
        for n in 0..COUNT {
            fleet.lab.put("Thing", &format!("t{n}"), json!({}));
        }
        fleet.lab.all_working("Thing", COUNT);
        fleet
    }

    fn write(&self, build: &Build) {
        // A pod that crashes after 10 s is caught only by a bake that is longer.
        let bake = if build.reason.is_empty() { "4s" } else { "20s" };
        let deadline = if build.reason.is_empty() { "4m" } else { "30s" };
        let rollout = format!("rollout: {{steps: [1, 50%], bake: {bake}, deadline: {deadline}}}");
        let Build { image, script, .. } = build;
        match self.logic {
            Logic::Yaml => {
                let probe =
                    "{exec: {command: [test, -e, /tmp/up]}, periodSeconds: 1, timeoutSeconds: 10}";
                let container = format!(
                    "{{name: app, image: 'localhost/{image}:1', command: [sh, -c, '{script}'], readinessProbe: {probe}}}"
                );
                self.lab.thing(&format!(
                    r#"
                    operatorBox:
                      reconciler: {{{rollout}}}
                      onReconcile:
                        custom:
                          - apiVersion: apps/v1
                            kind: Deployment
                            metadata: {{name: "{{{{ .metadata.name }}}}"}}
                            spec:
                              selector: {{matchLabels: {{app: "{{{{ .metadata.name }}}}"}}}}
                              template:
                                metadata: {{labels: {{app: "{{{{ .metadata.name }}}}"}}}}
                                spec: {{containers: [{container}]}}"#
                ));
            }
            Logic::Plugin => {
                let text =
                    |build: &Build| format!("workload-build|{}|{:<45}", build.image, build.script);
                let bytes = edited(
                    plugin("tests/plugins/workload"),
                    &text(&FIRST),
                    &text(build),
                );
                // Under a name of its own, so that the Katalog's edit brings both at once.
                let file = format!("{}.wasm", &konsort_domain::digest(&bytes)[7..19]);
                self.lab.write_bytes(&file, &bytes);
                let constructor = format!(
                    "constructor: {{plugin: ./{file}, managedResources: [{{kind: Deployment}}], limits: {{timeout: 60s}}}}"
                );
                self.lab.thing(&format!(
                    "operatorBox: {{reconciler: {{{rollout}, {constructor}}}}}"
                ));
            }
        }
    }

    fn start_host(&mut self) {
        let proxy = Proxy::new(&self.lab);
        let is_trapped = Arc::new(AtomicBool::new(false));
        let (trap, sprung) = (self.trap.clone(), is_trapped.clone());
        proxy.rule(move |method, path| {
            if trap.lock().take_if(|is_it| is_it(method, path)).is_some() {
                sprung.store(true, Ordering::Relaxed);
            }
            if sprung.load(Ordering::Relaxed) {
                Fault::Hang
            } else {
                Fault::None
            }
        });
        let host = self
            .lab
            .start_behind(&proxy, "--leader-elect --lease-duration 6s");
        self.hosts.push((host.ready(), proxy, is_trapped));
    }

    fn set_trap(&self, is_it: impl FnMut(&str, &str) -> bool + Send + 'static) {
        *self.trap.lock() = Some(Box::new(is_it));
    }

    /// Waits for the trap, checks the stored phase, sets the next trap, and kills the host that was caught.
    #[track_caller]
    fn kill_trapped(&mut self, phase: &str, next: Option<Trap>) {
        let caught = eventually("the leader is caught", || {
            self.hosts
                .iter()
                .position(|(.., sprung)| sprung.load(Ordering::Relaxed))
        });
        assert_eq!(self.lab.progress()["phase"], phase);
        *self.trap.lock() = next;
        self.hosts.remove(caught);
        self.start_host();
    }

    fn kill_leader(&mut self) {
        let leader = eventually("a host leads", || {
            self.hosts
                .iter()
                .position(|(host, ..)| host.json("/katalog")["isKonductor"] == true)
        });
        // One that the trap has caught is left for `kill_trapped`.
        if !self.hosts[leader].2.load(Ordering::Relaxed) {
            self.hosts.remove(leader);
            self.start_host();
        }
    }

    fn generations(&self) -> Vec<u64> {
        let all = self.lab.list("Deployment");
        all.iter()
            .map(|deployment| deployment["metadata"]["generation"].as_u64().unwrap())
            .collect()
    }

    /// How often each Deployment has changed since then, in ascending order.
    fn changes_since(&self, before: &[u64]) -> Vec<u64> {
        let mut changes: Vec<_> = self
            .generations()
            .iter()
            .zip(before)
            .map(|(now, then)| now - then)
            .collect();
        changes.sort();
        changes
    }

    /// Waits until each CR works, with one pod that runs this build.
    #[track_caller]
    fn assert_running(&self, build: &Build) {
        for n in 0..COUNT {
            until(&format!("t{n} runs `{}`", build.script), || {
                let pod = self
                    .lab
                    .ready_pods("Deployment", &format!("t{n}"), 1)
                    .remove(0);
                let container = &pod["spec"]["containers"][0];
                container["command"][2] == build.script && container["image"] == BUSYBOX
            });
        }
        self.lab.all_working("Thing", COUNT);
    }

    /// Rolls a build out while `meanwhile` runs, and checks what became of it.
    #[track_caller]
    fn roll_out(&mut self, build: &Build, meanwhile: impl FnOnce(&mut Self, &[u64])) {
        let before = self.generations();
        self.write(build);
        let mut waiting = self.lab.rollout_command("status --wait --timeout 5m");
        let waiting = waiting
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        meanwhile(self, &before);
        let ended = waiting.wait_with_output().unwrap();
        let said = String::from_utf8_lossy(&ended.stderr);

        if build.reason.is_empty() {
            assert_eq!(ended.status.code(), Some(0), "{said}");
            assert_eq!(self.changes_since(&before), [1; COUNT]);
        } else {
            assert_eq!(ended.status.code(), Some(1), "{said}");
            assert_has(&said, ": pod t");
            assert_has(&said, build.reason);
            assert_eq!(self.changes_since(&before), [0, 0, 0, 2]);
        }
        self.assert_running(&GOOD);
    }
}

fn only_good_changes_spread(name: &str, logic: Logic) {
    let mut fleet = Fleet::new(name, logic);
    for build in [&GOOD].into_iter().chain(&BAD) {
        fleet.roll_out(build, |_, _| ());
    }
}

fn only_good_changes_spread_though_leaders_die(name: &str, logic: Logic) {
    let in_shadow = |_: &str, path: &str| path.contains("/deployments/") && path.contains("dryRun");
    let mut fleet = Fleet::new(name, logic);
    fleet.start_host();

    fleet.set_trap(in_shadow);
    fleet.roll_out(&GOOD, |fleet, _| {
        let in_promotion =
            |method: &str, path: &str| method == "PATCH" && path.contains("-revision?");
        fleet.kill_trapped("shadow", Some(Box::new(in_promotion)));
        for step in [1, 3] {
            fleet.lab.wait_for_step(step);
            fleet.kill_leader();
        }
        // The stored phase stays this until the promotion is complete.
        fleet.kill_trapped("stepping", None);
    });

    for build in &BAD {
        fleet.set_trap(in_shadow);
        fleet.roll_out(build, |fleet, before| {
            let mut applies = 0;
            let on_the_way_back = move |method: &str, path: &str| {
                applies += usize::from(
                    method == "PATCH" && path.contains("/deployments/") && !path.contains("dryRun"),
                );
                applies == 2
            };
            fleet.kill_trapped("shadow", Some(Box::new(on_the_way_back)));
            until("the first CR has moved", || fleet.generations() != before);
            fleet.kill_leader();
            fleet.kill_trapped("rollingBack", None);
        });
    }
}

pub fn only_good_yaml_spreads() {
    only_good_changes_spread("yaml", Logic::Yaml);
}

pub fn only_a_good_plugin_spreads() {
    only_good_changes_spread("plugin", Logic::Plugin);
}

pub fn only_good_yaml_spreads_though_the_leader_dies_in_each_phase() {
    only_good_changes_spread_though_leaders_die("yaml-killed", Logic::Yaml);
}

pub fn only_a_good_plugin_spreads_though_the_leader_dies_in_each_phase() {
    only_good_changes_spread_though_leaders_die("plugin-killed", Logic::Plugin);
}

pub fn a_stateful_sets_broken_pod_is_replaced_on_the_way_back() {
    let entry = |image: &str| {
        let rollout = "rollout: {steps: [], bake: 1s, deadline: 20s}";
        // The `statefulSets` block would start its pods in parallel, and those are never stuck.
        let pod = json!({"metadata": {"labels": {"app": "set"}}, "spec": {"containers": [{"name": "app", "image": image}]}});
        let set = json!({
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": {"name": "set"},
            "spec": {"selector": {"matchLabels": {"app": "set"}}, "template": pod},
        });
        format!("operatorBox: {{reconciler: {{{rollout}}}, onReconcile: {{custom: [{set}]}}}}")
    };
    let lab = NodeLab::new("ordered");
    lab.define("Thing", json!({})).thing(&entry(BUSYBOX));
    let _host = lab.host("");
    lab.put("Thing", "a", json!({}));
    lab.all_working("Thing", 1);
    assert_eq!(
        lab.must("StatefulSet", "set")["spec"]["podManagementPolicy"],
        "OrderedReady"
    );

    lab.thing(&entry("localhost/missing:1"));
    lab.await_rollout().fails_with("pod set-0 ImagePullBackOff");
    assert_eq!(
        lab.ready_pods("StatefulSet", "set", 1)[0]["spec"]["containers"][0]["image"],
        BUSYBOX
    );
}
