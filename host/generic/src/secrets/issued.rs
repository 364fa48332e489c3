//! Reads back a certificate that Konsort has made.
//!
//! The certificate itself says what it was made from, so none needs a mark, whichever release made it.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use jiff::Timestamp;
use konsort_domain::{Manifest, secret_data};
use serde_json::Value;
use time::OffsetDateTime;
use yasna::{ASN1Result, BERReader, Tag, tags::TAG_UTCTIME};

use super::certificate::{Inputs, SLACK, authority_name};

// The object identifiers, and the tags of a `GeneralName`, from RFC 5280.
const COMMON_NAME: [u64; 4] = [2, 5, 4, 3];
const ORGANIZATION: [u64; 4] = [2, 5, 4, 10];
const SUBJECT_ALT_NAME: [u64; 4] = [2, 5, 29, 17];
const IP_ADDRESS: u64 = 7;

pub(super) struct Issued {
    pub inputs: Inputs,
    /// When it was made.
    pub at: Timestamp,
    issuer: Option<String>,
}

impl Issued {
    /// The certificate in a Secret, unless someone else made it.
    pub fn in_secret(secret: &Value) -> Option<Self> {
        let pem = pem::parse(secret_data(secret).get("tls.crt")?).ok()?;
        let issued = yasna::parse_der(pem.contents(), certificate).ok()?;

        (issued.issuer == Some(authority_name(&secret.id()))).then_some(issued)
    }
}

fn certificate(reader: BERReader) -> ASN1Result<Issued> {
    reader.read_sequence(|fields| {
        let issued = signed_part(fields.next())?;
        let _algorithm = fields.next().read_der()?;
        let _signature = fields.next().read_der()?;
        Ok(issued)
    })
}

fn signed_part(reader: BERReader) -> ASN1Result<Issued> {
    reader.read_sequence(|fields| {
        let _version = fields.next().read_der()?;
        let _serial_number = fields.next().read_der()?;
        let _algorithm = fields.next().read_der()?;
        let issuer = name(fields.next())?;
        let (not_before, not_after) = fields
            .next()
            .read_sequence(|ends| Ok((time(ends.next())?, time(ends.next())?)))?;
        let subject = name(fields.next())?;
        let _public_key = fields.next().read_der()?;
        let hosts = fields.next().read_tagged(Tag::context(3), hosts)?;

        let lifetime = Duration::try_from(not_after - not_before).unwrap_or_default();
        let made = not_before.unix_timestamp() + SLACK.as_secs().cast_signed();
        Ok(Issued {
            inputs: Inputs {
                common_name: subject.common_name.unwrap_or_default(),
                organization: subject.organization,
                hosts,
                validity: lifetime.saturating_sub(2 * SLACK),
            },
            at: Timestamp::from_second(made).unwrap_or_default(),
            issuer: issuer.common_name,
        })
    })
}

#[derive(Default)]
struct Name {
    common_name: Option<String>,
    organization: Option<String>,
}

fn name(reader: BERReader) -> ASN1Result<Name> {
    let mut name = Name::default();
    let mut attribute = |reader: BERReader| {
        reader.read_sequence(|fields| {
            let kind = fields.next().read_oid()?;
            let value = fields.next().read_utf8string()?;
            if kind.components()[..] == COMMON_NAME {
                name.common_name = Some(value);
            } else if kind.components()[..] == ORGANIZATION {
                name.organization = Some(value);
            }
            Ok(())
        })
    };

    reader.read_sequence_of(|set| set.read_set_of(&mut attribute))?;
    Ok(name)
}

fn time(reader: BERReader) -> ASN1Result<OffsetDateTime> {
    if reader.lookahead_tag()? == TAG_UTCTIME {
        Ok(*reader.read_utctime()?.datetime())
    } else {
        Ok(*reader.read_generalized_time()?.datetime())
    }
}

/// The subject's alternative names, from among the extensions.
fn hosts(extensions: BERReader) -> ASN1Result<BTreeSet<String>> {
    let mut hosts = BTreeSet::new();
    extensions.read_sequence_of(|extension| {
        extension.read_sequence(|fields| {
            let kind = fields.next().read_oid()?;
            let _is_critical = fields.read_optional(|flag| flag.read_bool())?;
            let value = fields.next().read_bytes()?;
            if kind.components()[..] == SUBJECT_ALT_NAME {
                hosts.extend(yasna::parse_der(&value, |names| {
                    names.collect_sequence_of(host)
                })?);
            }
            Ok(())
        })
    })?;
    Ok(hosts)
}

fn host(reader: BERReader) -> ASN1Result<String> {
    let name = reader.read_tagged_der()?;
    let bytes = name.value();

    if name.tag() == Tag::context(IP_ADDRESS) {
        if let Ok(v4) = <[u8; 4]>::try_from(bytes) {
            return Ok(IpAddr::from(v4).to_string());
        }
        if let Ok(v6) = <[u8; 16]>::try_from(bytes) {
            return Ok(IpAddr::from(v6).to_string());
        }
    }
    Ok(String::from_utf8_lossy(bytes).into())
}
