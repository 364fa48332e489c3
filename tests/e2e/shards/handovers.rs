//! No CR is written by two replicas at once, and a handover rewrites nothing.

use super::*;

#[test]
fn replicas_come_and_go_in_mid_work_and_each_write_is_by_its_shards_holder() {
    let lab = Lab::with_things("shards-scaling");
    let mut hosts = vec![lab.replica("a", 6)];
    lab.all_ready("Thing", THINGS);

    hosts.extend([lab.replica("b", 6), lab.replica("c", 6)]);
    lab.edit_until("each has two shards", || {
        hosts.iter().all(|host| host.shards().len() == 2)
    });
    hosts.remove(0).kill();
    lab.edit_until("the dead leader's shards are taken", || {
        hosts.iter().all(|host| host.shards().len() == 3)
    });
    hosts.remove(0).stop();
    lab.edit_until("the last has them all", || hosts[0].shards().len() == 6);

    assert!(lab.assert_terms_kept(6) > 4 * THINGS);
    let writes = lab.writes();
    for account in ["a", "b", "c"] {
        assert!(writes.iter().any(|write| write.account == account));
    }
    until("only the last one's own Lease is left", || {
        let leases = lab.list("Lease").into_iter();
        leases
            .filter(|lease| lease.name().contains(".replica-"))
            .count()
            == 1
    });
}

#[test]
fn a_takeover_rewrites_nothing_and_then_repairs_what_it_has_taken() {
    let lab = Lab::with_things("shards-takeover");
    let mut hosts = lab.replicas();
    lab.all_ready("Thing", THINGS);
    lab.wait_for_resyncs(&hosts);
    let moved = lab.names_on(&hosts[2], "Thing").next().unwrap();
    let before = lab.writes().len();

    hosts.remove(2).kill();
    wait_until_shared(&hosts, 6);
    lab.wait_for_resyncs(&hosts);
    assert_eq!(lab.writes().len(), before);

    let child = format!("{moved}-a");
    lab.delete("ConfigMap", &child);
    lab.wait("ConfigMap", &child, |_| true);
    // A child with another shard's label is out of its holder's sight.
    let slot = lab.must("ConfigMap", &child)["metadata"]["labels"].take();
    let other = lab.names_on(&hosts[0], "Thing").next().unwrap();
    let wrong = if hosts[0]
        .shards()
        .contains(&lab.shard_of("Thing", &moved, 6))
    {
        lab.names_on(&hosts[1], "Thing").next().unwrap()
    } else {
        other
    };
    let wrong = lab.must("Deployment", &wrong)["metadata"]["labels"]["konsort.dev/slot"].take();
    let labels = json!({"metadata": {"labels": {"konsort.dev/slot": wrong}}});
    lab.patch("ConfigMap", &child, labels);
    lab.wait_for("ConfigMap", &child, json!({"metadata": {"labels": slot}}));
}

#[test]
fn a_replica_that_stalls_writes_nothing_once_its_shards_are_anothers() {
    let lab = Lab::with_things("shards-stalls");
    let proxy = Proxy::new(&lab);
    let connection = lab.kubeconfig("a", Some(&proxy));
    let first = lab.host(&format!("{connection} --shards 6 --lease-duration 6s"));
    let second = lab.replica("b", 6);
    wait_until_shared([&first, &second], 6);

    // Its children's writes are kept in the client's own retries, and all others still get through.
    proxy.rule(|_, path| match path {
        _ if path.contains("/leases") => Fault::Hang,
        _ if path.contains("-b?") => Fault::Status(503),
        _ => Fault::None,
    });
    lab.edit_until("the second has every shard", || second.shards().len() == 6);
    proxy.heal();
    wait_until_shared([&first, &second], 6);

    signal(second.id(), "STOP");
    lab.edit_until("the first has every shard", || first.shards().len() == 6);
    signal(second.id(), "CONT");
    lab.edit_until("they share again", || first.shards().len() == 3);
    assert!(lab.assert_terms_kept(6) > 4 * THINGS);
}

