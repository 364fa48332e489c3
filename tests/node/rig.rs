//! The node's programs, and the scripts in `rig` that run them.

use std::{
    env::{self, consts::ARCH},
    ffi::OsString,
    path::PathBuf,
    process::{Command, ExitCode},
};

use konsort_tools::Toolset;

use crate::harness::*;

pub fn nats_client() -> PathBuf {
    go_program("nats", "github.com/nats-io/natscli@v0.5.0", "./nats")
}

const CONDA: Toolset = Toolset {
    name: "test-node",
    packages: &[
        "kubernetes-server=1.34",
        "kubernetes-node=1.34",
        "kubernetes-client=1.34",
        "etcd",
        "coredns",
        "curl",
        "openssl",
    ],
    what: "the programs of the tests' node",
    by_hand: "skip these tests",
};
const DEBIAN: &[&str] = &[
    "busybox",
    "containerd",
    "containernetworking-plugins",
    "iproute2",
    "nftables",
    "runc",
];

/// Building one may need the network, and would slow the tests that run meanwhile.
const PLUGINS: [&str; 2] = ["examples/shop/plugin", "tests/plugins/workload"];

/// The prefix of the node's packages from conda-forge.
pub fn conda_prefix() -> PathBuf {
    CONDA.install().unwrap().parent().unwrap().into()
}

/// The root below which the node's packages from Debian are unpacked.
pub fn debian_prefix() -> PathBuf {
    debian_root("test-node-debian", DEBIAN)
}

/// A program of the node's packages from Debian.
pub fn debian_program(name: &str) -> PathBuf {
    let root = debian_prefix();
    ["usr/bin", "usr/sbin", "bin"]
        .into_iter()
        .map(|folder| root.join(folder).join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("there is no {name} below {}", root.display()))
}

/// The library path that those programs need.
pub fn debian_libraries() -> OsString {
    let root = debian_prefix();
    let folders = ["usr/lib", "lib"].map(|lib| root.join(lib).join(format!("{ARCH}-linux-gnu")));
    env::join_paths(folders).unwrap()
}

pub fn script(name: &str) -> Command {
    Command::new(project("tests/node/rig").join(name))
}

/// Why this machine cannot have a node, if it cannot.
pub fn obstacle() -> Option<String> {
    let checked = run(script("with-node").arg("check"));
    (checked.code != Some(0)).then(|| checked.stderr.trim().replace('\n', "; "))
}

/// Runs this program again with the same arguments, beside a node that ends with it.
pub fn run_again_beside_a_node() -> ExitCode {
    // There is no route out of the node, so all that the tests use is fetched first.
    conda("helm");
    nats_server();
    nats_client();
    konsort_local::program("kubectl").unwrap();
    for folder in PLUGINS {
        plugin(folder);
    }

    // The node's root is another user of this machine.
    let prefixes = [conda_prefix(), debian_prefix()];
    run(Command::new("chmod").args(["-R", "a+rX"]).args(&prefixes)).ok();

    let status = script("with-node")
        .arg("start")
        .args(prefixes)
        .arg(env::current_exe().unwrap())
        .args(env::args_os().skip(1))
        .status()
        .unwrap();
    if status.success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}
