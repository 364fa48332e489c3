//! Each type's real server, used by a real client that knows only a component's variables.

use std::process::Command;

use super::{
    pod::{Pod, environment},
    *,
};

struct Case {
    resource: &'static str,
    /// The ports that the pod listens on. Its NetworkPolicy admits the first, and those of service meshes.
    ports: &'static [u16],
    /// Shell commands. `$PYTHON` has the client libraries.
    write: &'static str,
    read: &'static str,
    /// Reads with no credentials, and what the server answers.
    intrude: (&'static str, &'static str),
}

fn exercise(system: &str, number: u8, case: Case) {
    let (platform, disk) = (Platform::shared(), tempfile::tempdir().unwrap());
    let name = format!("{system}-dev/{system}-main");
    for is_first_life in [true, false] {
        platform.deploy(system, &single(case.resource));
        let workload = platform.must("StatefulSet", &name);
        platform.assert_restricted(&workload);
        let policy = platform.must("NetworkPolicy", &name)["spec"].take();
        assert_eq!(
            policy["ingress"],
            json!([{"ports": ([case.ports[0], 15008, 4143].map(|port| json!({"port": port, "protocol": "TCP"})))}])
        );
        assert!(selects(
            &json!({"spec": {"selector": policy["podSelector"]}}),
            &workload
        ));

        let pod = Pod::new(&platform, &workload, disk.path(), number);
        let server = pod.start();
        assert_eq!(pod.open_ports(&server), case.ports);

        assert!(selects(&platform.must("Service", &name), &workload));
        let mut variables = environment(
            &platform,
            &platform.must("Deployment", &format!("{system}-dev/api")),
        );
        let host = format!("{system}-main.{system}-dev.svc");
        variables
            .values_mut()
            .for_each(|value| *value = value.replace(&host, &pod.address.to_string()));
        let client = |script: &str| {
            let mut command = Command::new("sh");
            command
                .env_clear()
                .envs(&variables)
                .env("PATH", path_with(&conda("")));
            run(command
                .env("PYTHON", python("python").get_program())
                .args(["-ec", script]))
        };
        if is_first_life {
            client(case.write).ok();
        }
        assert_eq!(client(case.read).ok().trim(), "kept");
        client(case.intrude.0).fails_with(case.intrude.1);

        drop(server);
        platform.deploy(system, "components: {api: {image: api}}");
        platform.wait_gone("StatefulSet", &name);
    }
}

#[test]
fn a_database_serves_postgresql() {
    let case = Case {
        resource: "type: database",
        ports: &[5432],
        write: r#"psql -c "CREATE TABLE notes AS SELECT 'kept'""#,
        read: r#"env -i "$(command -v psql)" "$DATABASE_URL" -Atc 'TABLE notes'"#,
        intrude: (
            "env -u PGPASSWORD psql -w -c 'TABLE notes'",
            "no password supplied",
        ),
    };
    exercise("real-sql", 1, case);
}

#[test]
fn a_cache_serves_valkey() {
    let case = Case {
        resource: "type: cache, persistence: true",
        ports: &[6379],
        write: r#"valkey-cli -e -h "$REDIS_HOST" -p "$REDIS_PORT" -a "$REDIS_PASSWORD" set note kept"#,
        read: r#"$PYTHON -c 'import os, redis; print(redis.from_url(os.environ["REDIS_URL"]).get("note").decode())'"#,
        intrude: (r#"valkey-cli -e -h "$REDIS_HOST" get note"#, "NOAUTH"),
    };
    exercise("real-keys", 2, case);
}

macro_rules! s3 {
    ($options:literal, $call:literal) => {
        concat!(
            "$PYTHON -c 'import boto3, botocore, botocore.config as c, os\nplace = dict(Bucket=os.environ[\"S3_BUCKET\"], Key=\"note\")\n",
            "s3 = boto3.client(\"s3\", config=c.Config(s3={\"addressing_style\": \"path\"}, ", $options, "))\n", $call, "'"
        )
    };
}

#[test]
fn a_bucket_serves_s3() {
    let case = Case {
        resource: "type: bucket, storage: 1Gi",
        ports: &[8333, 18333],
        write: s3!("", r#"s3.put_object(Body="kept", **place)"#),
        read: s3!(
            "",
            r#"print(s3.get_object(**place)["Body"].read().decode())"#
        ),
        intrude: (
            s3!(
                "signature_version=botocore.UNSIGNED",
                "s3.get_object(**place)"
            ),
            "AccessDenied",
        ),
    };
    exercise("real-files", 3, case);
}

macro_rules! nats {
    ($setup:literal, $call:literal) => {
        concat!(
            $setup, " $PYTHON -c 'import asyncio, nats; from os import getenv as e\nasync def main():\n",
            " server = await nats.connect(e(\"NATS_URL\"), user=e(\"NATS_USER\"), password=e(\"NATS_PASSWORD\"), allow_reconnect=False)\n",
            " js = server.jetstream(timeout=60)\n ", $call, "\nasyncio.run(main())'"
        )
    };
}

#[test]
fn a_broker_serves_jetstream() {
    let case = Case {
        resource: "type: broker",
        ports: &[4222],
        write: nats!(
            "",
            r#"await js.add_stream(name="notes"); await js.publish("notes", b"kept")"#
        ),
        read: nats!("", r#"print((await js.get_msg("notes", 1)).data.decode())"#),
        intrude: (
            nats!("env -u NATS_USER -u NATS_PASSWORD", "pass"),
            "Authorization Violation",
        ),
    };
    exercise("real-events", 4, case);
}
