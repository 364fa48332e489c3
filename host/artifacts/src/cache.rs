//! Pulled artifacts, for when the registry cannot be reached.

use std::{io, path::Path};

use cap_std::{ambient_authority, fs::Dir};
use konsort_domain::digest;

/// Names come from registries, and cap-std keeps every one of them inside the folder.
pub(crate) struct Cache(Dir);

impl Cache {
    pub fn open(folder: &Path) -> io::Result<Self> {
        Dir::create_ambient_dir_all(folder, ambient_authority())?;
        Dir::open_ambient_dir(folder, ambient_authority()).map(Self)
    }

    /// The bytes with this digest. A damaged file counts as missing.
    pub fn blob(&self, wanted: &str) -> Option<Vec<u8>> {
        self.0
            .read(wanted.replace(':', "-"))
            .ok()
            .filter(|bytes| digest(bytes) == wanted)
    }

    pub fn store_blob(&self, bytes: &[u8]) -> io::Result<()> {
        self.write(&digest(bytes).replace(':', "-"), bytes)
    }

    /// The digest of the manifest that a tag last had.
    pub fn tag(&self, reference: &str) -> Option<String> {
        self.0.read_to_string(tag_name(reference)).ok()
    }

    pub fn store_tag(&self, reference: &str, manifest_digest: &str) -> io::Result<()> {
        self.write(&tag_name(reference), manifest_digest.as_bytes())
    }

    /// The signature that last passed for the manifest with this digest.
    pub fn signature(&self, manifest_digest: &str) -> Option<Vec<u8>> {
        self.0.read(signature_name(manifest_digest)).ok()
    }

    pub fn store_signature(&self, manifest_digest: &str, signature: &str) -> io::Result<()> {
        self.write(&signature_name(manifest_digest), signature.as_bytes())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let draft = format!("{name}.{}", std::process::id());
        self.0.write(&draft, bytes)?;
        self.0.rename(&draft, &self.0, name)
    }
}

fn tag_name(reference: &str) -> String {
    digest(reference.as_bytes()).replace("sha256:", "tag-")
}

fn signature_name(manifest_digest: &str) -> String {
    manifest_digest.replace("sha256:", "signature-")
}
