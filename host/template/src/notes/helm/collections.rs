//! Lists and maps, where Helm has more than the notes, or means something else.

use serde_json::Value;

use super::text::strings;
use crate::{
    format::print::to_text,
    notes::{
        call::{Call, Note, Outcome, is_truthy},
        collections::merge_all,
    },
};

pub(super) const NOTES: &[(&str, Note)] = &[
    (
        "first",
        Note::of(1, |c| Ok(c.list(0)?.first().cloned().into())),
    ),
    (
        "last",
        Note::of(1, |c| Ok(c.list(0)?.last().cloned().into())),
    ),
    (
        "rest",
        Note::of(1, |c| {
            Ok(c.list(0)?
                .split_first()
                .map(|(_, rest)| rest)
                .unwrap_or_default()
                .into())
        }),
    ),
    (
        "initial",
        Note::of(1, |c| {
            Ok(c.list(0)?
                .split_last()
                .map(|(_, rest)| rest)
                .unwrap_or_default()
                .into())
        }),
    ),
    (
        "reverse",
        Note::of(1, |c| Ok(c.list(0)?.iter().rev().cloned().collect())).building(),
    ),
    (
        "compact",
        Note::of(1, |c| {
            Ok(c.list(0)?
                .iter()
                .filter(|item| is_truthy(item))
                .cloned()
                .collect())
        })
        .building(),
    ),
    (
        "has",
        Note::of(2, |c| Ok(c.list(1)?.contains(c.value(0)).into())),
    ),
    ("chunk", Note::of(2, chunk).building()),
    (
        "toStrings",
        Note::of(1, |c| Ok(strings(c.value(0)).into())).building(),
    ),
    ("sortAlpha", Note::of(1, sort_alpha).building()),
    (
        "get",
        Note::of(2, |c| {
            Ok(c.value(0)
                .get(&*c.text(1)?)
                .cloned()
                .unwrap_or_else(|| "".into()))
        }),
    ),
    ("set", Note::of(3, set).building()),
    ("unset", Note::of(2, unset).building()),
    ("keys", Note::at_least(0, keys).building()),
    (
        "values",
        Note::of(1, |c| Ok(c.map(0)?.into_values().collect())).building(),
    ),
    ("pluck", Note::at_least(1, pluck).building()),
    ("dig", Note::at_least(3, dig)),
    // Sprig's `merge` also replaces false, 0 and what is empty.
    (
        "merge",
        Note::at_least(1, |c| merge_all(c, |old, _| !is_truthy(old))).building(),
    ),
];

fn chunk(call: &Call) -> Outcome {
    match call.count(0)? {
        0 => Err(call.wrong(0, "a whole number from 1")),
        size => Ok(call.list(1)?.chunks(size).collect()),
    }
}

fn sort_alpha(call: &Call) -> Outcome {
    let mut texts = strings(call.value(0));
    texts.sort();
    Ok(texts.into())
}

fn set(call: &Call) -> Outcome {
    let mut map = call.map(0)?;
    map.insert(call.text(1)?.into(), call.value(2).clone());
    Ok(map.into())
}

fn unset(call: &Call) -> Outcome {
    let mut map = call.map(0)?;
    map.remove(&*call.text(1)?);
    Ok(map.into())
}

fn keys(call: &Call) -> Outcome {
    let mut keys = Vec::new();
    for at in 0..call.arguments.len() {
        keys.extend(call.map(at)?.into_iter().map(|(key, _)| key));
    }
    Ok(keys.into())
}

fn pluck(call: &Call) -> Outcome {
    let key = call.text(0)?;
    Ok(call
        .values_from(1)
        .filter_map(|map| map.get(&*key))
        .cloned()
        .collect())
}

/// Takes keys, then a default, and last the map.
fn dig(call: &Call) -> Outcome {
    let default_at = call.arguments.len() - 2;
    let mut keys = call.values_from(0).take(default_at);
    let found = keys.try_fold(call.value(default_at + 1), |value: &Value, key| {
        value.get(&*to_text(key))
    });
    Ok(found.unwrap_or(call.value(default_at)).clone())
}
