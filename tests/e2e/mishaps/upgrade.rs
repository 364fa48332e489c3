//! This release takes over what earlier ones stored. `scripts/record-state` records that.

use std::collections::BTreeMap;

use super::*;

/// Stores recorded objects, each after its owner, as they were but for what only the server can set.
fn restore(lab: &Lab, recorded: &str) -> Vec<Value> {
    let mut uids = BTreeMap::<String, String>::new();
    let mut restored = Vec::new();
    for line in recorded.lines() {
        let with_new_uids = |uids: &BTreeMap<String, String>| -> Value {
            uids.iter()
                .fold(line.to_owned(), |text, (old, new)| text.replace(old, new))
                .parse()
                .unwrap()
        };
        let mut object = with_new_uids(&uids);
        let (kind, old_uid) = (object["kind"].text().to_owned(), object.uid().to_owned());
        let namespace = object.namespace().unwrap_or_default().to_owned();
        object
            .map_at(&["metadata"])
            .retain(|key, _| key != "uid" && key != "resourceVersion");
        if kind == "Job" {
            object["spec"]["manualSelector"] = true.into();
        }
        let url = lab.url(&kind, &format!("{namespace}/"));
        let (code, made) = lab
            .cluster
            .send("POST", &url, Some(("application/json", &object)));
        assert_eq!(code, 201, "{made}");

        uids.insert(old_uid, made.uid().into());
        let metadata = &with_new_uids(&uids)["metadata"];
        let name = format!("{namespace}/{}", made.name());
        lab.patch(
            &kind,
            &name,
            json!({"metadata": {"annotations": metadata["annotations"]}}),
        );
        restored.push(lab.patch(
            &kind,
            &name,
            json!({"metadata": {"managedFields": metadata["managedFields"]}}),
        ));
    }
    restored
}

#[test]
fn what_the_first_release_stored_is_taken_over_with_no_new_password_no_pruning_and_no_needless_restart()
 {
    let lab = Lab::on(Cluster::without_controllers(), "default");
    for file in [
        "katalog.yaml",
        "crds.yaml",
        "motif-1.0.wasm",
        "reconciler-1.0.wasm",
    ] {
        lab.write_bytes(
            file,
            &std::fs::read(project("tests/frozen").join(file)).unwrap(),
        );
    }
    lab.install_generated("--systems -f katalog.yaml");
    let before = restore(&lab, include_str!("../../frozen/state-1.jsonl"));

    let host = lab.host("--systems -f katalog.yaml");
    let current = |object: &Value| {
        lab.must(
            object["kind"].text(),
            &format!(
                "{}/{}",
                object.namespace().unwrap_or_default(),
                object.name()
            ),
        )
    };
    until("every CR is reconciled", || {
        before
            .iter()
            .filter(|object| is_custom(object))
            .all(|resource| is_reconciled(&current(resource)))
    });
    assert_eq!(host.json("/health")["refused"], Value::Null);

    for old in before
        .iter()
        .filter(|object| !object.name().starts_with("konsort-"))
    {
        let new = current(old);
        let kept = |object: &Value| {
            let metadata = &object["metadata"];
            json!([
                metadata["uid"],
                metadata["deletionTimestamp"],
                metadata["labels"],
                metadata["finalizers"],
                object["data"],
                object["spec"]
            ])
        };
        // What the manual lists under upgrading: the servers' fixes, none of which reaches a cache with no volume.
        let mut expected = old.clone();
        if old.annotation("konsort.dev/motif").is_some() {
            let has_volume = old["spec"].to_string().contains("persistentVolumeClaim");
            let fixed = match old["kind"].text() {
                "StatefulSet" if has_volume => "/spec/template",
                "Service" => "/spec/ports",
                "NetworkPolicy" => "/spec/ingress",
                "ConfigMap" => "/data",
                "Secret" if old.annotation("konsort.dev/motif") == Some("cache") => "/data/url",
                _ => "/kind",
            };
            if let Some(part) = expected.pointer_mut(fixed) {
                *part = new.pointer(fixed).unwrap().clone();
            }
        }
        assert_eq!(kept(&new), kept(&expected), "{}", old.id());
    }
}

fn is_custom(object: &Value) -> bool {
    ["Site", "Probe", "System", "ResourceInstance"].contains(&object["kind"].text())
}
