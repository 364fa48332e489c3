//! Two hosts, one lease.

use crate::harness::*;

const SLOW: &str = "operatorBox: {reconciler: {workers: 2}, onReconcile: {configMaps: [{sleep: 150ms}], serviceAccounts: [{}]}}";

fn contender(lab: &Lab, account: &str, proxy: Option<&Proxy>, lease: &str) -> Host {
    lab.host(&format!(
        "{} --leader-elect --lease-duration {lease}",
        lab.kubeconfig(account, proxy)
    ))
}

/// Asserts that both hosts wrote, and that the first one's last write ended before the second took the lease.
fn assert_no_overlap(lab: &Lab) {
    let writes = lab.writes();
    let last = writes
        .iter()
        .filter(|write| write.account == "first")
        .map(|write| &write.answered)
        .max()
        .expect("the first host wrote nothing");
    let next = writes
        .iter()
        .filter(|write| write.account == "second")
        .map(|write| &write.received)
        .min()
        .expect("the second host wrote nothing");
    let taken = lab
        .requests()
        .into_iter()
        .find(|request| {
            request.account == "second" && request.resource == "leases" && request.verb != "get"
        })
        .unwrap();
    assert!(
        *last < taken.received && taken.received < *next,
        "{last}, {}, {next}",
        taken.received
    );
}

#[test]
fn killing_the_leader_in_mid_work_hands_over_with_no_interleaved_writes() {
    let lab = Lab::new("failover");
    lab.define("Thing", json!({})).thing(SLOW);
    let mut first = contender(&lab, "first", None, "9s");
    first.wait_state("thing", "started");
    let second = contender(&lab, "second", None, "9s");
    (0..60).for_each(|n| drop(lab.put("Thing", &format!("t{n}"), json!({}))));
    second.wait_for(
        "/katalog/thing/health",
        json!({"isKonductor": false, "reason": "standing by", "resourceCount": 60}),
    );
    first.wait_state("thing", "healthy");
    first.kill();
    lab.all_ready("Thing", 60);
    assert_no_overlap(&lab);
    let lists = lab.requests().into_iter().filter(|request| {
        request.account == "second" && request.verb == "list" && request.resource == "things"
    });
    assert_eq!(lists.count(), 1, "the standby's cache was not warm");
}

#[test]
fn a_leader_that_is_told_to_stop_releases_the_lease() {
    let lab = Lab::new("release");
    lab.define("Thing", json!({})).thing(SLOW);
    let mut first = contender(&lab, "first", None, "1h");
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    first.stop();
    assert_eq!(
        lab.must("Lease", "konsort-release")["spec"]["holderIdentity"],
        Value::Null
    );
    let _second = contender(&lab, "second", None, "1h");
    lab.put("Thing", "b", json!({}));
    lab.ready("Thing", "b");
    assert_no_overlap(&lab);
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_before_its_lease_expires() {
    let lab = Lab::new("stalled");
    lab.define("Thing", json!({})).thing(SLOW);
    let proxy = Proxy::new(&lab);
    let first = contender(&lab, "first", Some(&proxy), "6s");
    lab.put("Thing", "early", json!({}));
    lab.ready("Thing", "early");
    let second = contender(&lab, "second", None, "6s");

    // One write is kept in the client's own retries, and all the others still get through.
    proxy.rule(|_, path| match path {
        _ if path.contains("/leases") => Fault::Hang,
        _ if path.contains("/configmaps/retried-config") => Fault::Status(503),
        _ => Fault::None,
    });
    lab.put("Thing", "retried", json!({}));
    (0..80).for_each(|n| drop(lab.put("Thing", &format!("t{n}"), json!({}))));
    second.wait_for("/katalog/thing/health", json!({"isKonductor": true}));
    assert_includes(
        &first.json("/katalog/thing"),
        json!({"state": "pending", "workersActive": 0}),
    );
    proxy.heal();
    lab.all_ready("Thing", 82);
    assert_no_overlap(&lab);
}
