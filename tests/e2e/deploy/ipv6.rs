//! A port alone means both families of addresses.

use std::net::{TcpListener, TcpStream};

use super::*;

#[test]
fn every_listener_on_a_bare_port_answers_in_ipv6_and_in_ipv4() {
    let lab = Lab::new("dual-stack");
    lab.define("Thing", json!({}))
        .thing("validation: {rules: [{field: spec.size, max: 5, message: too large}]}");
    let [routes, probes, webhooks] = [(); 3].map(|()| free_port());
    let flags = format!(
        "run --log-format json {} --listen :{routes} --probe-listen :{probes} \
         --webhook-listen :{webhooks} --webhook-host ::1",
        lab.kubeconfig("konsort", None)
    );
    let mut command = konsort();
    command.args(flags.split_whitespace());
    let mut host = Host::spawn(command, &lab);

    for address in ["[::1]", "127.0.0.1"] {
        for port in [routes, probes] {
            host.address = format!("{address}:{port}");
            host.wait_for("/ready", json!({"ready": true}));
        }
    }

    TcpStream::connect(("127.0.0.1", webhooks)).unwrap();
    let url = lab.url("Thing", "") + "?dryRun=All";
    let large = lab.resource("Thing", "a", json!({"size": 6}));
    until("the API server calls the webhook in IPv6", || {
        let body = Some(("application/json", &large));
        let (_, answer) = lab.cluster.send("POST", &url, body);
        answer["message"].text().contains("too large")
    });
}

#[test]
fn a_port_that_is_taken_in_one_family_is_refused() {
    let folder = Folder::with("");
    for address in ["[::1]:0", "127.0.0.1:0"] {
        let other = TcpListener::bind(address).unwrap();
        let port = other.local_addr().unwrap().port();
        folder
            .konsort(&format!("run --probe-listen :{port}"))
            .fails_with(&format!("cannot listen on :{port}"));
    }
}
