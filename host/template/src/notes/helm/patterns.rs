//! Regular expressions. The pattern comes first, and the text second.

use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::numbers::integer;
use crate::notes::{
    call::{Call, Note, Outcome},
    text::check_size,
};

/// The bytes that a compiled pattern may take.
const MAX_PATTERN: usize = 1 << 20;

pub(super) const NOTES: &[(&str, Note)] = &[
    (
        "regexMatch",
        Note::of(2, |c| Ok(pattern(c)?.is_match(&c.text(1)?).into())).building(),
    ),
    ("regexFind", Note::of(2, find).building()),
    ("regexFindAll", Note::of(3, find_all).building()),
    ("regexSplit", Note::of(3, split).building()),
    (
        "regexReplaceAll",
        Note::of(3, |c| replace(c, true)).building(),
    ),
    (
        "regexReplaceAllLiteral",
        Note::of(3, |c| replace(c, false)).building(),
    ),
    ("regexQuoteMeta", Note::of(1, quote_meta)),
];

fn pattern(call: &Call) -> Result<Regex, String> {
    RegexBuilder::new(&with_ascii_classes(&call.text(0)?))
        .size_limit(MAX_PATTERN)
        .build()
        .map_err(|_| call.wrong(0, "a regular expression"))
}

/// In Go, `\d`, `\w` and `\s` are ASCII.
fn with_ascii_classes(pattern: &str) -> String {
    let mut rewritten = String::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        if c != '\\' {
            rewritten.push(c);
            continue;
        }
        match chars.next() {
            Some('d') => rewritten += "[[:digit:]]",
            Some('D') => rewritten += "[[:^digit:]]",
            Some('w') => rewritten += "[[:word:]]",
            Some('W') => rewritten += "[[:^word:]]",
            Some('s') => rewritten += "[[:space:]]",
            Some('S') => rewritten += "[[:^space:]]",
            other => rewritten.extend([c].into_iter().chain(other)),
        }
    }
    rewritten
}

/// The third argument. A negative one is no limit.
fn most(call: &Call) -> usize {
    usize::try_from(integer(call.value(2))).unwrap_or(usize::MAX)
}

fn find(call: &Call) -> Outcome {
    let text = call.text(1)?;
    Ok(pattern(call)?
        .find(&text)
        .map_or("", |found| found.as_str())
        .into())
}

fn find_all(call: &Call) -> Outcome {
    let text = call.text(1)?;
    Ok(pattern(call)?
        .find_iter(&text)
        .take(most(call))
        .map(|found| found.as_str())
        .collect())
}

fn split(call: &Call) -> Outcome {
    let text = call.text(1)?;
    Ok(pattern(call)?.splitn(&text, most(call)).collect())
}

fn replace(call: &Call, expands: bool) -> Outcome {
    let text = call.text(1)?;
    let replacement = call.text(2)?;
    let mut replaced = String::new();
    let mut copied = 0;
    for captures in pattern(call)?.captures_iter(&text) {
        let found = captures.get_match();
        replaced += &text[copied..found.start()];
        copied = found.end();
        if expands {
            check_size(replacement.matches('$').count(), found.len())?;
            captures.expand(&replacement, &mut replaced);
        } else {
            replaced += &replacement;
        }
        check_size(1, replaced.len())?;
    }
    Ok(Value::from(replaced + &text[copied..]))
}

fn quote_meta(call: &Call) -> Outcome {
    let mut quoted = String::new();
    for c in call.text(0)?.chars() {
        if r"\.+*?()|[]{}^$".contains(c) {
            quoted.push('\\');
        }
        quoted.push(c);
    }
    Ok(quoted.into())
}
