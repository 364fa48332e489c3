//! What the tests share. Each test has a [`Lab`]: its own namespace, API group, account and folder.

mod cluster;
mod folder;
mod host;
mod lab;
mod proxy;
mod rollouts;
mod shards;
mod tools;

use std::{
    env::consts::ARCH,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use cluster::{Cluster, Request};
pub use folder::{Folder, Rendered, indent, python_plugin};
pub use host::Host;
pub use konsort_domain::Manifest;
pub use lab::{Lab, is_ready, is_reconciled};
pub use proxy::{Fault, Flow, Proxy};
pub use serde_json::{Value, json};
pub use shards::wait_until_shared;
#[allow(unused_imports, reason = "it is for the tests on a node")]
pub use tools::debian_root;
pub use tools::*;

/// Long enough for the garbage collector to notice a new CRD on a busy machine.
const PATIENCE: Duration = Duration::from_secs(150);

fn patience() -> Duration {
    std::env::var("KONSORT_TEST_PATIENCE").map_or(PATIENCE, |seconds| {
        Duration::from_secs(seconds.parse().unwrap())
    })
}

pub static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    #[allow(deprecated)]
    let _ = rustls::crypto::ring::default_provider().install_default();
    tokio::runtime::Runtime::new().unwrap()
});

/// Polls until `probe` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let (deadline, mut pause) = (Instant::now() + patience(), Duration::from_millis(20));
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 3 / 2).min(Duration::from_millis(250));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// A path in the project.
pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
}

/// A path among other people's files.
pub fn shared(path: &str) -> PathBuf {
    std::path::absolute(std::env::var_os("KONSORT_SHARED").expect("KONSORT_SHARED is not set"))
        .unwrap()
        .join(path)
}

/// Cargo's folder for this profile. `cargo test --workspace` builds the binary into it.
pub fn build_folder() -> PathBuf {
    std::env::current_exe()
        .unwrap()
        .ancestors()
        .nth(2)
        .unwrap()
        .into()
}

pub fn konsort() -> Command {
    let other = std::env::var_os("KONSORT_UNDER_TEST").map(PathBuf::from);
    let mut command = Command::new(other.unwrap_or_else(|| build_folder().join("konsort")));
    command
        .env("NO_COLOR", "1")
        .env("KUBECONFIG", "/nonexistent")
        .env_remove("KUBERNETES_SERVICE_HOST");
    command
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(command: &mut Command) -> Ran {
    let Output {
        status,
        stdout,
        stderr,
    } = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let ran = Ran {
        code: status.code(),
        stdout: String::from_utf8_lossy(&stdout).into(),
        stderr: String::from_utf8_lossy(&stderr).into(),
    };
    assert!(!ran.stderr.contains("thread '"), "a panic: {}", ran.stderr);
    ran
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub fn fails_with(self, text: &str) -> String {
        assert!(
            self.code.is_some_and(|code| code != 0),
            "it did not fail: {}",
            self.stdout
        );
        assert_has(&self.stderr, text);
        self.stderr
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

/// Asserts that `actual` has everything in `expected`. Lists must have the same length, and null means absent.
#[track_caller]
pub fn assert_includes(actual: &Value, expected: Value) {
    assert!(
        includes(actual, &expected),
        "expected {expected:#}\nwithin {actual:#}"
    );
}

pub fn includes(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (Value::Object(_), Value::Object(wanted)) => wanted
            .iter()
            .all(|(key, value)| includes(&actual[key], value)),
        (Value::Array(items), Value::Array(wanted)) => {
            items.len() == wanted.len() && items.iter().zip(wanted).all(|(a, b)| includes(a, b))
        }
        _ => actual == expected,
    }
}

/// One decoded value of a Secret.
pub fn secret_value(secret: &Value, key: &str) -> String {
    String::from_utf8(
        konsort_domain::secret_data(secret)
            .remove(key)
            .unwrap_or_else(|| panic!("no key {key}")),
    )
    .unwrap()
}

/// Whether a Service selects a workload's pods.
pub fn selects(service: &Value, workload: &Value) -> bool {
    let selector = service["spec"]["selector"]
        .get("matchLabels")
        .unwrap_or(&service["spec"]["selector"]);
    selector.is_object()
        && includes(
            &workload.at(workload.pod_path().unwrap())["metadata"]["labels"],
            selector,
        )
}

/// A plugin of this project, built once.
pub fn plugin(folder: &str) -> Vec<u8> {
    static BUILT: parking_lot::Mutex<Vec<(String, Vec<u8>)>> = parking_lot::Mutex::new(Vec::new());
    let mut built = BUILT.lock();
    if built.iter().all(|(known, _)| known != folder) {
        let file = build_folder().join(format!("{}.wasm", folder.replace('/', "-")));
        run(konsort()
            .args(["plugin", "build"])
            .arg(project(folder))
            .arg("-o")
            .arg(&file))
        .ok();
        built.push((folder.into(), std::fs::read(file).unwrap()));
    }
    built
        .iter()
        .find(|(known, _)| known == folder)
        .unwrap()
        .1
        .clone()
}

/// `bytes` with every `old` replaced by `new`, which has the same length.
pub fn edited(mut bytes: Vec<u8>, old: &str, new: &str) -> Vec<u8> {
    let places: Vec<_> = (0..bytes.len())
        .filter(|&at| bytes[at..].starts_with(old.as_bytes()))
        .collect();
    assert!(!places.is_empty(), "`{old}` is not in the plugin");
    places
        .into_iter()
        .for_each(|at| bytes[at..at + old.len()].copy_from_slice(new.as_bytes()));
    bytes
}

/// Compares text with a file of the project. With KONSORT_BLESS set, it writes that file instead.
#[track_caller]
pub fn assert_same_as_file(text: &str, file: &str) {
    if std::env::var_os("KONSORT_BLESS").is_some() {
        std::fs::write(project(file), text).unwrap();
    }
    let stored = std::fs::read_to_string(project(file)).unwrap();
    let difference = text
        .lines()
        .zip(stored.lines())
        .find(|(new, old)| new != old);
    assert!(
        text == stored,
        "{file} differs at {difference:?}; if that is right, run with KONSORT_BLESS=1"
    );
}

/// Serves routes on loopback, and gives their address.
pub fn serve(routes: axum::Router) -> String {
    let listener = RUNTIME
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let address = listener.local_addr().unwrap().to_string();
    RUNTIME.spawn(axum::serve(listener, routes).into_future());
    address
}

/// For servers on loopback that have no TLS.
pub static PLAIN_CLIENT: LazyLock<reqwest::Client> = LazyLock::new(|| {
    LazyLock::force(&RUNTIME);
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap()
});

pub fn signal(process: u32, name: &str) {
    run(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]));
}

fn last_lines(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(12)..].join("\n")
}

/// A build of the probe plugin. See its source for what it can be asked to do.
pub fn probe(version: u32, temper: &str) -> Vec<u8> {
    let bytes = edited(
        plugin("tests/plugins/probe"),
        "probe-version-00",
        &format!("probe-version-{version:02}"),
    );
    edited(
        bytes,
        "probe-temper-good",
        &format!("probe-temper-{temper}"),
    )
}

/// A figure from a process's status file, in KiB.
pub fn memory(process: u32, figure: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with(figure))
        .unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}
