//! File names.

use std::path::{Component, Path, PathBuf};

/// Resolves `.` and `..` in the text of a path, so that one file has one name. A reference stays as it is.
pub fn tidy(path: &Path) -> PathBuf {
    if path.as_os_str().as_encoded_bytes().starts_with(b"oci://") {
        return path.into();
    }
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => drop(tidy.pop()),
            other => tidy.push(other),
        }
    }
    tidy
}
