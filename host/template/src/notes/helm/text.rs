//! Strings and encodings. The subject comes last.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use sha2::{Digest, Sha256, Sha512};

use super::numbers::integer;
use crate::{
    format::print::{display, quote, to_text},
    notes::{
        call::{Call, Note, Outcome},
        text::check_size,
    },
};

pub(super) const NOTES: &[(&str, Note)] = &[
    (
        "upper",
        Note::of(1, |c| Ok(c.text(0)?.to_uppercase().into())),
    ),
    (
        "lower",
        Note::of(1, |c| Ok(c.text(0)?.to_lowercase().into())),
    ),
    ("title", Note::of(1, |c| Ok(title(&c.text(0)?).into()))),
    (
        "kebabcase",
        Note::of(1, |c| Ok(lower_words(&c.text(0)?, '-').into())),
    ),
    (
        "snakecase",
        Note::of(1, |c| Ok(lower_words(&c.text(0)?, '_').into())),
    ),
    (
        "camelcase",
        Note::of(1, |c| Ok(camel_case(&c.text(0)?).into())),
    ),
    (
        "nospace",
        Note::of(1, |c| {
            Ok(c.text(0)?.replace(char::is_whitespace, "").into())
        }),
    ),
    ("trim", Note::of(1, |c| Ok(c.text(0)?.trim().into()))),
    (
        "trimAll",
        Note::of(2, |c| {
            pair(c, |cut, text| text.trim_matches(|c| cut.contains(c)).into())
        }),
    ),
    (
        "trimPrefix",
        Note::of(2, |c| {
            pair(c, |cut, text| text.strip_prefix(cut).unwrap_or(text).into())
        }),
    ),
    (
        "trimSuffix",
        Note::of(2, |c| {
            pair(c, |cut, text| text.strip_suffix(cut).unwrap_or(text).into())
        }),
    ),
    (
        "hasPrefix",
        Note::of(2, |c| pair(c, |part, text| text.starts_with(part).into())),
    ),
    (
        "hasSuffix",
        Note::of(2, |c| pair(c, |part, text| text.ends_with(part).into())),
    ),
    (
        "contains",
        Note::of(2, |c| pair(c, |part, text| text.contains(part).into())),
    ),
    (
        "splitList",
        Note::of(2, |c| {
            pair(c, |separator, text| split(text, separator).into())
        })
        .building(),
    ),
    (
        "split",
        Note::of(2, |c| {
            pair(c, |separator, text| numbered(split(text, separator)))
        })
        .building(),
    ),
    ("splitn", Note::of(3, split_n).building()),
    ("join", Note::of(2, join)),
    ("replace", Note::of(3, replace)),
    ("repeat", Note::of(2, repeat)),
    ("trunc", Note::of(2, trunc)),
    ("substr", Note::of(3, substr)),
    ("abbrev", Note::of(2, abbrev)),
    ("indent", Note::of(2, |c| Ok(indent(c)?.into()))),
    (
        "nindent",
        Note::of(2, |c| Ok(format!("\n{}", indent(c)?).into())),
    ),
    (
        "plural",
        Note::of(3, |c| {
            Ok(c.value(usize::from(integer(c.value(2)) != 1)).clone())
        }),
    ),
    ("cat", Note::at_least(0, |c| each_joined(c, |text| text))),
    (
        "quote",
        Note::at_least(0, |c| each_joined(c, |text| quote(&text, '"', false))),
    ),
    (
        "squote",
        Note::at_least(0, |c| each_joined(c, |text| format!("'{text}'"))),
    ),
    ("base", Note::of(1, |c| Ok(base(&c.text(0)?).into()))),
    ("dir", Note::of(1, |c| Ok(dir(&c.text(0)?).into()))),
    ("ext", Note::of(1, |c| Ok(extension(&c.text(0)?).into()))),
    ("clean", Note::of(1, |c| Ok(clean(&c.text(0)?).into()))),
    (
        "b64enc",
        Note::of(1, |c| Ok(BASE64_STANDARD.encode(&*c.text(0)?).into())),
    ),
    ("b64dec", Note::of(1, from_base64).strict()),
    (
        "sha256sum",
        Note::of(1, |c| Ok(hex::encode(Sha256::digest(&*c.text(0)?)).into())),
    ),
    (
        "sha512sum",
        Note::of(1, |c| Ok(hex::encode(Sha512::digest(&*c.text(0)?)).into())),
    ),
];

