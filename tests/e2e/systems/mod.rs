//! Typed resources, and the System operator.

mod backups;
mod cloudnative_pg;
mod contracts;
mod data;
mod gitops;
mod pod;
mod real_files;
mod refusals;
mod servers;
mod sharded;

use std::{
    ops::Deref,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use crate::harness::*;

/// Systems are cluster-scoped, so the tests that run at one time share one host.
struct Platform {
    lab: Lab,
    _host: Host,
}

impl Deref for Platform {
    type Target = Lab;

    fn deref(&self) -> &Lab {
        &self.lab
    }
}

impl Platform {
    fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Platform>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock();
        running.upgrade().unwrap_or_else(|| {
            let platform = Arc::new(Self::on(Cluster::shared()));
            platform.define_external_secrets();
            *running = Arc::downgrade(&platform);
            platform
        })
    }

    fn on(cluster: Arc<Cluster>) -> Self {
        let lab = Lab::on(cluster, "platform");
        lab.write_bytes("plugins/search.wasm", &plugin("examples/search/plugin"));
        lab.install_generated("--systems");
        Self {
            _host: lab.host("--systems --plugins plugins"),
            lab,
        }
    }

    fn define_external_secrets(&self) {
        self.define("ExternalSecret", json!({"group": "external-secrets.io"}));
    }

    /// Stores a System, and waits until it and its ResourceInstances are reconciled.
    #[track_caller]
    fn deploy(&self, name: &str, body: &str) -> Value {
        self.put("System", name, spec(body));
        let system = self.ready("System", name);
        for environment in system["status"]["environments"].items() {
            for resource in environment["resources"]
                .items()
                .iter()
                .filter(|all| all["placement"] != "external")
            {
                let instance = format!(
                    "{}/{name}-{}",
                    environment["namespace"].text(),
                    resource["name"].text()
                );
                self.ready("ResourceInstance", &instance);
            }
        }
        system
    }
}

/// A System's spec: an owner, the environment `dev` and a store, with `body` laid over them.
fn spec(body: &str) -> Value {
    let mut spec =
        json!({"owner": "team", "environments": {"dev": {}}, "secretStore": {"name": "vault"}});
    konsort_domain::merge_patch(&mut spec, &serde_yaml::from_str(body).unwrap());
    spec
}

/// A System whose component `api` uses one resource, `main`.
fn single(resource: &str) -> String {
    format!(
        "{{components: {{api: {{image: api, uses: [main]}}}}, resources: {{main: {{{resource}}}}}}}"
    )
}

/// A folder with this body as the `system.yaml` of the system `shop`.
fn system_file(body: &str) -> Folder {
    let (folder, mut spec) = (Folder::new("shop"), spec(body));
    spec["system"] = "shop".into();
    folder.write_bytes("system.yaml", spec.to_string().as_bytes());
    folder
}

#[track_caller]
fn render(body: &str) -> Rendered {
    Rendered(
        system_file(body)
            .konsort("system render -o json")
            .ok()
            .parse()
            .unwrap(),
    )
}

/// Each variable of a workload that comes from a Secret, as `NAME=secret/key`.
fn variables(workload: &Value) -> Vec<String> {
    let spell = |variable: &Value| {
        let source = variable["valueFrom"].get("secretKeyRef")?;
        Some(format!(
            "{}={}/{}",
            variable["name"].text(),
            source["name"].text(),
            source["key"].text()
        ))
    };
    workload["spec"]["template"]["spec"]["containers"][0]["env"]
        .items()
        .iter()
        .filter_map(spell)
        .collect()
}
