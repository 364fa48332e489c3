//! Files and plugins to a revision.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use konsort_artifacts::{Artifact, Artifacts, Snapshot, Stamps};
use konsort_domain::{Motif, Permit, Reconciler, digest};
use konsort_katalog::{FoundMotif, Library, LibraryError, Loaded, Report, model::Simulation};
use konsort_sandbox::{Plugin, Sandbox};
use serde_json::Value;
use tokio::runtime::Handle;

use crate::Program;

/// A loaded Katalog with its plugins. It never changes.
pub struct Revision {
    /// The Katalog's name.
    pub name: String,
    /// The Katalog's own version.
    pub version: String,
    /// The digest of all that was read.
    pub digest: String,
    /// The entries, each after those that it depends on.
    pub programs: Vec<Arc<Program>>,
    /// What was read, if that is small enough to store.
    pub snapshot: Option<Snapshot>,
    /// Whether it names an OCI tag, which can move.
    pub(crate) follows_tags: bool,
}

impl Revision {
    /// An entry by its name.
    pub fn program(&self, name: &str) -> Option<&Arc<Program>> {
        self.programs
            .iter()
            .find(|program| program.entry.name == name)
    }

    /// The entry that reconciles an object's kind.
    pub fn program_for(&self, object: &Value) -> Option<&Arc<Program>> {
        let kind = konsort_domain::Manifest::kind(object);
        self.programs
            .iter()
            .find(|program| program.entry.kind.same_kind(&kind))
    }
}

/// One try at loading.
pub struct Attempt {
    /// The revision, or why there is none.
    pub result: Result<Loaded<Arc<Revision>>, Report>,
    /// The digest of all that was read.
    pub digest: String,
    /// The files that were asked for.
    pub stamps: Stamps,
}

/// Loads one operator's files, again and again.
#[derive(Clone)]
pub struct Loader {
    /// The Katalogs.
    pub files: Vec<PathBuf>,
    /// Where references lead.
    pub options: konsort_artifacts::Options,
    /// Runs the plugins.
    pub sandbox: Arc<Sandbox>,
}

/// No record could hold more than this, even compressed.
const MAX_SNAPSHOT: usize = 4 << 20;

impl Loader {
    /// Loads from the disk.
    pub async fn load(&self) -> Attempt {
        self.load_from(None).await
    }

    pub(crate) async fn load_from(&self, replay: Option<Snapshot>) -> Attempt {
        let files = self.files.clone();
        let (loaded, snapshot, stamps) = self
            .with_library(replay, move |library| {
                konsort_katalog::load(&files, library)
            })
            .await;
        let read: BTreeMap<_, _> = snapshot
            .files
            .iter()
            .map(|(path, bytes)| (path, digest(bytes)))
            .collect();
        let digest = digest(format!("{read:?}{:?}", snapshot.pins).as_bytes());
        let is_small = snapshot
            .files
            .values()
            .map(|bytes| bytes.len())
            .sum::<usize>()
            <= MAX_SNAPSHOT;
        let follows_tags = snapshot
            .pins
            .keys()
            .any(|reference| !reference.contains("@sha256:"));
        let result = loaded.map(
            |Loaded {
                 value: katalog,
                 warnings,
             }| {
                let programs = katalog
                    .entries
                    .into_iter()
                    .map(Program::new)
                    .map(Arc::new)
                    .collect();
                let revision = Revision {
                    name: katalog.name,
                    version: katalog.version,
                    digest: digest.clone(),
                    programs,
                    follows_tags,
                    snapshot: is_small.then_some(snapshot),
                };
                Loaded {
                    value: Arc::new(revision),
                    warnings,
                }
            },
        );
        Attempt {
            result,
            digest,
            stamps,
        }
    }

    /// The Kubernetes objects in some files.
    pub async fn manifests(&self, paths: &[PathBuf]) -> Result<Vec<Value>, Report> {
        let paths = paths.to_vec();
        let load = move |library: &dyn Library| {
            paths
                .iter()
                .map(|path| konsort_katalog::load_manifests(path, library))
                .collect::<Result<Vec<_>, _>>()
        };
        Ok(self.with_library(None, load).await.0?.concat())
    }

