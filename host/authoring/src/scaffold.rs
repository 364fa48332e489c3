//! Starters. The SDK is not published, so a new plugin gets its own copy.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use crate::{
    error::{Error, io_error},
    language::Language,
};

/// Each file's path in the starter, and its text.
type Files = &'static [(&'static str, &'static str)];

pub(crate) const WIT: &str = include_str!("../vendor/wit/plugin.wit");

const SDK: Files = include!(concat!(env!("OUT_DIR"), "/rust.rs"));
const TYPESCRIPT: Files = include!(concat!(env!("OUT_DIR"), "/typescript.rs"));
const GO: Files = include!(concat!(env!("OUT_DIR"), "/go.rs"));
const PYTHON: Files = include!(concat!(env!("OUT_DIR"), "/python.rs"));
/// What a reconciler in any language but Rust comes with.
const COMPANIONS: Files = &[
    (
        ".gitignore",
        "/.build\n/node_modules\n__pycache__\n*.wasm\n",
    ),
    ("cr.yaml", include_str!("../starters/plugin/cr.yaml")),
    (
        "katalog.yaml",
        include_str!("../starters/plugin/reconciler.yaml"),
    ),
];
const CRATE: Files = &[
    (
        "Cargo.toml",
        include_str!("../starters/plugin/Cargo.toml.in"),
    ),
    (".gitignore", "/target\n*.wasm\n"),
    (
        "sdk/Cargo.toml",
        include_str!("../starters/plugin/sdk.toml.in"),
    ),
    (
        "sdk/contract/Cargo.toml",
        include_str!("../starters/plugin/contract.toml.in"),
    ),
    ("cr.yaml", include_str!("../starters/plugin/cr.yaml")),
];
const MOTIF: Files = &[
    ("src/lib.rs", include_str!("../starters/plugin/motif.rs.in")),
    (
        "katalog.yaml",
        include_str!("../starters/plugin/motif.yaml"),
    ),
];
const RECONCILER: Files = &[
    (
        "src/lib.rs",
        include_str!("../starters/plugin/reconciler.rs.in"),
    ),
    (
        "katalog.yaml",
        include_str!("../starters/plugin/reconciler.yaml"),
    ),
];
const OPERATOR: Files = &[
    (
        "katalog.yaml",
        include_str!("../starters/operator/katalog.yaml"),
    ),
    ("cr.yaml", include_str!("../starters/operator/cr.yaml")),
    (
        "simulate.yaml",
        include_str!("../starters/operator/simulate.yaml"),
    ),
];

/// A sort of plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum World {
    /// A reusable piece of a plan.
    Motif,
    /// A `constructor` or `hooks`.
    Reconciler,
}

/// Writes a starter operator, and gives its files.
pub fn new_operator(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let files = OPERATOR.iter().map(|&(path, text)| (path, text.into()));
    write(folder, files.collect())
}

/// Writes a plugin's crate, with a Katalog that runs it. Gives its name, which is the folder's.
pub fn new_plugin(folder: &Path, world: World) -> Result<String, Error> {
    new_plugin_in(folder, world, Language::Rust)
}

/// The same, in any language.
pub fn new_plugin_in(folder: &Path, world: World, language: Language) -> Result<String, Error> {
    let whole = std::path::absolute(folder).map_err(io_error("find", folder))?;
    let name = whole
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
        .replace(['_', ' '], "-");

    if !name.starts_with(|c: char| c.is_ascii_lowercase())
        || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    {
        return Err(Error::Name(name));
    }

    let parts: &[Files] = match (language, world) {
        (Language::Rust, World::Motif) => &[CRATE, MOTIF, SDK],
        (Language::Rust, World::Reconciler) => &[CRATE, RECONCILER, SDK],
        (Language::TypeScript, World::Reconciler) => &[COMPANIONS, TYPESCRIPT],
        (Language::Go, World::Reconciler) => &[COMPANIONS, GO],
        (Language::Python, World::Reconciler) => &[COMPANIONS, PYTHON],
        (_, World::Motif) => {
            let unsupported = io::Error::new(
                io::ErrorKind::Unsupported,
                "a motif is written in Rust or in YAML; a reconciler in any language can render it",
            );
            return Err(io_error("start a motif in", folder)(unsupported));
        }
    };

    let mut files = Vec::new();
    for &(path, text) in parts.iter().copied().flatten() {
        let text = text
            .replace("PLUGIN_NAME", &name)
            .replace("SDK_VERSION", env!("CARGO_PKG_VERSION"));
        files.push((path, text));
    }

    write(folder, files)?;
    Ok(name)
}

/// Writes all files or, if one of them exists, none.
fn write(folder: &Path, files: Vec<(&str, String)>) -> Result<Vec<PathBuf>, Error> {
    let paths: Vec<_> = files.iter().map(|(path, _)| folder.join(path)).collect();
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::Exists(taken.clone()));
    }

    for (path, (_, text)) in paths.iter().zip(files) {
        let parent = path.parent().unwrap_or(folder);
        fs::create_dir_all(parent).map_err(io_error("write", path))?;
        fs::write(path, text).map_err(io_error("write", path))?;
    }

    Ok(paths)
}
