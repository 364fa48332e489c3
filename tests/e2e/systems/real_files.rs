//! A `system.yaml` with every key that real ones have.

use super::*;

const FILE: &str = "\
system: real
owner: team
registries: {main: registry.example.com}
autonomy: high
secretStore: {name: vault}
environments:
  dev: {url: 'https://dev.example.com'}
  prod:
    host: '{component}.{system}.example.com'
    policy: strict
    backup: {to: archive, retention: 4w}
components:
  api:
    lang: go
    image: example.com/api
    port: 8080
    user: 10001
    volumes: {tmp: /tmp}
    probes: {liveness: /live, readiness: /ready}
    metrics: /metrics
    expose: {host: www}
    resources: {limits: {memory: 128Mi}}
    secretRefs: [licence]
    secrets:
      - {name: session, generate: [SESSION_KEY]}
    uses: [orders]
    instances:
      dev:
      prod:
        resources: {limits: {memory: 1Gi}}
        secrets:
          - {name: session, remote: {keys: [SESSION_KEY], path: '{system}/{component}/{secret}'}}
resources:
  orders:
    type: database
    instances: {prod: {backup: {schedule: '0 1 * * *'}}}
  archive:
    type: bucket
    external: true
    remote: {s3: {endpoint: 'https://s3.example.com', bucket: old, region: eu, forcePathStyle: true}}
";

fn folder_with(text: &str) -> Folder {
    let folder = Folder::new("real");
    folder.write_bytes("system.yaml", text.as_bytes());
    folder
}

#[test]
fn each_key_has_its_effect_and_those_of_other_tools_draw_one_warning() {
    let ran = folder_with(FILE).konsort("system render -o json");
    assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
    assert_has(
        &ran.stderr,
        "autonomy, registries, components.api.lang, environments.dev.url, environments.prod.policy",
    );
    let objects = ran.ok().parse::<Value>().unwrap()["objects"].take();
    let find = |kind: &str, environment: &str, name: &str| {
        let is_it = |object: &&Value| {
            object["kind"] == kind
                && object.name() == name
                && object.namespace() == Some(&format!("real-{environment}"))
        };
        objects
            .items()
            .iter()
            .find(is_it)
            .cloned()
            .unwrap_or_default()
    };

    let deployment = find("Deployment", "prod", "api");
    let template = json!({
        "metadata": {"annotations": {"prometheus.io/path": "/metrics", "prometheus.io/port": "8080"}},
        "spec": {"securityContext": {"runAsUser": 10001}, "containers": [{
            "livenessProbe": {"httpGet": {"path": "/live", "port": 8080}},
            "readinessProbe": {"httpGet": {"path": "/ready"}},
            "resources": {"limits": {"memory": "1Gi"}},
            "envFrom": [{"secretRef": {"name": "licence"}}, {"secretRef": {"name": "session"}}],
            "securityContext": {"readOnlyRootFilesystem": true},
            "volumeMounts": [{"mountPath": "/tmp"}],
        }]},
    });
    assert!(
        includes(&deployment["spec"]["template"], &template),
        "{deployment}"
    );
    Lab::new("real-files").assert_restricted(&deployment);

    assert_eq!(
        find("HTTPRoute", "prod", "api")["spec"]["hostnames"],
        json!(["www.real.example.com"])
    );
    assert_eq!(
        find("ExternalSecret", "prod", "session")["spec"]["data"][0]["remoteRef"]["key"],
        "real/api/session"
    );
    assert_eq!(
        find("ResourceInstance", "dev", "session")["spec"]["type"],
        "generated-secret"
    );
    assert_eq!(
        find("ResourceInstance", "prod", "real-orders")["spec"]["settings"]["backup"],
        json!({"to": "archive", "retention": "4w", "schedule": "0 1 * * *", "s3": {"endpoint": "https://s3.example.com", "bucket": "old"}})
    );
    assert!(!find("ExternalSecret", "prod", "real-archive-app").is_null());
    assert!(
        find("ExternalSecret", "dev", "real-archive-app").is_null()
            && find("HTTPRoute", "dev", "api").is_null()
    );
}

#[test]
fn the_gitops_tree_has_them_too() {
    let written = folder_with(FILE)
        .konsort("system render --out out --repo-url r")
        .ok();
    for file in [
        "api/overlays/prod/httproute-api.yaml",
        "api/overlays/prod/externalsecret-session.yaml",
        "addons/dev/session/resourceinstance-session.yaml",
    ] {
        assert_has(&written, file);
    }
}

#[test]
fn all_unknown_keys_are_reported_at_once_with_their_lines() {
    let text = FILE
        .replace("metrics: /", "metrix: /")
        .replace("schedule:", "shedule:")
        .replace("    type: database", "    type: database\n    storag: 1Gi");
    let ran = folder_with(&text).konsort("system render");
    for part in [
        "system.yaml:20:5",
        "did you mean `metrics`",
        "system.yaml:36:5",
        "did you mean `storage`",
        "unknown field `shedule`",
    ] {
        assert_has(&ran.stderr, part);
    }
    folder_with(&FILE.replace("lang: go", "external: {helm: chart}"))
        .konsort("system render")
        .fails_with("components.api: it is external");
}

#[test]
fn kubectl_takes_such_a_file_explains_its_keys_and_refuses_a_typo() {
    let platform = Platform::shared();
    let apply = |kind: &str, spec: Value| {
        let object = json!({"apiVersion": "konsort.dev/v1alpha1", "kind": kind, "metadata": {"name": "real"}, "spec": spec});
        platform.write("real.json", &object.to_string());
        run(platform
            .cluster
            .kubectl()
            .args(["apply", "--dry-run=server", "-f"])
            .arg(platform.path("real.json")))
    };
    apply("System", serde_yaml::from_str(FILE).unwrap()).ok();
    apply(
        "System",
        serde_yaml::from_str(&FILE.replace("probes:", "probe:")).unwrap(),
    )
    .fails_with("spec.components.api.probe");
    apply("ResourceInstance", json!({"type": "cache", "setings": {}})).fails_with("spec.setings");
    until("kubectl explains a key", || {
        run(platform
            .cluster
            .kubectl()
            .args(["explain", "system.spec.components.expose"]))
        .stdout
        .contains("HTTPRoute")
    });
}
