//! Notices that files have changed.
//!
//! It asks for each path's metadata again, through any links. That also sees a mounted ConfigMap swap
//! its `..data` link, which a watch on the file itself would miss.

use std::{
    collections::BTreeMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

/// The metadata that a write or a replacement changes.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    length: u64,
    modified: Option<SystemTime>,
    changed_nanos: i64,
}

/// Files as they were at one moment, missing ones too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamps(BTreeMap<PathBuf, Option<Stamp>>);

fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.metadata().ok()?;

    Some(Stamp {
        inode: file.ino(),
        length: file.len(),
        modified: file.modified().ok(),
        changed_nanos: file.ctime_nsec(),
    })
}

impl Stamps {
    /// To be called before the file is read, so that a change during the read is noticed.
    pub(crate) fn note(&mut self, path: &Path) {
        self.0.entry(path.into()).or_insert_with(|| stamp(path));
    }

    /// The same files as they are now.
    #[must_use]
    pub fn now(&self) -> Self {
        let stamps = self.0.keys().map(|path| (path.clone(), stamp(path)));
        Self(stamps.collect())
    }
}
