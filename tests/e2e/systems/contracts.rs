//! What the contracts of typed resources promise, and what follows from them.

use super::*;

#[test]
fn a_resource_is_named_and_has_a_type() {
    let rendered = render(&single("type: cache"));
    assert_eq!(
        rendered.names(),
        [
            "Namespace/shop-dev",
            "ResourceInstance/shop-main",
            "Deployment/api"
        ]
    );
    let refusal = |body: &str| system_file(body).konsort("system render");
    refusal(&single("")).fails_with("missing field `type`");
    refusal(&single("type: queue"))
        .fails_with("the loaded types are broker, bucket, cache, database. To add one");
    refusal(&single("type: cache").replace("main", "Main")).fails_with("`Main`");
    refusal(&single("type: cache").replace("main", &"a".repeat(31))).fails_with("30 characters");
    refusal(&single("type: cache").replace("main", "api"))
        .fails_with("a component has this name too");
}

/// These rows are released, and never change.
const CONTRACTS: [(&str, &str); 4] = [
    (
        "database",
        "DATABASE_URL=uri PGHOST=host PGPORT=port PGDATABASE=dbname PGUSER=user PGPASSWORD=password",
    ),
    (
        "bucket",
        "S3_ENDPOINT=endpoint S3_BUCKET=bucket S3_REGION=region S3_FORCE_PATH_STYLE=forcePathStyle \
         AWS_ACCESS_KEY_ID=accessKeyId AWS_SECRET_ACCESS_KEY=secretAccessKey AWS_REGION=region \
         AWS_ENDPOINT_URL_S3=endpoint",
    ),
    (
        "cache",
        "REDIS_URL=url REDIS_HOST=host REDIS_PORT=port REDIS_PASSWORD=password",
    ),
    (
        "broker",
        "NATS_URL=url NATS_USER=user NATS_PASSWORD=password",
    ),
];

#[test]
fn each_type_has_one_fixed_contract() {
    for (kind, row) in CONTRACTS {
        for is_external in [false, true] {
            let rendered = render(&single(&format!("type: {kind}, external: {is_external}")));
            assert_eq!(
                variables(rendered.get("Deployment", "api"))
                    .join(" ")
                    .replace("shop-main-app/", ""),
                row
            );
        }
    }
}

#[test]
fn one_naming_rule_holds_for_every_type() {
    for (kind, _) in CONTRACTS {
        let folder = system_file(&single(&format!("type: {kind}")).replace("main", "postgres"));
        assert_has(
            &folder.konsort("system render").ok(),
            "secret: shop-postgres-app",
        );
        assert_has(
            &folder.konsort("system render --out . --repo-url r").ok(),
            "argocd/addon-postgres-dev.yaml",
        );
    }
}

#[test]
fn two_resources_of_one_type_get_a_prefix() {
    let rendered = render(
        "
        components: {api: {image: api, uses: [rate-limit, bus, pages]}, web: {image: web, uses: [pages]}}
        resources: {rate-limit: {type: cache}, pages: {type: cache}, bus: {type: broker}}",
    );
    let urls = |name| {
        let all = variables(rendered.get("Deployment", name));
        all.into_iter()
            .filter(|variable| variable.contains("_URL"))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        urls("api"),
        [
            "RATE_LIMIT_REDIS_URL=shop-rate-limit-app/url",
            "NATS_URL=shop-bus-app/url",
            "PAGES_REDIS_URL=shop-pages-app/url"
        ]
    );
    assert_eq!(urls("web"), ["REDIS_URL=shop-pages-app/url"]);
}

#[test]
fn external_is_a_property_of_one_environments_instance() {
    let rendered = render(
        "
        environments: {prod: {}, qa: {}}
        components: {api: {image: api, uses: [bus], instances: {dev: {}, qa: {}, prod: {}}}}
        resources:
          bus:
            type: broker
            external: true
            remote: {refreshInterval: 5m}
            instances: {dev: {external: false}, prod: {remote: {path: '{env}/{system}/{resource}'}}}",
    );
    let in_environment = |name: &str| {
        let mut objects = rendered.0["objects"].items().iter();
        objects
            .find(|object| {
                object.namespace() == Some(name) && object.name().starts_with("shop-bus")
            })
            .unwrap()
    };
    assert_eq!(in_environment("shop-dev")["kind"], "ResourceInstance");
    assert_eq!(
        rendered
            .names()
            .iter()
            .filter(|name| name.contains("shop-bus"))
            .count(),
        3
    );
    for (namespace, path) in [("shop-qa", "shop-qa-bus"), ("shop-prod", "prod/shop/bus")] {
        let entry = |key| json!({"secretKey": key, "remoteRef": {"key": path, "property": key}});
        let spec = json!({
            "refreshInterval": "5m",
            "secretStoreRef": {"name": "vault", "kind": "ClusterSecretStore"},
            "target": {"name": "shop-bus-app", "creationPolicy": "Orphan", "deletionPolicy": "Retain"},
            "data": (["url", "user", "password"].map(entry)),
        });
        assert_eq!(in_environment(namespace)["spec"], spec);
    }
}

