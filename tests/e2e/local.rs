//! `konsort run --local`, and starts that cannot work.

use std::{fs, path::PathBuf, process::Command};

use crate::harness::*;

/// The processes that run in this folder.
fn processes_in(folder: &std::path::Path) -> Vec<String> {
    let all = fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .map(|entry| entry.path());
    let inside = all.filter(|process| {
        fs::read_link(process.join("cwd"))
            .is_ok_and(|cwd| cwd.to_string_lossy().starts_with(folder.to_str().unwrap()))
    });
    inside
        .filter_map(|process| Some(fs::read_to_string(process.join("comm")).ok()?.trim().into()))
        .collect()
}

#[test]
fn a_local_run_installs_its_samples_and_leaves_nothing_behind_however_it_ends() {
    let folder = Folder::new("starter");
    folder.konsort("init").ok();
    for is_killed in [true, false] {
        let mut host = Host::start(konsort(), &folder, "--local");
        host.wait_state("website", "healthy");
        let kubeconfig = PathBuf::from(
            host.output()
                .lines()
                .last()
                .unwrap()
                .strip_prefix("export KUBECONFIG=")
                .unwrap()
                .trim_matches('\''),
        );
        let kubectl = |words: &str| {
            run(Command::new(konsort_local::program("kubectl").unwrap())
                .env("KUBECONFIG", &kubeconfig)
                .args(words.split(' '))
                .arg("--cache-dir")
                .arg(folder.path("cache")))
        };
        kubectl("get deployment/hello service/hello").ok();
        if !is_killed {
            folder.edit(
                "katalog.yaml",
                "env: map",
                "colour: string\n          env: map",
            );
            until("the CRD has the new field", || {
                kubectl("get crd -o json").ok().contains("colour")
            });
        }
        let home = kubeconfig.parent().unwrap();
        for program in ["etcd", "kube-apiserver", "kube-controller"] {
            assert!(
                processes_in(home)
                    .iter()
                    .any(|name| name.starts_with(program)),
                "{program}"
            );
        }
        if is_killed {
            host.kill()
        } else {
            host.stop()
        }
        assert!(!host.log().contains("a watch failed"));
        until("the control plane has gone", || {
            processes_in(home).is_empty() && !home.exists()
        });
    }
}

#[test]
fn with_no_control_plane_and_no_installer_it_says_what_to_install() {
    let folder = Folder::with("");
    let mut command = konsort();
    command
        .env_clear()
        .env("PATH", folder.path(""))
        .env("KONSORT_CACHE", folder.path("cache"))
        .current_dir(folder.path(""));
    let message = run(command.args(["run", "--local"]))
        .fails_with("etcd, kube-apiserver and kube-controller-manager not found");
    assert_has(&message, "KUBEBUILDER_ASSETS");
    assert_has(&message, "micromamba");
}

#[test]
fn a_broken_katalog_or_an_unreachable_cluster_gives_one_clear_message() {
    let folder = Folder::with("");
    let is_one_error =
        |message: String| assert_eq!(message.matches("error:").count(), 1, "{message}");
    is_one_error(
        folder
            .konsort("run")
            .fails_with("there is no cluster to use"),
    );

    // Bound but not listening, so that the port refuses connections and stays ours.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let server = format!("http://{}", socket.local_addr().unwrap());
    let config = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
    });
    folder.write("config", &config.to_string());
    let message = folder
        .konsort("run --kubeconfig config")
        .fails_with(&format!(
            "cannot reach the API server at {server}: Connection refused"
        ));
    assert_eq!(message.lines().count(), 1);

    folder.thing("workres: 2");
    for command in ["run --kubeconfig config", "run --local"] {
        is_one_error(
            folder
                .konsort(command)
                .fails_with("did you mean `workers`?"),
        );
    }
    let lab = Lab::new("broken");
    lab.thing("workres: 2");
    is_one_error(
        lab.konsort(&format!("run {}", lab.kubeconfig("konsort", None)))
            .fails_with("did you mean `workers`?"),
    );
    assert_eq!(lab.writes().len(), 0);
}
