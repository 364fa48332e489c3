//! What an application does with each type, through its injected variables alone.

use crate::stand_ins;

/// Shell scripts for the application's pod.
pub struct Client {
    pub motif: &'static str,
    /// Inputs that every release takes.
    pub inputs: &'static str,
    /// Inputs for a new volume.
    pub new_inputs: &'static str,
    pub images: fn(),
    /// What comes before each of the others.
    pub prelude: &'static str,
    /// Succeeds once the server takes these credentials.
    pub ping: &'static str,
    /// Stores the records from `$FIRST` to `$LAST`.
    pub write: &'static str,
    /// Prints every record on a line of its own.
    pub read: &'static str,
    /// The load that the manual states. It prints the bytes that the server took besides those of its first process.
    pub load: &'static str,
    /// The variable that a rotation changes.
    pub password: &'static str,
}

pub const DATABASE: Client = Client {
    motif: "database",
    inputs: "storage: 1Gi",
    new_inputs: "superuser: false,",
    images: stand_ins::postgres,
    prelude: "export PGCONNECT_TIMEOUT=3",
    ping: "psql -c 'SELECT 1'",
    write: r#"psql -v ON_ERROR_STOP=1 -c 'CREATE TABLE IF NOT EXISTS notes (n int PRIMARY KEY)' \
        -c "INSERT INTO notes SELECT generate_series($FIRST, $LAST)""#,
    read: r#"env -i /bin/psql "$DATABASE_URL" -Atc 'TABLE notes'"#,
    load: r#"psql -v ON_ERROR_STOP=1 -qc 'CREATE TABLE big AS SELECT n, md5(n::text) FROM generate_series(1, 2000000) n' \
        -c 'CREATE INDEX ON big (md5)' -c 'SET parallel_setup_cost = 0' \
        -c 'SELECT count(*) FROM big a JOIN big b USING (md5)' >/dev/null"#,
    password: "PGPASSWORD",
};

pub const CACHE: Client = Client {
    motif: "cache",
    inputs: "persistence: true, memory: 128Mi",
    new_inputs: "",
    images: stand_ins::valkey,
    prelude: r#"cli() { timeout 20 valkey-cli -e --no-auth-warning -h "$REDIS_HOST" -p "$REDIS_PORT" -a "$REDIS_PASSWORD" "$@"; }"#,
    ping: "cli ping",
    write: r#"cli rpush notes $(seq "$FIRST" "$LAST")"#,
    read: "cli lrange notes 0 -1",
    load: r#"fill() { valkey-benchmark -h "$REDIS_HOST" -a "$REDIS_PASSWORD" -t set -r 200000 -d 1000 -P 32 -n 200000 -q >/dev/null; }
        fill; cli bgrewriteaof >/dev/null || true; fill
        until cli info persistence | grep -q aof_rewrite_in_progress:0; do sleep 0.2; done
        cli info persistence | sed -n 's/^aof_last_cow_size:\([0-9]*\).*/\1/p'"#,
    password: "REDIS_PASSWORD",
};

pub const BUCKET: Client = Client {
    motif: "bucket",
    inputs: "storage: 10Gi",
    new_inputs: "",
    images: stand_ins::seaweedfs,
    prelude: r#"export RCLONE_CONFIG=/dev/null RCLONE_RETRIES=1 RCLONE_LOW_LEVEL_RETRIES=1 RCLONE_CONTIMEOUT=3s
        own=":s3,provider=Other,env_auth,no_check_bucket,endpoint='$S3_ENDPOINT':$S3_BUCKET""#,
    ping: r#"rclone lsf "$own""#,
    write: r#"mkdir -p /tmp/notes; for n in $(seq "$FIRST" "$LAST"); do echo "$n" >"/tmp/notes/a $n"; done
        RCLONE_RETRIES=5 rclone copy /tmp/notes "$own/notes""#,
    read: r#"rclone cat "$own/notes""#,
    load: r#"dd if=/dev/urandom of=/tmp/big bs=1M count=300 2>/dev/null
        curl -sS --fail-with-body --aws-sigv4 "aws:amz:$S3_REGION:s3" --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" \
            -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -T /tmp/big "$S3_ENDPOINT/$S3_BUCKET/whole"
        rclone copyto --s3-chunk-size 8M --s3-upload-concurrency 10 /tmp/big "$own/parts""#,
    password: "AWS_SECRET_ACCESS_KEY",
};

pub const BROKER: Client = Client {
    motif: "broker",
    inputs: "storage: 1Gi",
    new_inputs: "",
    images: stand_ins::nats,
    prelude: "export XDG_CONFIG_HOME=/tmp XDG_DATA_HOME=/tmp",
    ping: "nats account info",
    write: r#"nats stream add notes --subjects notes --defaults
        for n in $(seq "$FIRST" "$LAST"); do nats request notes "$n"; done"#,
    read: r#"count=$(nats stream info notes --json | sed -n 's/.*"messages": \([0-9]*\).*/\1/p')
        nats subscribe --stream notes --all --raw --count "$count""#,
    load: r#"for storage in memory file; do
            nats stream add $storage --subjects $storage --storage $storage --defaults >/dev/null
            head -c 500000 /dev/zero | tr '\0' x | nats publish --quiet --force-stdin --count 1200 $storage >/dev/null
        done
        nats stream info memory --json | grep -q '"messages": 2[0-9][0-9],'"#,
    password: "NATS_PASSWORD",
};
