//! Parses templates, and checks what they refer to.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use konsort_domain::Schema;
use konsort_template::{RANDOM_NOTES, Template, UserNotes, nearest};
use sha2::Sha256;

use super::Loader;
use crate::{
    model::{Cast, Profiles, Tree},
    node::{Data, Node, Span},
};

/// The keys of a template's context that are not the CR's own.
const ADDED_ROOTS: [&str; 8] = [
    "inputs", "children", "cross", "metrics", "health", "item", "index", "value",
];
const RESOURCE_ROOTS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// What is known about the entry, and the place in it, that is being loaded.
#[derive(Default)]
pub(super) struct Scope {
    pub schema: Arc<Schema>,
    pub notes: Arc<UserNotes>,
    pub note_names: BTreeSet<String>,
    /// User notes that call a random note.
    pub random_notes: BTreeSet<String>,
    pub profiles: Arc<Profiles>,
    /// The context roots that the user notes read, and those read so far in this `operatorBox`.
    pub note_roots: BTreeSet<String>,
    pub roots: BTreeSet<String>,
    pub unique_paths: BTreeSet<String>,
    /// Everything that the entry's plans depend on.
    pub digest: Sha256,
    /// Inside a Motif: its inputs, and their casts.
    pub inputs: Option<Vec<(String, Cast)>>,
    /// Inside an entry with `forEach`: its `as`.
    pub alias: Option<String>,
    pub allows_random: bool,
    pub forces_conflicts: bool,
    pub cron_window: Option<Duration>,
}

impl Scope {
    pub fn is_context_root(&self, root: &str) -> bool {
        ADDED_ROOTS.contains(&root)
            || RESOURCE_ROOTS.contains(&root)
            || self.alias.as_deref() == Some(root)
    }
}

impl Loader<'_> {
    /// The tree at a dotted path, which may be absent.
    pub(super) fn tree_at(&mut self, node: &Node, path: &str) -> Tree {
        node.get(path)
            .map(|node| self.tree(node))
            .unwrap_or_default()
    }

    pub(super) fn tree(&mut self, node: &Node) -> Tree {
        match &node.data {
            Data::Null => Tree::Constant(().into()),
            Data::Scalar(scalar) => match self.template(node) {
                Some(template) => {
                    let cast = if scalar.cast == Cast::Infer {
                        self.inference(&template)
                    } else {
                        scalar.cast
                    };
                    Tree::Template(Box::new(template), cast)
                }
                None => Tree::Constant(scalar.value.clone()),
            },
            Data::List(items) => Tree::List(
                items
                    .iter()
                    .map(|item| match self.tree(item) {
                        Tree::Template(template, Cast::Text) => {
                            Tree::Template(template, Cast::Spliced)
                        }
                        other => other,
                    })
                    .collect(),
            ),
            Data::Map(pairs) => Tree::Map(
                pairs
                    .iter()
                    .map(|pair| (pair.key.clone(), self.tree(&pair.value)))
                    .collect(),
            ),
        }
    }

    /// Where any type will do, a field that is passed straight through keeps its own. An input with no
    /// declared type has none to keep.
    fn inference(&self, template: &Template) -> Cast {
        let references = template.references();
        let is_untyped_input = |path: &Vec<String>| match path.as_slice() {
            [root, name] if root == "inputs" => self
                .scope
                .inputs
                .iter()
                .flatten()
                .any(|input| input.0 == *name && input.1 == Cast::Input),
            _ => false,
        };
        let keeps_type = references.is_bare_path && !references.paths.iter().any(is_untyped_input);
        if keeps_type || references.is_text_cast {
            Cast::Exact
        } else {
            Cast::Infer
        }
    }

    /// The template that a scalar is, if it is a valid one.
    pub(super) fn template(&mut self, node: &Node) -> Option<Template> {
        self.syntax(node.span)
            .marks(node.as_text())
            .then(|| self.parse(node))
            .flatten()
    }

    pub(super) fn parse(&mut self, node: &Node) -> Option<Template> {
        let parsed = Template::parse(
            node.as_text(),
            self.syntax(node.span),
            &self.scope.note_names,
        );
        let template = parsed
            .map_err(|error| self.error(node.span, error.message).maybe_help(error.help))
            .ok()?;
        let references = template.references();
        for path in &references.paths {
            self.check_path(
                &path.iter().map(String::as_str).collect::<Vec<_>>(),
                node.span,
            );
        }
        let is_random = |name: &&String| {
            RANDOM_NOTES.contains(&name.as_str()) || self.scope.random_notes.contains(*name)
        };
        if let Some(name) = references
            .calls
            .iter()
            .find(is_random)
            .filter(|_| !self.scope.allows_random)
        {
            self.error(node.span, format!("`{name}` would give a new value at every reconcile")).help(
                "generate it in the `data` of a Secret that has `once: true`, and refer to that Secret",
            );
        }
        Some(template)
    }

    /// Notes that `path` is read, and warns if nothing can ever be there.
    pub(super) fn check_path(&mut self, path: &[&str], span: Span) {
        self.scope
            .roots
            .insert(path.first().copied().unwrap_or_default().into());
        if let ["children", rest @ ..] = path {
            self.scope
                .roots
                .insert(format!("children.{}", rest.first().unwrap_or(&"")));
        }
        let schema = self.scope.schema.clone();
        match *path {
            ["external", ..] => self
                .error(span, "`.external` is not supported by Konsort")
                .help("call the API from a `hooks` plugin"),
            ["inputs", name, ..] => match self.scope.inputs.clone() {
                Some(inputs) if inputs.iter().any(|(known, _)| known == name) => {}
                Some(inputs) => self
                    .error(span, format!("this Motif declares no input `{name}`"))
                    .suggest(name, inputs.iter().map(|(known, _)| known.as_str())),
                None => self
                    .warn(span, "`.inputs` is empty outside a Motif")
                    .help("read the CR, as in `.spec.image`"),
            },
            ["spec", ..] => {
                let Some(known) = (1..=path.len()).find(|&length| schema.lacks(&path[..length]))
                else {
                    return;
                };
                self.warn(
                    span,
                    format!(
                        "the CRD's schema has no `.{}`, so it is always empty",
                        path[..known].join(".")
                    ),
                )
                .suggest(path[known - 1], schema.keys_at(&path[..known - 1]));
            }
            [root, ..] if !self.scope.is_context_root(root) => {
                let near = nearest(root, RESOURCE_ROOTS.into_iter().chain(ADDED_ROOTS));
                if schema.lacks(&[root]) || root.starts_with(char::is_uppercase) {
                    self.warn(
                        span,
                        format!("the context has no `.{root}`, so it is always empty"),
                    )
                    .help(near.map_or_else(
                        || "a CR's fields are under `.spec` and `.metadata`".into(),
                        |near| format!("did you mean `.{near}`?"),
                    ));
                }
            }
            _ => {}
        }
    }
}
