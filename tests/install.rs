//! `cargo install` gives a whole binary, from a Git URL and from the packaged crates.

#[allow(
    dead_code,
    unused_imports,
    reason = "most of it is for the other tests"
)]
#[path = "e2e/harness/mod.rs"]
mod harness;

use std::{fs, process::Command};

use harness::*;

#[test]
fn an_installed_binary_needs_nothing_from_the_checkout() {
    let folder = Folder::new("installed");
    let shell = |script: &str| {
        let mut command = Command::new("sh");
        command
            .env("CARGO_TARGET_DIR", build_folder().with_file_name("install"))
            .env("BUILT", build_folder())
            .env("PROJECT", project(""));
        run(command.current_dir(folder.path("")).args(["-ec", script])).ok()
    };
    // The files as they are now, committed or not.
    shell(
        r#"mkdir source
        (cd "$PROJECT" && git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T -) | tar -x -C source
        cd source && git init --quiet && git add --all
        git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --quiet --message source"#,
    );
    // Most dependencies have been built for these tests already, and cargo finds which.
    // It cleans only a folder that is tagged as a cache.
    shell(
        r#"if [ ! -e "$CARGO_TARGET_DIR/CACHEDIR.TAG" ]; then
            mkdir -p "$CARGO_TARGET_DIR/debug/deps"
            cp -a "$BUILT/.fingerprint" "$BUILT/build" "$CARGO_TARGET_DIR/debug"
            cp -a "$BUILT"/deps/lib* "$CARGO_TARGET_DIR/debug/deps"
            echo 'Signature: 8a477f597d28d172789f06886806bc55' >"$CARGO_TARGET_DIR/CACHEDIR.TAG"
        fi"#,
    );
    // Cargo takes Git checkouts and unpacked crates to be unchanged, and would install an earlier run's build.
    let forget_builds = || shell("cd source && cargo clean --workspace --locked");
    let install = |arguments: &str| {
        let log = shell(&format!(
            "cargo install --debug --locked --color never {arguments} 2>&1"
        ));
        for name in ["konsort-contract", "konsort-domain", "konsort"] {
            assert_has(&log, &format!("Compiling {name} v"));
        }
    };
    forget_builds();
    install(r#"--root from-git --git "file://$PWD/source" konsort"#);

    shell(
        r#"rm -rf "$CARGO_TARGET_DIR/package" && mkdir crates
        (cd source && cargo package --workspace --no-verify --locked)
        for crate in "$CARGO_TARGET_DIR"/package/*.crate; do tar -xzf "$crate" -C crates; done"#,
    );
    forget_builds();
    let version = concat!("-", env!("CARGO_PKG_VERSION"));
    let patch = |name: String| {
        format!(
            "{} = {{ path = 'crates/{name}' }}\n",
            name.trim_end_matches(version)
        )
    };
    let patches: String = folder.files("crates").into_keys().map(patch).collect();
    // With the same profile, the dependencies are built only once.
    let manifest = fs::read_to_string(project("Cargo.toml")).unwrap();
    let profiles = &manifest[manifest.find("[profile.").unwrap()..];
    folder.write(
        ".cargo/config.toml",
        &format!("[patch.crates-io]\n{patches}{profiles}"),
    );
    shell("rm -rf source");
    install(&format!(
        "--root from-crates --path crates/konsort{version}"
    ));

    for root in ["from-git", "from-crates"] {
        let elsewhere = Folder::new("elsewhere");
        let installed = || {
            let mut command = Command::new(folder.path(root).join("bin/konsort"));
            command.current_dir(elsewhere.path(""));
            command
        };
        run(installed().arg("init")).ok();
        elsewhere.edit(
            "katalog.yaml",
            "      operatorBox:",
            "      imports: [{motif: cache}]\n      operatorBox:",
        );
        assert_has(
            &run(installed().arg("render")).ok(),
            "name: hello-cache-app",
        );
        run(installed().args(["plugin", "new", "piece", "--kind", "motif"])).ok();
        assert!(
            ["sdk/src/lib.rs", "sdk/wit/plugin.wit"]
                .iter()
                .all(|file| elsewhere.path("piece").join(file).is_file())
        );

        let mut host = Host::start(installed(), &elsewhere, "--local");
        // It never becomes ready, since no pod starts here.
        until("the CR has its cache", || {
            let (_, resource) = host.route("/katalog/website/cr/default/hello");
            resource.contains(r#""kind":"StatefulSet""#) && resource.contains("ChildrenNotReady")
        });
        host.stop();
    }
}
