//! Konsort beside its peers, on a fresh API server for each run. `scripts/bench` builds them and runs this.

mod audit;
mod contender;
mod growth;
#[allow(dead_code, unused_imports, reason = "most of it is for the tests")]
#[path = "../e2e/harness/mod.rs"]
mod harness;
mod report;
mod webapp;

use std::time::Duration;

use audit::{Audit, now};
use contender::{Contender, Running, cpu_seconds, server_cpu_seconds};
use harness::*;
use report::{Figure, Load, Samples};

const SITES: usize = 1000;
const EDITS: usize = 300;

/// For each edit: when it was sent and stored, and when its ConfigMap's write was received and answered.
struct Edits(Vec<[f64; 4]>);

impl Edits {
    /// A percentile of the milliseconds between two of those times.
    fn percentile(&self, rank: usize, from: usize, to: usize) -> f64 {
        let mut spans: Vec<_> = self
            .0
            .iter()
            .map(|times| (times[to] - times[from]) * 1e3)
            .collect();
        spans.sort_by(f64::total_cmp);
        spans[spans.len() * rank / 100 - 1]
    }

    fn record(&self, load: Load, mut record: impl FnMut(Figure, f64)) {
        record(Figure::Edit(load), self.percentile(99, 0, 3));
        record(Figure::Reaction(load), self.percentile(50, 1, 2));
        record(Figure::ChildWrite(load), self.percentile(50, 2, 3));
    }
}

struct Trial<'a> {
    lab: Lab,
    audit: Audit,
    contender: &'a Contender,
    sites: usize,
}

impl<'a> Trial<'a> {
    /// A fresh API server with the Sites stored.
    fn new(contender: &'a Contender, sites: usize) -> Self {
        let lab = Lab::on(Cluster::without_controllers(), "bench");
        contender.prepare(&lab);
        let store = |first| {
            for n in (first..sites).step_by(8) {
                lab.put("Site", &format!("site-{n}"), json!({"image": "nginx:1.27"}));
            }
        };
        std::thread::scope(|scope| {
            (0..8).for_each(|first| drop(scope.spawn(move || store(first))))
        });
        Self {
            audit: Audit::new(&lab),
            lab,
            contender,
            sites,
        }
    }

    fn converge(&mut self, mut record: impl FnMut(Figure, f64)) -> Running {
        let server_before = server_cpu_seconds(&self.lab);
        let began = now();
        let running = self.contender.start(&self.lab, self.sites);
        let has_status =
            |site: &Value| site["status"]["url"] == format!("http://{}.bench.svc", site.name());
        let mut cpu = Vec::new();
        let server_after = loop {
            assert!(
                now() - began < 3600.0,
                "{} did not converge",
                self.contender.name()
            );
            std::thread::sleep(Duration::from_millis(250));
            cpu.push((now(), running.cpu_seconds()));
            // Listing costs the server much, so that waits until the writes have stopped.
            if self.audit.is_quiet_after(4 * self.sites) {
                let used = server_cpu_seconds(&self.lab);
                if self.lab.list("Site").iter().all(has_status) {
                    break used;
                }
            }
        };
        let writes = self
            .audit
            .take()
            .into_iter()
            .filter(Request::is_write)
            .collect::<Vec<_>>();
        let times = || {
            writes.iter().map(|write| {
                (
                    audit::seconds(&write.received),
                    audit::seconds(&write.answered),
                )
            })
        };
        let ended = times().map(|(_, answered)| answered).fold(0.0, f64::max);
        record(Figure::Converge, ended - began);
        record(
            Figure::FirstWrite,
            (times()
                .map(|(received, _)| received)
                .fold(f64::MAX, f64::min)
                - began)
                * 1e3,
        );
        record(Figure::Writes, writes.len() as f64 / self.sites as f64);
        let (_, cpu) = cpu.into_iter().find(|&(at, _)| at >= ended).unwrap();
        record(Figure::Cpu, cpu * 1e3 / self.sites as f64);
        record(
            Figure::ServerCpu,
            (server_after - server_before) * 1e3 / self.sites as f64,
        );
        record(Figure::Memory, running.peak_mebibytes());
        self.check_children();
        running
    }

