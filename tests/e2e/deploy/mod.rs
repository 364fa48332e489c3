//! Rights, the chart, webhooks and the Control Center.

pub mod browser;
mod chart;
mod ipv6;
mod listeners;
mod openshift;
mod page;
mod page_states;
mod proxies;
mod rights;
mod webhooks;

use crate::harness::*;

impl Lab {
    /// Takes away the rights that every lab's accounts start with.
    fn disarm(&self) -> &Self {
        self.delete("ClusterRoleBinding", &self.name);
        self
    }

    /// Applies what `konsort generate` prints for this lab's namespace.
    fn apply_generated(&self, arguments: &str) {
        let manifests = self
            .konsort(&format!("generate {arguments} -n {}", self.name))
            .ok();
        self.write_bytes("generated.yaml", manifests.as_bytes());
        run(self
            .cluster
            .kubectl()
            .args(["apply", "--server-side", "-f"])
            .arg(self.path("generated.yaml")))
        .ok();
    }

    #[track_caller]
    fn assert_nothing_forbidden(&self, host: &Host) {
        let forbidden: Vec<_> = self
            .requests()
            .into_iter()
            .filter(|request| request.code == 403)
            .collect();
        assert!(forbidden.is_empty(), "{}: {forbidden:#?}", self.name);
        assert_eq!(host.json("/health")["missingRights"], json!([]));
    }
}
