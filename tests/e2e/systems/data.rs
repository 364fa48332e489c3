//! What a live System keeps safe, and what it says.

use super::*;

impl Platform {
    /// Does what External Secrets does: fills the Secret, and copies its own labels and annotations to it.
    pub(super) fn sync_external_secret(&self, name: &str) {
        let external = self.must("ExternalSecret", name);
        let keys = external["spec"]["data"]
            .items()
            .iter()
            .map(|entry| (entry["secretKey"].text(), "ZmFy"));
        let mut secret = json!({"kind": "Secret", "data": keys.collect::<Value>()});
        for key in ["name", "namespace", "labels", "annotations"] {
            secret["metadata"][key] = external["metadata"][key].clone();
        }
        secret.set_label("reconcile.external-secrets.io/managed", "true");
        self.apply(secret);
    }
}

#[test]
fn an_instance_that_began_external_takes_its_secret_over_once_the_external_secret_has_gone() {
    let (platform, name) = (Platform::shared(), "inward-dev/inward-main-app");
    platform.deploy("inward", &single("type: cache, external: true"));
    platform.sync_external_secret(name);
    platform.patch(
        "ExternalSecret",
        name,
        json!({"metadata": {"finalizers": ["example.com/slow"]}}),
    );
    platform.deploy("inward", &single("type: cache"));
    assert_eq!(secret_value(&platform.must("Secret", name), "host"), "far");
    platform.patch(
        "ExternalSecret",
        name,
        json!({"metadata": {"finalizers": null}}),
    );
    platform.wait("Secret", name, |secret| {
        secret_value(secret, "host") == "inward-main.inward-dev.svc"
    });
}

#[test]
fn one_short_cr_gives_a_database_that_refuses_what_would_harm_its_data() {
    let platform = Platform::shared();
    let ask = |settings: Value| {
        platform.put(
            "ResourceInstance",
            "notes",
            json!({"type": "database", "settings": settings}),
        )
    };
    platform.apply(json!({
        "kind": "StorageClass",
        "metadata": {"name": "growing"},
        "provisioner": "example.com/disk",
        "allowVolumeExpansion": true,
    }));
    ask(json!({"storage": "2Gi", "storageClass": "growing"}));
    assert_eq!(
        platform.ready("ResourceInstance", "notes")["status"]["secret"],
        "notes-app"
    );
    platform.patch_part(
        "PersistentVolumeClaim",
        "notes-data",
        "status",
        json!({"status": {"phase": "Bound"}}),
    );
    platform.mark_ready("StatefulSet", "notes");
    until("kubectl shows it as running", || {
        let table =
            run(platform
                .cluster
                .kubectl()
                .args(["get", "resourceinstances", "-n", "platform"]))
            .ok();
        table
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ")
            .contains("notes database notes-app True True")
    });
    ask(json!({"storage": "3Gi"}));
    platform.wait_for(
        "PersistentVolumeClaim",
        "notes-data",
        json!({"spec": {"resources": {"requests": {"storage": "3Gi"}}}}),
    );

    // The same holds over data that was retained.
    platform.delete("ResourceInstance", "notes");
    platform.wait_gone("StatefulSet", "notes");
    let cases = [
        (
            json!({"storage": "2Gi"}),
            "storage cannot shrink from 3Gi to 2Gi",
        ),
        (
            json!({"storage": "3Gi", "version": 18}),
            "version cannot change from 17 to 18",
        ),
        (
            json!({"storage": "3Gi", "replicas": 2}),
            "replicas must be 1, not 2",
        ),
    ];
    for (settings, reason) in cases {
        ask(settings);
        platform.failing("ResourceInstance", "notes", reason);
    }
    platform.put("ResourceInstance", "notes", json!({"type": "cache"}));
    platform.failing("ResourceInstance", "notes", "is retained from a database");
}