    fn check_children(&self) {
        let [maps, deployments, services] = ["ConfigMap", "Deployment", "Service"].map(|kind| {
            let mut all = self.lab.list(kind);
            all.retain(|child| child.name().starts_with("site-"));
            assert_eq!(all.len(), self.sites, "{kind}");
            all
        });
        let container = json!({"image": "nginx:1.27", "ports": [{"containerPort": 8080}]});
        for ((map, deployment), service) in maps.iter().zip(&deployments).zip(&services) {
            assert_eq!(map["data"], json!({"greeting": "hello"}));
            assert_includes(
                &deployment["spec"],
                json!({"replicas": 1, "template": {"spec": {"containers": [container]}}}),
            );
            assert_includes(
                &service["spec"],
                json!({"ports": [{"port": 80, "targetPort": 8080}]}),
            );
            assert!(selects(service, deployment));
        }
    }

    /// Edits Sites one after another, and times each until its ConfigMap is written.
    fn edit(&mut self) -> Edits {
        let edit = |n: usize| {
            let name = format!("site-{}", n * self.sites / EDITS);
            let sent = now();
            self.lab.patch(
                "Site",
                &name,
                json!({"spec": {"greeting": format!("hello at {sent}")}}),
            );
            let stored = now();
            // Edits arrive at a steady rate, whatever the operator does.
            std::thread::sleep(Duration::from_millis(25));
            (name, sent, stored)
        };
        let edits: Vec<_> = (0..EDITS).map(edit).collect();
        until("the edits have arrived", || {
            self.audit.is_quiet_after(EDITS)
        });
        let writes = self.audit.take();
        let timed = |(name, sent, stored): (String, f64, f64)| {
            let is_its = |write: &&Request| {
                write.is_write() && write.resource == "configmaps" && write.name == name
            };
            let write = writes.iter().find(is_its).unwrap();
            [
                sent,
                stored,
                audit::seconds(&write.received),
                audit::seconds(&write.answered),
            ]
        };
        Edits(edits.into_iter().map(timed).collect())
    }

    /// Kills one replica, and waits until the others have reconciled its Sites.
    fn take_over(&mut self, running: Running, mut record: impl FnMut(Figure, f64)) {
        let Running::Replicas(mut hosts) = running else {
            return;
        };
        let leader = hosts
            .iter()
            .position(|host| host.json("/katalog")["isKonductor"] == true);
        self.audit.take();
        let killed = now();
        hosts.remove(leader.unwrap()).kill();

        // A replica's metrics count its own Sites alone.
        let own = |host: &Host, metric: &str| -> usize {
            let metrics = host.route("/metrics").1;
            let line = metrics.lines().find(|line| line.starts_with(metric));
            line.unwrap()
                .rsplit(' ')
                .next()
                .unwrap()
                .parse::<f64>()
                .unwrap() as usize
        };
        let sum = |metric| hosts.iter().map(|host| own(host, metric)).sum::<usize>();
        until("the others have queued its Sites", || {
            sum("controller_resource_count{") == self.sites
        });
        until("they have reconciled them", || {
            sum("controller_queue_depth{") < 10
        });
        record(Figure::Takeover, now() - killed);
        let writes = self.audit.take().into_iter().filter(Request::is_write);
        record(Figure::TakeoverWrites, writes.count() as f64);
    }

