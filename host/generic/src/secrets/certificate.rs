//! A fresh CA, and a certificate that it signs.

use std::time::Duration;

use konsort_domain::{Failure, Manifest, Mode, ObjectId, Request, parse_duration};
use konsort_template::GENERATED;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use serde_json::{Map, Value};
use time::OffsetDateTime;

use crate::build::filled;

const YEAR: Duration = Duration::from_secs(365 * 86_400);
/// Allows for clocks that are behind, and for a rotation that takes a moment.
const SLACK: Duration = Duration::from_secs(300);

/// The keys of a `kubernetes.io/tls` Secret for a `tls` block.
pub(super) fn issue(
    tls: &Value,
    secret: &ObjectId,
    rotation: Option<Duration>,
    request: &Request,
) -> Result<Map<String, Value>, Failure> {
    let validity = filled(&tls["validFor"])
        .map(parse_duration)
        .transpose()
        .map_err(|error| Failure::permanent(error).during("tls.validFor"))?;
    let default_name = format!(
        "{}.{}.svc",
        secret.name,
        secret.namespace.as_deref().unwrap_or_default()
    );
    let common_name = filled(&tls["commonName"]).unwrap_or(&default_name);
    let now =
        OffsetDateTime::from_unix_timestamp(request.now.as_second()).map_err(Failure::permanent)?;

    let mut hosts: Vec<String> = tls["dnsNames"]
        .items()
        .iter()
        .filter_map(filled)
        .map(Into::into)
        .collect();
    if hosts.is_empty() {
        hosts.push(common_name.into());
    }

    let certificate = CertificateRequest {
        authority_name: format!("{} CA", secret.name),
        common_name,
        organization: filled(&tls["organization"]),
        hosts,
        now,
        validity: validity.or(rotation).unwrap_or(YEAR),
    };

    let values = match request.mode {
        Mode::Offline => [GENERATED; 3].map(String::from),
        Mode::Live | Mode::Shadow => certificate
            .sign()
            .map_err(|error| Failure::permanent(error).during("tls"))?,
    };

    Ok(["tls.crt", "tls.key", "ca.crt"]
        .into_iter()
        .zip(values)
        .map(|(key, value)| (key.into(), value.into()))
        .collect())
}

struct CertificateRequest<'a> {
    authority_name: String,
    common_name: &'a str,
    organization: Option<&'a str>,
    hosts: Vec<String>,
    now: OffsetDateTime,
    validity: Duration,
}

impl CertificateRequest<'_> {
    /// The certificate, its key and its CA's certificate, as PEM.
    fn sign(&self) -> Result<[String; 3], rcgen::Error> {
        let mut authority = self.params(&self.authority_name, Vec::new())?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let mut leaf = self.params(self.common_name, self.hosts.clone())?;
        leaf.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
        leaf.use_authority_key_identifier_extension = true;

        let key = KeyPair::generate()?;
        let certificate = leaf.signed_by(&key, &authority)?;
        Ok([certificate.pem(), key.serialize_pem(), authority.pem()])
    }

    fn params(&self, name: &str, hosts: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
        let mut params = CertificateParams::new(hosts)?;
        params.distinguished_name.push(DnType::CommonName, name);
        if let Some(organization) = self.organization {
            params
                .distinguished_name
                .push(DnType::OrganizationName, organization);
        }

        params.not_before = self.now - SLACK;
        params.not_after = self.now + self.validity + SLACK;
        Ok(params)
    }
}
