//! Names for contents.

use sha2::{Digest, Sha256};

/// The digest by which a plugin or a file is known, in the form that OCI uses.
pub fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}
