//! The `bucket` resource type: one SeaweedFS server with one S3 bucket.

use konsort_sdk::{
    contract::parse_bytes,
    objects::Container,
    prelude::*,
    server::{self, Backup, Compute, Protocol, Restore, Server},
};

const VERSION: &str = "4.51";
const PORT: u16 = 8333;
const UID: u32 = 1000;
const MAX_NAME: usize = 45;
/// The volume server waits up to 30 s for its connections, and the filer 25 s more.
const STOP_SECONDS: u32 = 90;
const KEY_ID_ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
/// The master, the volume server and the filer ask for no credentials, so only S3 leaves the pod's loopback.
const FLAGS: [&str; 11] = [
    "server",
    "-ip=127.0.0.1",
    "-ip.bind=127.0.0.1",
    "-s3",
    "-s3.ip.bind=0.0.0.0",
    "-s3.port.iceberg=0",
    "-s3.port.lance=0",
    "-s3.iam=false",
    "-master.telemetry=false",
    "-volume.max=0",
    "-volume.preStopSeconds=0",
];
/// The server makes no bucket by itself, so the pod is not started until this has.
const MAKE_BUCKET: &str = r#"ask() { echo "$1" | weed shell -master=127.0.0.1:9333; }
ask s3.bucket.list | grep -q "$BUCKET" || { ask "s3.bucket.create -name $BUCKET"; exit 1; }"#;

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Bucket {
    /// The volume's size.
    storage: String,
    /// The volume's class.
    storage_class: Option<String>,
    /// The container's requests and limits.
    resources: Compute,
    /// Only false.
    versioning: bool,
    /// Whether the cluster chooses the pod's user and group, as OpenShift does.
    cluster_assigns_user: bool,
    /// Only 1.
    replicas: u32,
    backup: Option<Backup>,
    restore: Option<Restore>,
}

impl Default for Bucket {
    fn default() -> Self {
        Self {
            storage: "10Gi".into(),
            storage_class: None,
            resources: Compute::default(),
            versioning: false,
            cluster_assigns_user: false,
            replicas: 1,
            backup: None,
            restore: None,
        }
    }
}

impl Bucket {
    fn check(&self, name: &str) -> Result<()> {
        server::check_replicas(self.replicas)?;
        if self.versioning {
            return Err(Error::permanent(
                "versioning cannot be set here: turn it on with S3's PutBucketVersioning",
            ));
        }

        let is_reserved = name.starts_with("xn--")
            || name.starts_with("sthree-")
            || name.ends_with("-s3alias")
            || name.ends_with("--ol-s3");

        if is_reserved || !(3..=MAX_NAME).contains(&name.len()) {
            return Err(Error::permanent(format!(
                "`{name}` cannot name a bucket: it must be a valid S3 name of 3 to {MAX_NAME} characters"
            )));
        }

        Ok(())
    }

    /// The server fills its disk with files of this size, and makes several at once.
    fn file_megabytes(&self) -> Result<u64> {
        let megabytes = parse_bytes(&self.storage)? >> 20;
        Ok((megabytes / 100).clamp(8, 1024))
    }

    fn flags(&self) -> Result<Vec<String>> {
        let mut flags = FLAGS.map(String::from).to_vec();
        flags.push(format!(
            "-master.volumeSizeLimitMB={}",
            self.file_megabytes()?
        ));
        if let Some(limit) = self.resources.memory_limit() {
            // An upload passes through all three, and each holds it in memory. Further ones wait.
            let megabytes = ((limit >> 20) / 16).max(8);
            for part in ["s3", "filer", "volume"] {
                flags.push(format!("-{part}.concurrentUploadLimitMB={megabytes}"));
            }
        }
        Ok(flags)
    }

