//! Which objects a watch is for.

use konsort_domain::{Labels, Manifest};
use serde_json::Value;

/// Narrows a watch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// One namespace.
    pub namespace: Option<String>,
    /// Labels that must match.
    pub labels: Labels,
    /// Fields that must match.
    pub fields: Labels,
    /// Whether to leave out everything but `metadata`.
    pub metadata_only: bool,
}

impl Filter {
    /// Whether the server would let this object through.
    pub fn selects(&self, object: &Value) -> bool {
        let has_field = |(path, wanted): (&String, &String)| match object
            .at(&Vec::from_iter(path.split('.')))
        {
            Value::Null => wanted.is_empty(),
            Value::String(text) => text == wanted,
            other => wanted.parse::<Value>().is_ok_and(|wanted| wanted == *other),
        };
        self.namespace
            .as_deref()
            .zip(object.namespace())
            .is_none_or(|(wanted, own)| wanted == own)
            && self
                .labels
                .iter()
                .all(|(key, wanted)| object.label(key) == Some(wanted))
            && self.fields.iter().all(has_field)
    }
}

/// Labels or fields as the API writes a selector.
pub(crate) fn selector(pairs: &Labels) -> String {
    pairs
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect::<Vec<_>>()
        .join(",")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn fields_are_compared_as_text_and_a_missing_one_is_empty() {
        let object = json!({"metadata": {"namespace": "a"}, "spec": {"tier": "1", "size": 2, "paused": false}});
        let selects = |path: &str, wanted: &str| {
            Filter {
                fields: [(path.into(), wanted.into())].into(),
                ..Filter::default()
            }
            .selects(&object)
        };
        for (path, value) in [
            ("spec.tier", "1"),
            ("spec.size", "2"),
            ("spec.paused", "false"),
            ("spec.none", ""),
        ] {
            assert!(selects(path, value) && !selects(path, "3"), "{path}");
        }
    }

    #[test]
    fn a_namespace_does_not_narrow_a_kind_that_has_none() {
        let filter = Filter {
            namespace: Some("a".into()),
            ..Filter::default()
        };
        let selects = |namespace: Option<&str>| {
            filter.selects(&json!({"metadata": {"namespace": namespace}}))
        };
        assert_eq!(
            [Some("a"), Some("b"), None].map(selects),
            [true, false, true]
        );
    }
}
