//! The way to the API server, on a machine that has a proxy.

use std::process::Command;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{
    listeners::{REMOTE, Tunnel},
    *,
};

fn thing_lab(name: &str) -> Lab {
    let lab = Lab::new(name);
    lab.define("Thing", json!({}))
        .thing("operatorBox: {onReconcile: {configMaps: [{}]}}");
    lab
}

/// Leaves a command with this proxy alone, whatever the machine has.
fn behind(mut command: Command, proxy: &str) -> Command {
    for name in ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }

    command.env("HTTPS_PROXY", proxy);
    command
}

impl Lab {
    /// Writes `konsort.kubeconfig` with the API server at this host, and gives that server's address.
    fn kubeconfig_at(&self, host: &str, proxy_url: Option<String>) -> String {
        self.kubeconfig("konsort", None);
        let text = std::fs::read_to_string(self.path("konsort.kubeconfig")).unwrap();
        let mut config: Value = text.parse().unwrap();

        let url = self.cluster.url.replace("127.0.0.1", host);
        let changes =
            json!({"server": url, "tls-server-name": "localhost", "proxy-url": proxy_url});
        konsort_domain::merge_patch(&mut config["clusters"][0]["cluster"], &changes);
        self.write_bytes("konsort.kubeconfig", config.to_string().as_bytes());

        url.replace("https://", "")
    }

    fn diff_behind(&self, proxy: &str, no_proxy: &str) -> Ran {
        run(behind(konsort(), proxy)
            .current_dir(self.path(""))
            .env("NO_PROXY", no_proxy)
            .args(["diff", "--kubeconfig", "konsort.kubeconfig"]))
    }
}

#[test]
fn a_host_leads_and_reconciles_through_a_proxy_that_wants_a_password() {
    let lab = thing_lab("proxied");
    let server = lab.kubeconfig_at(REMOTE, None);
    let tunnel = Tunnel::start();
    let command = behind(konsort(), &format!("http://user:s3cret@{}", tunnel.address));
    let flags = "--kubeconfig konsort.kubeconfig --leader-elect";
    let host = Host::start(command, &lab, flags).ready();

    lab.put("Thing", "a", json!({}));
    lab.wait("ConfigMap", "a-config", |_| true);

    let requests = tunnel.take_requests();
    assert_has(&requests, &format!("CONNECT {server} "));
    assert_has(&requests, &BASE64_STANDARD.encode("user:s3cret"));
    assert!(!host.log().contains("s3cret"));
}

#[test]
fn a_proxy_may_have_no_scheme_or_speak_socks() {
    let lab = thing_lab("proxy-forms");
    let server = lab.kubeconfig_at(REMOTE, None);
    let tunnel = Tunnel::start();

    for (scheme, verb) in [("", "CONNECT"), ("socks5://", "SOCKS")] {
        lab.diff_behind(&format!("{scheme}{}", tunnel.address), "")
            .ok();
        assert_has(&tunnel.take_requests(), &format!("{verb} {server}"));
    }
}

#[test]
fn loopback_and_no_proxy_are_reached_directly_unless_the_kubeconfig_names_a_proxy() {
    let lab = thing_lab("unproxied");
    let tunnel = Tunnel::start();

    lab.kubeconfig_at(REMOTE, None);
    lab.diff_behind(&tunnel.url(), &format!(".example.com,{REMOTE}/32"))
        .ok();
    lab.kubeconfig_at("127.0.0.1", None);
    lab.diff_behind(&tunnel.url(), "").ok();

    let own = Tunnel::start();
    let server = lab.kubeconfig_at("127.0.0.1", Some(own.url()));
    lab.diff_behind(&tunnel.url(), "").ok();
    assert_has(&own.take_requests(), &format!("CONNECT {server} "));
    assert_eq!(tunnel.take_requests(), "");
}

#[test]
fn a_proxy_that_cannot_be_used_is_named_without_its_password() {
    let lab = thing_lab("proxy-down");
    lab.kubeconfig_at(REMOTE, None);
    let broken = serve(axum::Router::new());
    let proxy = format!("http://user:s3cret@{broken}");

    let message = lab
        .diff_behind(&proxy, "")
        .fails_with(&format!("through the proxy {broken}"));
    assert!(!message.contains("s3cret"));

    lab.diff_behind(&proxy, ",example.com")
        .fails_with("failed to parse NO_PROXY");
}

#[test]
fn a_local_run_needs_nothing_from_the_machines_proxy() {
    let folder = Folder::new("starter");
    folder.konsort("init").ok();
    // Installed now, so that no download meets the proxy.
    konsort_local::program("etcd").unwrap();

    let tunnel = Tunnel::start();
    let host = Host::start(behind(konsort(), &tunnel.url()), &folder, "--local");
    host.wait_state("website", "healthy");
    assert_eq!(tunnel.take_requests(), "");
}

#[test]
fn a_rust_program_follows_the_same_proxy_rules() {
    let lab = Lab::on(Cluster::without_controllers(), "proxied-native");
    lab.example("native");
    lab.install(&lab.path("crds.yaml"));
    let tunnel = Tunnel::start();

    for (address, is_proxied) in [("127.0.0.1", false), (REMOTE, true)] {
        lab.kubeconfig_at(address, None);
        let program = Command::new(build_folder().join("native-operator"));
        let mut program = behind(program, &tunnel.url());
        program
            .env("KUBECONFIG", lab.path("konsort.kubeconfig"))
            .env("LISTEN", "127.0.0.1:0");

        let _host = Host::spawn(program, &lab).ready();
        assert_eq!(tunnel.take_requests().contains("CONNECT"), is_proxied);
    }
}
