//! Having a test here also makes `cargo test --workspace` build the binary that the other tests run.

use std::process::Command;

#[test]
fn every_command_has_an_example_in_its_help() {
    let commands = [
        "",
        "run",
        "validate",
        "render",
        "simulate",
        "e2e",
        "diff",
        "init",
        "generate crds",
        "generate rbac",
        "generate bundle",
        "generate values",
        "system render",
        "completions",
        "generate schema",
        "plugin new",
        "plugin build",
        "plugin inspect",
        "plugin push",
        "plugin pull",
    ];
    for command in commands {
        let output = Command::new(env!("CARGO_BIN_EXE_konsort"))
            .args(command.split_whitespace())
            .arg("--help")
            .output()
            .unwrap();
        let help = String::from_utf8(output.stdout).unwrap();
        let (_, examples) = help
            .split_once("Example")
            .unwrap_or_else(|| panic!("{command}: {help}"));
        assert!(examples.contains(&format!("konsort {command}")), "{help}");
    }
}
