//! JSON to YAML that kubectl reads back unchanged.

use serde_json::Value;

/// Marks strings that need quotes. serde_yaml quotes by YAML 1.2, but kubectl reads 1.1, where a bare
/// `no` is false. A string that starts with `@` is always quoted, and the mark is then taken out.
const QUOTE_MARK: &str = "@konsort-quote@";

/// One YAML document.
pub fn to_yaml(value: &Value) -> String {
    serde_yaml::to_string(&mark(value))
        .unwrap_or_default()
        .replace(&format!("'{QUOTE_MARK}"), "'")
}

fn mark(value: &Value) -> Value {
    match value {
        Value::String(text) => marked(text).into(),
        Value::Array(items) => items.iter().map(mark).collect(),
        Value::Object(map) => Value::Object(
            map.iter()
                .map(|(key, item)| (marked(key), mark(item)))
                .collect(),
        ),
        other => other.clone(),
    }
}

fn marked(text: &str) -> String {
    let is_old_bool = ["y", "n", "yes", "no", "on", "off"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word));
    let is_old_number_or_time = text.contains(['_', ':', '-'])
        && text.contains(|c: char| c.is_ascii_digit())
        && text
            .chars()
            .all(|c| c.is_ascii_digit() || "_.+-:TZ ".contains(c));
    if is_old_bool || is_old_number_or_time {
        format!("{QUOTE_MARK}{text}")
    } else {
        text.into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn strings_that_yaml_1_1_would_misread_are_quoted() {
        let yaml =
            super::to_yaml(&json!({"on": ["no", "1_000", "007", "1e3", "2026-01-02", "north"]}));
        assert_eq!(
            yaml,
            "'on':\n- 'no'\n- '1_000'\n- '007'\n- '1e3'\n- '2026-01-02'\n- north\n"
        );
    }
}
