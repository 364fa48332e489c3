//! Each operator: its files, how it starts, and what it uses.

use std::{env, fs, process::Command};

use crate::harness::*;

pub enum Contender {
    Yaml,
    Wasm,
    ControllerRuntime,
    Kopf,
    Kro,
    /// A bare client: `apply` or `create`, and how many requests it has in flight.
    Floor(&'static str, usize),
}

pub enum Running {
    Konsort(Host),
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
        [Self::Yaml, Self::ControllerRuntime, Self::Wasm, Self::Kopf]
            .into_iter()
            .chain(kro)
            .chain(floors)
            .collect()
    }

    pub fn name(&self) -> String {
        match self {
            Self::Yaml => "Konsort, YAML".into(),
            Self::Wasm => "Konsort, Wasm".into(),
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
    fn id(&self) -> u32 {
        match self {
            Self::Konsort(host) => host.id(),
            Self::Peer(daemon) => daemon.process.id(),
        }
    }

    /// User and system time, with that of its children.
    pub fn cpu_seconds(&self) -> f64 {
        const TICKS_PER_SECOND: f64 = 100.0;
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        let ticks = stat
            .rsplit(')')
            .next()
            .unwrap()
            .split_whitespace()
            .skip(11)
            .take(4);
        ticks
            .map(|count| count.parse::<f64>().unwrap())
            .sum::<f64>()
            / TICKS_PER_SECOND
    }

    pub fn peak_mebibytes(&self) -> f64 {
        memory(self.id(), "VmHWM") as f64 / 1024.0
    }
}
