//! The order in which a plan's objects are written.

use konsort_domain::{Kind, Manifest, ObjectId, Part, Planned};
use serde_json::Value;

/// The values of [`wave`], in the order that they are written.
pub const WAVES: [u8; 4] = [0, 1, 2, 3];

/// Namespaces go first, and roles, credentials and claims before what refers to them.
pub fn wave(planned: &Planned) -> u8 {
    match planned.object["kind"].text() {
        "Namespace" | "CustomResourceDefinition" => 0,
        "RoleBinding" | "ClusterRoleBinding" => 2,
        "Pod" => 3,
        _ if planned.is_derived() => 2,
        _ if !used_by_pods(&planned.object).is_empty() => 3,
        _ => 1,
    }
}

/// The Secrets and claims that an object is wired to. It is withheld while the CR has not got one of those.
pub fn needs(planned: &Planned) -> Vec<ObjectId> {
    let mut needed = used_by_pods(&planned.object);
    for part in planned.secret_values.iter().flat_map(|value| &value.parts) {
        if let Part::Key { secret, .. } = part {
            needed.push(Kind::new("v1", "Secret").id(planned.object.namespace(), secret));
        }
    }
    needed
}

/// The Secrets and claims that a workload's pods read or mount.
pub fn used_by_pods(workload: &Value) -> Vec<ObjectId> {
    let Some(path) = workload.pod_path() else {
        return Vec::new();
    };
    let pod = &workload.at(path)["spec"];

    let mut names = Vec::new();
    for container in pod["containers"]
        .items()
        .iter()
        .chain(pod["initContainers"].items())
    {
        for variable in container["env"].items() {
            names.push(("Secret", &variable["valueFrom"]["secretKeyRef"]["name"]));
        }
        for source in container["envFrom"].items() {
            names.push(("Secret", &source["secretRef"]["name"]));
        }
    }
    for volume in pod["volumes"].items() {
        names.push(("Secret", &volume["secret"]["secretName"]));
        names.push((
            "PersistentVolumeClaim",
            &volume["persistentVolumeClaim"]["claimName"],
        ));
        for source in volume["projected"]["sources"].items() {
            names.push(("Secret", &source["secret"]["name"]));
        }
    }

    let id = |(kind, name): (&str, &Value)| {
        Some(Kind::new("v1", kind).id(workload.namespace(), name.as_str()?))
    };
    names.into_iter().filter_map(id).collect()
}
