//! Orkestra's own E2E files that wait for pods, unedited.

use crate::{harness::*, image::Image};

pub fn orkestras_cases_pass_their_own_e2e_files() {
    Image::busybox().import("nginx:1.25");
    let cluster = Cluster::shared();

    for (case, items) in [
        ("external-health-gate/01-health-gate", 3),
        ("external-chained/04-chained", 3),
        ("enrich-pod-health/01-pod-health", 5),
    ] {
        let mut command = konsort();
        command
            .env("KUBECONFIG", &cluster.kubeconfig_path)
            .args(["e2e", "--dev-server"]);
        let printed = run(command.arg(shared("orkestra-corpus-beyond").join(case))).ok();
        assert_eq!(printed.matches("  passed: ").count(), items, "{printed}");
    }
}
