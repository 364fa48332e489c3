//! Each operator: its files, how it starts, and what it uses.

use std::{env, fs, process::Command};

use crate::harness::*;

pub const SHARDS: usize = 6;

pub enum Contender {
    Yaml,
    Wasm,
    /// Three replicas that run the YAML.
    Sharded,
    ControllerRuntime,
    Kopf,
    Kro,
    /// A bare client: `apply` or `create`, and how many requests it has in flight.
    Floor(&'static str, usize),
}

pub enum Running {
    Konsort(Host),
    Replicas(Vec<Host>),
    Peer(Daemon),
}

/// A program that `scripts/bench` has built or was given.
fn program(variable: &str) -> Command {
    Command::new(
        env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: run scripts/bench")),
    )
}

/// Fills the cache of compiled plugins.
pub fn compile_plugins(lab: &Lab, flags: &str) {
    run(program("KONSORT_UNDER_TEST")
        .current_dir(lab.path(""))
        .arg("validate")
        .args(flags.split_whitespace()))
    .ok();
}

pub fn konsort_host(lab: &Lab, flags: &str) -> Host {
    let mut command = program("KONSORT_UNDER_TEST");
    command.args(format!("run --listen 127.0.0.1:0 --log-format json {flags}").split_whitespace());
    command.env("KUBECONFIG", lab.path("operator.kubeconfig"));
    Host::spawn(command, lab)
}

impl Contender {
    pub fn all() -> Vec<Self> {
        let kro = env::var_os("BENCH_KRO").map(|_| Self::Kro);
        let floors = [
            Self::Floor("apply", 16),
            Self::Floor("apply", 48),
            Self::Floor("create", 48),
        ];
        // YAML runs between the two that it is compared with.
        [Self::Wasm, Self::Yaml, Self::ControllerRuntime, Self::Kopf]
            .into_iter()
            .chain(kro)
            .chain(floors)
            .collect()
    }

    pub fn name(&self) -> String {
        match self {
            Self::Yaml => "Konsort, YAML".into(),
            Self::Wasm => "Konsort, Wasm".into(),
            Self::Sharded => crate::report::SHARDED.into(),
            Self::ControllerRuntime => "controller-runtime".into(),
            Self::Kopf => "Kopf".into(),
            Self::Kro => "kro".into(),
            Self::Floor(verb, count) => format!("floor, {verb} × {count}"),
        }
    }

    pub fn is_konsort(&self) -> bool {
        matches!(self, Self::Yaml | Self::Wasm)
    }

    /// All that is not measured.
    pub fn prepare(&self, lab: &Lab) {
        lab.kubeconfig("operator", None);
        if let Self::Kro = self {
            // It makes the CRD itself.
            lab.install(
                env::var("BENCH_KRO_CRDS")
                    .expect("BENCH_KRO_CRDS is not set")
                    .as_ref(),
            );
            run(lab
                .cluster
                .kubectl()
                .args(["apply", "-f"])
                .arg(project("tests/bench/kro.yaml")))
            .ok();
            let _running = self.start(lab, 0);
            lab.learn("sites.bench.example.com");
            return;
        }
        let katalog = if let Self::Wasm = self {
            include_str!("katalog-wasm.yaml")
        } else {
            include_str!("katalog.yaml")
        };
        lab.write("katalog.yaml", katalog)
            .write("crd.yaml", include_str!("crd.yaml"));
        lab.write_bytes("site.wasm", &plugin("tests/plugins/site"));
        compile_plugins(lab, "");
        lab.install(&lab.path("crd.yaml"));
    }

    pub fn start(&self, lab: &Lab, sites: usize) -> Running {
        let (mut command, flags) = match self {
            Self::Yaml | Self::Wasm => return Running::Konsort(konsort_host(lab, "")),
            Self::Sharded => {
                let replica = |_| konsort_host(lab, &format!("--shards {SHARDS}"));
                return Running::Replicas((0..3).map(replica).collect());
            }
            Self::ControllerRuntime => (program("BENCH_CONTROLLER_RUNTIME"), String::new()),
            Self::Kopf => (python("kopf"), "run --standalone --all-namespaces --quiet site_kopf.py".into()),
            Self::Kro => (
                program("BENCH_KRO"),
                "--client-qps=100000 --client-burst=100000 --dynamic-controller-concurrent-reconciles=8 \
                 --dynamic-controller-rate-limiter-rate-limit=100000 --dynamic-controller-rate-limiter-burst-limit=100000 \
                 --metrics-bind-address=0 --health-probe-bind-address=0 --zap-log-level=error"
                    .into(),
            ),
            Self::Floor(verb, count) => (program("BENCH_FLOOR"), format!("-verb={verb} -concurrency={count} -sites={sites}")),
        };
        command
            .current_dir(project("tests/bench"))
            .env("KUBECONFIG", lab.path("operator.kubeconfig"));
        Running::Peer(Daemon::start(command.args(flags.split_whitespace())))
    }
}

impl Running {
    /// The figure of its one process, or of the busiest.
    fn most(&self, figure: impl Fn(u32) -> f64) -> f64 {
        let processes = match self {
            Self::Konsort(host) => vec![host.id()],
            Self::Replicas(hosts) => hosts.iter().map(Host::id).collect(),
            Self::Peer(daemon) => vec![daemon.process.id()],
        };
        processes.into_iter().map(figure).fold(0.0, f64::max)
    }

    pub fn cpu_seconds(&self) -> f64 {
        self.most(cpu_seconds)
    }

    pub fn peak_mebibytes(&self) -> f64 {
        self.most(peak_mebibytes)
    }
}

/// User and system time, with that of its children.
pub fn cpu_seconds(process: u32) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = stat.rsplit(')').next().unwrap().split_whitespace();
    let ticks = fields
        .skip(11)
        .take(4)
        .map(|count| count.parse::<f64>().unwrap());
    ticks.sum::<f64>() / TICKS_PER_SECOND
}

pub fn peak_mebibytes(process: u32) -> f64 {
    memory(process, "VmHWM") as f64 / 1024.0
}

pub fn server_cpu_seconds(lab: &Lab) -> f64 {
    let metrics = run(lab.cluster.kubectl().args(["get", "--raw", "/metrics"])).ok();
    let mut lines = metrics.lines();
    let seconds = lines.find_map(|line| line.strip_prefix("process_cpu_seconds_total "));
    seconds.unwrap().parse().unwrap()
}
