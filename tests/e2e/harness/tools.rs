//! Real servers and clients. Each is installed into the user's cache on first use, with no need for root.

use std::{
    ffi::OsString,
    fs::{self, File},
    net::TcpListener,
    os::unix::fs::MetadataExt,
    process::{Child, Stdio},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use konsort_tools::{Toolset, cache_folder, on_path};
use tempfile::NamedTempFile;

use super::*;

const CONDA: Toolset = Toolset {
    name: "test-servers-2",
    packages: &[
        "postgresql=17",
        "valkey-server",
        "seaweedfs",
        "kubernetes-helm",
        "rclone=1.73",
        "cosign=3",
    ],
    what: "the servers that the tests run",
    by_hand: "skip these tests",
};
const DEBIAN: &[&str] = &[
    "chromium",
    "chromium-driver",
    "docker-registry",
    "fonts-dejavu-core",
];
const PYTHON: &[&str] = &[
    "boto3",
    "componentize-py==0.25.1",
    "jsonschema",
    "kopf",
    "kubernetes",
    "lupa",
    "nats-py",
    "redis",
];

/// A folder of the cache that `fill` has filled, now or in an earlier run.
pub fn installed(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let folder = cache_folder().join("tools").join(name);
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.with_added_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !folder.join("complete").exists() {
        fill(&folder);
        fs::write(folder.join("complete"), "").unwrap();
    }
    folder
}

/// PostgreSQL, Valkey, SeaweedFS, rclone, cosign and Helm.
pub fn conda(program: &str) -> PathBuf {
    CONDA.install().unwrap().join(program)
}

/// Go's own command, from PATH or else from conda-forge.
pub fn go() -> Command {
    const GO: Toolset = Toolset {
        name: "test-go",
        packages: &["go-nocgo>=1.26"],
        what: "Go",
        by_hand: "put it on PATH",
    };
    let mut command =
        Command::new(on_path("go").unwrap_or_else(|| GO.install().unwrap().join("go")));
    command.env("CGO_ENABLED", "0");
    command
}

/// The folder of a Node.js from conda-forge, unless PATH has one.
pub fn node_programs() -> Option<PathBuf> {
    const NODE: Toolset = Toolset {
        name: "test-nodejs",
        packages: &["nodejs=22"],
        what: "Node.js",
        by_hand: "put it on PATH",
    };
    on_path("npm").is_none().then(|| NODE.install().unwrap())
}

/// The source of a Go module, given as `PATH@VERSION`.
pub fn go_module(module: &str) -> PathBuf {
    let folder = installed(&format!("test-{}", module.replace('/', "-")), |folder| {
        let found: Value = run(go()
            .current_dir(folder)
            .args(["mod", "download", "-json", module]))
        .ok()
        .parse()
        .unwrap();
        fs::write(folder.join("source"), found["Dir"].text()).unwrap();
    });
    fs::read_to_string(folder.join("source")).unwrap().into()
}

/// A program that is built from a package of a Go module.
pub fn go_program(name: &str, module: &str, package: &str) -> PathBuf {
    let folder = installed(
        &format!("test-{}-{name}", module.replace('/', "-")),
        |folder| {
            run(go()
                .current_dir(go_module(module))
                .args(["build", "-ldflags=-s", "-o"])
                .arg(folder.join(name))
                .arg(package))
            .ok();
        },
    );
    folder.join(name)
}

pub fn nats_server() -> PathBuf {
    go_program(
        "nats-server",
        "github.com/nats-io/nats-server/v2@v2.15.2",
        ".",
    )
}

/// The operator and its backup plugin, whose CRDs and programs the tests use.
pub const CLOUDNATIVE_PG: &str = "github.com/cloudnative-pg/cloudnative-pg@v1.30.0";
pub const BARMAN_CLOUD: &str = "github.com/cloudnative-pg/plugin-barman-cloud@v0.15.0";

/// A program of a private Python environment.
pub fn python(program: &str) -> Command {
    // Another list of packages is another environment.
    let list = konsort_domain::digest(PYTHON.join(" ").as_bytes());
    let folder = installed(&format!("test-python-{}", &list[7..15]), |folder| {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder)).ok();
        run(Command::new(folder.join("bin/pip"))
            .args(["install", "--quiet"])
            .args(PYTHON))
        .ok();
    });
    Command::new(folder.join("bin").join(program))
}

