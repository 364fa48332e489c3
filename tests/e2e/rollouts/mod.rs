//! Rollouts in steps. These tests write the status that a Deployment's controller would; `tests/node` has real pods.

mod commands;
mod leaders;
mod sharded;
mod steps;

use crate::harness::*;

/// An entry whose CRs each have a Deployment with this image.
fn entry(image: &str, rollout: &str) -> String {
    let deployment = format!(r#"{{name: "{{{{ .metadata.name }}}}", image: {image}}}"#);
    format!(
        "operatorBox: {{reconciler: {{rollout: {{{rollout}}}}}, onReconcile: {{deployments: [{deployment}]}}}}"
    )
}

/// A lab whose CRs all work on the image `v1`.
fn working(name: &str, count: usize, arguments: &str) -> (Lab, Host) {
    let lab = Lab::new(name);
    lab.define("Thing", json!({})).thing(&entry("v1", ""));
    let host = lab.host(arguments);
    for n in 0..count {
        lab.put("Thing", &format!("t{n}"), json!({}));
        lab.mark_ready("Deployment", &format!("t{n}"));
    }
    lab.all_working("Thing", count);
    (lab, host)
}

impl Lab {
    /// The names of the Deployments that have this image.
    fn on_image(&self, image: &str) -> Vec<String> {
        let has_it = |deployment: &Value| {
            deployment["spec"]["template"]["spec"]["containers"][0]["image"] == image
        };
        self.list("Deployment")
            .into_iter()
            .filter(has_it)
            .map(|deployment| deployment.name().into())
            .collect()
    }

    #[track_caller]
    fn wait_on_image(&self, image: &str, count: usize) -> Vec<String> {
        eventually(&format!("{count} CRs have {image}"), || {
            Some(self.on_image(image)).filter(|names| names.len() == count)
        })
    }

    /// Waits until this many Deployments have the image, and says that their pods have come up.
    #[track_caller]
    fn bring_up(&self, image: &str, count: usize) {
        for name in self.wait_on_image(image, count) {
            self.mark_ready("Deployment", &name);
        }
    }

    /// How many Deployments were ever changed.
    fn touched(&self) -> usize {
        self.list("Deployment")
            .iter()
            .filter(|deployment| deployment["metadata"]["generation"] != 1)
            .count()
    }
}
