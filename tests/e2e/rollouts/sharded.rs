//! The leader judges CRs that other replicas have.

use super::*;

const STEPS: &str = "steps: [1, 3], bake: 1s, first: {matchLabels: {first: 'yes'}}";

/// Six working CRs, two on each of three replicas. Gives the one that goes first, which the last replica has.
fn sharded(name: &str) -> (Lab, Vec<Host>, String) {
    let lab = Lab::new(name);
    lab.define("Thing", json!({})).thing(&entry("v1", ""));
    let hosts = lab.replicas();
    let on_each = hosts
        .iter()
        .flat_map(|host| lab.names_on(host, "Thing").take(2));
    let names = Vec::from_iter(on_each);
    for name in &names {
        lab.put("Thing", name, json!({}));
        lab.mark_ready("Deployment", name);
    }
    lab.patch(
        "Thing",
        &names[5],
        json!({"metadata": {"labels": {"first": "yes"}}}),
    );
    lab.all_working("Thing", 6);
    let first = names[5].clone();
    (lab, hosts, first)
}

#[test]
fn a_good_revision_spreads_in_steps_though_a_replica_and_then_the_leader_die() {
    let (lab, mut hosts, first) = sharded("sharded-good");
    lab.thing(&entry("v2", STEPS));
    assert_eq!(lab.wait_on_image("v2", 1), [first]);
    hosts.remove(2).kill();
    lab.bring_up("v2", 1);
    lab.wait_on_image("v2", 3);
    hosts.remove(0).kill();
    lab.bring_up("v2", 3);
    lab.bring_up("v2", 6);
    lab.await_rollout().ok();

    for deployment in lab.list("Deployment") {
        assert_eq!(deployment["metadata"]["generation"], 2);
    }
    lab.assert_terms_kept(6);
}

#[test]
fn a_cr_that_breaks_on_another_replica_stops_the_rollout_and_goes_back() {
    let (lab, _hosts, first) = sharded("sharded-broken");
    lab.thing(&entry("v2", STEPS));
    lab.wait_on_image("v2", 1);
    let stuck =
        json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    let status = json!({"status": {"observedGeneration": 2, "conditions": [stuck]}});
    lab.patch_part("Deployment", &first, "status", status);

    let ran = lab.await_rollout();
    assert_eq!(ran.code, Some(1));
    assert_has(
        &(ran.stdout + &ran.stderr),
        &format!("failed on Thing sharded-broken/{first}"),
    );
    lab.wait_on_image("v1", 6);
    lab.event("RevisionRolledBack");
    assert_eq!(lab.touched(), 1);

    // What was reported of the last try does not count against the next.
    lab.patch_part(
        "Deployment",
        &first,
        "status",
        json!({"status": {"conditions": null}}),
    );
    lab.bring_up("v1", 6);
    lab.all_working("Thing", 6);
    lab.rollout("resume").ok();
    lab.bring_up("v2", 1);
    lab.wait_for_step(2);
}

#[test]
fn the_shadow_run_counts_the_children_of_every_shard() {
    let (lab, hosts, _) = sharded("sharded-shadow");
    lab.thing(
        "operatorBox: {reconciler: {rollout: {maxDeletes: 5}}, onReconcile: {configMaps: [{}]}}",
    );
    for host in &hosts {
        host.refusal("it would delete 6 of 6 children");
    }
    assert_eq!(lab.on_image("v1").len(), 6);
}

#[test]
fn a_rollout_waits_for_a_replica_whose_files_are_late() {
    let (lab, mut hosts, _) = sharded("sharded-late");
    hosts.remove(2).stop();
    let late = Folder::new("late");
    let copy = || {
        late.write_bytes(
            "katalog.yaml",
            &std::fs::read(lab.path("katalog.yaml")).unwrap(),
        )
    };
    copy();
    let kubeconfig = lab.path("c.kubeconfig");
    let flags = format!(
        "--kubeconfig {} --shards 6 --lease-duration 6s",
        kubeconfig.display()
    );
    hosts.push(Host::start(konsort(), &late, &flags));
    wait_until_shared(&hosts, 6);

    lab.thing(&entry("v2", "steps: [6], bake: 1s"));
    until("the others have moved theirs", || {
        hosts[2]
            .log()
            .contains("a rollout waits until this replica's files")
            && !lab.on_image("v2").is_empty()
    });
    let shards = hosts[2].shards();
    let is_late = |name: &String| shards.contains(&lab.shard_of("Thing", name, 6));
    assert!(!lab.on_image("v2").iter().any(is_late));

    copy();
    lab.bring_up("v2", 6);
    lab.await_rollout().ok();

    // What is accepted without steps, it takes from the cluster.
    lab.thing(&entry("v3", ""));
    lab.wait_on_image("v3", 6);
}
