//! Parses templates, and checks what they refer to.

use konsort_template::{Syntax, Template};

use super::{Loader, files::Language, typed_values};
use crate::{
    model::{Cast, Tree},
    node::{Data, Node},
    shape::grammar::Shape,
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
                Some(template) if let Some(shape) = scalar.structure => {
                    Tree::Checked(Box::new(template), typed_values::whole(shape))
                }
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
                        Tree::Checked(template, _) if let Some(shape) = structure_of(item) => {
                            Tree::Checked(template, typed_values::spliced(shape))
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
        match self.language(node.span) {
            Some(Language::Go | Language::Helm) => Syntax::Go.marks(node.as_text()),
            Some(Language::Jinja) => Syntax::Jinja.marks(node.as_text()),
            None => false,
        }
    }

    pub(super) fn parse(&mut self, node: &Node) -> Option<Template> {
        let source = node.as_text();
        let notes = &self.scope.note_names;
        let parsed = match self.language(node.span)? {
            Language::Go => Template::parse(source, Syntax::Go, notes),
            Language::Helm => Template::parse_helm(source, notes),
            Language::Jinja => Template::parse(source, Syntax::Jinja, notes),
        };
        let template = match parsed {
            Ok(template) => template,
            Err(error) => {
                self.error(node.span, error.message).maybe_help(error.help);
                return None;
            }
        };

        let references = template.references();
        self.check_references(references, node.span);
        for (message, help) in &references.doubts {
            self.warn(node.span, message).help(help);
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

    /// A value in which each template that is one action keeps its own type, at any depth.
    pub(super) fn exact_tree(&mut self, node: &Node) -> Tree {
        match &node.data {
            Data::List(items) => {
                Tree::List(items.iter().map(|item| self.exact_tree(item)).collect())
            }
            Data::Map(pairs) => Tree::Map(
                pairs
                    .iter()
                    .map(|pair| (pair.key.clone(), self.exact_tree(&pair.value)))
                    .collect(),
            ),
            Data::Null | Data::Scalar(_) => self.untyped_tree(node),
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

fn structure_of(node: &Node) -> Option<Shape> {
    node.scalar()?.structure
}
