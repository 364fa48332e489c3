//! A fresh CA, and a certificate that it signs.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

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
pub(super) const SLACK: Duration = Duration::from_secs(300);

/// What a certificate is made from.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Inputs {
    pub common_name: String,
    pub organization: Option<String>,
    /// DNS names, and IP addresses in their usual spelling.
    pub hosts: BTreeSet<String>,
    /// In whole seconds, as a certificate holds it.
    pub validity: Duration,
}

impl Inputs {
    /// Those of a `tls` block, with their defaults.
    pub fn of(tls: &Value, secret: &ObjectId, rotation: Option<Duration>) -> Result<Self, Failure> {
        let written = filled(&tls["validFor"])
            .map(parse_duration)
            .transpose()
            .map_err(|error| Failure::permanent(error).during("tls.validFor"))?;
        let validity = written.or(rotation).unwrap_or(YEAR);

        let default_name = format!(
            "{}.{}.svc",
            secret.name,
            secret.namespace.as_deref().unwrap_or_default()
        );
        let common_name = filled(&tls["commonName"]).unwrap_or(&default_name);

        let listed = tls["dnsNames"].items().iter().filter_map(filled);
        let mut hosts: BTreeSet<_> = listed.map(spelling).collect();
        if hosts.is_empty() {
            hosts.insert(spelling(common_name));
        }

        Ok(Self {
            common_name: common_name.into(),
            organization: filled(&tls["organization"]).map(Into::into),
            hosts,
            validity: Duration::from_secs(validity.as_secs()),
        })
    }

    /// The keys of a `kubernetes.io/tls` Secret.
    pub fn issue(
        &self,
        secret: &ObjectId,
        request: &Request,
    ) -> Result<Map<String, Value>, Failure> {
        let now = OffsetDateTime::from_unix_timestamp(request.now.as_second())
            .map_err(Failure::permanent)?;
        let not_after = time::Duration::try_from(self.validity.saturating_add(SLACK))
            .ok()
            .and_then(|lifetime| now.checked_add(lifetime))
            .ok_or_else(|| Failure::permanent("tls.validFor: it ends after the year 9999"))?;

        let certificate = CertificateRequest {
            authority_name: authority_name(secret),
            inputs: self,
            not_before: now - SLACK,
            not_after,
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
}

/// The name of the CA that is made for a Secret. A certificate with another issuer is not Konsort's.
pub(super) fn authority_name(secret: &ObjectId) -> String {
    format!("{} CA", secret.name)
}

/// An address is stored as bytes, so only its usual spelling can be read back.
fn spelling(host: &str) -> String {
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_string(),
        Err(_) => host.into(),
    }
}

struct CertificateRequest<'a> {
    authority_name: String,
    inputs: &'a Inputs,
    not_before: OffsetDateTime,
    not_after: OffsetDateTime,
}

impl CertificateRequest<'_> {
    /// The certificate, its key and its CA's certificate, as PEM.
    fn sign(&self) -> Result<[String; 3], rcgen::Error> {
        let mut authority = self.params(&self.authority_name, Vec::new())?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let hosts = self.inputs.hosts.iter().cloned().collect();
        let mut leaf = self.params(&self.inputs.common_name, hosts)?;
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
        if let Some(organization) = &self.inputs.organization {
            params
                .distinguished_name
                .push(DnType::OrganizationName, organization.as_str());
        }

        params.not_before = self.not_before;
        params.not_after = self.not_after;
        Ok(params)
    }
}
