//! `engine: cloudnative-pg` under the real operator and its real backup plugin.

#![allow(
    dead_code,
    unused_imports,
    reason = "most of it is for the other tests"
)]

#[path = "../e2e/harness/mod.rs"]
mod harness;
mod image;
mod lab;
mod rig;
mod runner;
mod stand_ins;

use std::{
    fs,
    path::PathBuf,
    process::{Command, ExitCode},
};

use harness::*;
use image::Image;
use konsort_tools::Toolset;
use lab::NodeLab;

const PYTHON: Toolset = Toolset {
    name: "test-barman",
    packages: &["python=3.13", "pip", "psycopg2", "boto3", "python-dateutil"],
    what: "the Python of Barman",
    by_hand: "skip this test",
};
const PLUGIN_IMAGE: &str = "ghcr.io/cloudnative-pg/plugin-barman-cloud-testing:main";
const SIDECAR_IMAGE: &str = "ghcr.io/cloudnative-pg/plugin-barman-cloud-sidecar-testing:main";

const ENTRY: &str = "
imports:
  - {motif: bucket, as: archive, with: {storage: 10Gi}}
  - motif: database
    as: db
    with: {engine: cloudnative-pg, replicas: '{{ .spec.replicas }}', backup: {to: archive}, restore: '{{ .spec.restore }}'}
operatorBox:
  onReconcile:
    deployments: [{name: client, image: 'localhost/clients:1', uses: [db]}]";

fn main() -> ExitCode {
    // There is no route out of the node.
    operator();
    backup_plugin();
    barman();
    runner::main(&[(
        "a_cluster_outlives_its_primary_a_rotation_and_its_volumes",
        live_through,
    )])
}

fn operator() -> PathBuf {
    go_program("manager", CLOUDNATIVE_PG, "./cmd/manager")
}

fn backup_plugin() -> PathBuf {
    go_program("manager", BARMAN_CLOUD, "./cmd/manager")
}

/// The prefix of a Python that has Barman's programs.
fn barman() -> PathBuf {
    let programs = PYTHON.install().unwrap();
    if !programs.join("barman-cloud-backup").exists() {
        run(Command::new(programs.join("pip")).args(["install", "--quiet", "barman==3.20.0"])).ok();
    }
    programs.parent().unwrap().into()
}

fn import_images() {
    stand_ins::seaweedfs();
    stand_ins::clients();
    let operator = operator();
    Image::busybox()
        .copy_to(&operator, "/manager")
        .copy_to(&operator, "/operator/manager_amd64")
        .import("ghcr.io/cloudnative-pg/cloudnative-pg:1.30.0");

    let with_plugin = || {
        Image::busybox()
            .copy_to(&backup_plugin(), "/manager")
            .config(json!({"Entrypoint": ["/manager"], "Cmd": null, "StopSignal": null}))
    };
    with_plugin().import(PLUGIN_IMAGE);
    let python = barman();
    let mut sidecar = with_plugin()
        .copy(&python)
        .config(json!({"User": "26", "Env": [format!("PATH={}/bin:/bin", python.display())]}));
    for library in [
        "libc.so.6",
        "libdl.so.2",
        "libm.so.6",
        "libpthread.so.0",
        "libresolv.so.2",
        "librt.so.1",
        "libutil.so.1",
    ] {
        sidecar = sidecar.copy(&PathBuf::from("/lib/x86_64-linux-gnu").join(library));
    }
    sidecar.import(SIDECAR_IMAGE);

    let mut postgres = stand_ins::postgres_programs()
        .copy(&conda("../lib/libpqwalreceiver.so").canonicalize().unwrap());
    for program in [
        "pg_archivecleanup",
        "pg_basebackup",
        "pg_config",
        "pg_controldata",
        "pg_rewind",
        "psql",
    ] {
        postgres = postgres.program(&conda(program));
    }
    postgres
        .file(
            "/etc/passwd",
            "postgres:x:26:26::/var/lib/postgresql:/bin/sh",
        )
        .import("ghcr.io/cloudnative-pg/postgresql:17.11-standard-trixie");
}

