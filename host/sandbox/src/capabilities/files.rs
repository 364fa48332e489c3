//! Read-only folders. cap-std refuses any path, or link, that leads out of one.

use std::{
    io::{self, Read},
    path::Path,
};

use cap_std::fs::Dir;
use konsort_domain::Failure;

use super::Capabilities;

const MAX_FILE_SIZE: u64 = 4 << 20;
const MAX_ENTRIES: usize = 10_000;

fn plain(path: &str) -> &Path {
    Path::new(path).strip_prefix(".").unwrap_or(Path::new(path))
}

impl Capabilities {
    pub(super) async fn with_path<T: Send + 'static>(
        &self,
        path: String,
        body: fn(&Dir, &Path) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let access = self.access.clone();
        let read = tokio::task::spawn_blocking(move || {
            let granted = access.folders.iter().find_map(|(name, folder)| {
                Some((folder, plain(&path).strip_prefix(plain(name)).ok()?))
            });
            let (folder, inside) = granted.ok_or_else(|| {
                Failure::permanent(format!("{path} is not in a folder of `grants.files`"))
            })?;
            body(folder, &Path::new(".").join(inside))
                .map_err(|error| Failure::permanent(format!("cannot read {path}: {error}")))
        });
        read.await.map_err(Failure::transient)?
    }
}

pub(super) fn read(folder: &Dir, path: &Path) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    let metadata = folder.metadata(path)?;
    if !metadata.is_file() || metadata.len() > MAX_FILE_SIZE {
        return Err(io::Error::other(format!(
            "it is not a file of at most {} MiB",
            MAX_FILE_SIZE >> 20
        )));
    }
    let mut contents = Vec::new();
    folder
        .open(path)?
        .take(MAX_FILE_SIZE)
        .read_to_end(&mut contents)?;
    Ok(contents)
}

pub(super) fn entries(folder: &Dir, path: &Path) -> io::Result<Vec<String>> {
    let entries = folder
        .read_dir(path)?
        .take(MAX_ENTRIES + 1)
        .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names: Vec<String> = entries.collect::<io::Result<_>>()?;
    if names.len() > MAX_ENTRIES {
        return Err(io::Error::other(format!(
            "it has over {MAX_ENTRIES} entries"
        )));
    }
    names.sort();
    Ok(names)
}
