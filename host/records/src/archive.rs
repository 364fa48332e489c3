//! A revision's files as one compressed value.

use std::{collections::BTreeMap, io::Read, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use konsort_artifacts::Snapshot;
use serde::{Deserialize, Serialize};

/// No archive that Konsort wrote unpacks to more.
const MAX_UNPACKED: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
struct Archive {
    /// Base64 contents by path.
    files: BTreeMap<PathBuf, String>,
    pins: BTreeMap<String, String>,
}

pub(crate) fn pack(snapshot: &Snapshot) -> Option<Vec<u8>> {
    let files = snapshot
        .files
        .iter()
        .map(|(path, bytes)| (path.clone(), BASE64_STANDARD.encode(bytes)));
    let archive = Archive {
        files: files.collect(),
        pins: snapshot.pins.clone(),
    };

    let json = serde_json::to_vec(&archive).ok()?;
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    std::io::Write::write_all(&mut encoder, &json).ok()?;
    encoder.finish().ok()
}

pub(crate) fn unpack(packed: &[u8]) -> Option<Snapshot> {
    let mut json = Vec::new();
    GzDecoder::new(packed)
        .take(MAX_UNPACKED)
        .read_to_end(&mut json)
        .ok()?;
    let archive: Archive = serde_json::from_slice(&json).ok()?;

    let mut files = BTreeMap::new();
    for (path, text) in archive.files {
        files.insert(path, BASE64_STANDARD.decode(text).ok()?.into());
    }
    Some(Snapshot {
        files,
        pins: archive.pins,
    })
}
