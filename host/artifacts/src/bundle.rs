//! A bundle holds a tree of files as the keys of one ConfigMap.
//!
//! Mapping keys to paths in the pod's volume would restart the pod whenever a file is added.

use std::path::{Path, PathBuf};

/// A path as a ConfigMap's key: `/` is `__`, and what else a key cannot hold is `_` and two hex digits.
pub fn bundle_key(path: &Path) -> String {
    let spell = |(at, &byte): (usize, &u8)| match byte {
        b'/' => "__".into(),
        b'.' if at > 0 => ".".into(),
        _ if byte.is_ascii_alphanumeric() || b"-_".contains(&byte) => char::from(byte).to_string(),
        _ => format!("_{byte:02x}"),
    };
    path.as_os_str()
        .as_encoded_bytes()
        .iter()
        .enumerate()
        .map(spell)
        .collect()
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
