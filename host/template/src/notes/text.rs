//! Strings and encodings. The subject comes first, unlike in Helm.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::call::{Call, Note, Outcome};
use crate::{error::RenderError, format::print::to_text, limits::MAX_OUTPUT};

pub(super) const NOTES: &[(&str, Note)] = &[
    ("domainHost", Note::of(1, |c| Ok(domain_host(c).into()))),
    (
        "domainBare",
        Note::of(1, |c| Ok(without_prefix(domain_host(c), "www.").into())),
    ),
    (
        "toLower",
        Note::of(1, |c| Ok(c.text(0)?.to_lowercase().into())),
    ),
    (
        "toUpper",
        Note::of(1, |c| Ok(c.text(0)?.to_uppercase().into())),
    ),
    ("trimSpace", Note::of(1, |c| Ok(c.text(0)?.trim().into()))),
    (
        "trim",
        Note::of(2, |c| {
            pair(c, |text, cut| text.trim_matches(|c| cut.contains(c)).into())
        }),
    ),
    (
        "trimPrefix",
        Note::of(2, |c| {
            pair(c, |text, cut| text.strip_prefix(cut).unwrap_or(text).into())
        }),
    ),
    (
        "trimSuffix",
        Note::of(2, |c| {
            pair(c, |text, cut| text.strip_suffix(cut).unwrap_or(text).into())
        }),
    ),
    (
        "hasPrefix",
        Note::of(2, |c| pair(c, |text, part| text.starts_with(part).into())),
    ),
    (
        "hasSuffix",
        Note::of(2, |c| pair(c, |text, part| text.ends_with(part).into())),
    ),
    (
        "contains",
        Note::of(2, |c| pair(c, |text, part| text.contains(part).into())),
    ),
    ("split", Note::of(2, |c| pair(c, split))),
    ("replace", Note::of(3, replace)),
    ("join", Note::of(2, join)),
    ("repeat", Note::of(2, repeat)),
    ("truncate", Note::of(2, truncate)),
    ("truncateName", Note::of(2, truncate_name)),
    (
        "camelToKebab",
        Note::of(1, |c| Ok(camel_to_kebab(&c.text(0)?).into())),
    ),
    ("slugify", Note::of(1, |c| Ok(slugify(&c.text(0)?).into()))),
    (
        "toBase64",
        Note::of(1, |c| Ok(BASE64_STANDARD.encode(&*c.text(0)?).into())),
    ),
    ("fromBase64", Note::of(1, from_base64).strict()),
    ("toJSON", Note::of(1, |c| Ok(c.value(0).to_string().into()))),
    ("toJson", Note::of(1, |c| Ok(c.value(0).to_string().into()))),
    (
        "sha256sum",
        Note::of(1, |c| {
            Ok(hex::encode(&Sha256::digest(&*c.text(0)?)[..4]).into())
        }),
    ),
];

fn pair(call: &Call, body: fn(&str, &str) -> Value) -> Outcome {
    Ok(body(&call.text(0)?, &call.text(1)?))
}

/// Refuses a result past the output limit before it is built.
pub(super) fn check_size(count: usize, each: usize) -> Result<(), String> {
    if count.saturating_mul(each) > MAX_OUTPUT {
        Err(RenderError::Output.to_string())
    } else {
        Ok(())
    }
}

fn split(text: &str, separator: &str) -> Value {
    if text.is_empty() || separator.is_empty() {
        text.chars().map(String::from).collect()
    } else {
        text.split(separator).collect()
    }
}

fn replace(call: &Call) -> Outcome {
    let text = call.text(0)?;
    let old = call.text(1)?;
    let new = call.text(2)?;

    check_size(text.matches(&*old).count(), new.len())?;
    Ok(text.replace(&*old, &new).into())
}

fn join(call: &Call) -> Outcome {
    let separator = call.text(1)?;
    match call.value(0) {
        Value::Null => Ok("".into()),
        Value::Array(items) => {
            check_size(items.len(), separator.len())?;
            let texts: Vec<_> = items.iter().map(to_text).collect();
            Ok(texts.join(&separator).into())
        }
        _ => Err(call.wrong(0, "a list")),
    }
}

fn repeat(call: &Call) -> Outcome {
    let text = call.text(0)?;
    let count = call.count(1)?;

    check_size(count, text.len())?;
    Ok(text.repeat(count).into())
}

fn truncate(call: &Call) -> Outcome {
    let text = call.text(0)?;
    let length = call.count(1)?;
    let ellipsis = if text.chars().count() > length && length > 3 {
        "..."
    } else {
        ""
    };

    let kept: String = text.chars().take(length - ellipsis.len()).collect();
    Ok((kept + ellipsis).into())
}

fn truncate_name(call: &Call) -> Outcome {
    let kept: String = call.text(0)?.chars().take(call.count(1)?).collect();
    Ok(kept.into())
}

fn from_base64(call: &Call) -> Outcome {
    // As in Go, line breaks do not count. As in Orkestra, what is not base64 gives nothing.
    let encoded = call.text(0)?.replace(['\r', '\n'], "");
    let bytes = BASE64_STANDARD.decode(encoded).unwrap_or_default();

    match String::from_utf8(bytes) {
        Ok(text) => Ok(text.into()),
        Err(_) => Err("the bytes are not UTF-8 text, so leave them in base64: \
            put them under `patch.data` of a Secret, or `patch.binaryData` of a ConfigMap"
            .into()),
    }
}

fn camel_to_kebab(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let mut out = String::new();
    for (at, c) in chars.iter().enumerate() {
        let before = at
            .checked_sub(1)
            .and_then(|before| chars.get(before))
            .filter(|c| c.is_alphanumeric());
        let ends_acronym = chars.get(at + 1).is_some_and(|next| next.is_lowercase());
        if c.is_uppercase() && before.is_some_and(|before| !before.is_uppercase() || ends_acronym) {
            out.push('-');
        }

        out.extend(c.to_lowercase());
    }

    out
}

fn slugify(text: &str) -> String {
    let lower = text.to_lowercase();

    lower
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("-")
}

fn domain_host<'a>(call: &'a Call) -> &'a str {
    let url = call.value(0).as_str().unwrap_or_default().trim();
    let host = without_prefix(without_prefix(url, "https://"), "http://");
    host.strip_suffix('/').unwrap_or(host)
}

/// As `strip_prefix`, in any case.
fn without_prefix<'a>(text: &'a str, prefix: &str) -> &'a str {
    match text.split_at_checked(prefix.len()) {
        Some((start, rest)) if start.eq_ignore_ascii_case(prefix) => rest,
        _ => text,
    }
}
