//! The `broker` resource type: one NATS server with JetStream.

use konsort_sdk::{
    contract::{label_value, parse_bytes},
    objects::Container,
    prelude::*,
    server::{self, Backup, Compute, Protocol, Restore, Server, Version},
};

const IMAGES: &[(&str, &str)] = &[
    ("2.14", "nats:2.14.9-alpine"),
    ("2.15", "nats:2.15.2-alpine"),
];
const PORT: u16 = 4222;
const UID: u32 = 1000;
const USER: &str = "app";
/// It has NATS's own client.
const TOOLS: &str = "natsio/nats-box:0.20.1";
/// On the claim: whether `storage` bounds the streams. NATS would not open older ones that have reserved more.
const IS_BOUNDED: &str = "konsort.dev/store-limit";

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Broker {
    /// NATS's version: 2.14 or 2.15. It cannot go back once there is data.
    version: Version,
    /// The volume's size.
    storage: String,
    /// The volume's class.
    storage_class: Option<String>,
    /// The container's requests and limits.
    resources: Compute,
    /// Whether the cluster chooses the pod's user and group, as OpenShift does.
    cluster_assigns_user: bool,
    /// Only 1.
    replicas: u32,
    backup: Option<Backup>,
    restore: Option<Restore>,
}

impl Default for Broker {
    fn default() -> Self {
        Self {
            version: Version::new("2.15"),
            storage: "1Gi".into(),
            storage_class: None,
            resources: Compute::default(),
            cluster_assigns_user: false,
            replicas: 1,
            backup: None,
            restore: None,
        }
    }
}

impl Broker {
    /// The server's configuration. By itself, NATS would size its stores by the node's memory and disk.
    fn config(&self, is_bounded: bool) -> Result<String> {
        let mut stores = String::from("store_dir: /data");
        if let Some(limit) = self.resources.memory_limit() {
            stores += &format!(", max_memory_store: {}", limit / 4);
        }
        if is_bounded {
            stores += &format!(", max_file_store: {}", parse_bytes(&self.storage)? / 10 * 9);
        }

        // The monitor asks for no credentials, so it stays on the pod's loopback.
        Ok(format!(
            "listen: 0.0.0.0:{PORT}\nhttp: 127.0.0.1:8222\njetstream {{ {stores} }}\n\
             authorization {{ user: $NATS_USER, password: $NATS_PASSWORD }}\n"
        ))
    }
}

/// Neither question looks at the streams, so one that is broken does not take the others down.
fn health(question: &str) -> Value {
    let url = format!("http://127.0.0.1:8222/healthz?{question}=true");
    json!({"exec": {"command": ["wget", "-q", "-O", "-", url]}})
}

impl Motif for Broker {
    fn about() -> About {
        about!("broker")
            .makes_all(server::KINDS)
            .makes(Kind::CONFIG_MAP)
            .contract(Contract::new(
                &["url", "user", "password"],
                &[
                    ("NATS_URL", "url"),
                    ("NATS_USER", "user"),
                    ("NATS_PASSWORD", "password"),
                ],
            ))
    }

    fn render(&self, request: &MotifRequest) -> Result<Plan> {
        server::check_replicas(self.replicas)?;
        let image = self.version.image(IMAGES)?;
        let mut server = Server::new(request, UID, PORT)?;
        server.rotate_on_request();
        server.speak(Protocol::ServerFirst);
        if self.cluster_assigns_user {
            server.let_cluster_assign_user();
        }

        server.check_upgrade(&self.version)?;
        let claim = server.claim(
            &self.storage,
            self.storage_class.as_deref(),
            self.version.as_str(),
        )?;

        let [password] = server.credentials([("password", SecretValue::password(32))]);
        let url = format!("nats://{}:{PORT}", request.instance.host());
        server.connection([
            ("url", url.into()),
            ("user", USER.into()),
            ("password", password),
        ]);

        let config = self.config(server.remember_or(IS_BOUNDED, true, false))?;
        server.add(objects::config_map(
            &request.instance.name,
            [("nats.conf", &config)],
        ));

        if let Some(backup) = &self.backup {
            let mut dump = Container::new(TOOLS).script(include_str!("dump.sh"));
            for (variable, key) in [
                ("NATS_URL", "url"),
                ("NATS_USER", "user"),
                ("NATS_PASSWORD", "password"),
            ] {
                dump = dump.secret_env(variable, &request.instance.secret_name(), key);
            }
            server.back_up(backup, dump)?;
        }
        if let Some(restore) = &self.restore {
            server.borrow_program(TOOLS, "nats");
            let load = Container::new(image)
                .env("CONFIG", &config)
                .go_memory(&self.resources);
            server.restore(restore, load, include_str!("load.sh"))?;
        }

        let container = Container::new(image)
            .set("command", ["nats-server"])
            .set("args", ["--config", "/etc/nats-config/nats.conf"])
            .env("NATS_USER", USER)
            .secret_env(
                "NATS_PASSWORD",
                &server.credentials_name(),
                &server.credential_key("password"),
            )
            // The server reads its configuration only when it starts.
            .env("CONFIG_DIGEST", label_value(&config))
            .go_memory(&self.resources)
            .mount(
                "config",
                "/etc/nats-config",
                json!({"configMap": {"name": request.instance.name}}),
            )
            .mount("data", "/data", claim);

        server.probe_liveness_with(health("js-enabled-only"));
        Ok(server.plan(container, health("js-server-only")))
    }
}

export_motif!(Broker);

#[cfg(test)]
mod tests {
    use konsort_sdk::testing::Harness;

    use super::*;

    #[test]
    fn a_version_may_go_forward_over_data_but_not_back() {
        let at = |harness: Harness, version: Value| {
            harness
                .inputs(json!({"version": version}))
                .render::<Broker>()
        };
        let old = at(Harness::new("shop"), json!(2.14)).unwrap();
        let new = at(Harness::new("shop").after(&old), json!("2.15")).unwrap();
        let refusal = at(Harness::new("shop").after(&new), json!(2.14)).unwrap_err();
        assert_eq!(
            refusal.to_string(),
            "version 2.14 cannot read the data that version 2.15 wrote"
        );
    }
}
