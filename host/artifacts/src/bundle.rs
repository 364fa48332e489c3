//! A bundle holds a tree of files as the keys of one ConfigMap.
//!
//! Mapping keys to paths in the pod's volume would restart the pod whenever a file is added.

use std::path::{Path, PathBuf};

/// A path as a ConfigMap's key: `/` is `__`, and what else a key cannot hold is `_` and two hex digits.
pub fn bundle_key(path: &Path) -> String {
    let mut key = String::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b'/' => key.push_str("__"),
            b'.' if !key.is_empty() => key.push('.'),
            b'-' | b'_' => key.push(byte.into()),
            _ if byte.is_ascii_alphanumeric() => key.push(byte.into()),
            _ => key.push_str(&format!("_{byte:02x}")),
        }
    }

    key
}

/// The file that a key stands for, if it lies directly in `folder`.
pub(crate) fn file_in(folder: &Path, key: &str) -> Option<PathBuf> {
    let name = key.strip_prefix(&bundle_key(&folder.join("")))?;
    (!name.contains("__")).then(|| folder.join(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_stable_and_valid() {
        let keys =
            ["my_katalog.yaml", "../motifs/a b.yaml"].map(|path| bundle_key(Path::new(path)));
        assert_eq!(keys, ["my_katalog.yaml", "_2e.__motifs__a_20b.yaml"]);
        assert_eq!(
            file_in(Path::new("own"), "own__a.wasm"),
            Some("own/a.wasm".into())
        );
        assert_eq!(file_in(Path::new(""), "own__a.wasm"), None);
    }
}
