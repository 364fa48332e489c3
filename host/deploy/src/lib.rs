//! Manifests that install an operator, and the GitOps tree of a System.

mod argocd;
mod bundle;
pub mod gitops;
mod install;
mod package;
mod rbac;

use std::{io, path::PathBuf};

pub use argocd::argocd_health;
pub use install::{install_definitions, install_samples};
pub use package::Package;
pub use rbac::{Target, rbac};

/// Above this, Helm's record of a release no longer fits in a Secret.
const MAX_FILES: usize = 512 << 10;

/// Manifests cannot be made or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The files do not fit.
    #[error(
        "the Katalog's files are over the {} KiB that a ConfigMap can carry in practice. \
         Push each plugin to a registry with `konsort plugin push`, and name it by its oci:// reference",
        MAX_FILES >> 10
    )]
    TooLarge,
    /// A path cannot be a key of its own.
    #[error("{} has no name of its own in a ConfigMap: rename it, or shorten its path", .0.display())]
    Key(PathBuf),
    /// Someone else's file is in the way.
    #[error("{} exists, and Konsort did not write it; move it, or choose another --out", .0.display())]
    Foreign(PathBuf),
    /// Two Systems would write one file.
    #[error("{} belongs to another System: Argo CD names it after the resource alone, so rename one of them", .0.display())]
    Taken(PathBuf),
    /// A file cannot be written.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
}
