//! Checks a node against its shape.
//!
//! What comes out has only known keys, and scalars of the right type. What was wrong is reported and
//! left out, so the rest of the load can go on and find more.

use konsort_domain::parse_duration;
use konsort_template::nearest;
use serde_json::Value;

use super::Loader;
use crate::{
    model::Cast,
    node::{Data, Lists, Node, Pair, Scalar, Span},
    shape::grammar::{Field, Shape},
};

/// An included file may wrap its contents in the key of the block that includes it.
const INCLUDE_WRAPPERS: [&str; 11] = [
    "conversion",
    "auth",
    "reconciler",
    "reconcile",
    "observe",
    "serve",
    "status",
    "validation",
    "mutation",
    "notes",
    "profiles",
];

/// The keys that an item needs even where it only names its object.
const IDENTITY_KEYS: [&str; 5] = ["apiVersion", "kind", "metadata", "name", "field"];

impl Loader<'_> {
    pub(super) fn check(&mut self, node: Node, shape: Shape) -> Option<Node> {
        let span = node.span;
        let is_template = self.is_template(&node);
        let data = match (shape, node.data) {
            (Shape::Any, data) => data,
            (_, Data::Null) => return None,
            (Shape::Item(item), data) => {
                self.is_in_item = true;
                let checked = self.check(Node { span, data }, *item);
                self.is_in_item = false;
                return checked;
            }
            (_, Data::Scalar(scalar))
                if is_template && self.is_in_item && shape.is_structured_data() =>
            {
                Data::Scalar(Scalar {
                    structure: Some(shape),
                    ..scalar
                })
            }
            (
                Shape::Upgraded {
                    current,
                    old,
                    upgrade,
                },
                data,
            ) => {
                let node = Node { span, data };
                return if old.fits(&node) {
                    self.check(node, *old).map(upgrade)
                } else {
                    self.check(node, *current)
                };
            }
            (Shape::Either(shapes), data) => {
                let node = Node { span, data };
                let fits =
                    |shape: &&Shape| shape.fits(&node) || (is_template && shape.takes_templates());
                let Some(fitting) = shapes.iter().find(fits) else {
                    return self.mismatch(&node, shape);
                };
                return self.check(node, *fitting);
            }
            (_, Data::Scalar(scalar)) if is_template && shape.takes_templates() => {
                Data::Scalar(Scalar {
                    cast: shape.cast(),
                    ..scalar
                })
            }
            (_, Data::Scalar(_)) if is_template && !matches!(shape, Shape::Word) => {
                self.error(
                    span,
                    format!("expected {}, found a template", shape.wanted()),
                )
                .help("this value is read once, at load, so it cannot depend on a CR");
                return None;
            }
            (Shape::List(item), Data::List(items)) => Data::List(
                items
                    .into_iter()
                    .filter_map(|node| self.check(node, *item))
                    .collect(),
            ),
            (Shape::Map(item), Data::Map(pairs)) => Data::Map(
                pairs
                    .into_iter()
                    .filter_map(|pair| self.map_entry(pair, *item))
                    .collect(),
            ),
            (Shape::Object(groups), data @ Data::Map(_)) => {
                return Some(self.object(Node { span, data }, groups));
            }
            (_, data) => return self.scalar(Node { span, data }, shape),
        };
        Some(Node { span, data })
    }

    /// In a map of free keys, `key:` with no value is an empty string or an empty block.
    fn map_entry(&mut self, mut pair: Pair, shape: Shape) -> Option<Pair> {
        if matches!(pair.value.data, Data::Null) && !matches!(shape, Shape::Any) {
            let empty = Node::map(pair.key_span, []);
            pair.value = if shape.fits(&empty) {
                empty
            } else {
                Node::string(pair.key_span, "")
            };
        }

        Some(Pair {
            value: self.check(pair.value, shape)?,
            ..pair
        })
    }

    fn scalar(&mut self, node: Node, shape: Shape) -> Option<Node> {
        let scalar = match node.scalar() {
            Some(scalar) if shape.fits(&node) => scalar,
            _ => return self.mismatch(&node, shape),
        };

        let is_number =
            scalar.value.is_number() && matches!(shape.cast(), Cast::Int | Cast::IntOrText);
        let written = if is_number {
            scalar.value.clone()
        } else {
            scalar.text.as_str().into()
        };

        let is_allowed = |value: &Value| match shape {
            Shape::Count(low, high) => value
                .as_u64()
                .is_some_and(|count| (low..=high).contains(&count)),
            Shape::Duration => parse_duration(&scalar.text).is_ok(),
            Shape::Choice(words) => words.contains(&scalar.text.as_str()),
            _ => true,
        };

        let value = match shape.cast().apply(written) {
            Ok(value) if is_allowed(&value) => value,
            _ => return self.mismatch(&node, shape),
        };

        if let Shape::Profile(class) = shape {
            self.profile_uses
                .push((class, scalar.text.clone(), node.span));
        }

        Some(Node {
            span: node.span,
            data: Data::Scalar(Scalar {
                text: scalar.text.clone(),
                value,
                cast: shape.cast(),
                structure: None,
            }),
        })
    }

    fn mismatch(&mut self, node: &Node, shape: Shape) -> Option<Node> {
        let help = match (shape, &node.data) {
            (Shape::Choice(words) | Shape::OneOf(words), _) => {
                nearest(node.as_text(), words.iter().copied())
                    .map(|word| format!("did you mean `{word}`?"))
            }
            (Shape::List(_), Data::Map(_) | Data::Scalar(_)) => {
                Some("start each item with `- `".into())
            }
            (
                Shape::Duration,
                Data::Scalar(Scalar {
                    value: Value::Number(number),
                    ..
                }),
            ) => Some(format!("add a unit, as in `{number}s`")),
            _ => None,
        };

        self.error(
            node.span,
            format!("expected {}, found {}", shape.wanted(), node.describe()),
        )
        .maybe_help(help);
        None
    }

    fn object(&mut self, mut node: Node, groups: &[&[Field]]) -> Node {
        let fields = || groups.iter().copied().flatten();
        if fields().any(|field| field.key == "include") {
            node = self.with_include(node);
        }

        let Data::Map(pairs) = node.data else {
            return node;
        };

        let is_written = |field: &Field| {
            pairs
                .iter()
                .any(|pair| pair.key == field.key && !matches!(pair.value.data, Data::Null))
        };

        let mut missing: Vec<_> = fields()
            .filter(|field| field.required && !is_written(field))
            .filter(|field| !self.only_names || IDENTITY_KEYS.contains(&field.key))
            .map(|field| field.key)
            .collect();

        let mut checked = Vec::new();
        let mut is_whole = missing.is_empty();
        for pair in pairs {
            let errors_before = self.error_count;
            let Some(field) = fields().find(|field| field.key == pair.key) else {
                // A misspelt key is one mistake, not two.
                let meant = self.unknown_key(&pair.key, pair.key_span, groups);
                missing.retain(|&key| Some(key) != meant);
                is_whole &= self.error_count == errors_before;
                continue;
            };
            let kept = self.known_key(pair, field);
            let has_contents = kept.as_ref().is_some_and(|pair| {
                !pair.value.pairs().is_empty() || !pair.value.items().is_empty()
            });
            is_whole &= has_contents || self.error_count == errors_before;
            checked.extend(kept);
        }
        if !is_whole {
            self.incomplete.insert(node.span);
        }

        for key in missing {
            self.error(node.span, format!("`{key}` is missing"))
                .help(format!("add `{key}:` to this block"));
        }

        Node {
            span: node.span,
            data: Data::Map(checked),
        }
    }

    /// The pair with its value checked, unless it is to be left out.
    fn known_key(&mut self, mut pair: Pair, field: &Field) -> Option<Pair> {
        if matches!(pair.value.data, Data::Null) {
            // Only the presence of these keys says what is meant.
            if !["emptyDir", "tls"].contains(&field.key) {
                return None;
            }
            pair.value.data = Data::Map(Vec::new());
            return Some(pair);
        }

        match field.shape {
            Shape::Unsupported(instead) => {
                let message = format!("`{}` is not supported by Konsort", pair.key);
                self.error(pair.key_span, message).help(instead);
                None
            }
            Shape::Ignored(reason) => {
                let message = format!("`{}` has no effect in Konsort", pair.key);
                self.warn(pair.key_span, message).help(reason);
                None
            }
            shape => {
                let outer = self.only_names;
                self.only_names = field.key == "onDelete" || outer && field.key != "jobs";
                let value = self.check(pair.value, shape);
                self.only_names = outer;
                Some(Pair {
                    value: value?,
                    ..pair
                })
            }
        }
    }

    /// Reports the key, and gives the one that was probably meant.
    fn unknown_key(&mut self, key: &str, span: Span, groups: &[&[Field]]) -> Option<&'static str> {
        // As in Compose files, `x-` keys are a place for anchors.
        if key.starts_with("x-") {
            return None;
        }

        let fields =
            || {
                groups.iter().copied().flatten().filter(|field| {
                    !matches!(field.shape, Shape::Unsupported(_) | Shape::Ignored(_))
                })
            };
        let has_key = |field: &&Field| match field.shape {
            Shape::Object(inner) => inner
                .iter()
                .copied()
                .flatten()
                .any(|inner| inner.key == key),
            _ => false,
        };

        let meant = nearest(key, fields().map(|field| field.key));
        let parent = fields()
            .filter(has_key)
            .min_by_key(|field| field.key != "onReconcile");
        let help = match (meant, parent) {
            (None, Some(parent)) => format!("`{key}` belongs under `{}`", parent.key),
            (Some(meant), _) => format!("did you mean `{meant}`?"),
            (None, None) => format!(
                "the keys here are: {}",
                fields()
                    .map(|field| field.key)
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
        };

        self.error(span, format!("unknown key `{key}`")).help(help);
        meant
    }

    /// Lays a block over the file that it includes: its own values win, and the file's lists go first.
    fn with_include(&mut self, mut node: Node) -> Node {
        let Some(include) = node.remove("include") else {
            return node;
        };

        let Some(mut included) = self
            .check(include.value, Shape::Word)
            .and_then(|path| self.included(&path))
        else {
            return node;
        };

        if let [Pair { key, value, .. }] = included.pairs()
            && INCLUDE_WRAPPERS.contains(&key.as_str())
            && matches!(value.data, Data::Map(_))
        {
            included = value.clone();
        }

        if let Some(nested) = included.remove("include") {
            self.error(nested.key_span, "an included file cannot include another")
                .help("move its contents here");
        }

        if !matches!(included.data, Data::Map(_)) {
            self.mismatch(&included, Shape::Object(&[]));
        }

        included.overlay(node, Lists::Join);
        included
    }
}
