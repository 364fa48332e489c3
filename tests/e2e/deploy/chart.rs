//! The Helm chart and the bundle, run as a kubelet would run them.

use std::{collections::BTreeMap, os::unix::fs::symlink, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    listeners::{PrivateCa, Tunnel},
    *,
};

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
        self.pass_network_settings(spec, &pod, &mut command);
        (Host::spawn(command, &pod).ready(), pod)
    }

    /// Gives a command the container's proxies, and the CAs that it mounts.
    fn pass_network_settings(&self, spec: &Value, pod: &Folder, command: &mut Command) {
        let container = &spec["containers"][0];
        for variable in container["env"].items() {
            let name = variable["name"].text();
            let value = variable["value"].text();
            if name.ends_with("_PROXY") {
                command.env(name, value);
                command.env_remove("NO_PROXY").env_remove("no_proxy");
            } else if name == "SSL_CERT_DIR" {
                command.env(name, value.replace("/etc/ssl", "ssl"));
                // A cache from another run would stand in for the registry.
                command.env("KONSORT_CACHE", pod.path("cache"));
            }
        }

        for mount in container["volumeMounts"].items() {
            let Some(folder) = mount["mountPath"].text().strip_prefix("/etc/ssl/") else {
                continue;
            };

            let mut volumes = spec["volumes"].items().iter();
            let volume = volumes.find(|volume| volume["name"] == mount["name"]);
            let map = self.must("ConfigMap", volume.unwrap()["configMap"]["name"].text());
            for (key, text) in map["data"].as_object().unwrap() {
                pod.write_bytes(&format!("ssl/{folder}/{key}"), text.text().as_bytes());
            }
        }
    }
}

