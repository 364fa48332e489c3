//! Read-only folders. cap-std refuses any path, or link, that leads out of one.

use std::{
    io::{self, Read},
    path::Path,
};

use cap_std::fs::Dir;
use konsort_domain::Failure;

use serde::Deserialize;

use super::{Access, Capabilities};
use crate::case::{bytes_json, json_bytes};

const MAX_FILE_SIZE: u64 = 4 << 20;
const MAX_ENTRIES: usize = 10_000;

fn not_recorded(path: &str) -> Failure {
    Failure::permanent(format!("cannot read {path}: the case does not have it"))
}

fn without_leading_dot(path: &str) -> &Path {
    let path = Path::new(path);
    path.strip_prefix(".").unwrap_or(path)
}

impl Access {
    /// The granted folder that holds `path`, and the rest of the path within it.
    fn locate<'p>(&self, path: &'p str) -> Option<(&Dir, &'p Path)> {
        let path = without_leading_dot(path);
        for (name, folder) in &self.folders {
            if let Ok(inside) = path.strip_prefix(without_leading_dot(name)) {
                return Some((folder, inside));
            }
        }

        None
    }
}

impl Capabilities {
    pub async fn read_file(&self, path: String) -> Result<Vec<u8>, Failure> {
        if let Some(case) = self.replayed() {
            return case["files"]
                .get(&path)
                .map(json_bytes)
                .ok_or_else(|| not_recorded(&path));
        }
        let contents = self.with_path(path.clone(), read).await?;
        self.record(|case| case["files"][&path] = bytes_json(&contents));
        Ok(contents)
    }

    pub async fn read_folder(&self, path: String) -> Result<Vec<String>, Failure> {
        if let Some(case) = self.replayed() {
            return Vec::deserialize(&case["folders"][&path]).map_err(|_| not_recorded(&path));
        }
        let names = self.with_path(path.clone(), entries).await?;
        self.record(|case| case["folders"][&path] = names.clone().into());
        Ok(names)
    }

    async fn with_path<T: Send + 'static>(
        &self,
        path: String,
        body: fn(&Dir, &Path) -> io::Result<T>,
    ) -> Result<T, Failure> {
        let access = self.access.clone();
        let task = tokio::task::spawn_blocking(move || {
            let Some((folder, inside)) = access.locate(&path) else {
                return Err(Failure::permanent(format!(
                    "{path} is not in a folder of `grants.files`"
                )));
            };

            body(folder, &Path::new(".").join(inside))
                .map_err(|error| Failure::permanent(format!("cannot read {path}: {error}")))
        });

        task.await.map_err(Failure::transient)?
    }
}

fn read(folder: &Dir, path: &Path) -> io::Result<Vec<u8>> {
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

fn entries(folder: &Dir, path: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in folder.read_dir(path)?.take(MAX_ENTRIES + 1) {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }

    if names.len() > MAX_ENTRIES {
        return Err(io::Error::other(format!(
            "it has over {MAX_ENTRIES} entries"
        )));
    }

    names.sort();
    Ok(names)
}
