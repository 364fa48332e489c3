//! What the program does with no cluster. With one, it is tested beside the `konsort` binary.

use std::process::Command;

#[test]
fn with_no_cluster_it_says_so_and_fails() {
    let mut program = Command::new(env!("CARGO_BIN_EXE_native-operator"));
    program
        .env("KUBECONFIG", "/nonexistent")
        .env_remove("KUBERNETES_SERVICE_HOST");
    let output = program.output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot find a cluster"));
}
