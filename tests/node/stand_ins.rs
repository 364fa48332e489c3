//! Stand-ins for the images that Konsort and its examples name.
//!
//! Each has the real server, in the version that conda-forge or its own source gives, and does what the real image documents.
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

/// The server and its own tools.
pub fn postgres_programs() -> Image {
    let prefix = conda("postgres").ancestors().nth(2).unwrap().to_owned();
    let mut image = server(&conda("postgres")).copy(&prefix.join("share/zoneinfo"));
    for program in [
        "initdb",
        "pg_ctl",
        "pg_dump",
        "pg_isready",
        "pg_restore",
        "vacuumdb",
    ] {
        image = image.program(&conda(program));
    }
    for file in POSTGRES_FILES {
        image = image.copy(&prefix.join(file));
    }

    image
}

pub fn postgres() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| {
        postgres_programs()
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
            .program(&conda("valkey-check-rdb"))
            .config(json!({"WorkingDir": "/data"}))
            .import("valkey/valkey:9.1.3");
    });
}

pub fn seaweedfs() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| {
        // This version is older than that flag, and has no such catalog.
        let wrapper = format!(
            "#!/bin/sh\nfor word; do shift; [ \"$word\" = -s3.port.lance=0 ] || set -- \"$@\" \"$word\"; done\nexec {} \"$@\"",
            conda("weed").display()
        );
        server(&conda("weed"))
            .file("/sbin/weed", &wrapper)
            .config(json!({"Env": ["PATH=/sbin:/bin"]}))
            .config(json!({"WorkingDir": "/data"}))
            .import("chrislusf/seaweedfs:4.51");
    });
}

pub fn nats() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| {
        server(&nats_server()).import("nats:2.15.2-alpine");
        Image::busybox()
            .program(&rig::nats_client())
            .import("natsio/nats-box:0.20.1");
    });
}

pub fn rclone() {
    static IMPORTED: Once = Once::new();
    IMPORTED.call_once(|| {
        Image::busybox()
            .program(&conda("rclone"))
            .import("rclone/rclone:1.73.3")
    });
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
            .program(&conda("valkey-benchmark"))
            .program(&conda("rclone"))
            .program(&rig::nats_client())
            .program(&rig::conda_prefix().join("bin/curl"))
            .import(CLIENTS);
    });
}