fn pair(call: &Call, body: fn(&str, &str) -> Value) -> Outcome {
    Ok(body(&call.text(0)?, &call.text(1)?))
}

fn title(text: &str) -> String {
    let mut titled = String::new();
    let mut starts_word = true;
    for c in text.chars() {
        if starts_word {
            titled.extend(c.to_uppercase());
        } else {
            titled.push(c);
        }
        starts_word = if c.is_ascii() {
            !c.is_ascii_alphanumeric() && c != '_'
        } else {
            c.is_whitespace()
        };
    }
    titled
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

/// A run of characters of one sort. A capital starts a word, unless it goes on with an acronym.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Word {
    Letters,
    Digits,
    Connectors,
    Other,
}

fn words(text: &str) -> Vec<(Word, String)> {
    let chars: Vec<char> = text.chars().collect();
    let mut words: Vec<(Word, String)> = Vec::new();
    for (at, &c) in chars.iter().enumerate() {
        let sort = match c {
            _ if c.is_alphabetic() => Word::Letters,
            _ if c.is_numeric() => Word::Digits,
            _ if is_connector(c) => Word::Connectors,
            _ => Word::Other,
        };
        let follows_capital = at > 0 && chars[at - 1].is_uppercase();
        let ends_acronym = chars.get(at + 1).is_some_and(|next| next.is_lowercase());
        let starts_word = c.is_uppercase() && (!follows_capital || ends_acronym);
        match words.last_mut() {
            Some((last, word)) if *last == sort && !starts_word => word.push(c),
            _ => words.push((sort, c.into())),
        }
    }
    words
}

/// Digits belong to the word before them, unless a word in lower case follows, as in `http_2xx`.
fn lower_words(text: &str, connector: char) -> String {
    let words = words(text);
    let is_lower_case = |at: usize| {
        words
            .get(at)
            .is_some_and(|(_, word)| word.starts_with(char::is_lowercase))
    };

    let mut joined = String::new();
    for (at, (sort, word)) in words.iter().enumerate() {
        let before = at.checked_sub(1).map(|before| words[before].0);
        let is_apart = match (before, sort) {
            (Some(Word::Letters), Word::Letters) => true,
            (Some(Word::Letters), Word::Digits) => {
                is_lower_case(at + 1)
                    && !(at >= 2 && words[at - 2].0 == Word::Digits && is_lower_case(at - 1))
            }
            (Some(Word::Digits), Word::Letters) => !is_lower_case(at),
            _ => false,
        };
        if is_apart {
            joined.push(connector);
        }
        match sort {
            Word::Connectors => joined.extend(word.chars().map(|_| connector)),
            _ => joined += &word.to_lowercase(),
        }
    }
    joined
}

/// One connector before each word is dropped, except before the first. A word in capitals keeps only its first.
fn camel_case(text: &str) -> String {
    let mut joined = String::new();
    let mut rest = text;
    let mut is_first = true;
    while let Some(start) = rest.find(|c| !is_connector(c)) {
        let (connectors, tail) = rest.split_at(start);
        joined.extend(connectors.chars().skip(usize::from(!is_first)));

        let (word, tail) = tail.split_at(tail.find(is_connector).unwrap_or(tail.len()));
        let mut letters = word.chars();
        joined.extend(letters.next().into_iter().flat_map(char::to_uppercase));
        if word.contains(char::is_lowercase) {
            joined += letters.as_str();
        } else {
            joined += &letters.as_str().to_lowercase();
        }
        rest = tail;
        is_first = false;
    }
    joined + rest
}

fn split(text: &str, separator: &str) -> Vec<String> {
    if separator.is_empty() {
        text.chars().map(String::from).collect()
    } else {
        text.split(separator).map(String::from).collect()
    }
}

/// Sprig's `split` gives a map with the keys `_0`, `_1` and so on.
fn numbered(parts: Vec<String>) -> Value {
    parts
        .into_iter()
        .enumerate()
        .map(|(at, part)| (format!("_{at}"), part))
        .collect()
}

