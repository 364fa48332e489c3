//! A System and its ResourceInstances fall into different shards.

use super::*;

#[test]
fn a_system_is_deployed_and_removed_by_three_replicas() {
    let lab = Lab::on(Cluster::start(), "platform");
    lab.install_generated("--systems");
    let hosts = ["a", "b", "c"].map(|account| {
        let connection = lab.kubeconfig(account, None);
        lab.host(&format!(
            "{connection} --systems --shards 6 --lease-duration 6s"
        ))
    });
    wait_until_shared(&hosts, 6);

    let names = ["one", "two", "three", "four", "five", "six"];
    let resources = Value::from_iter(names.map(|name| (name, json!({"type": "cache"}))));
    let body =
        json!({"components": {"api": {"image": "api", "uses": names}}, "resources": resources});
    lab.put("System", "shop", spec(&body.to_string()));
    for name in names {
        lab.mark_ready("StatefulSet", &format!("shop-dev/shop-{name}"));
    }
    lab.mark_ready("Deployment", "shop-dev/api");
    lab.all_working("System", 1);

    let writes = lab.writes();
    for account in ["a", "b", "c"] {
        assert!(
            writes.iter().any(|write| write.account == account),
            "{account}"
        );
    }
    lab.delete("System", "shop");
    lab.wait_gone("System", "shop");
    lab.wait_gone("StatefulSet", "shop-dev/shop-one");
}