    /// The simulations in a file or a suite.
    pub async fn simulations(&self, path: PathBuf) -> Result<Loaded<Vec<Simulation>>, Report> {
        self.with_library(None, move |library| {
            konsort_katalog::load_simulation(&path, library)
        })
        .await
        .0
    }

    /// The plugin that a reference names.
    pub async fn plugin(&self, reference: &str) -> Result<Arc<Plugin>, LibraryError> {
        let artifact = Artifacts::new(self.options.clone(), None)
            .find(reference, Path::new(""))
            .await?;
        load_plugin(&self.sandbox, &artifact).await
    }

    /// Loading blocks, on files and on parsing, so it runs off the async threads.
    async fn with_library<T: Send + 'static>(
        &self,
        replay: Option<Snapshot>,
        body: impl FnOnce(&dyn Library) -> T + Send + 'static,
    ) -> (T, Snapshot, Stamps) {
        let supplier = Supplier {
            artifacts: Artifacts::new(self.options.clone(), replay),
            sandbox: self.sandbox.clone(),
            runtime: Handle::current(),
        };
        let task = tokio::task::spawn_blocking(move || {
            let result = body(&supplier);
            let (snapshot, stamps) = supplier.artifacts.finish();
            (result, snapshot, stamps)
        });
        match task.await {
            Ok(done) => done,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            // The runtime is shutting down.
            Err(_) => std::future::pending().await,
        }
    }
}

struct Supplier {
    artifacts: Artifacts,
    sandbox: Arc<Sandbox>,
    runtime: Handle,
}

fn cannot_load(artifact: &Artifact) -> impl Fn(konsort_sandbox::Error) -> LibraryError {
    move |error| format!("cannot load {}: {error}", artifact.path.display()).into()
}

async fn load_plugin(sandbox: &Sandbox, artifact: &Artifact) -> Result<Arc<Plugin>, LibraryError> {
    sandbox
        .load(&artifact.bytes)
        .await
        .map_err(cannot_load(artifact))
}

impl Supplier {
    async fn named_motifs(&self) -> Result<Vec<Arc<dyn Motif>>, LibraryError> {
        let mut motifs = Vec::new();
        for name in self.artifacts.plugin_names() {
            let artifact = self.artifacts.find(&name, Path::new("")).await?;
            motifs.extend(load_plugin(&self.sandbox, &artifact).await?.motif().ok());
        }
        Ok(motifs)
    }
}

impl Library for Supplier {
    fn read(&self, path: &Path) -> Result<Arc<[u8]>, LibraryError> {
        match path.to_str().filter(|path| path.starts_with("oci://")) {
            Some(reference) => Ok(self.runtime.block_on(self.artifacts.pull(reference))?.bytes),
            None => Ok(self.artifacts.read(path)?),
        }
    }

    fn motif(&self, reference: &str, base: &Path) -> Result<FoundMotif, LibraryError> {
        self.runtime.block_on(async {
            let artifact = self.artifacts.find(reference, base).await?;
            if !artifact.is_wasm() {
                return Ok(FoundMotif::File(artifact.path));
            }
            Ok(FoundMotif::Plugin(
                load_plugin(&self.sandbox, &artifact)
                    .await?
                    .motif()
                    .map_err(cannot_load(&artifact))?,
            ))
        })
    }

    fn reconciler(
        &self,
        reference: &str,
        base: &Path,
        permit: Permit,
    ) -> Result<Arc<dyn Reconciler>, LibraryError> {
        self.runtime.block_on(async {
            let artifact = self.artifacts.find(reference, base).await?;
            let plugin = load_plugin(&self.sandbox, &artifact).await?;
            let motifs = if plugin.description().renders_motifs {
                self.named_motifs().await?
            } else {
                Vec::new()
            };
            plugin
                .reconciler(permit, motifs)
                .map_err(cannot_load(&artifact))
        })
    }
}
