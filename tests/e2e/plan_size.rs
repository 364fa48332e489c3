//! A plan that is too large, on a cluster.

use crate::harness::*;

#[test]
fn a_cr_whose_plan_is_too_large_fails_alone_and_the_host_stays_small() {
    let (lab, host) = Lab::running(
        "huge",
        "operatorBox:
           onReconcile:
             configMaps:
               - name: '{{ .metadata.name }}-{{ .item }}'
                 forEach: {field: spec.items}
                 data: {a: '{{ .spec.text }}'}",
    );
    lab.put("Thing", "small", json!({"items": [0], "text": "x"}));
    lab.ready("Thing", "small");
    let before = host.memory("VmHWM");

    let items: Vec<_> = (0..1000).collect();
    lab.put(
        "Thing",
        "huge",
        json!({"items": items, "text": "x".repeat(700_000)}),
    );
    lab.failing("Thing", "huge", "the plan is over the limit of 32 MiB");

    lab.put("Thing", "small", json!({"items": [0], "text": "y"}));
    lab.wait_for("ConfigMap", "small-0", json!({"data": {"a": "y"}}));
    let growth = host.memory("VmHWM") - before;
    assert!(growth < 200 << 10, "it grew by {growth} KiB");
}
