//! The plugins and files inside the binary.

use std::path::Path;

/// `scripts/build-plugins` makes these.
const PLUGINS: &[(&str, &[u8])] = &[
    ("broker", include_bytes!("../builtin/broker.wasm")),
    ("bucket", include_bytes!("../builtin/bucket.wasm")),
    ("cache", include_bytes!("../builtin/cache.wasm")),
    ("database", include_bytes!("../builtin/database.wasm")),
    ("system", include_bytes!("../builtin/system.wasm")),
];

/// The path under which [`Artifacts::read`](crate::Artifacts::read) gives the System operator's Katalog.
pub const SYSTEMS_KATALOG: &str = "<built-in>/systems.yaml";
const FILES: &[(&str, &[u8])] = &[
    (SYSTEMS_KATALOG, include_bytes!("../builtin/systems.yaml")),
    (
        "<built-in>/system-crds.yaml",
        include_bytes!("../builtin/system-crds.yaml"),
    ),
];

pub(crate) fn plugin_names() -> impl Iterator<Item = &'static str> {
    PLUGINS.iter().map(|&(name, _)| name)
}

pub(crate) fn plugin(name: &str) -> Option<&'static [u8]> {
    let (_, bytes) = PLUGINS.iter().find(|(known, _)| *known == name)?;
    Some(bytes)
}

pub(crate) fn file(path: &Path) -> Option<&'static [u8]> {
    let (_, bytes) = FILES.iter().find(|(known, _)| Path::new(known) == path)?;
    Some(bytes)
}
