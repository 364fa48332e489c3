//! The webhooks' certificate, in a Secret with cert-manager's keys.

use jiff::Timestamp;
use k8s_openapi::{
    ByteString, api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use konsort_domain::{Manifest, ObjectId, secret_data};
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use serde_json::Value;
use time::{Duration, OffsetDateTime};

const LIFETIME_DAYS: i64 = 365;
const RENEWAL_DAYS: i64 = 240;
/// On the Secret: when to issue the next certificate.
const RENEW_AT: &str = "konsort.dev/renew-at";
/// On the Secret: the name that the certificate is for.
const HOST: &str = "konsort.dev/host";

/// A certificate and its key, as PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct Certificate {
    /// The chain to serve.
    pub chain: Vec<u8>,
    /// Its private key.
    pub key: Vec<u8>,
    /// What the API server must trust.
    pub(super) authorities: Vec<u8>,
}

pub(super) fn is_fresh(secret: &Value, host: &str, now: Timestamp) -> bool {
    let renewal = secret
        .annotation(RENEW_AT)
        .and_then(|time| time.parse::<Timestamp>().ok());
    secret.annotation(HOST) == Some(host) && renewal.is_some_and(|renewal| now < renewal)
}

impl Certificate {
    /// A chain and its key that someone else has made.
    pub fn from_pem(chain: Vec<u8>, key: Vec<u8>) -> Self {
        Self {
            authorities: chain.clone(),
            chain,
            key,
        }
    }

    pub(super) fn stored_in(secret: &Value) -> Option<Self> {
        let mut data = secret_data(secret);
        let mut take = |key: &str| data.remove(key).filter(|value| !value.is_empty());
        let chain = take("tls.crt")?;
        Some(Self {
            key: take("tls.key")?,
            authorities: take("ca.crt").unwrap_or_else(|| chain.clone()),
            chain,
        })
    }

    /// A certificate that signs itself. The old one stays trusted, since a replica may still serve it.
    pub(super) fn issue(
        host: &str,
        now: Timestamp,
        old: Option<&Self>,
    ) -> Result<Self, rcgen::Error> {
        let start = OffsetDateTime::UNIX_EPOCH + Duration::seconds(now.as_second());
        let mut parameters = CertificateParams::new([host.to_owned()])?;
        parameters
            .distinguished_name
            .push(DnType::CommonName, "konsort");
        parameters
            .extended_key_usages
            .push(ExtendedKeyUsagePurpose::ServerAuth);
        // The API server's clock may be behind ours.
        parameters.not_before = start - Duration::HOUR;
        parameters.not_after = start + Duration::days(LIFETIME_DAYS);
        let key = KeyPair::generate()?;
        let chain = parameters.self_signed(&key)?.pem().into_bytes();
        let authorities = [&chain[..], old.map_or(&[][..], |old| &old.chain)].concat();
        Ok(Self {
            chain,
            key: key.serialize_pem().into(),
            authorities,
        })
    }

    pub(super) fn to_secret(&self, id: &ObjectId, host: &str, now: Timestamp) -> Secret {
        let renewal =
            Timestamp::from_second(now.as_second() + RENEWAL_DAYS * 86_400).unwrap_or(now);
        let annotations = [
            (HOST.into(), host.into()),
            (RENEW_AT.into(), renewal.to_string()),
        ];
        let data = [
            ("tls.crt", &self.chain),
            ("tls.key", &self.key),
            ("ca.crt", &self.authorities),
        ];
        Secret {
            metadata: ObjectMeta {
                name: Some(id.name.clone()),
                namespace: id.namespace.clone(),
                annotations: Some(annotations.into()),
                ..ObjectMeta::default()
            },
            data: Some(
                data.map(|(key, pem)| (key.into(), ByteString(pem.clone())))
                    .into(),
            ),
            ..Secret::default()
        }
    }
}
