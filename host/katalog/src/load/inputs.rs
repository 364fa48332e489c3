//! The inputs that a Motif or plugin declares, and the values that are given for them.

use konsort_domain::Manifest;
use serde_json::Value;

use super::Loader;
use crate::{
    model::{Cast, Tree},
    node::Node,
};

/// An input that a Motif of either sort declares.
pub(super) struct Input<'a> {
    pub name: &'a str,
    pub cast: Cast,
    pub required: bool,
    pub default: Option<&'a Node>,
}

impl<'a> Input<'a> {
    pub(super) fn of_motif(node: &'a Node) -> Option<Self> {
        let cast = node.text("type").map_or(Cast::Input, Cast::named);
        Some(Self {
            name: node.text("name")?,
            cast,
            required: node.flag("required") == Some(true),
            default: node.get("default"),
        })
    }

    /// The properties of a plugin's JSON Schema, if it lists any. The plugin applies its own defaults.
    pub(super) fn of_schema(schema: &'a Value) -> Option<Vec<Self>> {
        let input = |(name, property): (&'a String, &'a Value)| {
            let types = property["type"]
                .items()
                .iter()
                .chain([&property["type"]])
                .filter_map(Value::as_str);
            let cast = match types.filter(|&name| name != "null").collect::<Vec<_>>()[..] {
                [name] => Cast::named(name),
                _ => Cast::Exact,
            };
            Self {
                name,
                cast,
                required: schema["required"].items().iter().any(|key| key == name),
                default: None,
            }
        };

        let properties = schema["properties"].as_object()?;
        Some(properties.iter().map(input).collect())
    }
}

impl Loader<'_> {
    /// Adds a value for each input that an import leaves out.
    pub(super) fn bind_defaults(
        &mut self,
        import: &Node,
        inputs: &[Input],
        bound: &mut Vec<(String, Tree)>,
    ) {
        let given = import.pairs_at("with");
        for input in inputs {
            if given.iter().any(|pair| pair.key == input.name) {
                continue;
            }

            let value = match input.default {
                Some(default) => self.binding(default, input.cast),
                None => Tree::Constant(input.cast.apply(Value::Null).unwrap_or_default()),
            };
            bound.push((input.name.into(), value));
        }
    }

    /// The map under `key`, checked against the `declared` inputs, with each value cast to its type.
    pub(super) fn bind(&mut self, holder: &Node, key: &str, declared: Option<&[Input]>) -> Tree {
        let given = holder.pairs_at(key);
        let Some(declared) = declared else {
            return holder
                .get(key)
                .map_or(Tree::Map(Vec::new()), |node| self.tree(node));
        };

        let mut bound = Vec::new();
        for pair in given {
            match declared.iter().find(|input| input.name == pair.key) {
                Some(input) => {
                    bound.push((pair.key.clone(), self.binding(&pair.value, input.cast)))
                }
                None => self
                    .error(pair.key_span, format!("unknown input `{}`", pair.key))
                    .suggest(&pair.key, declared.iter().map(|input| input.name)),
            }
        }

        for input in declared
            .iter()
            .filter(|input| input.required && given.iter().all(|pair| pair.key != input.name))
        {
            self.error(
                holder.span,
                format!("the required input `{}` is missing", input.name),
            )
            .help(format!("add it under `{key}`"));
        }
        Tree::Map(bound)
    }

    fn binding(&mut self, node: &Node, cast: Cast) -> Tree {
        match self.untyped_tree(node) {
            Tree::Template(template, _) => Tree::Template(template, cast),
            Tree::Constant(value) => match cast.apply(value) {
                Ok(value) => Tree::Constant(value),
                Err(message) => {
                    self.error(node.span, message);
                    Tree::Absent
                }
            },
            tree if matches!(cast, Cast::Text | Cast::Int | Cast::Float | Cast::Bool) => {
                self.error(
                    node.span,
                    format!("expected {cast}, found {}", node.describe()),
                );
                tree
            }
            tree => tree,
        }
    }
}
