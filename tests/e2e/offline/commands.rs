//! `init`, `validate`, `simulate`, `generate schema` and `completions`.

use crate::harness::*;

fn starter() -> Folder {
    let folder = Folder::new("starter");
    folder.konsort("init").ok();
    folder
}

#[test]
fn the_starter_validates_renders_and_simulates_and_is_never_overwritten() {
    let folder = starter();
    assert_eq!(folder.konsort("validate").stderr, "");
    assert_has(
        &folder.konsort("render").ok(),
        "#   url: http://hello.default.svc",
    );
    assert_has(
        &folder.konsort("simulate").ok(),
        "websites passed\n  cycle 1: create deployments/hello",
    );

    folder.edit("simulate.yaml", "resource: services", "resource: ingresses");
    assert_has(
        &folder.konsort("simulate").stdout,
        "FAILED: expected create ingresses/hello in cycle 1",
    );
    folder.konsort("init").fails_with("exists already");
    folder
        .konsort("simulate")
        .fails_with("1 of 1 simulations failed");
}

#[test]
fn the_schema_takes_the_examples_and_refuses_a_misspelt_key() {
    const CHECK: &str = "import json, jsonschema, sys, yaml
for path in sys.argv[1:]: jsonschema.validate(yaml.safe_load(open(path)), json.load(open('schema.json')))";
    let folder = Folder::with(include_str!("../files/every-block.yaml"));
    folder.write_bytes(
        "schema.json",
        folder.konsort("generate schema").ok().as_bytes(),
    );
    let check = |files: &[_]| {
        run(python("python")
            .current_dir(folder.path(""))
            .args(["-c", CHECK])
            .args(files))
    };
    check(
        &["shop", "dns", "search", "webapp"]
            .map(|name| project(&format!("examples/{name}/katalog.yaml"))),
    )
    .ok();
    check(&[folder.path("katalog.yaml")]).ok();
    check(&[folder
        .edit("katalog.yaml", "workingDirectory", "workDir")
        .path("katalog.yaml")])
    .fails_with("workDir");
}

#[test]
fn it_has_a_version_and_completions() {
    let folder = Folder::new("demo");
    assert_eq!(
        folder.konsort("--version").ok(),
        concat!("konsort ", env!("CARGO_PKG_VERSION"), "\n")
    );
    for shell in ["bash", "zsh", "fish"] {
        assert_has(
            &folder.konsort(&format!("completions {shell}")).ok(),
            "leader-elect",
        );
    }
}
