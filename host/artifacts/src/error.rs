//! Why an artifact cannot be had.

use std::{io, path::PathBuf};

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
        /// `pull`, `trust` or `push`.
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