#[test]
fn an_entry_whose_list_fails_does_not_hold_up_a_takeover() {
    let lab = Lab::with_things("shards-failing");
    lab.define("Other", json!({}))
        .katalog(&[("thing", ENTRY), ("other", "operatorBox: {}")]);
    let mut first = lab.replica("a", 2);
    let proxy = Proxy::new(&lab);
    let connection = lab.kubeconfig("b", Some(&proxy));
    let second = lab.host(&format!("{connection} --shards 2 --lease-duration 6s"));
    wait_until_shared([&first, &second], 2);

    proxy.rule(|_, path| match path {
        _ if path.contains("/others?") => Fault::Status(500),
        _ => Fault::None,
    });
    first.stop();
    lab.put_all(json!({"parts": ["c"], "round": 1}));
    lab.all_ready("Thing", THINGS);
    second.wait_state("other", "degraded");
}

#[test]
fn shards_are_turned_on_changed_and_turned_off_with_no_overlap_and_no_rewrite() {
    let lab = Lab::with_things("shards-counts");
    let whole = |account| {
        let connection = lab.kubeconfig(account, None);
        lab.host(&format!("{connection} --leader-elect --lease-duration 6s"))
    };
    let has_written = |layout| {
        let writes = lab.writes();
        writes.iter().any(|write| write.account.starts_with(layout))
    };
    let mut before = whole("before");
    lab.all_ready("Thing", THINGS);
    before.resyncs(2);
    let settled = lab.writes().len();

    let mut three = vec![lab.replica("three-a", 3)];
    let waiting = three[0].json("/health")["degradedReason"].take();
    assert_has(waiting.text(), "until the leader has the same --shards");
    before.stop();
    three[0].wait_for("/katalog", json!({"isKonductor": true}));
    three.push(lab.replica("three-b", 3));
    wait_until_shared(&three, 3);
    lab.wait_for_resyncs(&three);
    assert_eq!(lab.writes().len(), settled);

    // Children from before the shards have no label, and are pruned all the same.
    lab.put_all(json!({"parts": ["a"], "round": 0}));
    (0..THINGS).for_each(|n| lab.wait_gone("ConfigMap", &format!("thing-{n}-b")));

    // The other replica is held back from the election, and then runs on beside the new ones.
    let four = [lab.replica("four-a", 4), lab.replica("four-b", 4)];
    signal(three[1].id(), "STOP");
    three[0].stop();
    until("the count is changing", || {
        let lease = lab.must("Lease", "konsort-shards-counts");
        !lease
            .annotation("konsort.dev/shards")
            .unwrap()
            .starts_with('3')
    });
    signal(three[1].id(), "CONT");
    lab.edit_until("the new count is at work", || has_written("four"));
    drop(three);
    wait_until_shared(&four, 4);

    let after = whole("after");
    drop(four);
    lab.edit_until("one leader is at work", || has_written("after"));
    after.wait_for("/katalog", json!({"shards": null, "healthy": true}));

    let mut writes = lab.writes();
    writes.sort_by(|a, b| a.received.cmp(&b.received));
    let mut layouts = Vec::from_iter(
        writes
            .iter()
            .flat_map(|write| write.account.split('-').next()),
    );
    layouts.dedup();
    assert_eq!(layouts, ["before", "three", "four", "after"]);
    for deployment in lab.list("Deployment") {
        assert_eq!(
            deployment["spec"]["template"]["metadata"]["labels"].get("konsort.dev/slot"),
            None
        );
        assert_eq!(deployment["metadata"]["generation"], 1);
    }
}

#[test]
fn a_leader_with_another_count_waits_out_a_replica_that_cannot_hear_of_it() {
    let lab = Lab::with_things("shards-deaf");
    let mut leader = lab.replica("old-a", 2);
    leader.wait_for("/katalog", json!({"isKonductor": true}));
    let proxy = Proxy::new(&lab);
    let connection = lab.kubeconfig("old-b", Some(&proxy));
    let deaf = lab.host(&format!("{connection} --shards 2 --lease-duration 6s"));
    wait_until_shared([&leader, &deaf], 2);
    let connection = lab.kubeconfig("new", None);
    let new = lab.host(&format!("{connection} --leader-elect --lease-duration 6s"));

    proxy.rule(|_, path| match path {
        _ if path.contains("/leases/") && !path.contains("deaf.") => Fault::Hang,
        _ => Fault::None,
    });
    leader.stop();
    lab.edit_until("the new leader works", || {
        new.reconciles("thing") > 2 * THINGS as u64
    });

    let writes = lab.writes();
    let times = |layout| {
        let own = writes
            .iter()
            .filter(move |write| write.account.starts_with(layout));
        own.map(|write| &write.received)
    };
    assert!(times("old").max().unwrap() < times("new").min().unwrap());
}