#[test]
fn every_example_converges_from_the_chart_in_one_cluster_without_one_403() {
    let cluster = Cluster::start();
    let api = serve(axum::Router::new().fallback(async || "{}"));
    let examples: [(&str, &[&str]); 7] = [
        ("webapp", &["cr.yaml"]),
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
            "dns" => {
                lab.edit("katalog.yaml", "https:", "http:");
                lab.edit("katalog.yaml", "dns.example.com", &api);
                let token = json!({"token": "any"});
                lab.apply(
                    json!({"kind": "Secret", "metadata": {"name": "dns"}, "stringData": token}),
                );
            }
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
        if !["shop", "system", "webapp"].contains(&name) {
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
fn the_readmes_katalog_deploys_with_no_other_file() {
    let readme = std::fs::read_to_string(project("README.md")).unwrap();
    let (_, rest) = readme.split_once("```yaml\n").unwrap();
    let (katalog, _) = rest.split_once("```").unwrap();
    let lab = Lab::on(Cluster::start(), "readme");
    lab.disarm().write("katalog.yaml", katalog);

    lab.release("");
    let (host, _pod) = lab.run_pod();
    lab.learn("shops.example.com")
        .put("Shop", "books", json!({"image": "web", "env": {"A": "b"}}));

    lab.wait("Shop", "books", is_reconciled);
    lab.must("StatefulSet", "books-orders");
    let pod = &lab.must("Deployment", "books-deployment")["spec"]["template"]["spec"];
    assert_eq!(
        pod["containers"][0]["env"][0],
        json!({"name": "A", "value": "b"})
    );
    lab.assert_nothing_forbidden(&host);
}

#[test]
fn the_chart_gives_sharded_replicas_their_flag_and_their_rights() {
    let lab = Lab::new("chart-shards");
    lab.disarm()
        .thing("schema: {spec: {}}\noperatorBox: {onReconcile: {configMaps: [{}]}}");
    lab.release("");
    let upgrade = |shards| {
        lab.helm(&format!(
            "upgrade operator CHART --values values.yaml --set shards={shards}"
        ))
    };
    upgrade(65).fails_with("shards");
    upgrade(4).ok();

    let (mut first, _pod) = lab.run_pod();
    let (second, _pod) = lab.run_pod();
    wait_until_shared([&first, &second], 4);
    first.stop();
    lab.learn("things.chart-shards.test")
        .put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    lab.assert_nothing_forbidden(&second);
}

#[test]
fn the_chart_exposes_a_gateway_with_just_the_rights_that_it_needs() {
    let lab = Lab::new("chart-gateway");
    let serve = "schema: {spec: {}}\nserve: {enabled: true, namespace: $NAME, tokens: {ci: {permissions: {global: [create]}}}}";
    lab.disarm().thing(serve);
    lab.append("gateway: {api: {enabled: true, auth: {tokens: [{name: ci, secretRef: {name: tokens, key: ci}}]}}}");
    lab.release("");
    let values = std::fs::read_to_string(lab.path("values.yaml")).unwrap();
    assert!(!values.contains("- delete"), "{values}");
    lab.helm(
        "upgrade operator CHART --values values.yaml --set gateway.ingress.host=api.example.com",
    )
    .ok();

    let service = lab.must("Service", "konsort-chart-gateway-gateway");
    assert!(selects(&service, &lab.host_deployment()));
    assert_eq!(
        lab.must("Ingress", service.name())["spec"]["rules"][0]["host"],
        "api.example.com"
    );

    let (host, _pod) = lab.run_pod();
    lab.learn("things.chart-gateway.test");
    let token = secret_value(&lab.wait("Secret", "tokens", |_| true), "ci");
    until("the gateway takes an intent", || {
        let request = PLAIN_CLIENT
            .post(format!("http://{}/api/v1/apply", host.gateway()))
            .bearer_auth(&token);
        let sent = RUNTIME.block_on(async {
            request
                .json(&json!({"target": "thing", "name": "a"}))
                .send()
                .await
        });
        sent.unwrap().status() == 200
    });
    lab.ready("Thing", "a");
    lab.assert_nothing_forbidden(&host);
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

/// The objects of a stream of YAML documents.
fn documents(text: &str) -> Vec<Value> {
    text.split("---\n")
        .filter_map(|one| serde_yaml::from_str::<Value>(one).ok())
        .filter(Value::is_object)
        .collect()
}

impl Lab {
    /// What the bundle holds, and what the chart makes by default.
    fn bundle_and_chart(&self) -> [Vec<Value>; 2] {
        let bundle = self.konsort(&format!("generate bundle -n {}", self.name));
        let values = self.konsort("generate values").ok();
        self.write_bytes("values.yaml", values.as_bytes());
        let chart = self.helm("template operator CHART --values values.yaml");

        [documents(&bundle.ok()), documents(&chart.ok())]
    }
}

fn pod_security(objects: &[Value]) -> &Value {
    let deployment = objects.iter().find(|object| object["kind"] == "Deployment");
    &deployment.unwrap()["spec"]["template"]["spec"]["securityContext"]
}

#[test]
fn the_hosts_pod_names_no_user_unless_asked_so_that_openshift_can() {
    let lab = Lab::new("host-user");
    lab.thing("");
    let mut expected = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    for objects in lab.bundle_and_chart() {
        assert_eq!(*pod_security(&objects), expected);
    }

    // Elsewhere the kubelet checks `runAsNonRoot` against the image, and needs a number for that.
    let dockerfile = std::fs::read_to_string(project("deploy/Dockerfile")).unwrap();
    assert_has(&dockerfile, "\nUSER 65532:65532\n");

    let asked = lab
        .helm("template operator CHART --values values.yaml --set podSecurityContext.runAsUser=7");
    expected["runAsUser"] = 7.into();
    assert_eq!(*pod_security(&documents(&asked.ok())), expected);
}

#[test]
fn argo_cd_can_apply_files_and_a_crd_that_no_annotation_could_hold() {
    const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";

    let lab = Lab::new("argo");
    let schema = json!({"type": "object", "description": "x".repeat(300 << 10)});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "things.argo.test", "annotations": {SYNC_OPTIONS: "Delete=false"}},
        "spec": {
            "group": "argo.test",
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    });
    lab.write_bytes("crd.yaml", crd.to_string().as_bytes())
        .thing("crdFile: crd.yaml");

    for objects in lab.bundle_and_chart() {
        for (kind, expected) in [
            ("ConfigMap", "ServerSideApply=true"),
            (
                "CustomResourceDefinition",
                "Delete=false,ServerSideApply=true",
            ),
        ] {
            let object = objects
                .iter()
                .find(|object| object["kind"] == kind)
                .unwrap();
            assert_eq!(object.annotation(SYNC_OPTIONS), Some(expected));

            // Argo CD runs kubectl's apply, on the side that this annotation names.
            lab.write_bytes("object.json", object.to_string().as_bytes());
            let apply = |side: &str| {
                let mut kubectl = lab.cluster.kubectl();
                kubectl.args(["apply", "--dry-run=server", side, "-f"]);
                run(kubectl.arg(lab.path("object.json")))
            };
            apply("--server-side=false").fails_with("Too long");
            apply("--server-side=true").ok();
        }
    }
}

#[test]
fn the_charts_proxy_and_private_ca_serve_registries_and_http_grants() {
    let lab = Lab::new("private-ca");
    let authority = PrivateCa::generate();
    let tunnel = Tunnel::start();
    let sidecar = serve(axum::Router::new().fallback(async || "answered"));
    let api = authority.secure(&sidecar);

    let (_registry, plain) = start_registry(&lab);
    lab.write_bytes("probe.wasm", &probe(0, "good"));
    lab.konsort(&format!("plugin push probe.wasm oci://{plain}/probe:1"))
        .ok();
    let registry = authority.secure(&plain);
    lab.edit("docker/config.json", &plain, &registry);

    let reference = format!("oci://{registry}/probe:1");
    lab.define("Thing", json!({})).thing(&format!(
        "operatorBox: {{reconciler: {{constructor: {{plugin: '{reference}', limits: {{timeout: 60s}}, \
         managedResources: [{{kind: ConfigMap}}], grants: {{http: ['{api}', '{sidecar}']}}}}}}}}"
    ));
    lab.konsort(&format!("plugin pull {reference}"))
        .fails_with("UnknownIssuer");

    // The author's own machine trusts the CA, and has a cache that the pod does not share.
    lab.write_bytes("ca.pem", authority.pem().as_bytes());
    let values = run(konsort()
        .current_dir(lab.path(""))
        .env("DOCKER_CONFIG", lab.path("docker"))
        .env("KONSORT_CACHE", lab.path("author"))
        .env("SSL_CERT_FILE", lab.path("ca.pem"))
        .args(["generate", "values"]));
    lab.write_bytes("values.yaml", values.ok().as_bytes());

    let variables =
        ["HTTPS_PROXY", "HTTP_PROXY"].map(|name| json!({"name": name, "value": tunnel.url()}));
    let network = json!({"caConfigMap": "company", "env": variables});
    lab.write_bytes("network.yaml", network.to_string().as_bytes());
    lab.apply(json!({"kind": "ConfigMap", "metadata": {"name": "company"}, "data": {"ca.crt": authority.pem()}}));
    lab.helm("install operator CHART --values values.yaml --values network.yaml")
        .ok();

    let (_host, _pod) = lab.run_pod();
    assert_has(&tunnel.take_requests(), &format!("CONNECT {registry} "));

    let call = |name: &str, url: String| {
        lab.put("Thing", name, json!({"act": {"http": url}}));
        let data = json!({"data": {"result": "8 bytes: answered"}});
        lab.wait_for("ConfigMap", name, data);
        tunnel.take_requests()
    };
    let requests = call("remote", format!("https://{api}/"));
    assert_has(&requests, &format!("CONNECT {api} "));
    assert!(!call("sidecar", format!("http://{sidecar}/")).contains(&sidecar));
}
