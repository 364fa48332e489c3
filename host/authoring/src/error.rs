//! Why a starter or a plugin cannot be made.

use std::{io, path::PathBuf};

/// A plugin could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// There is no Rust that can build for Wasm.
    #[error(transparent)]
    Toolchain(#[from] konsort_tools::Error),
    /// A file could not be read or written.
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        /// What was tried.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// A starter would overwrite something.
    #[error("{} exists already; choose another folder", .0.display())]
    Exists(PathBuf),
    /// The folder's name cannot name a crate or a Katalog.
    #[error(
        "`{0}` cannot name a plugin: start the folder's name with a letter, and use a-z, 0-9 and `-`"
    )]
    Name(String),
    /// The folder has no project.
    #[error("{} has no Cargo.toml, go.mod, package.json or plugin.py", .0.display())]
    NoCrate(PathBuf),
    /// The crate does not compile.
    #[error("cargo failed; its output is above")]
    Cargo,
    /// The crate is not a library that a host could load.
    #[error(
        "the crate made no .wasm file: its Cargo.toml needs `crate-type = [\"cdylib\"]` under `[lib]`"
    )]
    NoModule,
    /// The module does not speak the WIT.
    #[error("cannot make a component of it: {0}")]
    Encode(String),
}

pub(crate) fn io_error(
    action: &'static str,
    path: impl Into<PathBuf>,
) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io {
        action,
        path: path.into(),
        source,
    }
}
