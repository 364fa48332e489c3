//! Orkestra's own operators, unedited.

use std::{fs, path::PathBuf, sync::Arc};

use crate::harness::*;

/// Each case, its Katalog's folder, and the files of the CRs that should converge.
const CASES: [(&str, &[&str]); 15] = [
    ("autoscale", &["cr.yaml"]),
    ("depends-on-cross", &["cr-database.yaml", "cr-app.yaml"]),
    ("hello-website", &["cr.yaml"]),
    ("namespace-provisioner/02-profiles", &["cr.yaml"]),
    ("notes-motif", &["cr.yaml"]),
    ("reconcile-gate", &["cr-app.yaml", "cr-route.yaml"]),
    ("registry-deployment-stack", &["cr.yaml"]),
    ("registry-kafka", &["cr.yaml"]),
    ("registry-mongodb", &["cr.yaml"]),
    ("registry-mysql", &["cr.yaml"]),
    ("registry-postgres", &["cr.yaml"]),
    ("registry-rabbitmq", &["cr.yaml"]),
    ("registry-redis", &["cr.yaml"]),
    ("state-machine", &["cr.yaml"]),
    ("validation-mutation", &["cr-valid.yaml"]),
];

fn folder(case: &str) -> PathBuf {
    shared("orkestra-corpus").join(case)
}

/// The flag that maps a case's published Motif to the copy beside it.
fn motif_flag(case: &str) -> String {
    let katalog = fs::read_to_string(folder(case).join("katalog.yaml")).unwrap();
    let reference = katalog
        .split_whitespace()
        .find(|word| word.starts_with("oci://"));
    reference
        .map(|reference| {
            format!(
                "--motif {reference}={}",
                folder(case).join("motif.yaml").display()
            )
        })
        .unwrap_or_default()
}

fn files(folder: &std::path::Path, prefix: &str) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .flatten()
        .filter(|file| file.file_name().to_string_lossy().starts_with(prefix))
        .map(|file| file.path())
        .collect()
}

#[test]
#[ignore = "needs KONSORT_SHARED"]
fn every_case_validates_renders_and_simulates() {
    assert_eq!(
        fs::read_dir(folder(""))
            .unwrap()
            .flatten()
            .filter(|entry| entry.path().is_dir())
            .count(),
        CASES.len()
    );
    let mut simulated = 0;
    for (case, resources) in CASES {
        let command = |words: String| {
            run(konsort()
                .current_dir(folder(case))
                .args(format!("{words} {}", motif_flag(case)).split_whitespace()))
            .ok()
        };
        command("validate".into());
        for resource in resources {
            assert_has(&command(format!("render --cr {resource}")), "apiVersion:");
        }
        for file in files(&folder(case), "simulate") {
            assert_has(
                &command(format!("simulate -f {}", file.display())),
                " passed\n",
            );
            simulated += 1;
        }
    }
    assert_eq!(simulated, 10);
}

/// Installs a case with its CRs, and runs it. The cases share names, so they need a cluster to themselves.
fn start(
    cluster: &Arc<Cluster>,
    case: &str,
    resources: &[&str],
) -> (Lab, Host, Vec<(String, String)>) {
    let top = folder(case.split('/').next().unwrap());
    let lab = Lab::on(cluster.clone(), top.file_name().unwrap().to_str().unwrap());
    for file in files(&top, "crd") {
        lab.install(&file);
    }
    let apply = |file: PathBuf| {
        run(cluster
            .kubectl()
            .args([
                "apply",
                "--server-side",
                "-o",
                r#"jsonpath={range .items[*]}{.kind} {.metadata.name}{"\n"}{end}{.kind} {.metadata.name}"#,
                "-f",
            ])
            .arg(file))
        .ok()
    };
    files(&top, "setup")
        .into_iter()
        .for_each(|file| drop(apply(file)));
    let applied: String = resources
        .iter()
        .map(|file| apply(folder(case).join(file)) + "\n")
        .collect();
    let names = applied
        .lines()
        .filter_map(|line| line.split_once(' '))
        .filter(|(kind, _)| *kind != "List")
        .map(|(kind, name)| (kind.into(), format!("default/{name}")));
    let host = lab.host(&format!(
        "-f {} {}",
        folder(case).display(),
        motif_flag(case)
    ));
    (lab, host, names.collect())
}

