//! What must be true of a check's output. Every assertion that is written counts, an empty one too.

use konsort_domain::Manifest;
use konsort_template::to_text;
use regex::Regex;
use serde_json::Value;

/// How much of an output a failure quotes.
const MAX_QUOTED: usize = 2000;

pub(crate) fn check(keys: &Value, output: &str) -> Result<(), String> {
    let output = output.trim();
    for (key, wanted) in keys.as_object().into_iter().flatten() {
        if holds(key, wanted, output)? == Some(false) {
            let quoted = &output[..output.floor_char_boundary(MAX_QUOTED)];
            return Err(format!("expected {key} {wanted}, found `{quoted}`"));
        }
    }
    Ok(())
}

/// Whether an assertion holds, if `key` is one.
fn holds(key: &str, wanted: &Value, output: &str) -> Result<Option<bool>, String> {
    let text = to_text(wanted);
    let number = |text: &str| text.trim().parse::<f64>().ok();
    let order = || number(output)?.partial_cmp(&number(&text)?);
    let is_within = || {
        let bounds = wanted
            .items()
            .iter()
            .map(Manifest::text)
            .chain(wanted.text().split(','));
        match bounds.filter_map(number).collect::<Vec<_>>()[..] {
            [low, high] => Some((low..=high).contains(&number(output)?)),
            _ => None,
        }
    };
    let is_listed = || wanted.items().iter().any(|item| item == output);

    Ok(Some(match key {
        "equals" => output == text,
        "notEquals" => output != text,
        "outputContains" if text.is_empty() => {
            return Err("`outputContains` is empty, so it could not fail".into());
        }
        "outputContains" => output.contains(&*text),
        "outputNotContains" => !output.contains(&*text),
        "regex" => Regex::new(&text)
            .map_err(|error| error.to_string())?
            .is_match(output),
        "oneOf" => is_listed(),
        "notOneOf" => !is_listed(),
        "exists" => output.is_empty() != (wanted == true),
        "notExists" => output.is_empty() == (wanted == true),
        "greaterThan" => order().is_some_and(|order| order.is_gt()),
        "lessThan" => order().is_some_and(|order| order.is_lt()),
        "greaterThanOrEqual" => order().is_some_and(|order| order.is_ge()),
        "lessThanOrEqual" => order().is_some_and(|order| order.is_le()),
        "between" => is_within() == Some(true),
        "notBetween" => is_within() == Some(false),
        _ => return Ok(None),
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_assertion_can_pass_and_can_fail() {
        for (keys, right, wrong) in [
            (json!({"equals": ""}), " \n", "a"),
            (json!({"notEquals": "a"}), "b", "a"),
            (
                json!({"outputContains": "b", "outputNotContains": "c"}),
                "ab",
                "abc",
            ),
            (json!({"regex": "^a+$"}), "aa", "ab"),
            (json!({"oneOf": ["a", "b"], "notOneOf": ["b"]}), "a", "b"),
            (json!({"exists": true}), "a", ""),
            (json!({"notExists": true}), "", "a"),
            (
                json!({"greaterThan": "1", "lessThanOrEqual": "2"}),
                "2",
                "1",
            ),
            (json!({"lessThan": "1", "greaterThanOrEqual": "0"}), "0", ""),
            (json!({"between": "1,3"}), "3", "4"),
            (json!({"notBetween": ["1", "3"]}), "4", "none"),
        ] {
            assert_eq!(check(&keys, right), Ok(()));
            assert!(check(&keys, wrong).is_err(), "{keys}");
        }
        assert!(check(&json!({"outputContains": ""}), "a").is_err());
    }
}
