//! Kubernetes's label selector.

use konsort_domain::{Labels, Manifest};
use serde_json::Value;

/// Selects the objects that meet all of its parts. An empty one selects every object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelSelector {
    /// `matchLabels`.
    pub match_labels: Labels,
    /// `matchExpressions`: a label's key, and what must be true of it.
    pub match_expressions: Vec<(String, LabelRequirement)>,
}

/// What must be true of one label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LabelRequirement {
    /// It has one of these values.
    In(Vec<String>),
    /// It is absent, or has none of these values.
    NotIn(Vec<String>),
    /// It is present.
    Exists,
    /// It is absent.
    DoesNotExist,
}

impl LabelSelector {
    /// Whether it selects this object.
    pub fn matches(&self, object: &Value) -> bool {
        let has_labels = self
            .match_labels
            .iter()
            .all(|(key, value)| object.label(key) == Some(value));
        let meets_expressions = self
            .match_expressions
            .iter()
            .all(|(key, requirement)| requirement.is_met_by(object.label(key)));
        has_labels && meets_expressions
    }
}

impl LabelRequirement {
    fn is_met_by(&self, label: Option<&str>) -> bool {
        let is_among = |values: &[String]| values.iter().any(|value| label == Some(value));
        match self {
            Self::In(values) => is_among(values),
            Self::NotIn(values) => !is_among(values),
            Self::Exists => label.is_some(),
            Self::DoesNotExist => label.is_none(),
        }
    }
}
