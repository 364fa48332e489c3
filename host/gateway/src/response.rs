//! `config.response`: what a caller sees of a CR.

use axum::http::StatusCode;
use konsort_domain::{Manifest, marks, redact};
use konsort_katalog::model::{ServeField, Surface, Tree};
use serde_json::{Map, Value};

use crate::{offer::Offer, refusal::Refusal};

/// Annotations that hold copies of a CR's fields, the excluded ones too.
const COPIES: [&str; 3] = [
    marks::SERVE_INTENT,
    marks::CONVERSION,
    "kubectl.kubernetes.io/last-applied-configuration",
];

/// The paths that a target hides.
pub(crate) struct Exclusions(Vec<String>);

impl Exclusions {
    /// If they cannot be worked out, nothing is shown.
    pub fn of(offer: Offer, surface: &Surface, resource: &Value) -> Result<Self, Refusal> {
        let Ok(listed) = surface.response.exclude.fill(&offer.context(resource)) else {
            return Err(Refusal::new(
                StatusCode::INTERNAL_SERVER_ERROR,
                "a template in the Katalog's `exclude` has failed",
            ));
        };
        // An item may be a list itself: with commas, as JSON, or as Go prints one.
        let items = listed
            .items()
            .iter()
            .map(Manifest::text)
            .chain(listed.as_str());
        let words =
            items.flat_map(|item| item.split(|c: char| c.is_whitespace() || ",\"".contains(c)));
        let paths = words.map(|word| {
            word.replace('[', ".")
                .replace(']', "")
                .trim_matches('.')
                .to_owned()
        });
        Ok(Self(paths.filter(|path| !path.is_empty()).collect()))
    }

    /// Whether any part of what a field writes is hidden.
    pub fn hide(&self, field: &ServeField) -> bool {
        let overlaps = |own: &str, hidden: &str| {
            own.split('.')
                .zip(hidden.split('.'))
                .all(|(own, hidden)| own == hidden)
        };
        let mut written = field
            .destinations
            .iter()
            .map(|destination| destination.dotted());
        written.any(|own| self.0.iter().any(|hidden| overlaps(&own, hidden)))
    }
}

/// A CR, as one target shows it.
pub(crate) struct Shown {
    /// Without all that is hidden. It is shown only if the target [says so](konsort_katalog::model::Response).
    pub resource: Value,
    pub payload: Map<String, Value>,
    pub exclusions: Exclusions,
}

impl Shown {
    pub fn new(offer: Offer, surface: &Surface, whole: &Value) -> Result<Self, Refusal> {
        let exclusions = Exclusions::of(offer, surface, whole)?;
        let mut resource = whole.clone();
        redact(&mut resource);
        remove(&mut resource, "metadata.managedFields");
        for annotation in COPIES {
            remove(&mut resource, &format!("metadata.annotations.{annotation}"));
        }
        for path in &exclusions.0 {
            remove(&mut resource, path);
        }

        let mut payload = Map::new();
        if let Tree::Map(pairs) = &surface.response.payload {
            let context = offer.context(&resource);
            for (key, tree) in pairs {
                payload.insert(key.clone(), tree.text(&context).unwrap_or_default().into());
            }
        }
        Ok(Self {
            resource,
            payload,
            exclusions,
        })
    }
}

/// Removes what is at a dotted path. A key may hold dots itself, and a step that is no index goes into every item.
fn remove(value: &mut Value, path: &str) {
    match value {
        Value::Object(map) => {
            map.remove(path);
            for (at, _) in path.match_indices('.') {
                if let Some(inner) = map.get_mut(&path[..at]) {
                    remove(inner, &path[at + 1..]);
                }
            }
        }
        Value::Array(items) => {
            let (step, rest) = path.split_once('.').unwrap_or((path, ""));
            for (at, item) in items.iter_mut().enumerate() {
                let is_index = step == "*" || step.parse() == Ok(at);
                match (is_index, rest) {
                    (true, "") => *item = Value::Null,
                    (true, _) => remove(item, rest),
                    (false, _) => remove(item, path),
                }
            }
        }
        _ => {}
    }
}
