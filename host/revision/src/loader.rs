//! Files and plugins to a revision.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use konsort_artifacts::{Artifacts, Snapshot, Stamps};
use konsort_domain::{Permit, Reach, Reconciler, digest};
use konsort_katalog::{
    LibraryError, Loaded, Report,
    model::{E2e, Simulation},
};
use konsort_sandbox::{Plugin, Sandbox};
use serde_json::Value;
use tokio::runtime::Handle;

use crate::{
    library::{ArtifactLibrary, load_plugin},
    native::NativeReconcilers,
    program::Program,
    revision::Revision,
};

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
        self.load_with(&NativeReconcilers::default(), None).await
    }

    /// Loads with a program's own reconcilers. With `stored`, it reads those files and not the disk.
    pub async fn load_with(&self, native: &NativeReconcilers, stored: Option<Snapshot>) -> Attempt {
        let files = self.files.clone();
        let library = self.library(native.clone(), stored);
        let (loaded, library) =
            blocking(move || (konsort_katalog::load(&files, &library), library)).await;
        let (snapshot, stamps) = library.artifacts.finish();

        let digest = digest_of(&snapshot);
        let size: usize = snapshot.files.values().map(|bytes| bytes.len()).sum();
        let result = loaded.map(
            |Loaded {
                 value: katalog,
                 warnings,
             }| {
                let revision = Revision {
                    name: katalog.name,
                    version: katalog.version,
                    digest: digest.clone(),
                    programs: katalog
                        .entries
                        .into_iter()
                        .map(Program::new)
                        .map(Arc::new)
                        .collect(),
                    gateway: katalog.gateway,
                    fingerprint: fingerprint_of(&snapshot),
                    follows_tags: snapshot
                        .pins
                        .keys()
                        .any(|reference| !reference.contains("@sha256:")),
                    snapshot: (size <= MAX_SNAPSHOT).then_some(snapshot),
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
        self.checked_manifests(paths, |_| Value::Null).await
    }

    /// The same, but each key of a System that neither its CRD nor its resource's type knows is an error.
    pub async fn systems(
        &self,
        paths: &[PathBuf],
        revision: Arc<Revision>,
    ) -> Result<Vec<Value>, Report> {
        self.checked_manifests(paths, move |object| {
            crate::system_schema::of(object, &revision)
        })
        .await
    }

    async fn checked_manifests(
        &self,
        paths: &[PathBuf],
        schema_of: impl Fn(&Value) -> Value + Send + 'static,
    ) -> Result<Vec<Value>, Report> {
        let paths = paths.to_vec();
        let library = self.library(NativeReconcilers::default(), None);
        blocking(move || {
            let mut objects = Vec::new();
            for path in &paths {
                objects.extend(konsort_katalog::load_checked_manifests(
                    path, &library, &schema_of,
                )?);
            }
            Ok(objects)
        })
        .await
    }

    /// The simulations in a file or a suite.
    pub async fn simulations(&self, path: PathBuf) -> Result<Loaded<Vec<Simulation>>, Report> {
        let library = self.library(NativeReconcilers::default(), None);
        blocking(move || konsort_katalog::load_simulation(&path, &library)).await
    }

    /// The tests in an E2E file or a suite.
    pub async fn e2e_tests(&self, path: PathBuf) -> Result<Loaded<Vec<E2e>>, Report> {
        let library = self.library(NativeReconcilers::default(), None);
        blocking(move || konsort_katalog::load_e2e(&path, &library)).await
    }

    /// The plugin that a reference names.
    pub async fn plugin(&self, reference: &str) -> Result<Arc<Plugin>, LibraryError> {
        let artifact = self.artifacts(None).find(reference, Path::new("")).await?;
        load_plugin(&self.sandbox, &artifact).await
    }

    /// The reconciler that a reference names, with these grants.
    pub async fn reconciler(
        &self,
        reference: &str,
        permit: Permit,
        reach: Reach,
    ) -> Result<Arc<dyn Reconciler>, LibraryError> {
        let library = self.library(NativeReconcilers::default(), None);
        library
            .wasm_reconciler(reference, Path::new(""), permit, reach)
            .await
    }

    fn artifacts(&self, stored: Option<Snapshot>) -> Artifacts {
        Artifacts::new(self.options.clone(), stored).trusting(self.sandbox.trusted_keys())
    }

    fn library(&self, native: NativeReconcilers, stored: Option<Snapshot>) -> ArtifactLibrary {
        ArtifactLibrary {
            artifacts: self.artifacts(stored),
            sandbox: self.sandbox.clone(),
            native,
            runtime: Handle::current(),
        }
    }
}

/// Records store this, so its input never changes.
fn digest_of(snapshot: &Snapshot) -> String {
    let files: BTreeMap<_, _> = snapshot
        .files
        .iter()
        .map(|(path, bytes)| (path, digest(bytes)))
        .collect();
    digest(format!("{files:?}{:?}", snapshot.pins).as_bytes())
}

fn fingerprint_of(snapshot: &Snapshot) -> String {
    let contents: BTreeSet<_> = snapshot.files.values().map(|bytes| digest(bytes)).collect();
    digest(format!("{contents:?}{:?}", snapshot.pins).as_bytes())
}

/// Loading blocks, on files and on parsing, so it runs off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The runtime is shutting down.
        Err(_) => std::future::pending().await,
    }
}