    /// The image with its variables.
    fn container(&self, server: &Server, bucket: &str) -> Container {
        let mut container = Container::new(&format!("chrislusf/seaweedfs:{VERSION}"))
            .env("BUCKET", bucket)
            .go_memory(&self.resources);
        for (variable, value) in [
            ("AWS_ACCESS_KEY_ID", "accessKeyId"),
            ("AWS_SECRET_ACCESS_KEY", "secretAccessKey"),
            // S3's gRPC port cannot be bound apart from S3. This is what its calls must be signed with.
            ("WEED_JWT_FILER_SIGNING_KEY", "signingKey"),
        ] {
            container = container.secret_env(
                variable,
                &server.credentials_name(),
                &server.credential_key(value),
            );
        }
        container
    }
}

impl Motif for Bucket {
    fn about() -> About {
        about!("bucket")
            .makes_all(server::KINDS)
            .contract(Contract::new(
                &[
                    "endpoint",
                    "bucket",
                    "region",
                    "forcePathStyle",
                    "accessKeyId",
                    "secretAccessKey",
                ],
                &[
                    ("S3_ENDPOINT", "endpoint"),
                    ("S3_BUCKET", "bucket"),
                    ("S3_REGION", "region"),
                    ("S3_FORCE_PATH_STYLE", "forcePathStyle"),
                    ("AWS_ACCESS_KEY_ID", "accessKeyId"),
                    ("AWS_SECRET_ACCESS_KEY", "secretAccessKey"),
                    ("AWS_REGION", "region"),
                    ("AWS_ENDPOINT_URL_S3", "endpoint"),
                ],
            ))
    }

    fn render(&self, request: &MotifRequest) -> Result<Plan> {
        let name = &request.instance.name;
        self.check(name)?;
        let mut server = Server::new(request, UID, PORT)?;
        server.rotate_on_request();
        server.speak(Protocol::Http);
        server.allow_seconds_to_stop(STOP_SECONDS);
        if self.cluster_assigns_user {
            server.let_cluster_assign_user();
        }

        let claim = server.claim(&self.storage, self.storage_class.as_deref(), VERSION)?;

        let [key_id, secret_key, _] = server.credentials([
            ("accessKeyId", SecretValue::random(20, KEY_ID_ALPHABET)),
            ("secretAccessKey", SecretValue::password(40)),
            ("signingKey", SecretValue::password(40)),
        ]);

        server.connection([
            (
                "endpoint",
                format!("http://{}:{PORT}", request.instance.host()).into(),
            ),
            ("bucket", name.as_str().into()),
            ("region", "us-east-1".into()),
            ("forcePathStyle", "true".into()),
            ("accessKeyId", key_id),
            ("secretAccessKey", secret_key),
        ]);

        let flags = self.flags()?;
        let weed = self.container(&server, name);
        if let Some(backup) = &self.backup {
            server.back_up_bucket(backup)?;
        }
        if let Some(restore) = &self.restore {
            // While it is filled, no client may reach it.
            let private = flags.join(" ").replace("0.0.0.0", "127.0.0.1");
            server.restore_bucket(
                restore,
                weed.clone().env("FLAGS", private),
                include_str!("load.sh"),
            )?;
        }

        let make_bucket = json!({"exec": {"command": ["sh", "-c", MAKE_BUCKET]}});
        let container = weed
            .set("command", ["weed"])
            .set("args", flags)
            .push("args", "-dir=/data".into())
            .set("startupProbe", make_bucket)
            .mount("data", "/data", claim)
            .mount("tmp", "/tmp", json!({"emptyDir": {}}));

        Ok(server.plan(
            container,
            json!({"httpGet": {"path": "/healthz", "port": PORT}}),
        ))
    }
}

export_motif!(Bucket);

#[cfg(test)]
mod tests {
    use konsort_sdk::testing::Harness;

    use super::*;

    #[test]
    fn versioning_and_a_name_that_s3_would_not_take_are_refused() {
        let refusal = |harness: Harness| harness.render::<Bucket>().unwrap_err().to_string();
        assert!(
            refusal(Harness::new("a").inputs(json!({"versioning": true})))
                .contains("PutBucketVersioning")
        );
        assert!(refusal(Harness::new(&"a".repeat(39))).contains("3 to 45 characters"));
        assert!(Harness::new(&"a".repeat(38)).render::<Bucket>().is_ok());
    }
}