fn idle(host: &Host) {
    until("the host is idle", || {
        let entries = host.json("/katalog")["crds"].take();
        entries.items().iter().all(|entry| {
            includes(
                entry,
                &json!({"state": "healthy", "queueDepth": 0, "workersActive": 0}),
            )
        })
    });
}

#[test]
#[ignore = "needs KONSORT_SHARED"]
fn every_case_converges_and_then_stops_writing() {
    let cluster = Cluster::start();
    for (case, resources) in CASES {
        let (lab, mut host, names) = start(&cluster, case, resources);
        assert!(!names.is_empty());
        // This case's CRD has no place for a status.
        names
            .iter()
            .filter(|_| case != "hello-website")
            .for_each(|(kind, name)| drop(lab.ready(kind, name)));
        if case == "registry-deployment-stack" {
            // Its HPA takes `replicas` over once a watch has reported it.
            lab.wait("Deployment", "default/my-app", |deployment| {
                deployment["metadata"]["managedFields"]
                    .to_string()
                    .contains("konsort-handover")
            });
        }
        idle(&host);
        host.stop();
        let writes = lab.writes();
        assert!(
            writes
                .iter()
                .any(|write| write.code == 201 && write.resource != "events"),
            "{case} made nothing"
        );
        // In this file two CRs of one name each make a Service of the default name. The second finds it taken.
        let taken = usize::from(case == "depends-on-cross");
        assert_eq!(
            writes.iter().filter(|write| write.code >= 300).count(),
            taken,
            "{case}: {writes:#?}"
        );

        // Their resync periods are long, and a start reconciles every CR just as a resync does.
        let host = lab.host(&format!(
            "-f {} {}",
            folder(case).display(),
            motif_flag(case)
        ));
        idle(&host);
        assert_eq!(
            lab.writes().len(),
            writes.len(),
            "{case}: {:#?}",
            &lab.writes()[writes.len()..]
        );
        match case {
            "depends-on-cross" => assert_eq!(
                lab.must("App", "default/my-database")["status"]["dbEndpoint"],
                "my-database.default.svc:5432"
            ),
            "validation-mutation" => assert_includes(
                &lab.must("Website", "default/my-site"),
                json!({"spec": {"replicas": 2, "port": "8080"}}),
            ),
            "namespace-provisioner/02-profiles" => {
                assert_eq!(
                    lab.must("ResourceQuota", "team-beta/beta-quota")["spec"]["hard"]["pods"],
                    "20"
                )
            }
            "state-machine" => drive_pipelines(&lab),
            _ => {}
        }
        // Two cases define one kind, and two make a Deployment of one name.
        if ["hello-website", "reconcile-gate"].contains(&case) {
            names.iter().for_each(|(kind, name)| lab.delete(kind, name));
            drop(host);
            run(cluster.kubectl().args(["delete", "deployments", "--all"])).ok();
        }
    }
}

fn drive_pipelines(lab: &Lab) {
    let report = |job: &str, status: Value| {
        lab.wait("Job", job, |_| true);
        lab.patch_part("Job", job, "status", json!({"status": status}));
    };
    for (step, next) in [
        ("build", "Running/test"),
        ("test", "Running/notify"),
        ("notify", "Succeeded"),
    ] {
        report(
            &format!("default/build-and-test-{step}"),
            json!({"succeeded": 1}),
        );
        lab.wait_for(
            "Pipeline",
            "default/build-and-test",
            json!({"status": {"phase": next}}),
        );
    }
    report("default/failing-pipeline-build", json!({"failed": 1}));
    lab.wait_for(
        "Pipeline",
        "default/failing-pipeline",
        json!({"status": {"phase": "Failed", "currentStep": ""}}),
    );
    assert!(lab.get("Job", "default/failing-pipeline-test").is_none());
    assert_eq!(
        lab.must("Job", "default/build-and-test-build")["spec"]["template"]["spec"]["containers"]
            [0]["command"][2],
        "echo Building... done"
    );
}