fn split_n(call: &Call) -> Outcome {
    let separator = call.text(0)?;
    let mut parts = split(&call.text(2)?, &separator);
    match usize::try_from(integer(call.value(1))) {
        Ok(0) => parts.clear(),
        Ok(most) if most < parts.len() => {
            let last = parts.split_off(most - 1).join(&separator);
            parts.push(last);
        }
        _ => {}
    }
    Ok(numbered(parts))
}

/// The items of a list as text, without those that are missing. Any other value is a list of one.
pub(super) fn strings(value: &Value) -> Vec<String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items
        .iter()
        .filter(|item| !item.is_null())
        .map(display)
        .collect()
}

fn join(call: &Call) -> Outcome {
    let separator = call.text(0)?;
    let texts = strings(call.value(1));
    check_size(texts.len(), separator.len())?;
    Ok(texts.join(&separator).into())
}

fn replace(call: &Call) -> Outcome {
    let old = call.text(0)?;
    let new = call.text(1)?;
    let text = call.text(2)?;
    check_size(text.matches(&*old).count(), new.len())?;
    Ok(text.replace(&*old, &new).into())
}

fn repeat(call: &Call) -> Outcome {
    let count = call.count(0)?;
    let text = call.text(1)?;
    check_size(count, text.len())?;
    Ok(text.repeat(count).into())
}

fn bytes_of(text: &str, start: usize, end: usize) -> Result<&str, String> {
    text.get(start..end).ok_or_else(|| {
        "it counts bytes, and these are out of range or would cut a character in two".into()
    })
}

fn trunc(call: &Call) -> Outcome {
    let count = integer(call.value(0));
    let text = call.text(1)?;
    let kept = usize::try_from(count.unsigned_abs())
        .unwrap_or(usize::MAX)
        .min(text.len());
    let start = if count < 0 { text.len() - kept } else { 0 };
    Ok(bytes_of(&text, start, start + kept)?.into())
}

fn substr(call: &Call) -> Outcome {
    let text = call.text(2)?;
    let start = usize::try_from(integer(call.value(0))).unwrap_or(0);
    let end = usize::try_from(integer(call.value(1))).map_or(text.len(), |end| end.min(text.len()));
    Ok(bytes_of(&text, start, end)?.into())
}

fn abbrev(call: &Call) -> Outcome {
    let width = call.count(0)?;
    let text = call.text(1)?;
    if width < 4 || text.len() <= width {
        return Ok(text.into());
    }
    Ok(format!("{}...", bytes_of(&text, 0, width - 3)?).into())
}

fn indent(call: &Call) -> Result<String, String> {
    let width = call.count(0)?;
    let text = call.text(1)?;
    check_size(1 + text.matches('\n').count(), width)?;
    let padding = " ".repeat(width);
    Ok(format!(
        "{padding}{}",
        text.replace('\n', &format!("\n{padding}"))
    ))
}

fn each_joined(call: &Call, wrap: fn(String) -> String) -> Outcome {
    let given = call.values_from(0).filter(|value| !value.is_null());
    let texts: Vec<_> = given.map(|value| wrap(to_text(value).into())).collect();
    Ok(texts.join(" ").into())
}

fn base(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit('/').next() {
        _ if path.is_empty() => ".",
        None | Some("") => "/",
        Some(name) => name,
    }
}

fn dir(path: &str) -> String {
    clean(&path[..path.rfind('/').map_or(0, |slash| slash + 1)])
}

fn extension(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or_default();
    name.rfind('.').map_or("", |dot| &name[dot..])
}

fn clean(path: &str) -> String {
    let is_rooted = path.starts_with('/');
    let mut steps = Vec::new();
    for step in path.split('/') {
        match step {
            "" | "." => {}
            ".." if is_rooted || steps.last().is_some_and(|last| *last != "..") => {
                steps.pop();
            }
            _ => steps.push(step),
        }
    }
    match steps.join("/") {
        joined if is_rooted => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}

fn from_base64(call: &Call) -> Outcome {
    let encoded = call.text(0)?.replace(['\r', '\n'], "");
    let bytes = BASE64_STANDARD
        .decode(encoded)
        .map_err(|_| "the text is not base64")?;
    Ok(String::from_utf8(bytes)
        .map_err(|_| "the bytes are not UTF-8 text")?
        .into())
}
