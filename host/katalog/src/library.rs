//! The loader's only way out.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use konsort_domain::{Motif, Outside, Permit, Reach, Reconciler};

/// Why a [`Library`] could not give something. Its text is shown at the line that asked for it.
pub type LibraryError = Box<dyn std::error::Error + Send + Sync>;

/// What a `motif:` reference leads to.
pub enum FoundMotif {
    /// A YAML Motif, which [`Library::read`] gives under this path.
    File(PathBuf),
    /// A plugin.
    Plugin(Arc<dyn Motif>),
}

/// Supplies files and plugins. Relative references start at `base`.
pub trait Library {
    /// A file's bytes.
    fn read(&self, path: &Path) -> Result<Arc<[u8]>, LibraryError>;

    /// A Motif of either sort.
    fn motif(&self, reference: &str, base: &Path) -> Result<FoundMotif, LibraryError>;

    /// A reconciler plugin that may do what `permit` allows, and no more.
    fn reconciler(
        &self,
        reference: &str,
        base: &Path,
        permit: Permit,
    ) -> Result<Arc<dyn Reconciler>, LibraryError>;

    /// The same, with the grants for what is not its own. By default it gets none of those.
    fn reconciler_with(
        &self,
        reference: &str,
        base: &Path,
        permit: Permit,
        _reach: Reach,
    ) -> Result<Arc<dyn Reconciler>, LibraryError> {
        self.reconciler(reference, base, permit)
    }

    /// What makes `external` calls. Without it they are skipped.
    fn outside(&self) -> Option<Arc<dyn Outside>> {
        None
    }
}