/// Installs both from their own manifests. The test plays the part of cert-manager.
fn install_operator() -> NodeLab {
    let lab = NodeLab::new("cnpg-system");
    let operator =
        fs::read_to_string(go_module(CLOUDNATIVE_PG).join("releases/cnpg-1.30.0.yaml")).unwrap();
    let plugin = fs::read_to_string(go_module(BARMAN_CLOUD).join("manifest.yaml")).unwrap();
    let plugin: Vec<_> = plugin
        .split("\n---\n")
        .filter(|object| !object.starts_with("apiVersion: cert-manager.io"))
        .collect();
    let all = format!("{operator}\n---\n{}", plugin.join("\n---\n"))
        .replace("imagePullPolicy: Always", "imagePullPolicy: Never");
    lab.write_bytes("all.yaml", all.as_bytes());

    for (secret, name) in [
        ("barman-cloud-server-tls", "barman-cloud"),
        ("barman-cloud-client-tls", "barman-cloud-client"),
    ] {
        let made = rcgen::generate_simple_self_signed([name.into()]).unwrap();
        let files =
            json!({"tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem()});
        lab.apply(json!({"kind": "Secret", "metadata": {"name": secret}, "type": "kubernetes.io/tls", "stringData": files}));
    }
    run(&mut lab.kubectl("apply --server-side --force-conflicts -f all.yaml")).ok();
    lab.ready_pods("Deployment", "cnpg-controller-manager", 1);
    lab.ready_pods("Deployment", "barman-cloud", 1);
    lab
}

fn live_through() {
    import_images();
    let _operator = install_operator();
    let lab = NodeLab::new("replicated");
    lab.learn("clusters.postgresql.cnpg.io")
        .define("Thing", json!({}))
        .thing(ENTRY);
    let _host = lab.host("");
    let konsort = |words: &str| {
        lab.konsort(&format!("{words} {}", lab.kubeconfig("konsort", None)))
            .ok()
    };
    let client = || lab.ready_pods("Deployment", "client", 1).remove(0);
    let sql = |query: &str| {
        eventually(query, || {
            let ran = lab.exec(
                &client(),
                &format!(r#"PGCONNECT_TIMEOUT=3 psql "$DATABASE_URL" -qAtc "{query}""#),
            );
            (ran.code == Some(0)).then(|| ran.stdout.trim().to_owned())
        })
    };

    lab.put("Thing", "a", json!({"replicas": 2}));
    lab.wait_for("Cluster", "a-db", json!({"status": {"readyInstances": 2}}));
    lab.children_ready("Thing", "a", "True");
    sql("CREATE TABLE notes AS SELECT generate_series(1, 100) n");
    assert_eq!(sql("SHOW is_superuser"), "off");

    let primary = lab.must("Cluster", "a-db")["status"]["currentPrimary"].take();
    lab.delete("Pod", primary.text());
    lab.wait("Cluster", "a-db", |cluster| {
        cluster["status"]["currentPrimary"] != primary
    });
    assert_eq!(sql("SELECT count(*) FROM notes"), "100");

    lab.wait_for("Cluster", "a-db", json!({"status": {"readyInstances": 2}}));
    let before = client();
    lab.patch(
        "Thing",
        "a",
        json!({"metadata": {"annotations": {"konsort.dev/rotate": "1"}}}),
    );
    lab.wait_gone("Pod", before.name());
    sql("INSERT INTO notes VALUES (101)");

    lab.children_ready("Thing", "a", "True");
    assert_has(
        &konsort("backup now thing/a --timeout 5m"),
        "replicated/a-db: backed up at",
    );
    lab.wait("Thing", "a", |thing| {
        thing["status"]["resources"]["db"]["backup"]["restorableFrom"].is_string()
    });
    assert_has(&konsort("backup list thing/a"), "any since");

    lab.delete("Thing", "a");
    lab.wait_gone("Thing", "a");
    lab.delete("Cluster", "a-db");
    until("its volumes have gone", || {
        lab.list("PersistentVolumeClaim").len() == 1
    });
    lab.put(
        "Thing",
        "a",
        json!({"replicas": 1, "restore": {"from": "archive"}}),
    );
    lab.children_ready("Thing", "a", "True");
    assert_eq!(sql("SELECT count(*) FROM notes"), "101");
    assert_has(
        &konsort("backup now thing/a --timeout 5m"),
        "replicated/a-db.2: backed up at",
    );
}
