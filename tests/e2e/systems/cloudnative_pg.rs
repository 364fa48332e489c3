//! `engine: cloudnative-pg` against the real CRDs. `scripts/try-cloudnative-pg` runs the operator itself.

use super::*;

const ENTRY: &str = "
imports:
  - {motif: bucket, as: archive}
  - motif: database
    as: db
    with:
      engine: '{{ .spec.engine }}'
      replicas: '{{ .spec.replicas }}'
      backup: {to: archive, retention: 2w}
      restore: {from: archive, at: '2026-03-01T12:00:00+01:00'}";

#[test]
fn a_cluster_fits_the_real_crds_and_its_data_is_guarded() {
    let lab = Lab::new("other-engine");
    for kind in ["backups", "clusters", "scheduledbackups"] {
        lab.install(
            &go_module(CLOUDNATIVE_PG)
                .join(format!("config/crd/bases/postgresql.cnpg.io_{kind}.yaml")),
        );
    }
    lab.install(
        &go_module(BARMAN_CLOUD).join("config/crd/bases/barmancloud.cnpg.io_objectstores.yaml"),
    );
    lab.define("Thing", json!({})).thing(ENTRY);
    let _host = lab.host("");
    let replicated = json!({"engine": "cloudnative-pg", "replicas": 3});
    lab.put("Thing", "a", replicated.clone());
    lab.ready("Thing", "a");

    let cluster = lab.must("Cluster", "a-db")["spec"].take();
    assert_eq!(cluster["instances"], 3);
    assert_eq!(
        cluster["bootstrap"]["recovery"]["recoveryTarget"]["targetTime"],
        "2026-03-01T11:00:00Z"
    );
    assert_eq!(cluster["plugins"][0]["parameters"]["serverName"], "a-db.2");
    assert_eq!(
        lab.must("ObjectStore", "a-db-backup")["spec"]["retentionPolicy"],
        "14d"
    );
    let connection = lab.must("Secret", "a-db-app");
    assert_eq!(secret_value(&connection, "host"), "a-db.other-engine.svc");
    assert_eq!(
        secret_value(&connection, "password"),
        secret_value(&lab.must("Secret", "a-db-owner"), "password")
    );

    lab.patch(
        "Thing",
        "a",
        json!({"metadata": {"annotations": {"konsort.dev/backup-now": "db@1"}}}),
    );
    let ready = json!({"type": "Ready", "status": "True", "reason": "Up", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    lab.patch_part(
        "Cluster",
        "a-db",
        "status",
        json!({"status": {"conditions": [ready]}}),
    );
    lab.wait_for(
        "ScheduledBackup",
        "a-db-backup",
        json!({"spec": {"schedule": "0 0 3 * * *"}}),
    );
    until("the backup that was asked for is there", || {
        lab.list("Backup").len() == 1
    });

    lab.put("Thing", "a", json!({"engine": "plain", "replicas": 1}));
    lab.failing("Thing", "a", "engine cannot change from cloudnative-pg");
    lab.put("Thing", "a", replicated.clone());
    lab.ready("Thing", "a");
    lab.delete("Cluster", "a-db");
    lab.failing(
        "Thing",
        "a",
        "has been deleted, and a new one would be empty",
    );

    lab.put("Thing", "b", json!({"engine": "plain", "replicas": 1}));
    lab.ready("Thing", "b");
    lab.put("Thing", "b", replicated);
    lab.failing("Thing", "b", "engine cannot change from plain");
}
