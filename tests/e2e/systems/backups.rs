//! What the host makes of backups. The node's tests run them.

use super::*;

const ENTRY: &str = "imports: [{motif: bucket, as: archive}, {motif: database, as: db, with: {backup: '{{ .spec.backup }}'}}]";

#[test]
fn a_failed_or_overdue_backup_shows_in_a_condition_an_event_and_a_metric_until_it_is_mended() {
    let lab = Lab::on(Cluster::without_controllers(), "failing-backups");
    lab.define("Thing", json!({})).thing(ENTRY);
    let host = lab.host("");
    lab.put("Thing", "a", json!({"backup": {"to": "archive"}}));
    let state = |state: &str| {
        lab.wait_for(
            "Thing",
            "a",
            json!({"status": {"resources": {"db": {"backup": {"state": state}}}}}),
        )
    };
    let report = |status: Value| {
        lab.patch_part(
            "CronJob",
            "a-db-backup",
            "status",
            json!({"status": status}),
        )
    };
    let metric =
        |value: u8| format!("konsort_backup_failing{{source=\"failing-backups/a-db\"}} {value}");
    assert!(state("Pending").condition("BackupFailing").is_none());

    report(
        json!({"lastScheduleTime": "2020-01-01T03:00:00Z", "lastSuccessfulTime": "2020-01-01T03:01:00Z"}),
    );
    assert_eq!(
        state("Overdue").condition("BackupFailing").unwrap()["reason"],
        "BackupOverdue"
    );
    assert_has(
        &lab.event("BackupOverdue"),
        "db: the backup that was due at 2020-01-02T03:00:00Z has not ended",
    );

    report(json!({"lastScheduleTime": "2020-01-02T03:00:00Z"}));
    assert!(is_ready(&state("Failed")));
    assert_has(&lab.event("BackupFailed"), "kubectl logs");
    assert_has(&host.route("/metrics").1, &metric(1));

    report(json!({"lastSuccessfulTime": format!("{:.0}", jiff::Timestamp::now())}));
    assert!(state("Succeeded").condition("BackupFailing").is_none());
    assert_has(&host.route("/metrics").1, &metric(0));

    lab.put("Thing", "a", json!({}));
    lab.wait("Thing", "a", |thing| {
        thing["status"]["resources"]["db"].get("backup").is_none()
    });
    assert!(!host.route("/metrics").1.contains("konsort_backup"));
}

#[test]
fn a_backup_that_could_not_work_is_refused_with_its_cause() {
    let folder = Folder::with(ENTRY);
    for (backup, cause) in [
        (
            json!({"to": "archiv"}),
            "backup.to: there is no bucket named `archiv`",
        ),
        (json!({"to": "db"}), "cannot hold its own backups"),
        (
            json!({"to": "archive", "schedule": "0 0 3 * * *"}),
            "write five fields",
        ),
        (
            json!({"to": "archive", "schedule": "0 25 * * *"}),
            "backup.schedule: `0 25 * * *`",
        ),
        (json!({"to": "archive", "retention": "1h"}), "days or weeks"),
        (
            json!({"to": "archive", "retension": "1d"}),
            "unknown field `retension`",
        ),
    ] {
        folder
            .try_render(json!({"backup": backup}))
            .fails_with(cause);
    }
    for (with, cause) in [
        ("restore: {from: {secret: s}}", "need `persistence: true`"),
        (
            "persistence: true, restore: {from: {secret: s}, at: yesterday}",
            "restore.at: `yesterday`",
        ),
        (
            "persistence: true, restore: {from: {secret: s}, source: ../x}",
            "restore.source: `../x`",
        ),
    ] {
        Folder::with(&format!("imports: [{{motif: cache, with: {{{with}}}}}]"))
            .try_render(json!({}))
            .fails_with(cause);
    }
}

#[test]
fn backups_and_the_other_engine_cost_rights_only_where_they_are_used() {
    let rights = |with: &str| {
        Folder::with(&format!("imports: [{{motif: database, with: {{{with}}}}}]"))
            .konsort("generate rbac")
            .ok()
    };
    let has = |rights: String| ["cronjobs", "postgresql.cnpg.io"].map(|word| rights.contains(word));
    assert_eq!(has(rights("")), [false, false]);
    assert_eq!(has(rights("backup: {to: {secret: s}}")), [true, false]);
    assert_eq!(has(rights("engine: cloudnative-pg")), [false, true]);
}

#[test]
fn the_pods_of_backups_and_restores_are_restricted() {
    let lab = Lab::new("restricted-backups");
    for motif in [
        "database, with: {superuser: false,",
        "cache, with: {persistence: true,",
        "broker, with: {",
        "bucket, with: {",
    ] {
        let entry = format!(
            "imports: [{{as: load, motif: {motif} backup: {{to: {{secret: s}}}}, restore: {{from: {{secret: s}}}}}}}}]"
        );
        let rendered = Folder::with(&entry).render(json!({}));
        lab.assert_restricted(rendered.get("StatefulSet", "a-load"));
        lab.assert_restricted(&rendered.get("CronJob", "a-load-backup")["spec"]["jobTemplate"]);
    }
}
