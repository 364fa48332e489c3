//! Finds Motifs and plugins: files, built-ins, OCI, and a cache by digest.
//!
//! One [`Artifacts`] serves one load. It notes what that load read, so that a change can be noticed and
//! the same bytes can be loaded again later, from a [`Snapshot`].

mod bundle;
mod cache;
mod oci;
mod stamps;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

pub use bundle::bundle_key;
use konsort_domain::tidy;
pub use oci::{Pulled, Registry};
use parking_lot::Mutex;
pub use stamps::Stamps;

/// The most bytes that are read from one file or layer. Each format has a lower limit of its own.
const MAX_SIZE: u64 = 41 << 20;

/// The plugins inside the binary. `scripts/build-plugins` makes them.
const BUILTIN: &[(&str, &[u8])] = &[
    ("broker", include_bytes!("../builtin/broker.wasm")),
    ("bucket", include_bytes!("../builtin/bucket.wasm")),
    ("cache", include_bytes!("../builtin/cache.wasm")),
    ("database", include_bytes!("../builtin/database.wasm")),
    ("system", include_bytes!("../builtin/system.wasm")),
];

/// The path under which [`Artifacts::read`] gives the System operator's Katalog.
pub const SYSTEMS_KATALOG: &str = "<built-in>/systems.yaml";
const BUILTIN_FILES: &[(&str, &[u8])] = &[
    (SYSTEMS_KATALOG, include_bytes!("../builtin/systems.yaml")),
    (
        "<built-in>/system-crds.yaml",
        include_bytes!("../builtin/system-crds.yaml"),
    ),
];

/// Something cannot be found or read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read.
    #[error("cannot read {}: {}", path.display(), describe(source))]
    Read {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// No plugin has this name.
    #[error(
        "there is no plugin `{name}`; there are: {known}. Put {name}.wasm in the folder of `--plugins`, or name a file, as in ./{name}.yaml"
    )]
    UnknownName {
        /// The name.
        name: String,
        /// The names that there are.
        known: String,
    },
    /// The reference is of a sort that Konsort does not fetch.
    #[error(
        "{what} is not supported by Konsort: use an oci:// reference, or a local file with `--motif {reference}=PATH`"
    )]
    Unsupported {
        /// What sort it is.
        what: &'static str,
        /// The reference.
        reference: String,
    },
    /// A registry did not give, or take, an artifact.
    #[error("cannot {action} {reference}: {cause}")]
    Registry {
        /// `pull` or `push`.
        action: &'static str,
        /// The reference.
        reference: String,
        /// The cause.
        cause: String,
    },
}

fn describe(error: &io::Error) -> String {
    if error.kind() == io::ErrorKind::NotFound {
        "there is no such file".into()
    } else {
        error.to_string()
    }
}

/// Where references lead.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A folder of plugins by name, which shadow the built-in ones.
    pub plugins: Option<PathBuf>,
    /// Local files to use for these references.
    pub overrides: BTreeMap<String, PathBuf>,
    /// Where pulled artifacts are kept.
    pub cache: PathBuf,
    /// A flat folder, such as a mounted ConfigMap, that holds every file under its [`bundle_key`].
    pub bundle: Option<PathBuf>,
}

/// Everything that one load read.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// Files by their paths.
    pub files: BTreeMap<PathBuf, Arc<[u8]>>,
    /// Each OCI reference, and the same one pinned to the digest that it had.
    pub pins: BTreeMap<String, String>,
}

/// A Motif or plugin that was found.
pub struct Artifact {
    /// Its file, or a stand-in under which [`Artifacts::read`] gives it.
    pub path: PathBuf,
    /// Its contents.
    pub bytes: Arc<[u8]>,
}

impl Artifact {
    /// Whether it is meant to be Wasm, even if it is damaged.
    pub fn is_wasm(&self) -> bool {
        self.bytes.starts_with(b"\0asm") || self.path.extension().is_some_and(|end| end == "wasm")
    }
}

/// The reads of one load.
pub struct Artifacts {
    options: Options,
    /// If present, it stands in for the disk.
    replay: Option<Snapshot>,
    seen: Mutex<(Snapshot, Stamps)>,
    pulled: Mutex<BTreeMap<PathBuf, Arc<[u8]>>>,
}

impl Artifacts {
    /// Reads from the disk, or from `replay`.
    pub fn new(options: Options, replay: Option<Snapshot>) -> Self {
        Self {
            options,
            replay,
            seen: Mutex::default(),
            pulled: Mutex::default(),
        }
    }

    /// What was read, and how to tell whether it has changed since.
    pub fn finish(self) -> (Snapshot, Stamps) {
        self.seen.into_inner()
    }

