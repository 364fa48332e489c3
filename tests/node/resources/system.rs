//! A System whose component has the keys of a real `system.yaml`.

use crate::{harness::*, lab::NodeLab, stand_ins};

const SPEC: &str = "
owner: team
environments:
  dev: {backup: {to: archive, schedule: '* * * * *', retention: 1d}}
components:
  api: {image: 'localhost/clients:1', uses: [orders, archive], user: 1234, volumes: {tmp: /tmp}}
  web:
    image: nginxinc/nginx-unprivileged:1.27
    port: 8080
    user: 101
    volumes: {}
    probes: {liveness: /, readiness: /}
    secrets: [{name: session, generate: [SESSION_KEY], length: 20}]
resources:
  orders: {type: database, superuser: false}
  archive: {type: bucket, storage: 1Gi}
";

pub fn a_system_runs_its_components_keys_and_backs_its_database_up_on_schedule() {
    for import in [
        stand_ins::clients,
        stand_ins::nginx,
        stand_ins::postgres,
        stand_ins::seaweedfs,
        stand_ins::rclone,
    ] {
        import();
    }
    let platform = Lab::new("platform");
    platform.install_generated("--systems");
    let _host = platform.host("--systems");
    let mut spec: Value = serde_yaml::from_str(SPEC).unwrap();
    let lab = NodeLab::new("shop-dev");
    lab.learn("systems.konsort.dev")
        .learn("resourceinstances.konsort.dev");
    platform.put("System", "shop", spec.clone());
    lab.children_ready("System", "shop", "True");

    let web = lab.ready_pods("Deployment", "web", 1).remove(0);
    assert_eq!(
        lab.exec(&web, "echo $(id -u) ${#SESSION_KEY}").ok().trim(),
        "101 20"
    );
    lab.exec(&web, "touch /tmp/file")
        .fails_with("Read-only file system");

    let as_client = |script: &str| {
        let prelude = r#"export RCLONE_CONFIG=/dev/null
            own=":s3,provider=Other,env_auth,no_check_bucket,endpoint='$S3_ENDPOINT':$S3_BUCKET/konsort/shop-dev/shop-orders""#;
        lab.exec(
            &lab.ready_pods("Deployment", "api", 1)[0],
            &format!("{prelude}\n{script}"),
        )
    };
    until("the client reaches both servers", || {
        as_client(r#"psql -c 'SELECT 1' && rclone lsf "$own""#).code == Some(0)
    });
    as_client(
        r#"psql -c "CREATE TABLE notes AS SELECT 'kept'"
        for id in 20200101000000-old 20200102000000-cut; do echo x | rclone rcat "$own/data/$id/file"; done
        echo 1 2 | rclone rcat "$own/complete/20200101000001_20200101000000-old""#,
    )
    .ok();

    let last_success = || {
        platform.must("System", "shop")["status"]["resources"]["dev-orders"]["backup"]["lastSuccess"].take()
    };
    let before = last_success();
    until("a scheduled backup is reported", || {
        last_success() != before
    });
    until("what is expired or was cut short has gone", || {
        !as_client(r#"rclone lsf -R --files-only "$own""#)
            .ok()
            .contains("/202001")
    });
    let connection = platform.kubeconfig("konsort", None);
    platform
        .konsort(&format!(
            "backup now system/shop --resource orders {connection}"
        ))
        .ok();
    assert_has(
        &platform
            .konsort(&format!(
                "backup list --secret shop-archive-app -n shop-dev {connection}"
            ))
            .ok(),
        "shop-dev/shop-orders",
    );

    spec["environments"]["dev"]["backup"]["schedule"] = "0 3 1 1 *".into();
    spec["resources"]["copy"] =
        json!({"type": "database", "restore": {"from": "archive", "source": "shop-orders"}});
    spec["components"]["api"]["uses"] = json!(["copy"]);
    spec["components"]["web"]["uses"] = json!(["orders"]);
    platform.put("System", "shop", spec);
    lab.ready_pods("StatefulSet", "shop-copy", 1);
    let read = || as_client(r#"echo "$PGHOST $(psql -Atc 'TABLE notes')""#).stdout;
    until("the clone has the data", || {
        read().trim() == "shop-copy.shop-dev.svc kept"
    });

    let api = lab.ready_pods("Deployment", "api", 1).remove(0);
    platform.patch(
        "System",
        "shop",
        json!({"metadata": {"annotations": {"konsort.dev/rotate": "1"}}}),
    );
    lab.wait_gone("Pod", api.name());
    until("the client has the new password", || {
        read().trim() == "shop-copy.shop-dev.svc kept"
    });

    platform.delete("System", "shop");
    platform.wait_gone("System", "shop");
}
