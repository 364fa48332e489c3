//! Why a plugin cannot be loaded.

use konsort_domain::Failure;

use crate::{bindings::WIT_VERSION, limits::MAX_COMPONENT_SIZE};

/// A plugin cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file is too large.
    #[error("it is over the limit of {} MiB", MAX_COMPONENT_SIZE >> 20)]
    TooLarge,
    /// The file is something else.
    #[error("it is not a Wasm component; build one with `konsort plugin build`")]
    NotAComponent,
    /// wasmtime cannot run on this machine.
    #[error("cannot start wasmtime: {0}")]
    Engine(String),
    /// The component is invalid or cut short.
    #[error("cannot compile it: {0}")]
    Compile(String),
    /// It has neither world's export.
    #[error("it exports neither world of konsort:plugin, `motif` or `reconciler`")]
    NoWorld,
    /// It was built for a later host.
    #[error("it needs {0}, and this host has konsort:plugin@{major}.{minor}.0: upgrade Konsort", major = WIT_VERSION.0, minor = WIT_VERSION.1)]
    NewerInterface(String),
    /// It imports something that its world lacks.
    #[error("it does not fit its world: {0}")]
    Link(String),
    /// It could not say what it is.
    #[error("its `describe` failed: {0}")]
    Describe(#[source] Failure),
    /// It is a plugin of the other world.
    #[error("it is a {found}, but a {wanted} is needed here")]
    WrongWorld {
        /// What it is.
        found: &'static str,
        /// What was asked for.
        wanted: &'static str,
    },
    /// A granted folder cannot be opened.
    #[error("cannot open the granted folder {0}: {1}")]
    Folder(String, #[source] std::io::Error),
}