/// The root below which Debian's packages are unpacked, with those that they need and this machine lacks.
pub fn debian_root(name: &str, wanted: &[&str]) -> PathBuf {
    let folder = installed(name, |folder| {
        assert!(
            on_path("apt-get").is_some(),
            "with no apt-get, put these on PATH: {wanted:?}"
        );
        for part in ["lists/partial", "archives/partial"] {
            fs::create_dir_all(folder.join(part)).unwrap();
        }
        let apt = |words: &str, packages: &[&str]| {
            let mut command = Command::new("apt-get");
            command.arg(format!(
                "-oDir::State::lists={}",
                folder.join("lists").display()
            ));
            command
                .arg(format!("-oDir::Cache={}", folder.display()))
                .arg("-oDebug::NoLocking=1");
            run(command.args(words.split(' ')).args(packages)).ok()
        };
        apt("update", &[]);
        apt(
            "install --yes --download-only --reinstall --no-install-recommends",
            wanted,
        );
        let files = fs::read_dir(folder.join("archives"))
            .unwrap()
            .map(|entry| entry.unwrap().path());
        for package in files.filter(|file| file.extension().is_some_and(|end| end == "deb")) {
            run(Command::new("dpkg")
                .arg("--extract")
                .arg(package)
                .arg(folder.join("root")))
            .ok();
        }
    });
    folder.join("root")
}

/// A program from PATH, or else from Debian's package, which has it at `path`.
pub fn debian(path: &str) -> Command {
    on_path(path.rsplit('/').next().unwrap())
        .map(Command::new)
        .unwrap_or_else(|| {
            let root = debian_root("test-debian", DEBIAN);
            let libraries =
                ["usr/lib", "lib"].map(|lib| root.join(lib).join(format!("{ARCH}-linux-gnu")));
            let libraries = libraries
                .into_iter()
                .flat_map(|lib| [lib.join("pulseaudio"), lib]);
            let mut command = Command::new(root.join(path));
            command.env("LD_LIBRARY_PATH", std::env::join_paths(libraries).unwrap());
            command.env("XDG_DATA_HOME", root.join("usr/share"));
            command
        })
}

pub fn is_root() -> bool {
    fs::metadata("/proc/self").unwrap().uid() == 0
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
}

/// A PATH that has this folder first.
pub fn path_with(folder: &Path) -> OsString {
    let rest = std::env::var_os("PATH").unwrap_or_default();
    std::env::join_paths(
        [folder.into()]
            .into_iter()
            .chain(std::env::split_paths(&rest)),
    )
    .unwrap()
}

/// A server that is ended with its test.
pub struct Daemon {
    pub process: Child,
    log: NamedTempFile,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let file = File::create(log.path()).unwrap();
        command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        Self {
            process: command
                .spawn()
                .unwrap_or_else(|error| panic!("{command:?}: {error}")),
            log,
        }
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut holds: impl FnMut() -> bool) {
        until(what, || {
            assert!(
                self.process.try_wait().unwrap().is_none(),
                "the server ended"
            );
            holds()
        });
    }

    pub fn listening(mut self, port: u16) -> Self {
        self.wait_until("the server listens", || {
            std::net::TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        self
    }

    /// The rows of a table in `/proc/net` that are about its sockets, whose inodes are in this column.
    pub fn sockets(&self, table: &str, inode: usize) -> Vec<Vec<String>> {
        let files = fs::read_dir(format!("/proc/{}/fd", self.process.id()))
            .into_iter()
            .flatten()
            .flatten();
        let open: Vec<_> = files
            .filter_map(|file| fs::read_link(file.path()).ok())
            .collect();
        let table = fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default();
        let rows = table.lines().map(|line| {
            line.split_whitespace()
                .map(String::from)
                .collect::<Vec<_>>()
        });
        rows.filter(|row| open.contains(&format!("socket:[{}]", row[inode]).into()))
            .collect()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let sockets = self.sockets("unix", 6);
        signal(self.process.id(), "TERM");
        let _ = self.process.wait();
        // SeaweedFS leaves its own in `/tmp` under fixed names, which would stop another user's run.
        for path in sockets.iter().filter_map(|row| row.get(7)) {
            let _ = fs::remove_file(path);
        }
        if std::thread::panicking() {
            eprintln!(
                "the server's log ends:\n{}",
                last_lines(&fs::read_to_string(self.log.path()).unwrap())
            );
        }
    }
}

/// The user `ada` with the password `lovelace`.
const USERS: &str = "ada:$2b$04$1LjG1cytyLYCdoiMKFdv5eRfwz8nKb6Fv1cztLpWNCtBo.vvk1sVq";

/// A registry and its address. The folder gets a `docker` that is logged in to it.
pub fn start_registry(folder: &Folder) -> (Daemon, String) {
    let port = free_port();
    let address = format!("127.0.0.1:{port}");
    let config = json!({
        "version": "0.1",
        "http": {"addr": address},
        "storage": {"filesystem": {"rootdirectory": folder.path("registry")}},
        "auth": {"htpasswd": {"realm": "test", "path": folder.path("users")}},
    });
    let login = json!({"auths": {&address: {"auth": BASE64_STANDARD.encode("ada:lovelace")}}});
    folder
        .write("registry.json", &config.to_string())
        .write("docker/config.json", &login.to_string());
    folder.write_bytes("users", USERS.as_bytes());
    let mut command = debian("usr/bin/docker-registry");
    (
        Daemon::start(command.arg("serve").arg(folder.path("registry.json"))).listening(port),
        address,
    )
}
