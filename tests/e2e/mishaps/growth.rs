//! Rules that look at other CRs read an index, and requeue only the CRs that a change bears on.

use super::*;

const UNIQUE: &str = "resync: 0s\nvalidation: {rules: [{field: spec.host, operator: unique, message: the host is taken}]}";

fn lists_of(lab: &Lab, resource: &str) -> usize {
    let is_list = |request: &&Request| request.verb == "list" && request.resource == resource;
    lab.requests().iter().filter(is_list).count()
}

#[test]
fn unique_lists_nothing_for_a_reconcile_and_requeues_only_the_crs_that_share_a_value() {
    let (lab, host) = Lab::running("unique-index", UNIQUE);
    lab.put("Thing", "a", json!({"host": "shop"}));
    lab.ready("Thing", "a");
    let lists = lists_of(&lab, "things");

    for n in 0..20 {
        lab.put("Thing", &format!("n{n}"), json!({"host": n}));
    }
    lab.all_ready("Thing", 21);
    lab.put("Thing", "z", json!({"host": "shop"}));
    lab.failing("Thing", "z", "the host is taken");

    let reconciles = host.reconciles("thing");
    lab.put("Thing", "a", json!({"host": "moved"}));
    lab.all_ready("Thing", 22);
    assert!(host.reconciles("thing") - reconciles < 10);

    lab.put("Thing", "z", json!({"host": "moved"}));
    lab.failing("Thing", "z", "the host is taken");
    lab.delete("Thing", "a");
    lab.ready("Thing", "z");
    assert_eq!(lists_of(&lab, "things"), lists);
}

#[test]
fn cross_by_labels_lists_nothing_for_a_selector_and_follows_what_it_finds() {
    let thing = "
        resync: 0s
        operatorBox:
          cross: [{crd: other, selector: {matchLabels: {app: shop, for: '{{ .metadata.name }}'}}}]
          status: {fields: [{path: seen, value: '{{ .cross.other.name }}={{ .cross.other.spec.size }}'}]}";
    let lab = Lab::new("cross-index");
    lab.define("Thing", json!({})).define("Other", json!({}));
    lab.katalog(&[("thing", thing), ("other", "")]);
    let _host = lab.host("");
    let label = |name: &str, thing: &str| {
        let labels = json!({"app": "shop", "for": thing});
        lab.patch("Other", name, json!({"metadata": {"labels": labels}}));
    };
    let sees =
        |thing: &str, seen: &str| lab.wait_for("Thing", thing, json!({"status": {"seen": seen}}));
    lab.put("Thing", "a", json!({}));
    sees("a", "=");
    let lists = lists_of(&lab, "others");

    for name in ["b", "c", "d"] {
        lab.put("Thing", name, json!({}));
        lab.put("Other", name, json!({"size": 1}));
        label(name, name);
        sees(name, &format!("{name}=1"));
    }
    lab.put("Other", "b", json!({"size": 2}));
    sees("b", "b=2");
    label("b", "c");
    sees("b", "=");
    sees("c", "b=2");
    lab.delete("Other", "b");
    sees("c", "c=1");
    assert_eq!(lists_of(&lab, "others"), lists);
}

#[test]
fn a_long_shadow_run_after_a_restart_does_not_hold_up_the_accepted_revision() {
    let (lab, mut host) = Lab::running(
        "long-shadow",
        &reconciling("configMaps: [{name: '{{ .metadata.name }}'}]"),
    );
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    lab.wait("ConfigMap", "konsort-long-shadow-revision", |_| true);
    host.stop();

    lab.thing(&reconciling(
        "configMaps: [{name: '{{ .metadata.name }}'}, {name: slow}]",
    ));
    let proxy = Proxy::new(&lab);
    proxy.rule(|_, path| {
        if path.contains("/configmaps/slow") {
            Fault::Hang
        } else {
            Fault::None
        }
    });
    let _host = lab.start_behind(&proxy, "");
    lab.put("Thing", "b", json!({}));
    lab.ready("Thing", "b");
    assert_eq!(lab.get("ConfigMap", "slow"), None);
}
