//! `konsort generate`.

use std::path::{Path, PathBuf};

use anstream::eprintln;
use anyhow::{Context, Result};
use konsort_deploy::{Package, Target};
use konsort_katalog::to_yaml;
use konsort_revision::rights::Rights;
use serde_json::Value;

use super::{load, print};
use crate::arguments::{Generate, Install, References, Sources};

pub async fn run(command: Generate) -> Result<()> {
    match command {
        Generate::Schema => Ok(print(&format!("{:#}\n", konsort_katalog::json_schema()))?),
        Generate::Crds(sources) => {
            let revision = load(&sources.loader()?).await?;
            manifests(
                revision
                    .programs
                    .iter()
                    .filter_map(|program| program.entry.definition()),
            )
        }
        Generate::Argocd(sources) => {
            let revision = load(&sources.loader()?).await?;
            manifests([konsort_deploy::argocd_health(&revision)])
        }
        Generate::Rbac {
            install,
            webhooks,
            shards,
        } => {
            let revision = load(&install.sources.loader()?).await?;
            let target = install.target();
            let mut rights = Rights::of(&revision, target.setting(webhooks));
            if shards {
                rights.add_shards();
            }
            warn(&rights.warnings);
            manifests(konsort_deploy::rbac(&revision.name, &rights, target))
        }
        Generate::Bundle { install, image } => {
            pack(install, |package| manifests(package.bundle(&image))).await
        }
        Generate::Values(install) => {
            pack(install, |package| Ok(print(&to_yaml(&package.values()))?)).await
        }
    }
}

fn manifests(objects: impl IntoIterator<Item = Value>) -> Result<()> {
    Ok(print(
        &objects
            .into_iter()
            .map(|object| format!("---\n{}", to_yaml(&object)))
            .collect::<String>(),
    )?)
}

fn warn<'a>(warnings: impl IntoIterator<Item = &'a String>) {
    for warning in warnings {
        eprintln!("warning: {warning}");
    }
}

async fn pack(mut install: Install, show: impl FnOnce(&Package) -> Result<()>) -> Result<()> {
    install.sources.move_to_first_file()?;
    let revision = load(&install.sources.loader()?).await?;
    let package = Package::new(&revision, install.sources.flags(), install.target())?;
    warn(&package.warnings());
    show(&package)
}

impl Install {
    fn target(&self) -> Target<'_> {
        Target {
            namespace: &self.namespace,
            is_confined: self.namespaced,
        }
    }
}

impl Sources {
    /// Makes every path start at the first Katalog's folder, so that the result is the same from anywhere.
    fn move_to_first_file(&mut self) -> Result<()> {
        self.files = self.katalogs();
        let is_local = |path: &&mut PathBuf| !path.to_string_lossy().starts_with("oci://");
        let whole = |path: &Path| std::path::absolute(path).map(|path| konsort_domain::tidy(&path));
        let Some(first) = self
            .files
            .iter_mut()
            .find(is_local)
            .filter(|first| first.exists())
        else {
            return Ok(());
        };
        let home = whole(first)?
            .parent()
            .map(Path::to_owned)
            .unwrap_or_default();
        let motifs = self.references.motifs.iter_mut().map(|(_, path)| path);
        for path in self
            .files
            .iter_mut()
            .filter(is_local)
            .chain(motifs)
            .chain(&mut self.references.plugins)
        {
            let own = whole(path)?;
            let from = |(ups, base)| {
                Some(
                    std::iter::repeat_n("..", ups)
                        .collect::<PathBuf>()
                        .join(own.strip_prefix(base).ok()?),
                )
            };
            *path = Path::new(".").join(
                home.ancestors()
                    .enumerate()
                    .find_map(from)
                    .unwrap_or_default(),
            );
        }
        std::env::set_current_dir(&home).with_context(|| format!("cannot enter {}", home.display()))
    }

    /// The flags that give these sources again.
    fn flags(&self) -> Vec<String> {
        let files = self
            .files
            .iter()
            .map(|path| format!("--file={}", konsort_domain::tidy(path).display()));
        files
            .chain(self.references.flags())
            .chain(self.systems.then(|| "--systems".into()))
            .collect()
    }
}

impl References {
    /// The flags that give these references again.
    pub(super) fn flags(&self) -> Vec<String> {
        let motifs = self
            .motifs
            .iter()
            .map(|(reference, path)| format!("--motif={reference}={}", path.display()));
        let plugins = self
            .plugins
            .iter()
            .map(|folder| format!("--plugins={}", folder.display()));
        let hosts = self
            .allow_http
            .iter()
            .map(|host| format!("--allow-http={host}"));
        motifs.chain(plugins).chain(hosts).collect()
    }
}
