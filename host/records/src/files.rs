//! The revision record: the files of the accepted revision, and of the one before it.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use konsort_artifacts::Snapshot;
use konsort_cluster::Error;

use crate::{Records, archive, empty};

const DIGEST_KEY: &str = "digest";
const FILES_KEY: &str = "files.json.gz";
const PREVIOUS_KEY: &str = "previous.json.gz";
/// Leaves room below a ConfigMap's 1 MiB.
const MAX_STORED: usize = 900 << 10;

/// What the revision record holds.
#[derive(Default)]
pub struct StoredFiles {
    /// The digest of the last revision that passed. It is empty if there is none.
    pub digest: String,
    archives: BTreeMap<String, ByteString>,
}

impl StoredFiles {
    /// That revision's files, if they were small enough to keep.
    pub fn accepted(&self) -> Option<Snapshot> {
        archive::unpack(&self.archives.get(FILES_KEY)?.0)
    }

    /// The files of the revision before it, if there was room for both.
    pub fn previous(&self) -> Option<Snapshot> {
        archive::unpack(&self.archives.get(PREVIOUS_KEY)?.0)
    }
}

impl Records {
    /// Reads the revision record.
    pub async fn stored_files(&self) -> Result<StoredFiles, Error> {
        let record = self.read(&self.revision_id).await?;
        Ok(StoredFiles {
            digest: record
                .data
                .and_then(|mut data| data.remove(DIGEST_KEY))
                .unwrap_or_default(),
            archives: record.binary_data.unwrap_or_default(),
        })
    }

    /// Stores the files of a revision that has passed, and those to undo it with, as far as they fit.
    pub async fn store_files(
        &self,
        digest: &str,
        accepted: Option<&Snapshot>,
        previous: Option<&Snapshot>,
    ) -> Result<(), Error> {
        let mut archives = BTreeMap::new();
        let mut room = MAX_STORED;
        for (key, snapshot) in [(FILES_KEY, accepted), (PREVIOUS_KEY, previous)] {
            if let Some(packed) = snapshot.and_then(archive::pack)
                && packed.len() <= room
            {
                room -= packed.len();
                archives.insert(key.to_owned(), ByteString(packed));
            }
        }
        if !archives.contains_key(FILES_KEY) {
            tracing::info!(
                "this revision is too large to keep for a new pod; pull its plugins from OCI to have that"
            );
        }

        let mut record = empty(&self.revision_id);
        record.data = Some([(DIGEST_KEY.into(), digest.into())].into());
        record.binary_data = Some(archives).filter(|archives| !archives.is_empty());
        self.write(&self.revision_id, &record).await
    }
}
