//! Gives the Katalog's loader its files and plugins.

use std::{path::Path, sync::Arc};

use konsort_artifacts::{Artifact, Artifacts};
use konsort_domain::{Motif, Outside, Permit, Reach, Reconciler};
use konsort_katalog::{FoundMotif, Library, LibraryError};
use konsort_sandbox::{Plugin, Sandbox};
use tokio::runtime::Handle;

use crate::native::NativeReconcilers;

pub(crate) struct ArtifactLibrary {
    pub artifacts: Artifacts,
    pub sandbox: Arc<Sandbox>,
    pub native: NativeReconcilers,
    pub runtime: Handle,
}

fn cannot_load(artifact: &Artifact) -> impl Fn(konsort_sandbox::Error) -> LibraryError {
    move |error| format!("cannot load {}: {error}", artifact.path.display()).into()
}

pub(crate) async fn load_plugin(
    sandbox: &Sandbox,
    artifact: &Artifact,
) -> Result<Arc<Plugin>, LibraryError> {
    sandbox
        .load(&artifact.bytes)
        .await
        .map_err(cannot_load(artifact))
}

impl ArtifactLibrary {
    pub async fn wasm_reconciler(
        &self,
        reference: &str,
        base: &Path,
        permit: Permit,
        reach: Reach,
    ) -> Result<Arc<dyn Reconciler>, LibraryError> {
        let artifact = self.artifacts.find(reference, base).await?;
        let plugin = load_plugin(&self.sandbox, &artifact).await?;
        let motifs = if plugin.description().renders_motifs {
            self.named_motifs().await?
        } else {
            Vec::new()
        };
        plugin
            .reconciler_with(permit, reach, motifs)
            .map_err(cannot_load(&artifact))
    }

    async fn named_motifs(&self) -> Result<Vec<Arc<dyn Motif>>, LibraryError> {
        let mut motifs = Vec::new();
        for name in self.artifacts.plugin_names() {
            let artifact = self.artifacts.find(&name, Path::new("")).await?;
            motifs.extend(load_plugin(&self.sandbox, &artifact).await?.motif().ok());
        }
        Ok(motifs)
    }
}

impl Library for ArtifactLibrary {
    fn outside(&self) -> Option<Arc<dyn Outside>> {
        self.sandbox.outside()
    }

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
        self.reconciler_with(reference, base, permit, Reach::default())
    }

    fn reconciler_with(
        &self,
        reference: &str,
        base: &Path,
        permit: Permit,
        reach: Reach,
    ) -> Result<Arc<dyn Reconciler>, LibraryError> {
        if let Some(native) = self.native.get(reference) {
            return Ok(native);
        }
        self.runtime
            .block_on(self.wasm_reconciler(reference, base, permit, reach))
    }
}
