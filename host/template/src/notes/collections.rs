//! Building and merging lists and maps. These have Helm's names and its order of arguments, and change no argument.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::call::{Call, Note, Outcome};
use crate::{
    format::print::to_text,
    limits::{MAX_BUILT, MAX_BUILT_DEPTH},
};

pub(super) const NOTES: &[(&str, Note)] = &[
    (
        "list",
        Note::at_least(0, |c| Ok(c.values_from(0).cloned().collect())).building(),
    ),
    (
        "append",
        Note::of(2, |c| {
            Ok(c.list(0)?.iter().chain([c.value(1)]).cloned().collect())
        })
        .building(),
    ),
    (
        "prepend",
        Note::of(2, |c| {
            Ok([c.value(1)]
                .into_iter()
                .chain(c.list(0)?)
                .cloned()
                .collect())
        })
        .building(),
    ),
    ("concat", Note::at_least(0, concat).building()),
    ("uniq", Note::of(1, uniq).building()),
    ("without", Note::at_least(1, without).building()),
    ("dict", Note::at_least(0, dict).building()),
    (
        "hasKey",
        Note::of(2, |c| Ok(c.value(0).get(&*c.text(1)?).is_some().into())),
    ),
    (
        "pick",
        Note::at_least(1, |c| filter_keys(c, true)).building(),
    ),
    (
        "omit",
        Note::at_least(1, |c| filter_keys(c, false)).building(),
    ),
    (
        "merge",
        Note::at_least(1, |c| merge_all(c, |old, _| old.is_null())).building(),
    ),
    (
        "mergeOverwrite",
        Note::at_least(1, |c| merge_all(c, |_, _| true)).building(),
    ),
];

/// What a value counts for against [`MAX_BUILT`], unless it is past that limit or too deep.
pub(crate) fn weight(value: &Value) -> Option<usize> {
    fn add(value: &Value, depth: usize, total: &mut usize) -> Option<()> {
        *total += 16 + value.as_str().map_or(0, str::len);
        if *total > MAX_BUILT || depth > MAX_BUILT_DEPTH {
            return None;
        }
        for item in value.as_array().into_iter().flatten() {
            add(item, depth + 1, total)?;
        }
        for (key, item) in value.as_object().into_iter().flatten() {
            *total += key.len();
            add(item, depth + 1, total)?;
        }
        Some(())
    }

    let mut total = 0;
    add(value, 0, &mut total)?;
    Some(total)
}

fn concat(call: &Call) -> Outcome {
    let mut all = Vec::new();
    for at in 0..call.arguments.len() {
        all.extend_from_slice(call.list(at)?);
    }
    Ok(all.into())
}

fn uniq(call: &Call) -> Outcome {
    let mut seen = HashSet::new();
    Ok(call
        .list(0)?
        .iter()
        .filter(|item| seen.insert(*item))
        .cloned()
        .collect())
}

fn without(call: &Call) -> Outcome {
    let unwanted: HashSet<_> = call.values_from(1).collect();
    Ok(call
        .list(0)?
        .iter()
        .filter(|item| !unwanted.contains(item))
        .cloned()
        .collect())
}

fn dict(call: &Call) -> Outcome {
    if !call.arguments.len().is_multiple_of(2) {
        return Err("the last key has no value".into());
    }
    let mut map = Map::new();
    for at in (0..call.arguments.len()).step_by(2) {
        map.insert(call.text(at)?.into(), call.value(at + 1).clone());
    }
    Ok(map.into())
}

fn filter_keys(call: &Call, keeps_named: bool) -> Outcome {
    let named: HashSet<_> = call.values_from(1).map(to_text).collect();
    let mut map = call.map(0)?;
    map.retain(|key, _| named.contains(key.as_str()) == keeps_named);
    Ok(map.into())
}

/// Merges maps at any depth. Where two have another value under one key, `replaces` says whether the later wins.
pub(super) fn merge_all(call: &Call, replaces: fn(&Value, &Value) -> bool) -> Outcome {
    fn merge(
        target: &mut Map<String, Value>,
        source: Map<String, Value>,
        replaces: fn(&Value, &Value) -> bool,
    ) {
        for (key, new) in source {
            match (target.get_mut(&key), new) {
                (Some(Value::Object(old)), Value::Object(new)) => merge(old, new, replaces),
                (Some(old), new) if !replaces(old, &new) => {}
                (_, new) => {
                    target.insert(key, new);
                }
            }
        }
    }

    let mut merged = Map::new();
    for at in 0..call.arguments.len() {
        merge(&mut merged, call.map(at)?, replaces);
    }
    Ok(merged.into())
}
