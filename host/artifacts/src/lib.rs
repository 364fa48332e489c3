//! Finds Motifs and plugins: files, built-ins, OCI, and a cache by digest.
//!
//! One [`Artifacts`] serves one load. It notes what that load read, so that a change can be noticed and
//! the same bytes can be loaded again later, from a [`Snapshot`].

mod builtin;
mod bundle;
mod cache;
mod error;
mod limits;
mod oci;
mod stamps;

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

pub use builtin::SYSTEMS_KATALOG;
pub use bundle::bundle_key;
pub use error::Error;
use konsort_domain::tidy;
pub use oci::{KeyError, Pulled, Registry, public_key};
use parking_lot::Mutex;
pub use stamps::Stamps;

use crate::limits::MAX_SIZE;

/// A reference with one of these endings names a file.
const FILE_ENDINGS: [&str; 4] = [".yaml", ".yml", ".json", ".wasm"];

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
    trusted: Vec<(String, Vec<u8>)>,
    reads: Mutex<Reads>,
    pulled: Mutex<BTreeMap<PathBuf, Arc<[u8]>>>,
}

/// What has been read so far.
#[derive(Default)]
struct Reads {
    snapshot: Snapshot,
    stamps: Stamps,
}

impl Artifacts {
    /// Reads from the disk, or from `replay`.
    pub fn new(options: Options, replay: Option<Snapshot>) -> Self {
        Self {
            options,
            replay,
            trusted: Vec::new(),
            reads: Mutex::default(),
            pulled: Mutex::default(),
        }
    }

    /// See [`Registry::trusting`].
    #[must_use]
    pub fn trusting(mut self, keys: &[(String, Vec<u8>)]) -> Self {
        self.trusted = keys.into();
        self
    }

    /// What was read, and how to tell whether it has changed since.
    pub fn finish(self) -> (Snapshot, Stamps) {
        let Reads { snapshot, stamps } = self.reads.into_inner();
        (snapshot, stamps)
    }

    /// A file's bytes.
    pub fn read(&self, path: &Path) -> Result<Arc<[u8]>, Error> {
        if let Some(bytes) = builtin::file(path) {
            return Ok(bytes.into());
        }
        if let Some(bytes) = self.pulled.lock().get(path) {
            return Ok(bytes.clone());
        }

        let mut reads = self.reads.lock();
        if let Some(bytes) = reads.snapshot.files.get(path) {
            return Ok(bytes.clone());
        }

        let on_disk = match &self.options.bundle {
            Some(folder) => folder.join(bundle_key(path)),
            None => path.into(),
        };
        reads.stamps.note(&on_disk);

        let read = match &self.replay {
            Some(snapshot) => {
                let stored = snapshot.files.get(path).cloned();
                stored.ok_or_else(|| io::ErrorKind::NotFound.into())
            }
            None => read_file(&on_disk),
        };

        let bytes = read.map_err(|source| Error::Read {
            path: path.into(),
            source,
        })?;

        reads.snapshot.files.insert(path.into(), bytes.clone());
        Ok(bytes)
    }

    /// The Motif or plugin that a Katalog refers to. A relative path starts at `base`.
    pub async fn find(&self, reference: &str, base: &Path) -> Result<Artifact, Error> {
        if let Some(path) = self.options.overrides.get(reference) {
            return self.file(tidy(path));
        }
        if reference.starts_with("oci://") {
            return self.pull(reference).await;
        }

        let unsupported = |what| Error::Unsupported {
            what,
            reference: reference.into(),
        };
        if reference.contains("://") || reference.starts_with("git@") {
            return Err(unsupported("an import from Git or a URL"));
        }

        let path = tidy(&base.join(reference.replace('\\', "/")));
        if FILE_ENDINGS.iter().any(|end| reference.ends_with(end)) {
            return self.file(path);
        }
        if reference.contains('@') {
            return Err(unsupported("a `name@version` reference"));
        }
        if reference.contains(['/', '\\']) {
            return self.file(path.join("motif.yaml"));
        }

        self.plugin_named(reference)
    }

    fn file(&self, path: PathBuf) -> Result<Artifact, Error> {
        let bytes = self.read(&path)?;
        Ok(Artifact { path, bytes })
    }

    fn plugin_named(&self, name: &str) -> Result<Artifact, Error> {
        if let Some(path) = self.own_plugins().remove(name) {
            return self.file(path);
        }

        match builtin::plugin(name) {
            Some(bytes) => Ok(Artifact {
                path: format!("{name}.wasm").into(),
                bytes: bytes.into(),
            }),
            None => Err(Error::UnknownName {
                name: name.into(),
                known: self.plugin_names().join(", "),
            }),
        }
    }

    /// The names of all plugins, sorted.
    pub fn plugin_names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.own_plugins().into_keys().collect();
        names.extend(builtin::plugin_names().map(String::from));
        names.sort();
        names.dedup();
        names
    }

    /// The plugins in the folder of `--plugins`, by name.
    fn own_plugins(&self) -> BTreeMap<String, PathBuf> {
        let mut plugins = BTreeMap::new();
        let Some(folder) = &self.options.plugins else {
            return plugins;
        };

        for path in self.files_in(&tidy(folder)) {
            if path.extension().is_some_and(|end| end == "wasm")
                && let Some(name) = path.file_stem().and_then(|stem| stem.to_str())
            {
                plugins.insert(name.to_owned(), path);
            }
        }

        plugins
    }

    /// What lies directly in `folder`. One that cannot be read counts as empty.
    fn files_in(&self, folder: &Path) -> Vec<PathBuf> {
        let on_disk = match &self.options.bundle {
            Some(bundle) => bundle.clone(),
            None => Path::new(".").join(folder),
        };
        self.reads.lock().stamps.note(&on_disk);

        if let Some(snapshot) = &self.replay {
            let paths = snapshot.files.keys();
            return paths
                .filter(|path| path.parent() == Some(folder))
                .cloned()
                .collect();
        }

        let Ok(entries) = on_disk.read_dir() else {
            return Vec::new();
        };

        let names = entries.flatten().map(|entry| entry.file_name());

        match self.options.bundle {
            Some(_) => names
                .filter_map(|key| bundle::file_in(folder, key.to_str()?))
                .collect(),
            None => names.map(|name| folder.join(name)).collect(),
        }
    }

    /// What an `oci://` reference leads to.
    pub async fn pull(&self, reference: &str) -> Result<Artifact, Error> {
        let pin = self.pin_of(reference);
        let registry = Registry::new(&self.options.cache).trusting(&self.trusted);
        let Pulled { bytes, pinned } = registry.pull(pin.as_deref().unwrap_or(reference)).await?;
        self.reads
            .lock()
            .snapshot
            .pins
            .insert(reference.into(), pinned);

        let artifact = Artifact {
            path: reference.into(),
            bytes: bytes.into(),
        };
        self.pulled
            .lock()
            .insert(artifact.path.clone(), artifact.bytes.clone());

        Ok(artifact)
    }

    /// The digest that a reference had earlier in this load, or in the one that is replayed.
    fn pin_of(&self, reference: &str) -> Option<String> {
        if let Some(pin) = self.reads.lock().snapshot.pins.get(reference) {
            return Some(pin.clone());
        }

        self.replay.as_ref()?.pins.get(reference).cloned()
    }
}

fn read_file(path: &Path) -> io::Result<Arc<[u8]>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_SIZE).read_to_end(&mut bytes)?;
    Ok(bytes.into())
}
