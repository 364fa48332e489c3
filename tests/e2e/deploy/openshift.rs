//! Servers on a cluster that assigns each pod's user itself.

use super::*;

/// A server's objects, without the note of the inputs that made them.
fn objects(kind: &str, inputs: &str) -> Value {
    let folder = Folder::with(&format!(
        "imports: [{{motif: {kind}, as: main, with: {{{inputs}}}}}]"
    ));

    let mut objects = folder.render(json!({})).0["objects"].take();
    for object in objects.as_array_mut().unwrap() {
        object
            .map_at(&["metadata", "annotations"])
            .remove("konsort.dev/inputs");
    }

    objects
}

#[test]
fn a_server_can_leave_its_ids_to_the_cluster_and_nothing_else_changes() {
    let lab = Lab::new("assigned-user");
    let types = [
        ("database", 999),
        ("bucket", 1000),
        ("cache", 999),
        ("broker", 1000),
    ];

    for (kind, id) in types {
        let mut expected = objects(kind, "");
        let mut all = expected.as_array_mut().unwrap().iter_mut();
        let server = all.find(|object| object["kind"] == "StatefulSet").unwrap();

        let security = server.map_at(&["spec", "template", "spec", "securityContext"]);
        for field in ["runAsUser", "runAsGroup", "fsGroup"] {
            assert_eq!(security.remove(field), Some(json!(id)), "{kind}");
        }
        lab.assert_restricted(server);

        assert_eq!(objects(kind, "clusterAssignsUser: true"), expected);
    }
}
