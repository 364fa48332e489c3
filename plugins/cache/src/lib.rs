//! The `cache` resource type: one Valkey server.

use konsort_sdk::{
    contract::parse_bytes,
    objects::Container,
    prelude::*,
    server::{self, Backup, Restore, Server, Version},
};

const IMAGES: &[(&str, &str)] = &[("8", "valkey/valkey:8.1.11"), ("9", "valkey/valkey:9.1.3")];
const POLICIES: [&str; 8] = [
    "noeviction",
    "allkeys-lru",
    "allkeys-lfu",
    "allkeys-random",
    "volatile-lru",
    "volatile-lfu",
    "volatile-random",
    "volatile-ttl",
];
const PORT: u16 = 6379;
const UID: u32 = 999;
const MIN_MEMORY: u64 = 64 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Cache {
    /// Valkey's major version: 8 or 9.
    version: Version,
    /// The pod's memory, at least 64Mi. Keys may fill four fifths of it. With persistence, the limit is twice this.
    memory: String,
    /// Which keys go when that is full.
    maxmemory_policy: String,
    /// Whether keys are written to a volume.
    persistence: bool,
    /// That volume's size, 1Gi by default.
    storage: Option<String>,
    /// That volume's class.
    storage_class: Option<String>,
    /// Whether the cluster chooses the pod's user and group, as OpenShift does.
    cluster_assigns_user: bool,
    /// Only 1.
    replicas: u32,
    backup: Option<Backup>,
    restore: Option<Restore>,
}

impl Default for Cache {
    fn default() -> Self {
        Self {
            version: Version::new("9"),
            memory: "256Mi".into(),
            maxmemory_policy: "allkeys-lru".into(),
            persistence: false,
            storage: None,
            storage_class: None,
            cluster_assigns_user: false,
            replicas: 1,
            backup: None,
            restore: None,
        }
    }
}

impl Cache {
    /// Checks the inputs, and gives `memory` in bytes.
    fn check(&self) -> Result<u64> {
        server::check_replicas(self.replicas)?;
        let memory =
            parse_bytes(&self.memory).map_err(|error| Error::from(error).during("memory"))?;
        if memory < MIN_MEMORY {
            return Err(Error::permanent(format!(
                "memory must be at least 64Mi, not {}",
                self.memory
            )));
        }

        if !POLICIES.contains(&self.maxmemory_policy.as_str()) {
            return Err(Error::permanent(format!(
                "maxmemoryPolicy {} is not one of {}",
                self.maxmemory_policy,
                POLICIES.join(", ")
            )));
        }

        if !self.persistence && (self.storage.is_some() || self.storage_class.is_some()) {
            return Err(Error::permanent("storage needs `persistence: true`"));
        }

        if !self.persistence && (self.backup.is_some() || self.restore.is_some()) {
            return Err(Error::permanent(
                "backup and restore need `persistence: true`",
            ));
        }

        Ok(memory)
    }
}

impl Motif for Cache {
    fn about() -> About {
        about!("cache")
            .makes_all(server::KINDS)
            .contract(Contract::new(
                &["url", "host", "port", "password"],
                &[
                    ("REDIS_URL", "url"),
                    ("REDIS_HOST", "host"),
                    ("REDIS_PORT", "port"),
                    ("REDIS_PASSWORD", "password"),
                ],
            ))
    }

