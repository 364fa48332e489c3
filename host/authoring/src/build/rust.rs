//! A crate to a component, with cargo and no other tool.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use konsort_tools::{Toolset, on_path};
use serde_json::Value;
use wit_component::ComponentEncoder;

use crate::error::{Error, io_error};

const TARGET: &str = "wasm32-unknown-unknown";
const TOOLS: Toolset = Toolset {
    name: "rust-1.96-wasm",
    packages: &["rust=1.96", "rust-std-wasm32-unknown-unknown=1.96"],
    what: "Rust's wasm32-unknown-unknown target",
    by_hand: "run `rustup target add wasm32-unknown-unknown`",
};

/// Small code, since a plugin may travel in a ConfigMap.
const PROFILE: [&str; 6] = [
    "inherits='release'",
    "opt-level='s'",
    "lto=true",
    "codegen-units=1",
    "panic='abort'",
    "strip=true",
];

/// Builds the crate in `folder`, and gives the component.
pub(super) fn build(folder: &Path) -> Result<Vec<u8>, Error> {
    let mut cargo = cargo(folder)?;

    // A profile of its own, so that another toolchain's build scripts do not evict the native ones.
    cargo.args([
        "build",
        "--lib",
        "--profile=plugin",
        "--target",
        TARGET,
        "--message-format=json-render-diagnostics",
    ]);

    cargo.args(PROFILE.map(|setting| format!("--config=profile.plugin.{setting}")));
    let output = cargo
        .current_dir(folder)
        .env("CARGO_ENCODED_RUSTFLAGS", anonymous_paths())
        .stderr(Stdio::inherit())
        .output();
    let output = output.map_err(io_error("run", "cargo"))?;
    if !output.status.success() {
        return Err(Error::Cargo);
    }

    let path = last_module(&String::from_utf8_lossy(&output.stdout)).ok_or(Error::NoModule)?;
    let module = fs::read(&path).map_err(io_error("read", &path))?;

    let encoder = ComponentEncoder::default().validate(true).module(&module);
    let component = encoder.and_then(|mut encoder| encoder.encode());
    component.map_err(|error| Error::Encode(format!("{error:#}")))
}

/// The last `.wasm` file in cargo's JSON messages. A crate is built after its dependencies.
fn last_module(messages: &str) -> Option<PathBuf> {
    let mut module = None;
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line).unwrap_or_default();
        let Some(files) = message["filenames"].as_array() else {
            continue;
        };

        for file in files.iter().filter_map(Value::as_str).map(Path::new) {
            if file.extension().is_some_and(|end| end == "wasm") {
                module = Some(file.to_owned());
            }
        }
    }

    module
}

/// The user's cargo if it has the target or can add it, and else one that is installed for this.
fn cargo(folder: &Path) -> Result<Command, Error> {
    if has_target(folder) {
        return Ok(Command::new("cargo"));
    }

    if !TOOLS.is_installed() && on_path("rustup").is_some() {
        // Whether it worked shows in the target's presence.
        let _ = run_quietly(folder, "rustup", &["target", "add", TARGET]);
        if has_target(folder) {
            return Ok(Command::new("cargo"));
        }
    }

    let programs = TOOLS.install()?;
    let inherited = env::var_os("PATH").unwrap_or_default();
    let mut folders = vec![programs.clone()];
    folders.extend(env::split_paths(&inherited));

    let mut command = Command::new(programs.join("cargo"));
    command.env("PATH", env::join_paths(folders).unwrap_or(inherited));
    command.env("RUSTC", programs.join("rustc"));
    Ok(command)
}

fn has_target(folder: &Path) -> bool {
    let arguments = ["--print", "target-libdir", "--target", TARGET];
    let Ok(output) = run_quietly(folder, "rustc", &arguments) else {
        return false;
    };

    Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir()
}

fn run_quietly(folder: &Path, program: &str, arguments: &[&str]) -> io::Result<Output> {
    Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
}

/// Flags that keep the builder's own folders out of panic messages, and so out of the component.
fn anonymous_paths() -> String {
    let cargo_home = match env::var_os("CARGO_HOME") {
        Some(folder) => PathBuf::from(folder),
        None => env::home_dir()
            .map(|home| home.join(".cargo"))
            .unwrap_or_default(),
    };

    let mut folders = vec![cargo_home.clone(), konsort_tools::cache_folder()];
    if let Ok(registries) = fs::read_dir(cargo_home.join("registry/src")) {
        folders.extend(registries.flatten().map(|entry| entry.path()));
    }

    let own = env::var("RUSTFLAGS").unwrap_or_default();
    let mut flags: Vec<String> = own.split_whitespace().map(String::from).collect();
    for folder in folders {
        flags.push(format!("--remap-path-prefix={}=deps", folder.display()));
    }

    // The separator of CARGO_ENCODED_RUSTFLAGS.
    flags.join("\x1f")
}
