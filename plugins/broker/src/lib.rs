//! The `broker` resource type: one NATS server with JetStream.

use konsort_sdk::{
    objects::Container,
    prelude::*,
    server::{self, Compute, Server, Version},
};

const IMAGES: &[(&str, &str)] = &[
    ("2.14", "nats:2.14.9-alpine"),
    ("2.15", "nats:2.15.2-alpine"),
];
const PORT: u16 = 4222;
const UID: u32 = 1000;
const USER: &str = "app";
/// The monitor asks for no credentials, so it stays on the pod's loopback.
const CONFIG: &str = "\
listen: 0.0.0.0:4222
http: 127.0.0.1:8222
jetstream { store_dir: /data }
authorization { user: $NATS_USER, password: $NATS_PASSWORD }
";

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
        }
    }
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

        server.add(objects::config_map(
            &request.instance.name,
            [("nats.conf", CONFIG)],
        ));

        let container = Container::new(image)
            .set("command", ["nats-server"])
            .set("args", ["--config", "/etc/nats-config/nats.conf"])
            .env("NATS_USER", USER)
            .secret_env("NATS_PASSWORD", &server.credentials_name(), "password")
            .set("resources", self.resources.clone())
            .mount(
                "config",
                "/etc/nats-config",
                json!({"configMap": {"name": request.instance.name}}),
            )
            .mount("data", "/data", claim);

        let probe = ["wget", "-q", "-O", "-", "http://127.0.0.1:8222/healthz"];
        Ok(server.plan(container, json!({"exec": {"command": probe}})))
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
