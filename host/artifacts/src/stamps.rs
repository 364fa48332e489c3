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

type Stamp = Option<(u64, u64, Option<SystemTime>, i64)>;

/// Files as they were at one moment, missing ones too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamps(BTreeMap<PathBuf, Stamp>);

fn stamp(path: &Path) -> Stamp {
    path.metadata().ok().map(|file| {
        (
            file.ino(),
            file.len(),
            file.modified().ok(),
            file.ctime_nsec(),
        )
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
        Self(
            self.0
                .keys()
                .map(|path| (path.clone(), stamp(path)))
                .collect(),
        )
    }
}
