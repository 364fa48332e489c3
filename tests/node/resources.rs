//! Each resource type's pod, used by a component's pod that knows only its injected variables.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::{harness::*, lab::NodeLab, stand_ins};

/// Systems are cluster-scoped, so the tests that run at one time share one host.
struct Platform {
    _host: Host,
    lab: Lab,
}

impl Platform {
    fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Platform>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock();
        if let Some(platform) = running.upgrade() {
            return platform;
        }

        let lab = Lab::new("platform");
        lab.install_generated("--systems");
        let platform = Arc::new(Self {
            _host: lab.host("--systems"),
            lab,
        });
        *running = Arc::downgrade(&platform);
        platform
    }
}

/// Shell scripts for the component's pod.
struct Client<'a> {
    /// Succeeds once the server can be reached.
    ping: &'a str,
    /// Stores the word `kept`.
    write: &'a str,
    /// Prints it.
    read: &'a str,
}

/// Writes and reads a value, replaces the server's pod, and reads it again.
fn exercise(system: &str, resource: Value, client: &Client) {
    stand_ins::clients();
    let platform = Platform::shared();
    let spec = json!({
        "owner": "team",
        "environments": {"dev": {}},
        "components": {"api": {"image": stand_ins::CLIENTS, "uses": ["main"]}},
        "resources": {"main": resource},
    });
    platform.lab.put("System", system, spec);
    platform.lab.ready("System", system);

    let lab = NodeLab::new(&format!("{system}-dev"));
    let name = format!("{system}-main");
    let server = lab.ready_pods("StatefulSet", &name, 1).remove(0);
    let api = lab.ready_pods("Deployment", "api", 1).remove(0);
    lab.learn("systems.konsort.dev");
    lab.children_ready("System", system, "True");

    // A Service gets its endpoints a moment after its pod is ready.
    let reach_server = || {
        until("the client reaches the server", || {
            lab.exec(&api, client.ping).code == Some(0)
        })
    };
    reach_server();
    lab.exec(&api, client.write).ok();
    assert_eq!(lab.exec(&api, client.read).ok().trim(), "kept");
    assert_healthy(&lab, server.name());

    lab.delete("Pod", server.name());
    lab.wait("Pod", server.name(), |pod| pod.uid() != server.uid());
    lab.ready_pods("StatefulSet", &name, 1);
    reach_server();
    assert_eq!(lab.exec(&api, client.read).ok().trim(), "kept");
    assert_healthy(&lab, server.name());

    lab.delete("System", system);
    lab.wait_gone("System", system);
}

/// Asserts that a server has never crashed, and would have fitted its memory limit, which the node does not enforce.
#[track_caller]
fn assert_healthy(lab: &NodeLab, pod: &str) {
    let pod = lab.must("Pod", pod);
    assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 0);

    let limit = pod["spec"]["containers"][0]["resources"]["limits"]["memory"].text();
    let limit_mib: u64 = limit.strip_suffix("Mi").unwrap().parse().unwrap();
    let peak = lab
        .exec(&pod, "awk '/VmHWM/ {print $2}' /proc/1/status")
        .ok();
    let peak_kib: u64 = peak.trim().parse().unwrap();
    assert!(
        peak_kib < limit_mib * 1024,
        "the server took {peak_kib} KiB of {limit}"
    );
}

pub fn a_database_keeps_what_a_client_pod_writes() {
    stand_ins::postgres();
    let client = Client {
        ping: "PGCONNECT_TIMEOUT=3 psql -c 'SELECT 1'",
        write: r#"psql -c "CREATE TABLE notes AS SELECT 'kept'""#,
        read: r#"env -i /bin/psql "$DATABASE_URL" -Atc 'TABLE notes'"#,
    };
    exercise("sql", json!({"type": "database"}), &client);
}

pub fn a_cache_keeps_what_a_client_pod_writes() {
    stand_ins::valkey();
    // valkey-cli cannot use REDIS_URL: where that has no user, it logs in as one with an empty name.
    let cli = r#"timeout 10 valkey-cli -e -h "$REDIS_HOST" -p "$REDIS_PORT" -a "$REDIS_PASSWORD""#;
    let client = Client {
        ping: &format!("{cli} ping"),
        write: &format!("{cli} set note kept"),
        read: &format!("{cli} get note"),
    };
    exercise(
        "keys",
        json!({"type": "cache", "persistence": true}),
        &client,
    );
}

pub fn a_bucket_keeps_what_a_client_pod_writes() {
    stand_ins::seaweedfs();
    let curl = r#"curl -sS --fail-with-body --connect-timeout 3 --aws-sigv4 "aws:amz:$S3_REGION:s3" \
        --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY""#;
    let client = Client {
        ping: &format!(r#"{curl} "$S3_ENDPOINT/$S3_BUCKET""#),
        write: &format!(
            r#"{curl} -X PUT -H 'Content-Type: text/plain' -d kept "$S3_ENDPOINT/$S3_BUCKET/note""#
        ),
        read: &format!(r#"{curl} "$AWS_ENDPOINT_URL_S3/$S3_BUCKET/note""#),
    };
    exercise(
        "files",
        json!({"type": "bucket", "storage": "1Gi"}),
        &client,
    );
}

/// Defines `request SUBJECT BODY`, which speaks NATS's protocol and prints the body of the reply.
const NATS_REQUEST: &str = r#"
    request() {
        address=${NATS_URL#nats://}
        login=$(printf '{"verbose": false, "user": "%s", "pass": "%s"}' "$NATS_USER" "$NATS_PASSWORD")
        rm -f /tmp/reply
        {
            printf 'CONNECT %s\r\nSUB reply 1\r\nPUB %s reply %s\r\n%s\r\n' "$login" "$1" "${#2}" "$2"
            timeout 10 sh -c 'until grep -qs ^MSG /tmp/reply; do sleep 0.1; done'
        } | nc -w 10 "${address%:*}" "${address#*:}" >/tmp/reply
        grep -A1 ^MSG /tmp/reply | grep -v ^MSG
    }"#;

pub fn a_broker_keeps_what_a_client_pod_writes() {
    stand_ins::nats();
    let script = |commands: &str| format!("{NATS_REQUEST}\n{commands}");
    let client = Client {
        ping: &script("request '$JS.API.INFO' '' | grep streams"),
        write: &script(
            r#"request '$JS.API.STREAM.CREATE.notes' '{"name": "notes"}' | grep created
            request notes kept | grep '"seq": *1'"#,
        ),
        read: &script(
            r#"request '$JS.API.STREAM.MSG.GET.notes' '{"seq": 1}' | sed 's/.*"data":"\([^"]*\)".*/\1/' | base64 -d"#,
        ),
    };
    exercise("events", json!({"type": "broker"}), &client);
}
