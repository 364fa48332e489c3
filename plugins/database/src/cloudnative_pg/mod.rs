//! A Cluster for the CloudNativePG operator, behind the same contract as a plain server.

mod barman;

use konsort_sdk::{
    contract::{
        annotations::{CONDITION, HOLDS_DATA, READINESS},
        parse_bytes, readiness,
    },
    prelude::*,
    server::{self, Credentials},
};

use crate::{DATABASE, Database, PORT, RELEASES, check_version, connection, database_name};

const CLUSTER: Kind = Kind::new("postgresql.cnpg.io/v1", "Cluster");
pub const KINDS: [Kind; 4] = [
    CLUSTER,
    barman::BACKUP,
    barman::SCHEDULED_BACKUP,
    barman::OBJECT_STORE,
];

const DATA_VERSION: &str = "konsort.dev/data-version";
const MAX_NAME: usize = 50;
const MAX_REPLICAS: u32 = 9;
/// Where the operator asks each server how it is doing.
const STATUS_PORT: u16 = 8000;

fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn plan(database: &Database, request: &MotifRequest) -> Result<Plan> {
    let instance = &request.instance;
    let live = request
        .child(&CLUSTER, &instance.name)
        .unwrap_or(&Value::Null);
    check(database, &instance.name, live)?;

    let name = match annotation(live, DATABASE) {
        Some(earlier) => earlier.into(),
        None => owner_name(&instance.system),
    };

    // The operator says which version of this Secret it has given to the server.
    let owner_secret = format!("{}-owner", instance.name);
    let carrier = request
        .child(&Kind::SECRET, &owner_secret)
        .unwrap_or(&Value::Null);
    let in_force =
        &live["status"]["managedRolesStatus"]["passwordStatus"][&name]["resourceVersion"];
    let credentials = Credentials::rotating(
        request,
        carrier,
        in_force.is_string() && *in_force == carrier["metadata"]["resourceVersion"],
    );
    let (own_secret, [password]) =
        credentials.own_secret([("password", SecretValue::password(32))]);
    let newest = SecretValue::key(credentials.name(), credentials.key("password"));
    let owner = objects::secret(
        &owner_secret,
        [("username", name.as_str().into()), ("password", newest)],
    )
    .merge(json!({"type": "kubernetes.io/basic-auth"}))
    .label("cnpg.io/reload", "true");

    let mut cluster = cluster(database, request, &name, &owner_secret)?;
    let mut plan = Plan::new()
        .with(own_secret)
        .with(credentials.mark(owner))
        .with(credentials.connection_secret(connection(request, &name, password)))
        .with(service(&instance.name))
        .with(network_policy(&instance.name))
        .status(credentials.status());

    let application = json!({"database": name, "owner": name, "secret": {"name": owner_secret}});
    let is_serving = !live.is_null() && readiness(live).is_ready();
    let archive = barman::Archives::new(database, request, live)?;
    cluster = cluster.merge(archive.cluster_fields(application)?);
    plan = plan.with(cluster).and(archive.plan(is_serving)?);

    for object in &mut plan.objects {
        *object =
            std::mem::take(object).merge(json!({"metadata": {"labels": server::labels(instance)}}));
    }
    Ok(plan)
}

/// The operator keeps some roles for itself.
fn owner_name(system: &str) -> String {
    let name = database_name(system);
    if name.starts_with("cnpg_") || ["postgres", "streaming_replica"].contains(&&*name) {
        format!("app_{name}")
    } else {
        name
    }
}

fn check(database: &Database, name: &str, live: &Value) -> Result<()> {
    if name.len() > MAX_NAME
        || name.contains('.')
        || !name.starts_with(|c: char| c.is_ascii_lowercase())
    {
        return Err(Error::permanent(format!(
            "`{name}` cannot name a Cluster: it must start with a letter, and have no dots and at most {MAX_NAME} characters"
        )));
    }
    if !(1..=MAX_REPLICAS).contains(&database.replicas) {
        return Err(Error::permanent(format!(
            "replicas must be from 1 to {MAX_REPLICAS}, not {}",
            database.replicas
        )));
    }
    check_version(annotation(live, DATA_VERSION), database.version.as_str())?;

    let size =
        parse_bytes(&database.storage).map_err(|error| Error::from(error).during("storage"))?;
    if let Some(current) = live["spec"]["storage"]["size"].as_str()
        && parse_bytes(current).is_ok_and(|current| size < current)
    {
        return Err(Error::permanent(format!(
            "storage cannot shrink from {current} to {}: the Cluster {name} holds data",
            database.storage
        )));
    }
    Ok(())
}

/// It owns its volumes, so it is what must outlive the CR.
fn cluster(
    database: &Database,
    request: &MotifRequest,
    owner: &str,
    owner_secret: &str,
) -> Result<Object> {
    let instance = &request.instance;
    let mut storage = json!({"size": database.storage});
    if let Some(class) = &database.storage_class {
        storage["storageClass"] = class.as_str().into();
    }
    let role = json!({
        "name": owner,
        "login": true,
        "superuser": database.superuser.unwrap_or(false),
        "passwordSecret": {"name": owner_secret},
    });

    let spec = json!({
        "instances": database.replicas,
        "imageName": format!("ghcr.io/cloudnative-pg/postgresql:{}-standard-trixie", database.version.image(RELEASES)?),
        "storage": storage,
        "resources": database.resources,
        "enableSuperuserAccess": false,
        // A budget for a single server would block every drain of its node.
        "enablePDB": database.replicas > 1,
        "certificates": {"serverAltDNSNames": [instance.host()]},
        "managed": {"roles": [role]},
    });
    Ok(objects::named(&CLUSTER, &instance.name)
        .annotation(DATABASE, owner)
        .annotation(DATA_VERSION, database.version.as_str())
        .annotation(READINESS, CONDITION)
        .annotation(HOLDS_DATA, "true")
        .annotation("argocd.argoproj.io/sync-options", "Delete=false")
        .merge(json!({"spec": spec}))
        .retained())
}

/// The contract's host, which follows the primary.
fn service(name: &str) -> Object {
    objects::named(&Kind::SERVICE, name).merge(json!({"spec": {
        "selector": {"cnpg.io/cluster": name, "cnpg.io/instanceRole": "primary"},
        "ports": [{"port": PORT, "protocol": "TCP", "appProtocol": "tcp"}],
    }}))
}

/// It stays for as long as the servers run.
fn network_policy(name: &str) -> Object {
    let tcp = |port: u16| json!({"port": port, "protocol": "TCP"});
    let clients: Vec<_> = [PORT]
        .into_iter()
        .chain(server::MESH_PORTS)
        .map(tcp)
        .collect();
    let operator = json!({"namespaceSelector": {}, "podSelector": {"matchLabels": {"app.kubernetes.io/name": "cloudnative-pg"}}});
    let own = json!({"matchLabels": {"cnpg.io/cluster": name}});

    let spec = json!({
        "podSelector": own,
        "policyTypes": ["Ingress"],
        "ingress": [{"ports": clients}, {"from": [operator, {"podSelector": own}], "ports": [tcp(STATUS_PORT)]}],
    });
    objects::named(&Kind::NETWORK_POLICY, name)
        .merge(json!({"spec": spec}))
        .retained()
}