#[test]
#[ignore = "needs KONSORT_SHARED"]
fn the_postgres_operator_is_right_in_every_part() {
    let case = "registry-postgres";
    let (lab, mut host, _) = start(&Cluster::shared(), case, &["cr.yaml"]);
    let name = |suffix: &str| format!("default/my-postgres{suffix}");
    let status = json!({
        "postgresReady": "false",
        "connectionSecret": "my-postgres-creds",
        "connectionString": "postgresql://postgres@my-postgres-postgres.default.svc.cluster.local:5432/myapp",
        "pgAdminUrl": "http://my-postgres-pgadmin-svc.default.svc.cluster.local",
    });
    assert_includes(&lab.ready("Postgres", &name("")), json!({"status": status}));
    let password = secret_value(&lab.must("Secret", &name("-creds")), "password");
    assert_eq!(password.len(), 16);
    let (database, admin) = (
        lab.must("StatefulSet", &name("-postgres")),
        lab.must("Deployment", &name("-pgadmin")),
    );
    let container = json!({
        "image": "postgres:14",
        "env": [{"value": "myapp"}, {"value": "postgres"}, {"valueFrom": {"secretKeyRef": {
            "name": "my-postgres-creds",
            "key": "password",
        }}}],
        "resources": {"limits": {"cpu": "2", "memory": "2Gi"}},
        "startupProbe": {"failureThreshold": 30, "tcpSocket": {"port": 5432}},
        "volumeMounts": [{"mountPath": "/var/lib/postgresql/data"}],
    });
    let claim = json!({"spec": {"storageClassName": "standard", "resources": {"requests": {"storage": "10Gi"}}}});
    assert_includes(
        &database["spec"],
        json!({
            "serviceName": "my-postgres-postgres-headless",
            "template": {"spec": {"containers": [container]}},
            "volumeClaimTemplates": [claim],
        }),
    );
    assert_includes(
        &admin["spec"]["template"]["spec"],
        json!({"containers": [{
            "image": "dpage/pgadmin4:latest",
            "livenessProbe": {"httpGet": {"path": "/misc/ping"}},
        }]}),
    );
    assert_eq!(
        lab.must("Service", &name("-postgres-headless"))["spec"]["clusterIP"],
        "None"
    );
    for (suffix, is_database) in [
        ("-postgres", true),
        ("-postgres-headless", true),
        ("-pgadmin-svc", false),
    ] {
        let service = lab.must("Service", &name(suffix));
        assert_eq!(
            (selects(&service, &database), selects(&service, &admin)),
            (is_database, !is_database),
            "{suffix}"
        );
    }
    lab.mark_ready("StatefulSet", &name("-postgres"));
    lab.wait_for(
        "Postgres",
        &name(""),
        json!({"status": {"postgresReady": "true"}}),
    );

    lab.patch("Postgres", &name(""), json!({"spec": {"version": "15"}}));
    lab.wait_for(
        "StatefulSet",
        &name("-postgres"),
        json!({"spec": {"template": {"spec": {"containers": [{"image": "postgres:15"}]}}}}),
    );
    host.stop();
    let katalog = fs::read_to_string(folder(case).join("katalog.yaml")).unwrap();
    let without_ui = katalog.lines().map(|line| {
        line.split_once("enableUI:")
            .map_or(line.into(), |(margin, _)| {
                format!("{margin}enableUI: \"false\"")
            })
    });
    lab.write("katalog.yaml", &without_ui.collect::<Vec<_>>().join("\n"));
    let _host = lab.host(&motif_flag(case));
    lab.wait_gone("Deployment", &name("-pgadmin"));
    lab.wait_gone("Service", &name("-pgadmin-svc"));
    assert_eq!(
        secret_value(&lab.must("Secret", &name("-creds")), "password"),
        password
    );
}
