//! A parsed template, and what is known of it before it runs.

use std::collections::BTreeSet;

use minijinja::Environment;

/// The name of a template within its own environment.
pub(crate) const ENTRY_POINT: &str = "template";

/// What a template refers to, known without running it.
#[derive(Clone, Debug, Default)]
pub struct References {
    /// Field paths from the context's root. An empty path is the whole context.
    pub paths: BTreeSet<Vec<String>>,
    /// The paths that it reaches through a variable, a `range` or `index`. There, `*` is any element.
    pub inner_paths: BTreeSet<Vec<String>>,
    /// What it probably does not mean, each with how to mend it.
    pub doubts: BTreeSet<(String, String)>,
    /// The notes that it calls.
    pub calls: BTreeSet<String>,
    /// Whether it is one field path and nothing else.
    pub is_bare_path: bool,
    /// Whether it is one action that ends in a note whose whole purpose is to make text.
    pub is_text_cast: bool,
}

/// A parsed template.
#[derive(Debug)]
pub struct Template {
    pub(crate) environment: Environment<'static>,
    pub(crate) references: References,
    pub(crate) source: Box<str>,
    /// The bytes of stack that running it can take.
    pub(crate) stack: usize,
}

impl Template {
    /// Its text.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// What it refers to.
    pub fn references(&self) -> &References {
        &self.references
    }
}