    fn render(&self, request: &MotifRequest) -> Result<Plan> {
        let memory = self.check()?;
        let max_memory = (memory - memory.div_ceil(5)).to_string();
        let image = self.version.image(IMAGES)?;
        let mut server = Server::new(request, UID, PORT)?;
        server.rotate_on_request();
        if self.cluster_assigns_user {
            server.let_cluster_assign_user();
        }

        let host = request.instance.host();
        let [password] = server.credentials([("password", SecretValue::password(32))]);
        server.connection([
            (
                "url",
                SecretValue::text("redis://default:")
                    .then(password.clone())
                    .then(format!("@{host}:{PORT}/0")),
            ),
            ("host", host.into()),
            ("port", PORT.to_string().into()),
            ("password", password),
        ]);

        let mut args = vec!["--requirepass", "$(VALKEY_PASSWORD)"];
        args.extend(["--maxmemory", &max_memory]);
        args.extend(["--maxmemory-policy", &self.maxmemory_policy]);
        args.extend(["--save", ""]);
        args.extend(["--dir", "/data"]);

        // Rewriting the log forks, and each page that is written meanwhile is copied.
        let limit = if self.persistence {
            format!("{}Mi", memory.div_ceil(1 << 19))
        } else {
            self.memory.clone()
        };
        let mut container = Container::new(image)
            .set("command", ["valkey-server"])
            .secret_env("VALKEY_PASSWORD", &server.credentials_name(), &server.credential_key("password"))
            .set("resources", json!({"requests": {"cpu": "50m", "memory": self.memory}, "limits": {"memory": limit}}));
        if self.persistence {
            server.check_upgrade(&self.version)?;
            let claim = server.claim(
                self.storage.as_deref().unwrap_or("1Gi"),
                self.storage_class.as_deref(),
                self.version.as_str(),
            )?;
            container = container.mount("data", "/data", claim);
            args.extend(["--appendonly", "yes", "--appendfsync", "everysec"]);
        } else {
            args.extend(["--appendonly", "no"]);
        }

        if let Some(backup) = &self.backup {
            let dump = Container::new(image)
                .env("HOST", request.instance.host())
                .secret_env("REDISCLI_AUTH", &request.instance.secret_name(), "password")
                .script(include_str!("dump.sh"));
            server.back_up(backup, dump)?;
        }
        if let Some(restore) = &self.restore {
            server.restore(restore, Container::new(image), include_str!("load.sh"))?;
        }

        let ping = r#"REDISCLI_AUTH="$VALKEY_PASSWORD" valkey-cli ping | grep -q PONG"#;

        Ok(server.plan(
            container.set("args", args),
            json!({"exec": {"command": ["sh", "-c", ping]}}),
        ))
    }
}

export_motif!(Cache);

#[cfg(test)]
mod tests {
    use konsort_sdk::testing::Harness;

    use super::*;

    fn render(inputs: Value) -> Result<Plan> {
        Harness::new("shop").inputs(inputs).render::<Cache>()
    }

    #[test]
    fn keys_may_fill_four_fifths_of_the_memory() {
        let plan = render(json!({})).unwrap();
        let args = &plan.object("StatefulSet", "shop-cache").unwrap()["spec"]["template"]["spec"]["containers"]
            [0]["args"];
        assert_eq!([&args[2], &args[3]], ["--maxmemory", "214748364"]);
        assert!(
            plan.find("PersistentVolumeClaim", "shop-cache-data")
                .is_none()
        );
    }

    #[test]
    fn settings_that_cannot_be_honoured_are_refused() {
        let cases = [
            (json!({"replicas": 2}), "replicas must be 1"),
            (json!({"memory": "32Mi"}), "at least 64Mi"),
            (json!({"version": 7}), "not one of 8, 9"),
            (json!({"storage": "1Gi"}), "needs `persistence: true`"),
            (json!({"maxmemoryPolicy": "lru"}), "not one of noeviction"),
        ];

        for (inputs, reason) in cases {
            assert!(
                render(inputs).unwrap_err().to_string().contains(reason),
                "{reason}"
            );
        }
    }

    #[test]
    fn data_is_never_shrunk_or_read_by_an_older_version() {
        let first = render(json!({"persistence": true, "storage": "2Gi"})).unwrap();
        let again = |inputs| {
            Harness::new("shop")
                .after(&first)
                .inputs(inputs)
                .render::<Cache>()
        };
        assert!(again(json!({"persistence": true, "storage": "3Gi"})).is_ok());
        assert!(
            again(json!({"persistence": true}))
                .unwrap_err()
                .to_string()
                .contains("cannot shrink from 2Gi to 1Gi")
        );

        assert!(
            again(json!({"persistence": true, "storage": "2Gi", "version": 8}))
                .unwrap_err()
                .to_string()
                .contains("version 9 wrote")
        );
    }
}
