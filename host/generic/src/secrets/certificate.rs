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

    let sign = || {
        let params = |name: &str, hosts: Vec<String>| {
            let mut params = CertificateParams::new(hosts)?;
            params.distinguished_name.push(DnType::CommonName, name);
            filled(&tls["organization"]).inspect(|&name| {
                params
                    .distinguished_name
                    .push(DnType::OrganizationName, name)
            });
            (params.not_before, params.not_after) = (
                now - SLACK,
                now + validity.or(rotation).unwrap_or(YEAR) + SLACK,
            );
            Ok::<_, rcgen::Error>(params)
        };
        let mut authority = params(&format!("{} CA", secret.name), Vec::new())?;
        (authority.is_ca, authority.key_usages) = (
            IsCa::Ca(BasicConstraints::Constrained(0)),
            vec![KeyUsagePurpose::KeyCertSign],
        );
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let hosts: Vec<String> = tls["dnsNames"]
            .items()
            .iter()
            .filter_map(filled)
            .map(Into::into)
            .collect();
        let mut leaf = params(
            common_name,
            if hosts.is_empty() {
                vec![common_name.into()]
            } else {
                hosts
            },
        )?;
        leaf.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
        leaf.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok::<_, rcgen::Error>([
            leaf.signed_by(&key, &authority)?.pem(),
            key.serialize_pem(),
            authority.pem(),
        ])
    };
    let values = match request.mode {
        Mode::Offline => [GENERATED; 3].map(String::from),
        _ => sign().map_err(|error| Failure::permanent(error).during("tls"))?,
    };
    Ok(["tls.crt", "tls.key", "ca.crt"]
        .into_iter()
        .zip(values)
        .map(|(key, value)| (key.into(), value.into()))
        .collect())
}
