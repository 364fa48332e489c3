//! Checks cosign's signatures, in both of its forms, against public keys.

use base64::{Engine, prelude::BASE64_STANDARD};
use ring::signature::{ECDSA_P256_SHA256_ASN1, UnparsedPublicKey};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// What comes before the point in the DER of a P-256 public key.
const P256_HEADER: &[u8] = b"\x30\x59\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07\x03\x42\x00";
const POINT_SIZE: usize = 65;
const IN_TOTO: &str = "application/vnd.in-toto+json";

/// A public key cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    /// It is something else.
    #[error("it is not a public key in PEM, such as cosign.pub")]
    NotPublic,
    /// It is of another algorithm.
    #[error(
        "it is not an ECDSA P-256 key, which is cosign's default and the only sort that is supported"
    )]
    Algorithm,
}

/// The point of a public key in PEM.
pub fn public_key(text: &[u8]) -> Result<Vec<u8>, KeyError> {
    let block = pem::parse(text)
        .ok()
        .filter(|block| block.tag() == "PUBLIC KEY")
        .ok_or(KeyError::NotPublic)?;
    let point = block
        .contents()
        .strip_prefix(P256_HEADER)
        .filter(|point| point.len() == POINT_SIZE);
    Ok(point.ok_or(KeyError::Algorithm)?.into())
}

/// Whether a prefix such as `oci://example.com/team` covers a repository such as `example.com/team/plugin`.
pub(super) fn covers(prefix: &str, repository: &str) -> bool {
    let prefix = prefix.trim_start_matches("oci://").trim_end_matches('/');
    repository
        .strip_prefix(prefix)
        .is_some_and(|rest| prefix.is_empty() || rest.is_empty() || rest.starts_with('/'))
}

/// A signature and what it is of, both in base64.
#[derive(Serialize, Deserialize)]
pub(super) enum Signature {
    /// From the tag `sha256-<digest>.sig`.
    Legacy { payload: String, signature: String },
    /// From a bundle's envelope.
    Bundle { payload: String, signature: String },
}

impl Signature {
    /// Those in a bundle.
    pub fn in_bundle(bundle: &[u8]) -> Vec<Self> {
        let bundle: Value = serde_json::from_slice(bundle).unwrap_or_default();
        let envelope = &bundle["dsseEnvelope"];
        let signatures = envelope["signatures"]
            .as_array()
            .filter(|_| envelope["payloadType"] == IN_TOTO);
        let read = |signed: &Value| {
            Some(Self::Bundle {
                payload: envelope["payload"].as_str()?.into(),
                signature: signed["sig"].as_str()?.into(),
            })
        };
        signatures.into_iter().flatten().filter_map(read).collect()
    }

    /// Checks that one of `keys` signed the manifest with this digest.
    pub fn check(&self, keys: &[&[u8]], digest: &str) -> Result<(), &'static str> {
        let (Self::Legacy { payload, signature } | Self::Bundle { payload, signature }) = self;
        let decode = |text: &String| {
            BASE64_STANDARD
                .decode(text)
                .map_err(|_| "its signature is damaged")
        };
        let (payload, signature) = (decode(payload)?, decode(signature)?);
        let signed = match self {
            Self::Legacy { .. } => payload.clone(),
            Self::Bundle { .. } => [
                format!("DSSEv1 {} {IN_TOTO} {} ", IN_TOTO.len(), payload.len()).as_bytes(),
                &payload,
            ]
            .concat(),
        };
        let verifies = |key: &&[u8]| {
            UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, key)
                .verify(&signed, &signature)
                .is_ok()
        };
        if !keys.iter().any(verifies) {
            return Err("it is signed, but not by a trusted key");
        }

        let claim: Value = serde_json::from_slice(&payload).unwrap_or_default();
        let (is_signature, is_of_this) = match self {
            Self::Legacy { .. } => {
                let critical = &claim["critical"];
                (
                    critical["type"] == "cosign container image signature",
                    critical["image"]["docker-manifest-digest"] == digest,
                )
            }
            Self::Bundle { .. } => {
                let mut subjects = claim["subject"].as_array().into_iter().flatten();
                (
                    claim["_type"] == "https://in-toto.io/Statement/v1"
                        && claim["predicateType"] == "https://sigstore.dev/cosign/sign/v1",
                    subjects.any(|subject| {
                        subject["digest"]["sha256"] == digest.trim_start_matches("sha256:")
                    }),
                )
            }
        };
        match (is_signature, is_of_this) {
            (true, true) => Ok(()),
            (false, _) => Err("it has an attestation by a trusted key, which is no signature"),
            (true, false) => Err("its signature is of another artifact"),
        }
    }
}
