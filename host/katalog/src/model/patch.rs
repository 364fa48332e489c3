//! One item of `patches`.

use konsort_domain::Kind;

use super::{condition::Conditions, resource::ForEach, tree::Tree};

/// Fields to set on an object that the CR does not own.
pub struct PatchItem {
    /// Where it was written.
    pub label: String,
    /// Its `apiVersion`, `kind`, `name`, `namespace` and `patch`.
    pub fields: Tree,
    /// Each key within `patch` that is a template, as it was written and parsed.
    pub keys: Vec<(String, Tree)>,
    /// Its own conditions, and those of its phase.
    pub when: Vec<Conditions>,
    /// What it is repeated over.
    pub for_each: Option<ForEach>,
    /// Whether it may take a field that another manager has set.
    pub force: bool,
}

impl PatchItem {
    /// The kind that it patches, unless a template chooses that.
    pub fn kind(&self) -> Option<Kind> {
        let text = |key: &str| Some(self.fields.get(key).constant()?.as_str()?.to_owned());
        Some(Kind::new(text("apiVersion")?, text("kind")?))
    }
}
