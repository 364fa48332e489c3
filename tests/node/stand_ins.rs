//! Stand-ins for the images that Konsort and its examples name.
//!
//! Each has the real server, in the version that conda-forge or Debian has, and does what the real image documents.
//! The one for nginx has busybox's web server.

use std::{path::Path, sync::Once};

use crate::{harness::*, image::Image, rig};

/// The chart's default image.
const KONSORT: &str = concat!("konsort:", env!("CARGO_PKG_VERSION"));

/// Has a client for each resource type.
pub const CLIENTS: &str = "localhost/clients:1";

const POSTGRES_ENTRYPOINT: &str = r#"
    #!/bin/sh
    set -e
    mkdir -p "$PGDATA"
    chmod 700 "$PGDATA"
    if [ ! -s "$PGDATA/PG_VERSION" ]; then
        echo "$POSTGRES_PASSWORD" >/tmp/password
        initdb --username="$POSTGRES_USER" --pwfile=/tmp/password $POSTGRES_INITDB_ARGS
        rm /tmp/password
        echo "host all all all scram-sha-256" >>"$PGDATA/pg_hba.conf"
        echo "CREATE DATABASE \"$POSTGRES_DB\"" | postgres --single postgres
    fi
    exec "$@" -k /var/run/postgresql -c 'listen_addresses=*'"#;

/// What `initdb` and the server read, below their prefix.
const POSTGRES_FILES: [&str; 15] = [
    "lib/dict_snowball.so",
    "lib/plpgsql.so",
    "share/extension",
    "share/information_schema.sql",
    "share/pg_hba.conf.sample",
    "share/pg_ident.conf.sample",
    "share/postgres.bki",
    "share/postgresql.conf.sample",
    "share/snowball_create.sql",
    "share/sql_features.txt",
    "share/system_constraints.sql",
    "share/system_functions.sql",
    "share/system_views.sql",
    "share/timezonesets",
    "share/tsearch_data",
];

/// A server gets the usual signal, and so must end by itself.
fn server(program: &Path) -> Image {
    Image::busybox()
        .program(program)
        .config(json!({"Cmd": null, "StopSignal": null}))
}

pub fn postgres() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| {
        let prefix = conda("postgres").ancestors().nth(2).unwrap().to_owned();
        let mut image = server(&conda("postgres"))
            .program(&conda("initdb"))
            .program(&conda("pg_isready"))
            .copy(&prefix.join("share/zoneinfo"));
        for file in POSTGRES_FILES {
            image = image.copy(&prefix.join(file));
        }

        image
            .file("/etc/passwd", "postgres:x:999:999::/var/lib/postgresql:/bin/sh")
            .file("/bin/docker-entrypoint.sh", POSTGRES_ENTRYPOINT)
            .config(json!({"Entrypoint": ["docker-entrypoint.sh"], "Cmd": ["postgres"], "StopSignal": "SIGINT"}))
            .import("postgres:17.11");
    });
}

pub fn valkey() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| {
        server(&conda("valkey-server"))
            .program(&conda("valkey-cli"))
            .config(json!({"WorkingDir": "/data"}))
            .import("valkey/valkey:9.1.3");
    });
}

pub fn seaweedfs() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| {
        server(&conda("weed"))
            .config(json!({"WorkingDir": "/data"}))
            .import("chrislusf/seaweedfs:4.51");
    });
}

pub fn nats() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| server(&rig::debian_program("nats-server")).import("nats:2.15.2-alpine"));
}

pub fn nginx() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| {
        Image::busybox()
            .file("/usr/share/nginx/html/index.html", "Welcome to nginx!")
            .config(json!({"User": "101", "Cmd": ["httpd", "-f", "-p", "8080", "-h", "/usr/share/nginx/html"]}))
            .import("nginxinc/nginx-unprivileged:1.27");
    });
}

/// The binary under test, with no more around it than `deploy/Dockerfile` gives it.
pub fn konsort_host() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| {
        let binary = Path::new(konsort().get_program()).to_owned();
        let entrypoint = Path::new("/bin").join(binary.file_name().unwrap());
        Image::empty()
            .program(&binary)
            .copy(Path::new("/etc/ssl/certs/ca-certificates.crt"))
            .config(json!({"User": "65532:65532", "Entrypoint": [entrypoint]}))
            .import(KONSORT);
    });
}

pub fn clients() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| {
        Image::busybox()
            .program(&conda("psql"))
            .program(&conda("valkey-cli"))
            .program(&rig::conda_prefix().join("bin/curl"))
            .import(CLIENTS);
    });
}
