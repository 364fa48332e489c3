//! Lets `jsonwebtoken` check signatures with ring, which the host has already. It brings two larger libraries of its own.

use jsonwebtoken::{
    Algorithm, DecodingKey, DecodingKeyKind,
    crypto::{CryptoProvider, JwtVerifier, KeyUtils},
    errors::{ErrorKind, Result},
    signature::{self, Verifier},
};
use ring::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P384_SHA384_FIXED, ED25519, RSA_PKCS1_2048_8192_SHA256,
    RSA_PKCS1_2048_8192_SHA384, RSA_PKCS1_2048_8192_SHA512, RSA_PSS_2048_8192_SHA256,
    RSA_PSS_2048_8192_SHA384, RSA_PSS_2048_8192_SHA512, RsaPublicKeyComponents, UnparsedPublicKey,
};

static PROVIDER: CryptoProvider = CryptoProvider {
    signer_factory: |_, _| Err(ErrorKind::InvalidAlgorithm.into()),
    verifier_factory: verifier,
    key_utils: KeyUtils::new_unimplemented(),
};

pub(crate) fn install() {
    // This fails only if a provider is installed already.
    let _ = PROVIDER.install_default();
}

struct PublicKey {
    algorithm: Algorithm,
    key: DecodingKey,
}

fn verifier(algorithm: &Algorithm, key: &DecodingKey) -> Result<Box<dyn JwtVerifier>> {
    Ok(Box::new(PublicKey {
        algorithm: *algorithm,
        key: key.clone(),
    }))
}

impl PublicKey {
    /// HMAC is left out: a published key is no secret.
    fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        use Algorithm::*;
        match self.key.kind() {
            DecodingKeyKind::RsaModulusExponent { n, e } => {
                let parameters = match self.algorithm {
                    RS256 => &RSA_PKCS1_2048_8192_SHA256,
                    RS384 => &RSA_PKCS1_2048_8192_SHA384,
                    RS512 => &RSA_PKCS1_2048_8192_SHA512,
                    PS256 => &RSA_PSS_2048_8192_SHA256,
                    PS384 => &RSA_PSS_2048_8192_SHA384,
                    PS512 => &RSA_PSS_2048_8192_SHA512,
                    _ => return false,
                };
                // Some issuers put a zero byte in front of the modulus.
                let n = n.strip_prefix(&[0]).unwrap_or(n);
                RsaPublicKeyComponents { n, e: e.as_slice() }
                    .verify(parameters, message, signature)
                    .is_ok()
            }
            DecodingKeyKind::SecretOrDer(point) => {
                let key = match self.algorithm {
                    ES256 => UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, point),
                    ES384 => UnparsedPublicKey::new(&ECDSA_P384_SHA384_FIXED, point),
                    EdDSA => UnparsedPublicKey::new(&ED25519, point),
                    _ => return false,
                };
                key.verify(message, signature).is_ok()
            }
        }
    }
}

impl Verifier<Vec<u8>> for PublicKey {
    fn verify(
        &self,
        message: &[u8],
        signature: &Vec<u8>,
    ) -> std::result::Result<(), signature::Error> {
        self.has_signed(message, signature)
            .then_some(())
            .ok_or_else(signature::Error::new)
    }
}

impl JwtVerifier for PublicKey {
    fn algorithm(&self) -> Algorithm {
        self.algorithm
    }
}
