//! One server, from the official image.

use konsort_sdk::{
    objects::Container,
    prelude::*,
    server::{self, Server},
};

use crate::{DATABASE, Database, PORT, RELEASES, check_version, connection, database_name};

const UID: u32 = 999;
/// On the claim: whether the application's role made the data. That role cannot be demoted.
const SUPERUSER: &str = "konsort.dev/superuser";
/// The role that makes the data if the application is no superuser. It has no password, so it works only in the pod.
const ADMIN: &str = "postgres";

const LOAD: &str = concat!(include_str!("create.sh"), include_str!("load.sh"));
const PREPARE: &str = concat!(include_str!("create.sh"), include_str!("prepare.sh"));

pub fn plan(database: &Database, request: &MotifRequest) -> Result<Plan> {
    server::check_replicas(database.replicas).map_err(|error| {
        Error::permanent(format!(
            "{error}. For replicas, set `engine: cloudnative-pg`"
        ))
    })?;
    let image = format!("postgres:{}", database.version.image(RELEASES)?);
    let version = database.version.as_str();

    let mut server = Server::new(request, UID, PORT)?;
    server.rotate_on_request();
    if database.cluster_assigns_user {
        server.let_cluster_assign_user();
    }
    check_version(server.data_version(), version)?;

    let wants_superuser = database.superuser.unwrap_or(true);
    let is_superuser = server.remember_or(SUPERUSER, wants_superuser, true);
    let mut name = database_name(&request.instance.system);
    if name == ADMIN && !is_superuser {
        name = format!("app_{name}");
    }
    let name = server.remember(DATABASE, name);
    let claim = server.claim(
        &database.storage,
        database.storage_class.as_deref(),
        version,
    )?;

    let [password] = server.credentials([("password", SecretValue::password(32))]);
    server.connection(connection(request, &name, password));
    // The name that clients of CloudNativePG use.
    server.alias("rw");

    // `initdb` refuses a volume's root, which holds `lost+found`. The image moved its volume in 18.
    let (mount, folder) = match version {
        "15" | "16" | "17" => ("/var/lib/postgresql/data", "pgdata".into()),
        _ => ("/var/lib/postgresql", format!("{version}/docker")),
    };
    let postgres = Container::new(&image)
        .env("PGDATA", format!("{mount}/{folder}"))
        .env("POSTGRES_DB", &name)
        .env("POSTGRES_USER", &name)
        .secret_env(
            "POSTGRES_PASSWORD",
            &server.credentials_name(),
            &server.credential_key("password"),
        )
        // By default loopback is trusted, and that is where a mesh's or a port-forward's clients come from.
        .env("POSTGRES_INITDB_ARGS", "--auth-host=scram-sha-256")
        .set("resources", database.resources.clone());
    let helper = postgres
        .clone()
        .env("ADMIN", if is_superuser { &name } else { ADMIN });

    if let Some(backup) = &database.backup {
        let dump = Container::new(&image)
            .script(r#"pg_dump --format=custom --file="$DUMP/database.dump""#);
        let keys = [
            ("PGHOST", "host"),
            ("PGDATABASE", "dbname"),
            ("PGUSER", "user"),
            ("PGPASSWORD", "password"),
        ];
        let dump = keys.into_iter().fold(dump, |dump, (variable, key)| {
            dump.secret_env(variable, &request.instance.secret_name(), key)
        });
        server.back_up(backup, dump)?;
    }
    if let Some(restore) = &database.restore {
        server.restore(restore, helper.clone().env("FOLDER", &folder), LOAD)?;
    }
    if !is_superuser || server.has_rotated() {
        let prepare = helper
            .set("name", "prepare")
            .env("DATA_MOUNT", mount)
            .script(PREPARE);
        server.prepare(prepare.mount("data", mount, claim.clone()));
    }

    // Parallel queries pass their rows through here, and a container has only 64 MiB by default.
    let mut shared_memory = json!({"medium": "Memory"});
    if let Some(limit) = database.resources.memory_limit() {
        shared_memory["sizeLimit"] = format!("{}Mi", (limit >> 21).max(64)).into();
    }
    let container = postgres
        .mount("data", mount, claim)
        .mount("sockets", "/var/run/postgresql", json!({"emptyDir": {}}))
        .mount("tmp", "/tmp", json!({"emptyDir": {}}))
        .mount("shm", "/dev/shm", json!({"emptyDir": shared_memory}));

    // Over TCP, since the temporary server of a first start listens only on its socket.
    let probe = ["pg_isready", "-h", "127.0.0.1", "-U", &name, "-d", &name];
    let plan = server.plan(container, json!({"exec": {"command": probe}}));
    if is_superuser == wants_superuser {
        return Ok(plan);
    }
    let message = format!(
        "{}: its data was made with `superuser: {is_superuser}`, and stays so. To change that, restore a backup into a new resource",
        request.instance.name
    );
    Ok(plan.warning("SuperuserUnchanged", message))
}
