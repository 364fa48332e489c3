//! A crate to a component, with cargo and no other tool.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use konsort_tools::{Toolset, on_path};
use serde_json::Value;
use wit_component::ComponentEncoder;

use crate::{Error, io_error};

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
pub fn build(folder: &Path) -> Result<Vec<u8>, Error> {
    if !folder.join("Cargo.toml").is_file() {
        return Err(Error::NoCrate(folder.into()));
    }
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
    let messages = String::from_utf8_lossy(&output.stdout);
    let artifacts = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let files =
        artifacts.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    let module = files
        .filter_map(|file| file.as_str().map(PathBuf::from))
        .rfind(|file| file.extension().is_some_and(|end| end == "wasm"));
    let module = module.ok_or(Error::NoModule)?;
    let module = fs::read(&module).map_err(io_error("read", &module))?;
    let encode = || {
        ComponentEncoder::default()
            .validate(true)
            .module(&module)?
            .encode()
    };
    encode().map_err(|error| Error::Encode(format!("{error:#}")))
}

/// The user's cargo if it has the target or can add it, and else one that is installed for this.
fn cargo(folder: &Path) -> Result<Command, Error> {
    let quiet = |program: &str, arguments: &[&str]| {
        Command::new(program)
            .args(arguments)
            .current_dir(folder)
            .stdin(Stdio::null())
            .output()
            .ok()
    };
    let has_target = || {
        let output = quiet("rustc", &["--print", "target-libdir", "--target", TARGET]);
        output.is_some_and(|output| {
            Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir()
        })
    };
    let rustup_adds_it = || {
        on_path("rustup").is_some()
            && quiet("rustup", &["target", "add", TARGET]).is_some()
            && has_target()
    };
    if has_target() || (!TOOLS.is_installed() && rustup_adds_it()) {
        return Ok(Command::new("cargo"));
    }
    let programs = TOOLS.install()?;
    let path = env::var_os("PATH").unwrap_or_default();
    let mut command = Command::new(programs.join("cargo"));
    command.env(
        "PATH",
        env::join_paths(
            [programs.clone()]
                .into_iter()
                .chain(env::split_paths(&path)),
        )
        .unwrap_or(path),
    );
    command.env("RUSTC", programs.join("rustc"));
    Ok(command)
}

/// Flags that keep the builder's own folders out of panic messages, and so out of the component.
fn anonymous_paths() -> String {
    let home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .unwrap_or_default();
    let registries = fs::read_dir(home.join("registry/src"))
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let folders = [home.clone(), konsort_tools::cache_folder()]
        .into_iter()
        .chain(registries);
    let own = env::var("RUSTFLAGS").unwrap_or_default();
    let remapped = folders.map(|folder| format!("--remap-path-prefix={}=deps", folder.display()));
    own.split_whitespace()
        .map(String::from)
        .chain(remapped)
        .collect::<Vec<_>>()
        .join("\x1f")
}
