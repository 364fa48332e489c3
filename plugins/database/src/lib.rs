//! The `database` resource type: one PostgreSQL server.

use konsort_sdk::{
    objects::Container,
    prelude::*,
    server::{self, Compute, Server, Version},
};

const IMAGES: &[(&str, &str)] = &[
    ("15", "postgres:15.19"),
    ("16", "postgres:16.15"),
    ("17", "postgres:17.11"),
    ("18", "postgres:18.6"),
];
const PORT: u16 = 5432;
const UID: u32 = 999;
/// On the claim: the database and its owner, which the server names only on an empty volume.
const DATABASE: &str = "konsort.dev/database";

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Database {
    /// PostgreSQL's major version, from 15 to 18. It cannot change once there is data.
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

impl Default for Database {
    fn default() -> Self {
        Self {
            version: Version::new("17"),
            storage: "1Gi".into(),
            storage_class: None,
            resources: Compute::default(),
            cluster_assigns_user: false,
            replicas: 1,
        }
    }
}

/// The system's name, as one that PostgreSQL allows for a database and a role.
fn database_name(system: &str) -> String {
    let name = system.replace(['-', '.'], "_");
    let is_reserved =
        name.starts_with("pg_") || ["none", "public", "template0", "template1"].contains(&&*name);
    if is_reserved {
        format!("app_{name}")
    } else {
        name
    }
}

impl Motif for Database {
    fn about() -> About {
        about!("database")
            .makes_all(server::KINDS)
            .contract(Contract::new(
                &["uri", "host", "port", "dbname", "user", "password"],
                &[
                    ("DATABASE_URL", "uri"),
                    ("PGHOST", "host"),
                    ("PGPORT", "port"),
                    ("PGDATABASE", "dbname"),
                    ("PGUSER", "user"),
                    ("PGPASSWORD", "password"),
                ],
            ))
    }

    fn render(&self, request: &MotifRequest) -> Result<Plan> {
        server::check_replicas(self.replicas)?;
        let image = self.version.image(IMAGES)?;
        let version = self.version.as_str();

        let mut server = Server::new(request, UID, PORT)?;
        if self.cluster_assigns_user {
            server.let_cluster_assign_user();
        }

        if let Some(written) = server.data_version()
            && written != version
        {
            return Err(Error::permanent(format!(
                "version cannot change from {written} to {version}: nothing migrates the data"
            )));
        }

        let name = server.remember(DATABASE, database_name(&request.instance.system));
        let claim = server.claim(&self.storage, self.storage_class.as_deref(), version)?;

        let host = request.instance.host();
        let [password] = server.credentials([("password", SecretValue::password(32))]);
        let uri = SecretValue::text(format!("postgresql://{name}:")).then(password.clone());
        server.connection([
            ("uri", uri.then(format!("@{host}:{PORT}/{name}"))),
            ("host", host.into()),
            ("port", PORT.to_string().into()),
            ("dbname", name.as_str().into()),
            ("user", name.as_str().into()),
            ("password", password),
        ]);

        // The name that clients of CloudNativePG use.
        server.alias("rw");

        // `initdb` refuses a volume's root, which holds `lost+found`. The image moved its volume in 18.
        let (mount, data) = match version {
            "15" | "16" | "17" => ("/var/lib/postgresql/data", "pgdata".into()),
            _ => ("/var/lib/postgresql", format!("{version}/docker")),
        };

        let container = Container::new(image)
            .env("PGDATA", format!("{mount}/{data}"))
            .env("POSTGRES_DB", &name)
            .env("POSTGRES_USER", &name)
            .secret_env("POSTGRES_PASSWORD", &server.credentials_name(), "password")
            // By default loopback is trusted, and that is where a mesh's or a port-forward's clients come from.
            .env("POSTGRES_INITDB_ARGS", "--auth-host=scram-sha-256")
            .set("resources", self.resources.clone())
            .mount("data", mount, claim)
            .mount("sockets", "/var/run/postgresql", json!({"emptyDir": {}}))
            .mount("tmp", "/tmp", json!({"emptyDir": {}}));

        // Over TCP, since the temporary server of a first start listens only on its socket.
        let probe = ["pg_isready", "-h", "127.0.0.1", "-U", &name, "-d", &name];
        Ok(server.plan(container, json!({"exec": {"command": probe}})))
    }
}

export_motif!(Database);

#[cfg(test)]
mod tests {
    use konsort_sdk::testing::Harness;

    use super::*;

    fn variable(plan: &Plan, name: &str) -> Value {
        let server = plan
            .objects
            .iter()
            .find(|object| object.manifest["kind"] == "StatefulSet")
            .unwrap();
        let env = server.manifest["spec"]["template"]["spec"]["containers"][0]["env"]
            .as_array()
            .unwrap();

        env.iter()
            .find(|variable| variable["name"] == name)
            .unwrap()["value"]
            .clone()
    }

    #[test]
    fn data_lives_below_the_volume_that_each_image_declares() {
        for (version, data) in [
            (17, "/var/lib/postgresql/data/pgdata"),
            (18, "/var/lib/postgresql/18/docker"),
        ] {
            let plan = Harness::new("shop")
                .inputs(json!({"version": version}))
                .render::<Database>()
                .unwrap();
            assert_eq!(variable(&plan, "PGDATA"), data);
        }
    }

    #[test]
    fn the_database_is_named_after_the_system_unless_that_is_reserved() {
        assert_eq!(
            ["my-shop", "pg-tools", "public"].map(database_name),
            ["my_shop", "app_pg_tools", "app_public"]
        );
    }

    #[test]
    fn data_keeps_the_name_that_it_was_made_with() {
        let annotations = json!({DATABASE: "earlier"});
        let claim = objects::named(&Kind::PERSISTENT_VOLUME_CLAIM, "shop-database-data")
            .merge(json!({"metadata": {"annotations": annotations}}));
        let plan = Harness::new("shop")
            .child(claim.manifest)
            .render::<Database>()
            .unwrap();
        assert_eq!(variable(&plan, "POSTGRES_USER"), "earlier");
    }
}
