//! Fields on objects that a CR does not own.

use super::*;

const PATCHING: &str = "
    operatorBox:
      reconciler: {resync: 1s}
      onReconcile:
        patches:
          - apiVersion: v1
            kind: ConfigMap
            name: '{{ .spec.target }}'
            patch:
              data: {'{{ .metadata.name }}': '{{ .spec.value }}'}";

fn theirs(lab: &Lab, name: &str) -> Value {
    lab.apply(json!({"kind": "ConfigMap", "metadata": {"name": name, "labels": {"app": "theirs"}}, "data": {"own": "1"}}))
}

fn wait_data(lab: &Lab, name: &str, data: Value) -> Value {
    lab.wait("ConfigMap", name, |map| map["data"] == data)
}

#[test]
fn a_patch_awaits_its_object_marks_nothing_is_repaired_and_is_given_up() {
    let (lab, host) = Lab::running("patches", PATCHING);
    lab.put("Thing", "a", json!({"target": "one", "value": "x"}));
    lab.condition("Thing", "a", "ChildrenReady", "False", "does not exist yet");
    assert!(lab.get("ConfigMap", "one").is_none());

    let made = theirs(&lab, "one");
    lab.put("Thing", "b", json!({"target": "one", "value": "y"}));
    let patched = wait_data(&lab, "one", json!({"own": "1", "a": "x", "b": "y"}));
    for key in ["labels", "annotations", "ownerReferences", "finalizers"] {
        assert_eq!(patched["metadata"][key], made["metadata"][key]);
    }
    lab.patch("ConfigMap", "one", json!({"data": {"a": "drifted"}}));
    wait_data(&lab, "one", patched["data"].clone());
    lab.all_ready("Thing", 2);
    lab.assert_quiet(&host);

    theirs(&lab, "two");
    lab.put("Thing", "a", json!({"target": "two", "value": "x"}));
    wait_data(&lab, "two", json!({"own": "1", "a": "x"}));
    wait_data(&lab, "one", json!({"own": "1", "b": "y"}));
    lab.delete("Thing", "b");
    lab.wait_gone("Thing", "b");
    assert_eq!(lab.must("ConfigMap", "one")["data"], json!({"own": "1"}));
}

#[test]
fn a_patch_takes_another_managers_field_only_by_force_and_diff_and_render_show_it() {
    let (lab, mut host) = Lab::running("patch-force", PATCHING);
    theirs(&lab, "one");
    let spec = json!({"target": "one", "value": "2"});
    lab.put("Thing", "own", spec.clone());
    lab.failing("Thing", "own", "force the patch");
    host.stop();
    assert_eq!(lab.render(spec).0["patches"][0]["data"], json!({"a": "2"}));

    lab.edit(
        "katalog.yaml",
        "kind: ConfigMap",
        "kind: ConfigMap\n              force: true",
    );
    let ran = lab.konsort(&format!("diff {}", lab.kubeconfig("konsort", None)));
    assert_has(&ran.stdout, "change ConfigMap patch-force/one");
    assert_eq!(lab.must("ConfigMap", "one")["data"]["own"], "1");
    let _host = lab.host("");
    wait_data(&lab, "one", json!({"own": "2"}));
}

#[test]
fn a_plugin_patches_only_the_kinds_that_it_is_granted() {
    let lab = probe_lab("patch-grant", "", "");
    lab.write_bytes("probe.wasm", &plugin("tests/conformance/rust"));
    theirs(&lab, "theirs");
    let spec = json!({"name": "Ada", "act": "effects", "replicas": 2});
    let mut host = lab.host("");
    lab.put("Thing", "a", spec.clone());
    lab.failing("Thing", "a", "`grants.patch`");
    host.stop();

    lab.thing(&probed("", "grants: {patch: [{kind: ConfigMap}]}"));
    assert_eq!(
        lab.render(spec).0["patch"],
        json!({"spec": {"replicas": 2}})
    );
    let _host = lab.host("");
    wait_data(&lab, "theirs", json!({"own": "1", "a": "b"}));
    lab.put("Thing", "a", json!({"name": "Ada"}));
    wait_data(&lab, "theirs", json!({"own": "1"}));
}
