//! `examples/webapp` with 1,000 CRs, and then a rollout in steps over them.

use std::{process::Stdio, time::Duration};

use crate::{
    SITES,
    audit::{Audit, now, seconds},
    contender::{compile_plugins, cpu_seconds, konsort_host, peak_mebibytes, server_cpu_seconds},
    harness::*,
    report::{Figure, ROLLOUT, Samples, WEBAPP},
};

/// Six children and a status.
const LEAST_WRITES: usize = 7;
const STEPS: &str =
    "operatorBox:\n        reconciler: {workers: 8, rollout: {steps: [1, 10%, 50%], bake: 1s}}\n";

/// The readings at the start of a stage.
struct Stage {
    began: f64,
    cpu: f64,
    server_cpu: f64,
}

impl Stage {
    fn end(self, name: &str, lab: &Lab, host: &Host, audit: &mut Audit, samples: &mut Samples) {
        let each = |total: f64| total / SITES as f64;
        let cpu = cpu_seconds(host.id()) - self.cpu;
        let requests = audit.take();
        let writes = Vec::from_iter(requests.iter().filter(|request| request.is_write()));
        let ended = requests
            .iter()
            .filter(|request| request.is_write() || request.is_record())
            .map(|request| seconds(&request.answered))
            .fold(0.0, f64::max);
        let server_cpu = server_cpu_seconds(lab) - self.server_cpu;
        samples.add(name, Figure::Converge, ended - self.began);
        samples.add(name, Figure::Cpu, each(cpu * 1e3));
        samples.add(name, Figure::Memory, peak_mebibytes(host.id()));
        samples.add(name, Figure::Writes, each(writes.len() as f64));
        samples.add(name, Figure::ServerCpu, each(server_cpu * 1e3));
    }
}

/// Plays the part of the cluster's controllers: says that each Deployment's current pods are up.
fn start_pods(lab: &Lab) {
    for deployment in lab.list("Deployment") {
        if deployment["status"]["observedGeneration"] != deployment["metadata"]["generation"] {
            lab.mark_ready("Deployment", deployment.name());
        }
    }
}

pub fn measure(samples: &mut Samples) {
    let lab = Lab::on(Cluster::without_controllers(), "webapp");
    lab.example("webapp");
    lab.edit("katalog.yaml", "operatorBox:\n", STEPS);
    lab.install_generated("").kubeconfig("operator", None);
    compile_plugins(&lab, "");
    for n in 0..SITES {
        let name = format!("app-{n}");
        let spec = json!({"image": "web:1", "host": format!("{name}.example.com"), "config": {"motd": "Hello"}});
        lab.put("WebApp", &name, spec);
    }

    let mut audit = Audit::new(&lab);
    let stage = |cpu| Stage {
        server_cpu: server_cpu_seconds(&lab),
        began: now(),
        cpu,
    };
    let creation = stage(0.0);
    let host = konsort_host(&lab, "");
    until("every WebApp is reconciled", || {
        audit.is_quiet_after(LEAST_WRITES * SITES) && lab.list("WebApp").iter().all(is_reconciled)
    });
    creation.end(WEBAPP, &lab, &host, &mut audit, samples);

    start_pods(&lab);
    lab.all_working("WebApp", SITES);
    lab.await_rollout().ok();
    audit.take();

    let rollout = stage(cpu_seconds(host.id()));
    lab.edit("katalog.yaml", "busybox:1.37", "busybox:1.38");
    let mut command = lab.rollout_command("status --wait");
    let mut waiting = command.stdout(Stdio::null()).spawn().unwrap();
    while waiting.try_wait().unwrap().is_none() {
        // Pods take this long to start.
        std::thread::sleep(Duration::from_secs(3));
        start_pods(&lab);
    }
    assert!(waiting.wait().unwrap().success());
    rollout.end(ROLLOUT, &lab, &host, &mut audit, samples);
    for deployment in lab.list("Deployment") {
        assert_has(&deployment["spec"].to_string(), "busybox:1.38");
    }
}
