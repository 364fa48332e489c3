//! The `database` resource type: PostgreSQL, as one plain server or under CloudNativePG.

mod cloudnative_pg;
mod plain;

use konsort_sdk::{
    prelude::*,
    server::{self, Backup, Compute, Restore, Version},
};

const PORT: u16 = 5432;
/// Each major version, and the release of it that runs.
const RELEASES: &[(&str, &str)] = &[
    ("15", "15.19"),
    ("16", "16.15"),
    ("17", "17.11"),
    ("18", "18.6"),
];
/// On what holds the data: the database and its owner, which are named only once.
const DATABASE: &str = "konsort.dev/database";

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Engine {
    #[default]
    Plain,
    CloudnativePg,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Database {
    /// What runs it: `plain` is one server, and `cloudnative-pg` needs that operator. It cannot change once there is data.
    #[schemars(transform = Kind::only_if_set(&cloudnative_pg::KINDS))]
    engine: Engine,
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
    /// More than 1 needs `engine: cloudnative-pg`.
    replicas: u32,
    /// Whether the application is a superuser. By default it is one on a plain server, and not under CloudNativePG.
    superuser: Option<bool>,
    backup: Option<Backup>,
    restore: Option<Restore>,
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
            engine: Engine::Plain,
            superuser: None,
            backup: None,
            restore: None,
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

/// The values of the connection Secret.
fn connection(
    request: &MotifRequest,
    name: &str,
    password: SecretValue,
) -> [(&'static str, SecretValue); 6] {
    let host = request.instance.host();
    let uri = SecretValue::text(format!("postgresql://{name}:")).then(password.clone());
    [
        ("uri", uri.then(format!("@{host}:{PORT}/{name}"))),
        ("host", host.into()),
        ("port", PORT.to_string().into()),
        ("dbname", name.into()),
        ("user", name.into()),
        ("password", password),
    ]
}

fn check_version(written: Option<&str>, version: &str) -> Result<()> {
    match written {
        Some(written) if written != version => Err(Error::permanent(format!(
            "version cannot change from {written} to {version}: nothing migrates the data. Restore a backup into a new resource"
        ))),
        _ => Ok(()),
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
        let (other, holder) = match self.engine {
            Engine::Plain => ("cloudnative-pg", "Cluster"),
            Engine::CloudnativePg => ("plain", "PersistentVolumeClaim"),
        };
        if let Some(data) = request
            .children
            .iter()
            .find(|child| child["kind"] == holder)
        {
            return Err(Error::permanent(format!(
                "engine cannot change from {other}: the {holder} {} holds data that the new engine cannot open",
                data["metadata"]["name"].as_str().unwrap_or_default()
            )));
        }

        match self.engine {
            Engine::Plain => plain::plan(self, request),
            Engine::CloudnativePg => cloudnative_pg::plan(self, request),
        }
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

    #[test]
    fn data_keeps_the_superuser_that_made_it() {
        let old = objects::named(&Kind::PERSISTENT_VOLUME_CLAIM, "shop-database-data");
        let harness = Harness::new("shop").inputs(json!({"superuser": false}));
        let is_superuser = |plan: &Plan| {
            plan.object("PersistentVolumeClaim", "shop-database-data")
                .unwrap()["metadata"]["annotations"]["konsort.dev/superuser"]
                .clone()
        };

        assert_eq!(
            is_superuser(&harness.render::<Database>().unwrap()),
            "false"
        );
        let plan = harness.child(old.manifest).render::<Database>().unwrap();
        assert_eq!(is_superuser(&plan), "true");
        assert_eq!(plan.events[0].reason, "SuperuserUnchanged");
    }

    #[test]
    fn a_claim_follows_the_rules_of_the_cluster() {
        let render = |status: Value, inputs: Value| {
            let spec =
                json!({"storageClassName": "a", "resources": {"requests": {"storage": "9Gi"}}});
            let claim = objects::named(&Kind::PERSISTENT_VOLUME_CLAIM, "shop-database-data")
                .merge(json!({"spec": spec, "status": status}));
            Harness::new("shop")
                .child(claim.manifest)
                .inputs(inputs)
                .render::<Database>()
                .map_err(|error| error.to_string())
        };
        let not_grown = json!({"phase": "Bound", "capacity": {"storage": "2Gi"}});
        assert!(render(not_grown.clone(), json!({"storage": "3Gi"})).is_ok());
        assert!(
            render(not_grown, json!({"storage": "2Gi"}))
                .unwrap_err()
                .contains("above 2Gi")
        );
        let unbound = render(
            json!({"phase": "Pending"}),
            json!({"storage": "9Gi", "storageClass": "b"}),
        );
        assert!(unbound.unwrap_err().contains("delete the claim"));
    }

    /// The host writes the server's Secret, the connection Secret and the StatefulSet in that order, and may die after any.
    #[test]
    fn a_rotation_ends_wherever_the_host_dies_and_never_drops_a_password_that_is_in_use() {
        const WRITES: [(&str, &str); 3] = [
            ("Secret", "a-database-credentials"),
            ("Secret", "a-database-app"),
            ("StatefulSet", "a-database"),
        ];
        let up = json!({"status": {"replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}});
        let first = Harness::new("a").render::<Database>().unwrap();

        for deaths in 0..3_usize.pow(4) {
            let mut stored = WRITES.map(|(kind, name)| first.find(kind, name).unwrap().clone());
            let mut in_server = String::from("password");
            for round in 0..7 {
                let mut harness = Harness::new("a")
                    .resource(json!({"metadata": {"annotations": {"konsort.dev/rotate": "x"}}}));
                for object in &stored {
                    harness = harness.child(object.clone().merge(up.clone()).manifest);
                }
                let plan = harness.render::<Database>().unwrap();
                let written = 3 - deaths / 3_usize.pow(round) % 3;
                for (at, (kind, name)) in WRITES.into_iter().enumerate().take(written) {
                    stored[at] = plan.find(kind, name).unwrap().clone();
                }

                let [own, connection, server] = &stored;
                let (_, published) = connection
                    .secret_values
                    .iter()
                    .find(|(key, _)| key == "password")
                    .unwrap();
                let published = published
                    .to_string()
                    .replace("<a-database-credentials/", "")
                    .replace('>', "");
                assert!(
                    published == "password" || published == in_server,
                    "clients got it before the server"
                );
                let variable =
                    &server.manifest["spec"]["template"]["spec"]["containers"][0]["env"][3];
                in_server = variable["valueFrom"]["secretKeyRef"]["key"]
                    .as_str()
                    .unwrap()
                    .into();
                for key in [&published, &in_server] {
                    assert!(
                        own.secret_values.iter().any(|(kept, _)| kept == key),
                        "{key} was dropped"
                    );
                }
            }
            assert_eq!(in_server, "password-1");
            assert_eq!(stored[0].secret_values.len(), 1);
        }
    }
}
