//! Children in another namespace, which only the finalizer deletes, under races and caches that lag.

use std::net::TcpListener;

use crate::harness::*;

/// A lab whose Thing has one child, and the name of that.
fn behind_proxy(name: &str) -> (Lab, Proxy, String) {
    let lab = Lab::new(name);
    lab.define("Thing", json!({}))
        .thing("operatorBox: {onReconcile: {configMaps: [{name: $NAME, namespace: default}]}}");
    let proxy = Proxy::new(&lab);
    (lab, proxy, format!("default/{name}"))
}

/// Runs `meanwhile` after the API server has looked at the finalizers of the Thing `a`, and before it deletes it.
///
/// A webhook that never answers holds the deletion there, and is ignored once it hangs up.
fn during_deletion(lab: &Lab, meanwhile: impl FnOnce()) {
    let webhook = TcpListener::bind("127.0.0.1:0").unwrap();
    webhook.set_nonblocking(true).unwrap();
    let group = format!("{}.test", lab.name);
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": group},
        "webhooks": [{
            "name": format!("hold.{group}"),
            "clientConfig": {"url": format!("https://{}", webhook.local_addr().unwrap())},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": ["*"], "operations": ["DELETE"]}],
            "failurePolicy": "Ignore",
            "timeoutSeconds": 30,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }],
    });
    let url = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    assert_eq!(
        lab.cluster
            .send("POST", url, Some(("application/json", &configuration)))
            .0,
        201
    );
    std::thread::scope(|scope| {
        until("the webhook is in force", || {
            let trial = scope.spawn(|| {
                lab.cluster
                    .send("DELETE", &lab.url("Thing", "a?dryRun=All"), None)
            });
            let mut was_called = false;
            until("the trial has ended", || {
                was_called |= webhook.accept().is_ok();
                trial.is_finished()
            });
            was_called
        });
        scope.spawn(|| lab.delete("Thing", "a"));
        let call = eventually("the deletion is held", || webhook.accept().ok());
        meanwhile();
        drop((call, webhook));
    });
}

#[test]
fn it_goes_even_if_the_finalizer_came_too_late_for_the_server_and_the_crd_goes_next() {
    let (lab, proxy, child) = behind_proxy("late");
    let host = lab.start_behind(&proxy, "").ready();
    let refuse = |refused: &'static str| {
        proxy.rule(
            move |method, path| match method == refused && path.contains("/things/") {
                true => Fault::Status(500),
                false => Fault::None,
            },
        );
    };
    refuse("PATCH");
    lab.put("Thing", "a", json!({}));
    during_deletion(&lab, || {
        proxy.heal();
        lab.put("Thing", "a", json!({"tries": "now"}));
        lab.ready("Thing", "a");
        refuse("GET");
    });
    host.wait_for("/katalog/thing", json!({"resourceCount": 0}));
    lab.undefine("Thing");
    host.wait_state("thing", "degraded");
    lab.must("ConfigMap", &child);
    proxy.heal();
    lab.wait_gone("ConfigMap", &child);
    until("the host says why", || {
        host.log()
            .contains("it was deleted as its finalizer was added")
    });
}

#[test]
fn it_goes_even_if_the_host_never_heard_that_it_was_made() {
    let (lab, proxy, child) = behind_proxy("unheard");
    proxy.rule(|method, path| match method {
        "GET" if path.contains("/configmaps") && path.contains("watch=true") => Fault::Hang,
        "PATCH" if path.contains("/default/configmaps") => Fault::LostAnswer,
        _ => Fault::None,
    });
    let _host = lab.start_behind(&proxy, "").ready();
    lab.put("Thing", "a", json!({}));
    lab.failing("Thing", "a", "the API server answered 500");
    lab.must("ConfigMap", &child);
    lab.delete("Thing", "a");
    lab.wait_gone("Thing", "a");
    assert_eq!(lab.get("ConfigMap", &child), None);
}

#[test]
fn it_is_not_made_again_for_a_cr_that_exists_only_in_the_cache() {
    let (lab, proxy, child) = behind_proxy("ghost");
    proxy.rule(|_, path| {
        if path.contains("/things") && path.contains("watch=true") {
            Fault::Hang
        } else {
            Fault::None
        }
    });
    lab.put("Thing", "a", json!({}));
    let host = lab.start_behind(&proxy, "");
    lab.ready("Thing", "a");
    // As another leader would have left it.
    lab.patch("Thing", "a", json!({"metadata": {"finalizers": null}}));
    lab.delete("Thing", "a");
    lab.delete("ConfigMap", &child);
    until("the host has found out", || {
        host.log().contains("Thing ghost/a has just been deleted")
    });
    assert_eq!(lab.get("ConfigMap", &child), None);
}

#[test]
fn it_stays_for_an_orphaning_deletion_that_the_garbage_collector_finishes_first() {
    let (lab, proxy, child) = behind_proxy("outrun");
    let _host = lab.start_behind(&proxy, "").ready();
    lab.put("Thing", "a", json!({}));
    let held = lab.ready("Thing", "a")["metadata"]["finalizers"].take();
    proxy.rule(
        |method, path| match method == "PATCH" && path.contains("/things/a?") {
            true => Fault::Status(500),
            false => Fault::None,
        },
    );
    let options = json!({"propagationPolicy": "Orphan"});
    lab.cluster.send(
        "DELETE",
        &lab.url("Thing", "a"),
        Some(("application/json", &options)),
    );
    lab.wait_for("Thing", "a", json!({"metadata": {"finalizers": held}}));
    proxy.heal();
    lab.wait_gone("Thing", "a");
    lab.must("ConfigMap", &child);
}

#[test]
fn it_stays_if_its_cr_only_leaves_the_selector() {
    let (lab, host) = Lab::running(
        "unselected",
        "labelSelector: {shard: one}\noperatorBox: {onReconcile: {configMaps: [{name: $NAME, namespace: default}]}}",
    );
    let move_to = |shard| {
        lab.patch(
            "Thing",
            "a",
            json!({"metadata": {"labels": {"shard": shard}}}),
        )
    };
    lab.put("Thing", "a", json!({}));
    move_to("one");
    lab.ready("Thing", "a");
    let child = lab.must("ConfigMap", "default/unselected");
    move_to("two");
    until("the host has looked into it", || {
        host.log().contains("it still exists, so its children stay")
    });
    assert_eq!(lab.must("ConfigMap", "default/unselected"), child);
}
