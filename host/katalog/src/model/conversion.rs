//! How a CR goes from one version of its kind to another.

use std::{collections::VecDeque, sync::Arc};

use konsort_domain::Schema;

use super::tree::Tree;

/// An entry's `conversion`.
#[derive(Debug)]
pub struct Conversion {
    /// The paths.
    pub paths: Vec<ConversionPath>,
    /// Whether the host points the CRD at its own webhook.
    pub updates_crd: bool,
}

/// One step between two versions.
#[derive(Debug)]
pub struct ConversionPath {
    /// The version that it reads.
    pub from: String,
    /// The version that it gives.
    pub to: String,
    /// That version's schema, where the entry has a `crdFile`.
    pub schema: Arc<Schema>,
    /// The new spec.
    pub spec: Tree,
}

impl Conversion {
    /// The shortest chain of paths from one version to another.
    pub fn chain(&self, from: &str, to: &str) -> Option<Vec<&ConversionPath>> {
        let mut reached = vec![from];
        let mut chains = VecDeque::from([(from, Vec::new())]);
        while let Some((end, chain)) = chains.pop_front() {
            if end == to {
                return Some(chain);
            }
            for path in &self.paths {
                if path.from == end && !reached.contains(&path.to.as_str()) {
                    reached.push(&path.to);
                    chains.push_back((&path.to, [chain.as_slice(), &[path]].concat()));
                }
            }
        }
        None
    }
}