#[test]
fn the_external_secret_lives_in_the_first_running_users_overlay() {
    let folder = system_file(
        "
        environments: {prod: {}}
        components:
          aardvark: {type: library, uses: [db]}
          web: {image: web, uses: [db], instances: {dev: {}, prod: {}}}
          api: {image: api, uses: [db], instances: {prod: {}}}
        resources: {db: {type: database, external: true}}",
    );
    let written = folder.konsort("system render --out out --repo-url r").ok();
    let places: Vec<_> = written
        .lines()
        .filter_map(|file| file.strip_suffix("/externalsecret-shop-db-app.yaml"))
        .collect();
    assert_eq!(
        places,
        ["api/overlays/prod", "web/overlays/dev"]
            .map(|end| format!("out/applications/shop/components/{end}"))
    );
    assert!(!written.contains("argocd"));
}

#[test]
fn consequence_1_a_new_type_gets_the_naming_prefix_and_external_rules() {
    let platform = Platform::shared();
    platform.deploy(
        "fifth",
        "
        components: {api: {image: api, uses: [near, far]}}
        resources: {near: {type: search}, far: {type: search, external: true}}",
    );
    assert_eq!(
        variables(&platform.must("Deployment", "fifth-dev/api")).join(" "),
        "NEAR_MEILI_URL=fifth-near-app/url NEAR_MEILI_KEY=fifth-near-app/key \
         FAR_MEILI_URL=fifth-far-app/url FAR_MEILI_KEY=fifth-far-app/key"
    );
    let secret = platform.must("Secret", "fifth-dev/fifth-near-app");
    assert_eq!(
        secret_value(&secret, "url"),
        "http://fifth-near.fifth-dev.svc:7700"
    );
    platform.must("ExternalSecret", "fifth-dev/fifth-far-app");
}

#[test]
fn consequence_2_a_second_database_renames_the_variables_and_says_so() {
    let platform = Platform::shared();
    platform.deploy("second", &single("type: database"));
    let two = "{components: {api: {image: api, uses: [main, log]}}, resources: {main: {type: database}, log: {type: database}}}";
    let mut draft = spec(two);
    draft["system"] = "second".into();
    platform.write("second.yaml", &draft.to_string());
    let connection = platform.kubeconfig("differ", None);
    let diff = platform.konsort(&format!(
        "diff --systems --plugins plugins --cr second.yaml {connection}"
    ));
    let renames =
        "api in dev must read new names: DATABASE_URL → MAIN_DATABASE_URL, PGHOST → MAIN_PGHOST";
    assert_has(&diff.stdout, renames);

    let system = platform.deploy("second", two);
    assert_eq!(
        system["status"]["environments"][0]["components"][0]["variables"][6],
        "LOG_DATABASE_URL"
    );
    until("an Event lists the names", || {
        platform.get("Event", "default/").unwrap()["items"]
            .to_string()
            .contains(renames)
    });
}

#[test]
fn consequence_3_moving_out_and_back_keeps_the_secrets_name_and_the_variables() {
    let platform = Platform::shared();
    let name = |end: &str| format!("moving-dev/moving-main{end}");
    platform.deploy("moving", &single("type: database"));
    let (component, inside) = (
        platform.must("Deployment", "moving-dev/api"),
        platform.must("Secret", &name("-app")),
    );
    let claim = platform.must("PersistentVolumeClaim", &name("-data"));

    platform.deploy("moving", &single("type: database, external: true"));
    platform.wait_gone("StatefulSet", &name(""));
    platform.sync_external_secret(&name("-app"));
    platform.deploy("moving", &single("type: database"));
    platform.wait_for(
        "Secret",
        &name("-app"),
        json!({"metadata": {"uid": inside.uid()}, "data": inside["data"]}),
    );
    platform.must("StatefulSet", &name(""));
    assert_eq!(
        platform.must("PersistentVolumeClaim", &name("-data")).uid(),
        claim.uid()
    );
    assert_eq!(
        platform.must("Deployment", "moving-dev/api")["spec"],
        component["spec"]
    );
}

#[test]
fn consequence_4_removing_a_resource_keeps_its_data_and_an_external_secret() {
    let platform = Platform::shared();
    let both = "{components: {api: {image: api, uses: [db, far]}}, resources: {db: {type: database}, far: {type: cache, external: true}}}";
    platform.deploy("removed", both);
    platform.sync_external_secret("removed-dev/removed-far-app");
    let kept = || {
        let names = [
            ("PersistentVolumeClaim", "db-data"),
            ("Secret", "db-credentials"),
            ("Secret", "db-app"),
            ("Secret", "far-app"),
        ];
        let objects =
            names.map(|(kind, name)| platform.must(kind, &format!("removed-dev/removed-{name}")));
        assert!(objects.iter().all(|object| !object.is_terminating()));
        objects.map(|object| (object.uid().to_owned(), object["data"].clone()))
    };
    let before = kept();
    platform.deploy("removed", "components: {api: {image: api}}");
    platform.wait_gone("StatefulSet", "removed-dev/removed-db");
    assert_eq!(
        (
            kept(),
            platform.get("ExternalSecret", "removed-dev/removed-far-app")
        ),
        (before.clone(), None)
    );

    platform.delete("System", "removed");
    platform.wait_gone("Deployment", "removed-dev/api");
    assert!(!platform.must("Namespace", "removed-dev").is_terminating());
    platform.deploy("removed", both);
    assert_eq!(kept(), before);
}
