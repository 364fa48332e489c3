//! No CR and no Katalog exhausts the memory or the stack.

use crate::harness::*;

const TOO_LARGE: &str = "the plan is over the limit of 32 MiB";

/// A spec with one large value, and a list of this length.
fn large_spec(count: usize) -> Value {
    let items: Vec<_> = (0..count).map(|n| format!("n{n}")).collect();
    json!({"big": "x".repeat(700_000), "items": items})
}

/// Fifty items of a YAML list or map, in which `#` is the item's number.
fn fifty(item: &str) -> String {
    let items: Vec<_> = (0..50).map(|n| item.replace('#', &n.to_string())).collect();
    items.join(", ")
}

fn blocks(blocks: &str) -> String {
    format!("operatorBox: {{onReconcile: {{{blocks}}}}}")
}

#[test]
fn a_plan_is_refused_past_its_size_whatever_makes_it_grow() {
    let each = "name: '{{ .item }}', forEach: {field: spec.items}";
    let data = "data: {a: '{{ .spec.big }}'}";
    let copies = "toNamespaces: '{{ .spec.items }}'";
    let entries = [
        blocks(&format!("configMaps: [{{{each}, {data}}}]")),
        blocks(&format!("configMaps: [{{{each}, patch: {{{data}}}}}]")),
        blocks(&format!("configMaps: [{{{copies}, {data}}}]")),
        blocks(&format!("secrets: [{{{each}, once: true, {data}}}]")),
        blocks(&format!("secrets: [{{{copies}, once: true, {data}}}]")),
        blocks(&format!(
            "configMaps: [{{data: {{{}}}}}]",
            fifty("k#: '{{ .spec.big }}'")
        )),
        blocks(
            "pods: [{image: a, envFrom: {secretRef: [{name: '{{ .spec.big }}', keys: '{{ .spec.items }}'}]}}]",
        ),
        format!(
            "operatorBox: {{status: {{fields: [{}]}}}}",
            fifty("{path: p#, value: '{{ .spec.big }}'}")
        ),
        format!(
            "validation: {{rules: [{}]}}",
            fifty("{field: spec.no#, exists: true, action: warn, message: '{{ .spec.big }}'}")
        ),
        format!(
            "mutation: {{rules: [{}]}}",
            fifty("{field: spec.copy#, default: '{{ .spec.big }}'}")
        ),
        format!(
            "imports: [{}]",
            fifty("{motif: ./holder.yaml, with: {text: '{{ .spec.big }}'}}")
        ),
    ];

    for entry in entries {
        let folder = Folder::with(&entry);
        folder.motif("holder", "inputs: [{name: text}]");

        let ran = folder.try_render(large_spec(50));
        assert!(ran.stderr.contains(TOO_LARGE), "{entry}: {:?}", ran.code);
    }
}

#[test]
fn a_plan_just_within_its_size_is_whole() {
    let folder = Folder::with(&blocks(
        "configMaps: [{name: '{{ .item }}', forEach: {field: spec.items}, data: {a: '{{ .spec.big }}'}}]",
    ));
    assert_eq!(folder.render(large_spec(47)).names().len(), 47);
}

#[test]
fn a_jinja_list_that_repeats_a_large_value_is_refused_and_not_cut_short() {
    let folder = Folder::with(&blocks(
        "custom: [{apiVersion: a.test/v1, kind: A, metadata: {name: a}, spec: '{{ [spec.big] * 100 }}'}]",
    ));
    folder.append("templates: jinja");
    folder
        .try_render(large_spec(0))
        .fails_with("past the limit");
}
