//! Finds programs, and installs them from conda-forge into the user's cache. Nothing needs root.

use std::{
    env,
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

const INSTALLERS: [&str; 3] = ["micromamba", "mamba", "conda"];
/// Written last, so that an install that was interrupted is done again.
const COMPLETE: &str = ".konsort-complete";

/// A set of programs cannot be had.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is nothing to install them with.
    #[error(
        "{what} not found. Either {by_hand}, or install micromamba, mamba or conda, with which Konsort fetches {packages} by itself"
    )]
    NoInstaller {
        /// What is missing.
        what: &'static str,
        /// How to get it without conda.
        by_hand: &'static str,
        /// The packages that have it.
        packages: String,
    },
    /// The installer failed.
    #[error("`{0}` failed; its output is above")]
    Install(String),
    /// The cache cannot be written.
    #[error("cannot write to {}: {source}; set KONSORT_CACHE to another folder", path.display())]
    Cache {
        /// The folder.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}

/// Konsort's folder in the user's cache.
pub fn cache_folder() -> PathBuf {
    let folder = if let Some(own) = path_variable("KONSORT_CACHE") {
        own
    } else if let Some(shared) = path_variable("XDG_CACHE_HOME") {
        shared.join("konsort")
    } else if let Some(home) = path_variable("HOME") {
        home.join(".cache/konsort")
    } else {
        env::temp_dir().join("konsort")
    };

    std::path::absolute(&folder).unwrap_or(folder)
}

/// The path in an environment variable, unless that is unset or empty.
fn path_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name)?;
    (!value.is_empty()).then(|| value.into())
}

fn find_installer() -> Option<PathBuf> {
    if let Some(installer) = INSTALLERS.into_iter().find_map(on_path) {
        return Some(installer);
    }

    // A shell function often hides the installer from PATH, and these say where it is.
    ["MAMBA_EXE", "CONDA_EXE"]
        .into_iter()
        .filter_map(path_variable)
        .find(|path| path.is_file())
}

/// A program on PATH.
pub fn on_path(program: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

/// Packages that are installed together.
#[derive(Clone, Copy, Debug)]
pub struct Toolset {
    /// The name of its folder. A change of packages needs a new one.
    pub name: &'static str,
    /// Its conda-forge packages.
    pub packages: &'static [&'static str],
    /// What it is, for people.
    pub what: &'static str,
    /// How to get it without conda.
    pub by_hand: &'static str,
}

impl Toolset {
    fn prefix(&self) -> PathBuf {
        cache_folder().join("tools").join(self.name)
    }

    /// Whether it is in the cache already.
    pub fn is_installed(&self) -> bool {
        self.prefix().join(COMPLETE).exists()
    }

    /// The folder of its programs. The first time they are installed, with progress on standard error.
    pub fn install(&self) -> Result<PathBuf, Error> {
        let prefix = self.prefix();
        if self.is_installed() {
            return Ok(prefix.join("bin"));
        }

        let installer = find_installer().ok_or_else(|| Error::NoInstaller {
            what: self.what,
            by_hand: self.by_hand,
            packages: self.packages.join(" "),
        })?;

        let tools = cache_folder().join("tools");
        let unwritable = |source| Error::Cache {
            path: tools.clone(),
            source,
        };
        fs::create_dir_all(&tools).map_err(unwritable)?;
        let lock = File::create(tools.join(".lock")).map_err(unwritable)?;
        lock.lock().map_err(unwritable)?;

        // Another process may have installed it while we waited for the lock.
        if !self.is_installed() {
            self.run(&installer, &prefix)?;
            fs::write(prefix.join(COMPLETE), "").map_err(unwritable)?;
        }

        Ok(prefix.join("bin"))
    }

    fn run(&self, installer: &Path, prefix: &Path) -> Result<(), Error> {
        eprintln!(
            "Installing {} into {}. This happens once.",
            self.what,
            prefix.display()
        );

        // It is absent unless an earlier install was interrupted.
        let _ = fs::remove_dir_all(prefix);
        let mut command = Command::new(installer);
        command
            .args([
                "create",
                "--yes",
                "--override-channels",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(prefix)
            .args(self.packages);

        let ended = command.stdin(Stdio::null()).stdout(io::stderr()).status();

        match ended {
            Ok(status) if status.success() => Ok(()),
            _ => Err(Error::Install(format!(
                "{} create {}",
                installer.display(),
                self.packages.join(" ")
            ))),
        }
    }
}