    /// Restarts Konsort with a resync that never ends.
    fn resync(&mut self, mut record: impl FnMut(Figure, f64)) {
        self.lab.edit("katalog.yaml", "resync: 30s", "resync: 10ms");
        let Running::Konsort(host) = self.contender.start(&self.lab, self.sites) else {
            return;
        };
        host.wait_for("/katalog/site", json!({"resourceCount": self.sites}));
        host.resyncs(2);
        record(
            Figure::RestartWrites,
            self.audit
                .take()
                .iter()
                .filter(|request| request.is_write())
                .count() as f64,
        );
        let before = (cpu_seconds(host.id()), host.reconciles("site"));
        host.resyncs(5);
        let reconciles = host.reconciles("site") - before.1;
        record(
            Figure::ResyncCpu,
            (cpu_seconds(host.id()) - before.0) * 1e3 / reconciles as f64,
        );
        record(
            Figure::ResyncRequests,
            self.audit
                .take()
                .iter()
                .filter(|request| request.verb != "watch")
                .count() as f64,
        );
        self.edit().record(Load::Resync, record);
        assert!(
            host.json("/katalog/site")["queueDepth"].as_u64() > Some(self.sites as u64 / 2),
            "it kept up"
        );
    }
}

fn measure(contender: &Contender, samples: &mut Samples) {
    let mut trial = Trial::new(contender, SITES);
    let mut record = |figure, value| samples.add(&contender.name(), figure, value);
    let running = trial.converge(&mut record);
    if !matches!(contender, Contender::Floor(..)) {
        trial.edit().record(Load::Rest, &mut record);
    }
    drop(running);
    if contender.is_konsort() {
        trial.resync(record);
    }
}

/// Fifty entries, with all five built-in plugins loaded and each type's one CR reconciled.
fn idle_memory() -> f64 {
    let lab = Lab::on(Cluster::without_controllers(), "idle");
    let types = ["database", "bucket", "cache", "broker"];
    let entries: Vec<_> = (0..48)
        .map(|n| {
            (
                format!("kind{n}"),
                format!("imports: [{{motif: {}}}]", types[n % 4]),
            )
        })
        .collect();
    lab.katalog(
        &entries
            .iter()
            .map(|(name, body)| (&**name, &**body))
            .collect::<Vec<_>>(),
    );
    lab.install_generated("--systems")
        .kubeconfig("operator", None);
    contender::compile_plugins(&lab, "--systems");
    (0..4).for_each(|n| drop(lab.put(&format!("Kind{n}"), "one", json!({}))));
    let host = contender::konsort_host(&lab, "--systems").ready();
    (0..4).for_each(|n| drop(lab.ready(&format!("Kind{n}"), "one")));
    host.wait_for("/katalog", json!({"total": 50, "healthy": true}));
    host.memory("VmHWM") as f64 / 1024.0
}

/// Arguments choose what to run by name. `BENCH_RUNS` is how often.
fn main() {
    let chosen: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|word| name.contains(word));
    let mut samples = Samples::default();
    for _ in 0..std::env::var("BENCH_RUNS").map_or(3, |runs| runs.parse().unwrap()) {
        for contender in Contender::all()
            .iter()
            .filter(|contender| is_chosen(&contender.name()))
        {
            measure(contender, &mut samples);
        }
        if is_chosen(report::IDLE) {
            samples.add(report::IDLE, Figure::Memory, idle_memory());
        }
    }
    // These take minutes, and so run once.
    for (name, contender) in [
        (report::LARGE, Contender::Yaml),
        (report::SHARDED, Contender::Sharded),
    ] {
        if is_chosen(name) {
            let mut record = |figure, value| samples.add(name, figure, value);
            let mut trial = Trial::new(&contender, 10 * SITES);
            let running = trial.converge(&mut record);
            trial.take_over(running, record);
        }
    }
    if is_chosen(report::WEBAPP) {
        webapp::measure(&mut samples);
    }
    println!(
        "{}\n{}",
        samples.table(&report::COLUMNS),
        samples.table(&report::CAUSES)
    );
    if is_chosen(growth::NAME) {
        println!("{}", growth::table());
    }
    if chosen.is_empty() {
        println!("{}", samples.targets());
        std::fs::write(project("docs/performance.svg"), samples.chart()).unwrap();
    }
}