    /// A file's bytes.
    pub fn read(&self, path: &Path) -> Result<Arc<[u8]>, Error> {
        if let Some(&(_, bytes)) = BUILTIN_FILES
            .iter()
            .find(|(name, _)| path == Path::new(name))
        {
            return Ok(bytes.into());
        }
        let mut seen = self.seen.lock();
        if let Some(known) = self.pulled.lock().get(path).or(seen.0.files.get(path)) {
            return Ok(known.clone());
        }
        let on_disk = self
            .options
            .bundle
            .as_ref()
            .map_or_else(|| path.into(), |folder| folder.join(bundle_key(path)));
        seen.1.note(&on_disk);
        let read = || match &self.replay {
            Some(snapshot) => snapshot
                .files
                .get(path)
                .cloned()
                .ok_or_else(|| io::ErrorKind::NotFound.into()),
            None => {
                let mut bytes = Vec::new();
                File::open(&on_disk)?
                    .take(MAX_SIZE)
                    .read_to_end(&mut bytes)?;
                Ok(bytes.into())
            }
        };
        let bytes = read().map_err(|source| Error::Read {
            path: path.into(),
            source,
        })?;
        seen.0.files.insert(path.into(), bytes.clone());
        Ok(bytes)
    }

    /// The Motif or plugin that a Katalog refers to. A relative path starts at `base`.
    pub async fn find(&self, reference: &str, base: &Path) -> Result<Artifact, Error> {
        let file = |path: PathBuf| {
            Ok(Artifact {
                bytes: self.read(&path)?,
                path,
            })
        };
        let unsupported = |what| {
            Err(Error::Unsupported {
                what,
                reference: reference.into(),
            })
        };
        let is_file = [".yaml", ".yml", ".json", ".wasm"]
            .iter()
            .any(|end| reference.ends_with(end));
        if let Some(path) = self.options.overrides.get(reference) {
            file(tidy(path))
        } else if reference.starts_with("oci://") {
            self.pull(reference).await
        } else if reference.contains("://") || reference.starts_with("git@") {
            unsupported("an import from Git or a URL")
        } else if reference.contains('@') && !is_file {
            unsupported("a `name@version` reference")
        } else if is_file || reference.contains(['/', '\\']) {
            let path = tidy(&base.join(reference.replace('\\', "/")));
            file(if is_file {
                path
            } else {
                path.join("motif.yaml")
            })
        } else if let Some(path) = self.own_plugins().remove(reference) {
            file(path)
        } else if let Some(&(name, bytes)) = BUILTIN.iter().find(|(name, _)| *name == reference) {
            Ok(Artifact {
                path: format!("{name}.wasm").into(),
                bytes: bytes.into(),
            })
        } else {
            Err(Error::UnknownName {
                name: reference.into(),
                known: self.plugin_names().join(", "),
            })
        }
    }

    /// The names of all plugins, sorted.
    pub fn plugin_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self
            .own_plugins()
            .into_keys()
            .chain(BUILTIN.iter().map(|&(name, _)| name.into()))
            .collect();
        names.sort();
        names.dedup();
        names
    }

    fn own_plugins(&self) -> BTreeMap<String, PathBuf> {
        let Some(folder) = self.options.plugins.as_deref().map(tidy) else {
            return BTreeMap::new();
        };
        let on_disk = self
            .options
            .bundle
            .clone()
            .unwrap_or_else(|| Path::new(".").join(&folder));
        self.seen.lock().1.note(&on_disk);
        let paths: Vec<_> = match &self.replay {
            Some(snapshot) => snapshot
                .files
                .keys()
                .filter(|path| path.parent() == Some(&folder))
                .cloned()
                .collect(),
            None => {
                let names = on_disk
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.file_name());
                match self.options.bundle {
                    Some(_) => names
                        .filter_map(|key| bundle::file_in(&folder, key.to_str()?))
                        .collect(),
                    None => names.map(|name| folder.join(name)).collect(),
                }
            }
        };
        let plugins = paths
            .into_iter()
            .filter(|path| path.extension().is_some_and(|end| end == "wasm"));
        plugins
            .filter_map(|path| Some((path.file_stem()?.to_str()?.into(), path)))
            .collect()
    }

    /// What an `oci://` reference leads to.
    pub async fn pull(&self, reference: &str) -> Result<Artifact, Error> {
        let earlier = self.seen.lock().0.pins.get(reference).cloned();
        let pin = earlier.or_else(|| self.replay.as_ref()?.pins.get(reference).cloned());
        let Pulled { bytes, pinned } = Registry::new(&self.options.cache)
            .pull(pin.as_deref().unwrap_or(reference))
            .await?;
        self.seen.lock().0.pins.insert(reference.into(), pinned);
        let artifact = Artifact {
            path: reference.into(),
            bytes: bytes.into(),
        };
        self.pulled
            .lock()
            .insert(artifact.path.clone(), artifact.bytes.clone());
        Ok(artifact)
    }
}