#[test]
fn deleted_credentials_come_back_from_the_connection_secret_and_a_type_cannot_change() {
    let (platform, name) = (Platform::shared(), "careless-dev/careless-main-credentials");
    platform.deploy("careless", &single("type: database"));
    let password = secret_value(&platform.must("Secret", name), "password");
    platform.delete("Secret", name);
    assert_eq!(
        secret_value(&platform.wait("Secret", name, |_| true), "password"),
        password
    );
    platform.patch("Secret", name, json!({"data": {"password": null}}));
    let mended = platform.wait("Secret", name, |secret| {
        secret["data"]["password"].is_string()
    });
    assert_eq!(secret_value(&mended, "password"), password);

    platform.put("System", "careless", spec(&single("type: broker")));
    platform.failing("System", "careless", "its type cannot change from database");
    assert_has(
        &variables(&platform.must("Deployment", "careless-dev/api"))[0],
        "DATABASE_URL",
    );
    assert_eq!(
        secret_value(
            &platform.must("Secret", "careless-dev/careless-main-app"),
            "password"
        ),
        password
    );
}

#[test]
fn of_two_systems_that_spell_one_name_the_first_keeps_it() {
    let platform = Platform::shared();
    platform.deploy("a-b", &single("type: cache").replace("main", "c"));
    platform.put("System", "a", spec("environments: {b-dev: {}}"));
    platform.failing(
        "System",
        "a",
        "the namespace a-b-dev belongs to the System a-b",
    );
    platform.put(
        "System",
        "a",
        spec(&single("type: cache").replace("main", "b-c")),
    );
    platform.failing(
        "System",
        "a",
        "the Secret name a-b-c-app belongs to the System a-b",
    );
    platform.ready("System", "a-b");
    platform.put(
        "System",
        "kube",
        spec("environments: {dev: null, system: {}}"),
    );
    platform.failing("System", "kube", "`kube-system` starts with `kube-`");
}

#[test]
fn the_example_says_that_external_secrets_is_missing_and_recovers() {
    let platform = Platform::on(Cluster::start());
    run(platform
        .cluster
        .kubectl()
        .args(["apply", "-f"])
        .arg(project("examples/system/system.yaml")))
    .ok();
    platform.failing(
        "System",
        "store",
        "does not serve ExternalSecret (external-secrets.io/v1)",
    );
    platform.ready("ResourceInstance", "store-dev/store-orders");
    platform.define_external_secrets();
    let production = platform.ready("System", "store")["status"]["environments"][1].take();
    assert_eq!(
        production["resources"][1],
        json!({"name": "orders", "type": "database", "placement": "external", "secret": "store-orders-app"})
    );
    assert_eq!(
        platform
            .must("ExternalSecret", "store-prod/store-orders-app")
            .label("konsort.dev/component"),
        Some("api")
    );
    assert_eq!(
        platform.must("Deployment", "store-prod/api")["spec"]["replicas"],
        3
    );
    assert!(selects(
        &platform.must("Service", "store-prod/web"),
        &platform.must("Deployment", "store-prod/web")
    ));
    assert_eq!(platform.get("Service", "store-prod/reports"), None);
    assert_has(
        &run(platform.cluster.kubectl().args(["get", "systems"])).ok(),
        "team-store   True    False",
    );
}

#[test]
fn diff_shows_what_an_edited_system_would_do_to_its_servers() {
    let platform = Platform::shared();
    platform.deploy("foreseen", &single("type: database, storage: 2Gi"));
    let connection = platform.kubeconfig("foreseer", None);
    let diff = |body: &str| {
        let mut draft = spec(body);
        draft["system"] = "foreseen".into();
        platform.write("foreseen.yaml", &draft.to_string());
        platform.konsort(&format!(
            "diff --systems --plugins plugins --cr foreseen.yaml {connection}"
        ))
    };
    diff(&single("type: database, storage: 1Gi"))
        .fails_with("storage cannot shrink from 2Gi to 1Gi");
    let grown = diff(
        "{components: {api: {image: api, uses: [main, fast]}},
          resources:
            {main: {type: database, storage: 2Gi, resources: {limits: {memory: 3Gi}}}, fast: {type: cache}}}",
    );
    for change in [
        "change StatefulSet foreseen-dev/foreseen-main (of ResourceInstance foreseen-dev/foreseen-main)",
        "create StatefulSet foreseen-dev/foreseen-fast (of ResourceInstance foreseen-dev/foreseen-fast)",
    ] {
        assert_has(&grown.stdout, change);
    }
    assert_eq!(
        platform.get("ResourceInstance", "foreseen-dev/foreseen-fast"),
        None
    );
}
