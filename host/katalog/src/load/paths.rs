//! Finds the paths in templates and conditions at which nothing can ever be.

use konsort_template::{References, nearest};

use super::{
    Loader,
    findings::Finding,
    scope::{ADDED_ROOTS, RESOURCE_ROOTS},
};
use crate::node::Span;

const METADATA_KEYS: [&str; 14] = [
    "name",
    "namespace",
    "labels",
    "annotations",
    "uid",
    "generation",
    "resourceVersion",
    "generateName",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "finalizers",
    "ownerReferences",
    "managedFields",
];

/// How a path was cut into its steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spelling {
    Keys,
    /// At every dot, although a key may hold dots itself.
    Dotted,
}

impl Loader<'_> {
    pub(super) fn check_references(&mut self, references: &References, span: Span) {
        if self.scope.reads_request {
            return;
        }
        for path in &references.paths {
            let steps: Vec<_> = path.iter().map(String::as_str).collect();
            self.check_path(&steps, Spelling::Keys, span);
        }

        // A note serves every entry, so it is judged where it is called.
        let notes = self.scope.notes.clone();
        let called = references.calls.iter().filter_map(|name| notes.get(name));
        let in_notes = called.flat_map(|note| &note.references().paths);
        for path in references.inner_paths.iter().chain(in_notes) {
            let steps: Vec<_> = path.iter().map(String::as_str).collect();
            self.check_in_schema(&steps, Spelling::Keys, span);
        }
    }

    /// Notes that `path` is read, and reports it if nothing can ever be there.
    pub(super) fn check_path(&mut self, path: &[&str], spelling: Spelling, span: Span) {
        self.scope
            .roots
            .insert(path.first().copied().unwrap_or_default().into());
        if let [root @ ("children" | "request"), rest @ ..] = path {
            self.scope
                .roots
                .insert(format!("{root}.{}", rest.first().unwrap_or(&"")));
        }

        match *path {
            ["inputs", name, ..] => self.check_input(name, span),
            ["lookup", name, ..] if !self.scope.has_alias("lookup") => {
                self.check_lookup(name, span)
            }
            [root, ..] if !self.scope.is_context_root(root) => self.check_root(root, span),
            _ => self.check_in_schema(path, spelling, span),
        }
    }

    fn check_input(&mut self, name: &str, span: Span) {
        match self.scope.inputs.clone() {
            Some(inputs) if inputs.iter().any(|(known, _)| known == name) => {}
            Some(inputs) => self
                .error(span, format!("this Motif declares no input `{name}`"))
                .suggest(name, inputs.iter().map(|(known, _)| known.as_str())),
            None => self
                .warn(span, "`.inputs` is empty outside a Motif")
                .help("read the CR, as in `.spec.image`"),
        }
    }

    fn check_lookup(&mut self, name: &str, span: Span) {
        let known = self.scope.lookups.clone();
        if !known.is_empty() && known.iter().all(|alias| alias != name) {
            self.error(span, format!("no `lookup` is named `{name}`"))
                .suggest(name, known.iter().map(String::as_str));
        }
    }

    fn check_root(&mut self, root: &str, span: Span) {
        if !self.scope.schema.lacks(&[root]) && !root.starts_with(char::is_uppercase) {
            return;
        }
        let help = match nearest(root, RESOURCE_ROOTS.into_iter().chain(ADDED_ROOTS)) {
            Some(near) => format!("did you mean `.{near}`?"),
            None => "a CR's fields are under `.spec` and `.metadata`".into(),
        };
        self.off_schema(
            span,
            format!("the context has no `.{root}`, so it is always empty"),
        )
        .help(help);
    }

    fn check_in_schema(&mut self, path: &[&str], spelling: Spelling, span: Span) {
        let schema = self.scope.schema.clone();
        let resolved = self.scope.resolve(path);
        let path: Vec<_> = resolved.iter().map(String::as_str).collect();
        let is_normalized =
            |set: &String| set.split('.').zip(&path).all(|(own, step)| own == *step);
        if self.scope.normalized.iter().any(is_normalized) {
            return;
        }
        let (at, known) = match path[..] {
            ["metadata", key, ..]
                if schema.is_given() && key != "*" && !METADATA_KEYS.contains(&key) =>
            {
                (1, METADATA_KEYS.to_vec())
            }
            ["spec" | "status", ..] => {
                match schema.first_unknown(&path, spelling == Spelling::Dotted) {
                    Some(unknown) => unknown,
                    None => return,
                }
            }
            _ => return,
        };

        let missing = path[..=at].join(".").replace(".*", "[]");
        self.off_schema(
            span,
            format!("the CRD's schema has no `.{missing}`, so it is always empty"),
        )
        .suggest(path[at], known);
    }

    /// An error where the entry has its own `schema`. A `crdFile` may be out of date, and a Motif serves many entries.
    pub(super) fn off_schema(&mut self, span: Span, message: String) -> &mut Finding {
        if self.scope.has_own_schema && self.scope.inputs.is_none() {
            self.error(span, message)
        } else {
            self.warn(span, message)
        }
    }
}
