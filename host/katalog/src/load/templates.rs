//! Parses templates, and checks what they refer to.

use konsort_template::{Template, nearest};

use super::{
    Loader,
    scope::{ADDED_ROOTS, RESOURCE_ROOTS},
};
use crate::{
    model::{Cast, Tree},
    node::{Data, Node, Span},
};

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
            [root, name] if root == "inputs" => {
                let mut inputs = self.scope.inputs.iter().flatten();
                inputs.any(|(input, cast)| input == name && *cast == Cast::Input)
            }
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
        if self.is_template(node) {
            self.parse(node)
        } else {
            None
        }
    }

    /// Whether a scalar has template marks, in the syntax of its file.
    pub(super) fn is_template(&self, node: &Node) -> bool {
        self.syntax(node.span).marks(node.as_text())
    }

    pub(super) fn parse(&mut self, node: &Node) -> Option<Template> {
        let parsed = Template::parse(
            node.as_text(),
            self.syntax(node.span),
            &self.scope.note_names,
        );
        let template = match parsed {
            Ok(template) => template,
            Err(error) => {
                self.error(node.span, error.message).maybe_help(error.help);
                return None;
            }
        };

        let references = template.references();
        for path in &references.paths {
            let steps: Vec<_> = path.iter().map(String::as_str).collect();
            self.check_path(&steps, node.span);
        }

        let random_call = references
            .calls
            .iter()
            .find(|name| self.scope.is_random_note(name));
        if !self.scope.allows_random
            && let Some(name) = random_call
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
                    let help = match near {
                        Some(near) => format!("did you mean `.{near}`?"),
                        None => "a CR's fields are under `.spec` and `.metadata`".into(),
                    };
                    let message = format!("the context has no `.{root}`, so it is always empty");
                    self.warn(span, message).help(help);
                }
            }
            _ => {}
        }
    }
    /// A free value whose type is decided later. A number that YAML would respell keeps its text.
    pub(super) fn untyped_tree(&mut self, node: &Node) -> Tree {
        match (self.tree(node), node.scalar()) {
            (Tree::Template(template, _), _) => Tree::Template(template, Cast::Exact),
            (Tree::Constant(value), Some(scalar))
                if value.is_number() && value.to_string().ne(&scalar.text) =>
            {
                Tree::Constant(scalar.text.as_str().into())
            }
            (tree, _) => tree,
        }
    }
}
