//! JSON to YAML that kubectl reads back unchanged.

use serde_json::Value;

/// Marks strings that need quotes. serde_yaml quotes by YAML 1.2, but kubectl reads 1.1, where a bare
/// `no` is false. A string that starts with `@` is always quoted, and the mark is then taken out.
const QUOTE_MARK: &str = "@konsort-quote@";

/// One YAML document.
pub fn to_yaml(value: &Value) -> String {
    write(value, marked).replace(&format!("'{QUOTE_MARK}"), "'")
}

/// One YAML document as Go writes it, which puts double quotes around a string that looks like something else.
pub(crate) fn to_yaml_as_go(value: &Value) -> String {
    let written = write(value, |text| {
        let is_other_type = ["", "~", "null", "true", "false"]
            .iter()
            .any(|word| text.eq_ignore_ascii_case(word))
            || text.parse::<f64>().is_ok_and(f64::is_finite);
        if is_other_type {
            format!("{QUOTE_MARK}{text}")
        } else {
            marked(text)
        }
    });
    let opening = format!("'{QUOTE_MARK}");
    let mut pieces = written.split(&opening);
    let mut yaml = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        yaml.push('"');
        yaml += &piece.replacen('\'', "\"", 1);
    }
    yaml
}

fn write(value: &Value, marked: fn(&str) -> String) -> String {
    serde_yaml::to_string(&mark(value, marked)).unwrap_or_default()
}

fn mark(value: &Value, marked: fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => marked(text).into(),
        Value::Array(items) => items.iter().map(|item| mark(item, marked)).collect(),
        Value::Object(map) => Value::Object(
            map.iter()
                .map(|(key, item)| (marked(key), mark(item, marked)))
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
