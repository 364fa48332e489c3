//! The Helm chart and the bundle, run as a kubelet would run them.

use std::{collections::BTreeMap, os::unix::fs::symlink, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

impl Lab {
    fn helm(&self, words: &str) -> Ran {
        let mut command = Command::new(conda("helm"));
        command.env("KUBECONFIG", &self.cluster.kubeconfig_path);
        command.envs(["HELM_CACHE_HOME", "KUBECACHEDIR"].map(|name| (name, self.path("helm"))));
        let chart = project("deploy/chart");
        let words = words.split(' ').map(|word| {
            if word == "CHART" {
                chart.to_str().unwrap()
            } else {
                word
            }
        });
        run(command
            .current_dir(self.path(""))
            .args(words)
            .args(["--namespace", &self.name]))
    }

    fn release(&self, sources: &str) {
        self.write_bytes(
            "values.yaml",
            self.konsort(&format!("generate values {sources}"))
                .ok()
                .as_bytes(),
        );
        self.helm("upgrade --install operator CHART --values values.yaml")
            .ok();
    }

    fn host_deployment(&self) -> Value {
        self.list("Deployment")
            .into_iter()
            .find(|found| found.name().starts_with("konsort-"))
            .unwrap()
    }

    /// Lays the release's ConfigMap out in a folder, or updates it there.
    fn mount(&self, pod: &Folder) {
        let source =
            &self.host_deployment()["spec"]["template"]["spec"]["volumes"][0]["configMap"]["name"];
        let map = self.must("ConfigMap", source.text());
        let version = format!("..{}", map["metadata"]["resourceVersion"].text());
        for field in ["data", "binaryData"] {
            for (key, text) in map[field].as_object().into_iter().flatten() {
                let bytes = if field == "data" {
                    text.text().into()
                } else {
                    BASE64_STANDARD.decode(text.text()).unwrap()
                };
                pod.write_bytes(&format!("etc/{version}/{key}"), &bytes);
                let _ = symlink(format!("..data/{key}"), pod.path(&format!("etc/{key}")));
            }
        }
        std::fs::create_dir_all(pod.path("etc")).unwrap();
        symlink(version, pod.path("etc/..new")).unwrap();
        std::fs::rename(pod.path("etc/..new"), pod.path("etc/..data")).unwrap();
    }

    /// Runs the release's container in a folder of its own, with its arguments, files and account.
    fn run_pod(&self) -> (Host, Folder) {
        let (deployment, pod) = (self.host_deployment(), Folder::new("pod"));
        self.assert_restricted(&deployment);
        self.mount(&pod);
        let spec = &deployment["spec"]["template"]["spec"];
        let account = spec["serviceAccountName"].text();
        self.kubeconfig(account, None);
        let map = |word: &Value| match word.text().split_once('=') {
            Some((flag, _)) if flag.ends_with("listen") => format!("{flag}=127.0.0.1:0"),
            _ => word.text().replace("/etc/konsort", "etc"),
        };
        let mut command = konsort();
        command.args(spec["containers"][0]["args"].items().iter().map(map));
        command
            .env("KUBECONFIG", self.path(&format!("{account}.kubeconfig")))
            .env("DOCKER_CONFIG", self.path("docker"));
        (Host::spawn(command, &pod).ready(), pod)
    }
}

#[test]
fn every_example_converges_from_the_chart_in_one_cluster_without_one_403() {
    let cluster = Cluster::start();
    let api = serve(axum::Router::new().fallback(async || "{}"));
    let examples: [(&str, &[&str]); 6] = [
        ("shop", &["shop.yaml", "status-page.yaml"]),
        ("release", &["cr.yaml"]),
        ("search", &["cr.yaml"]),
        ("dns", &["cr.yaml"]),
        ("python", &["cr.yaml"]),
        ("system", &["system.yaml", "database.yaml"]),
    ];
    // The native example is a program of its own, which the chart does not run.
    let folders = std::fs::read_dir(project("examples")).unwrap().flatten();
    assert_eq!(
        folders
            .filter(|folder| folder.file_name() != "native")
            .count(),
        examples.len()
    );
    let running = examples.map(|(name, resources)| {
        let lab = Lab::on(cluster.clone(), name);
        lab.disarm().example(name);
        let mut registry = None;
        match name {
            "dns" => drop(lab.edit("katalog.yaml", "https:", "http:").edit(
                "katalog.yaml",
                "dns.example.com",
                &api,
            )),
            "system" => drop(lab.define("ExternalSecret", json!({"group": "external-secrets.io"}))),
            "python" => {
                lab.konsort("generate values")
                    .fails_with("Push each plugin to a registry");
                let reference =
                    format!("oci://{}/subnet:1", registry.insert(start_registry(&lab)).1);
                let pinned = lab
                    .konsort(&format!("plugin push subnet.wasm {reference}"))
                    .ok();
                lab.edit("katalog.yaml", "./subnet.wasm", pinned.trim());
            }
            _ => {}
        }
        if !["shop", "system"].contains(&name) {
            lab.install_generated("");
        }
        lab.release(if name == "system" { "--systems" } else { "" });
        let (host, pod) = lab.run_pod();
        for file in resources {
            let kubectl = |words: &str| {
                run(cluster
                    .kubectl()
                    .current_dir(lab.path(""))
                    .args(words.split(' '))
                    .args(["-f", file]))
                .ok()
            };
            kubectl("apply");
            // No pod starts here, and the examples are ready only when their pods are.
            until("the CR is reconciled", || {
                is_reconciled(&kubectl("get -o json").parse().unwrap())
            });
        }
        (lab, host, pod, registry)
    });
    for (lab, host, ..) in &running {
        host.wait_for("/health", json!({"healthy": true, "refused": null}));
        lab.assert_nothing_forbidden(host);
    }
}

#[test]
fn an_upgrade_needs_no_restart_and_an_uninstall_takes_the_webhooks_but_not_the_crs() {
    let lab = Lab::new("upgrade");
    lab.disarm().konsort("init").ok();
    lab.edit(
        "katalog.yaml",
        "      operatorBox:",
        "      validation: {rules: [{field: spec.image, exists: true}]}\n      operatorBox:",
    );
    lab.release("");
    lab.learn("websites.example.com")
        .put("Website", "hello", json!({"image": "web"}));
    let ((host, pod), deployment) = (lab.run_pod(), lab.host_deployment());
    lab.wait("Website", "hello", is_reconciled);
    let hooks = || {
        run(lab.cluster.kubectl().args([
            "get",
            "validatingwebhookconfiguration/konsort-websites",
            "-o",
            "json",
        ]))
    };
    until("the webhook is set up", || {
        hooks().ok().contains("websites.example.com.konsort.dev")
    });

    lab.edit("katalog.yaml", "port: 80\n", "port: 81\n");
    lab.release("");
    lab.mount(&pod);
    lab.wait_for(
        "Service",
        "hello",
        json!({"spec": {"ports": [{"port": 81}]}}),
    );
    assert_eq!(lab.host_deployment()["spec"], deployment["spec"]);
    assert_has(&hooks().ok(), "websites.example.com.konsort.dev");
    lab.assert_nothing_forbidden(&host);

    // The port that the Service exposes shows no CR.
    let probes = host
        .lines()
        .iter()
        .find_map(|line| line["probes"].as_str().map(String::from))
        .unwrap();
    let code = |path: &str| {
        RUNTIME
            .block_on(async {
                PLAIN_CLIENT
                    .get(format!("http://{probes}{path}"))
                    .send()
                    .await
            })
            .unwrap()
            .status()
    };
    assert_eq!(
        ["/ready", "/metrics", "/katalog", "/"].map(code),
        [200, 200, 404, 404]
    );

    lab.helm("uninstall operator").ok();
    hooks().fails_with("not found");
    lab.must("Website", "hello");
    lab.must("Deployment", "hello");
}

#[test]
fn the_bundle_is_what_the_chart_makes_and_the_chart_checks_its_values() {
    let lab = Lab::new("bundle");
    lab.define("Thing", json!({}))
        .thing("imports: [{motif: parts/piece.yaml}]");
    lab.motif("piece", "resources: {configMaps: [{}]}");
    lab.write_bytes(
        "parts/piece.yaml",
        &std::fs::read(lab.path("piece.yaml")).unwrap(),
    );
    let specs = |text: String| -> BTreeMap<_, _> {
        let objects = text
            .split("---\n")
            .filter_map(|one| serde_yaml::from_str::<Value>(one).ok());
        let body = |object: &Value| {
            [&object["spec"], &object["data"]]
                .map(Value::to_string)
                .join("")
        };
        objects
            .filter(Value::is_object)
            .map(|object| (object["kind"].to_string(), body(&object)))
            .collect()
    };
    lab.write_bytes(
        "values.yaml",
        lab.konsort("generate values").ok().as_bytes(),
    );
    let template = |more: &str| {
        lab.helm(format!("template operator CHART --values values.yaml {more}").trim_end())
    };
    let bundle = lab.konsort("generate bundle -n bundle").ok();
    assert_eq!(
        specs(bundle.replace("AccountName: konsort\n", "AccountName: konsort-bundle\n")),
        specs(template("").ok())
    );
    lab.helm("lint CHART --strict --values values.yaml").ok();
    template("--set replcas=3").fails_with("replcas");
    let optional = template("--set serviceMonitor.enabled=true,webhooks.issuerRef.name=ca").ok();
    [
        "kind: ServiceMonitor",
        "kind: Certificate",
        "--webhook-secret=",
    ]
    .into_iter()
    .for_each(|part| assert_has(&optional, part));

    lab.disarm().apply_generated("bundle");
    let (host, _pod) = lab.run_pod();
    lab.put("Thing", "a", json!({}));
    lab.wait("ConfigMap", "a-config", |_| true);
    lab.assert_nothing_forbidden(&host);
}
