//! A YAML tree that remembers where each part was written.

use std::time::Duration;

use konsort_domain::parse_duration;
use serde_json::Value;

use crate::{model::Cast, shape::grammar::Shape};

/// The `index`th key or value of a file, in the order written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span {
    pub file: usize,
    pub index: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub span: Span,
    pub data: Data,
}

#[derive(Clone, Debug)]
pub(crate) enum Data {
    Null,
    Scalar(Scalar),
    List(Vec<Node>),
    Map(Vec<Pair>),
}

#[derive(Clone, Debug)]
pub(crate) struct Scalar {
    /// As written, so that `1.10` stays `1.10` where a string is wanted.
    pub text: String,
    pub value: Value,
    /// What a template here must give. The shape check sets it.
    pub cast: Cast,
    /// The shape of the list or map that a template here must give, where a cast cannot say that.
    pub structure: Option<Shape>,
}

#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub key: String,
    pub key_span: Span,
    pub value: Node,
}

/// What [`Node::overlay`] does where both sides have a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lists {
    Join,
    Replace,
}

impl Node {
    pub fn map(span: Span, pairs: impl IntoIterator<Item = (String, Node)>) -> Self {
        let pair = |(key, value): (String, Node)| Pair {
            key,
            key_span: value.span,
            value,
        };

        Self {
            span,
            data: Data::Map(pairs.into_iter().map(pair).collect()),
        }
    }

    pub fn string(span: Span, text: &str) -> Self {
        Self {
            span,
            data: Data::Scalar(Scalar {
                text: text.into(),
                value: text.into(),
                cast: Cast::Text,
                structure: None,
            }),
        }
    }

    pub fn pairs(&self) -> &[Pair] {
        if let Data::Map(pairs) = &self.data {
            pairs
        } else {
            &[]
        }
    }

    pub fn items(&self) -> &[Node] {
        if let Data::List(items) = &self.data {
            items
        } else {
            &[]
        }
    }

    pub fn scalar(&self) -> Option<&Scalar> {
        if let Data::Scalar(scalar) = &self.data {
            Some(scalar)
        } else {
            None
        }
    }

    pub fn as_text(&self) -> &str {
        self.scalar().map_or("", |scalar| &scalar.text)
    }

    /// The node at a dotted path.
    pub fn get(&self, path: &str) -> Option<&Node> {
        path.split('.').try_fold(self, |node, key| {
            node.pairs()
                .iter()
                .find(|pair| pair.key == key)
                .map(|pair| &pair.value)
        })
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.get(path).map(Node::as_text)
    }

    pub fn flag(&self, path: &str) -> Option<bool> {
        self.get(path)?.as_flag()
    }

    pub fn as_flag(&self) -> Option<bool> {
        self.scalar()?.value.as_bool()
    }

    pub fn count(&self, path: &str) -> Option<usize> {
        self.get(path)?.scalar()?.value.as_u64()?.try_into().ok()
    }

    /// A duration that has passed the shape check.
    pub fn duration(&self, path: &str) -> Option<Duration> {
        parse_duration(self.text(path)?).ok()
    }

    pub fn list(&self, path: &str) -> &[Node] {
        self.get(path).map_or(&[], Node::items)
    }

    pub fn texts(&self, path: &str) -> Vec<String> {
        self.list(path)
            .iter()
            .map(|item| item.as_text().into())
            .collect()
    }

    pub fn pairs_at(&self, path: &str) -> &[Pair] {
        self.get(path).map_or(&[], Node::pairs)
    }

    /// Takes out the entry at a dotted path.
    pub fn remove(&mut self, path: &str) -> Option<Pair> {
        let Data::Map(pairs) = &mut self.data else {
            return None;
        };

        let (key, rest) = split_first_key(path);
        let at = pairs.iter().position(|pair| pair.key == key)?;
        match rest {
            Some(rest) => pairs[at].value.remove(rest),
            None => Some(pairs.remove(at)),
        }
    }

    /// Puts `value` at a dotted path, in place of whatever is there.
    pub fn insert(&mut self, path: &str, value: Node) {
        let Data::Map(pairs) = &mut self.data else {
            return;
        };

        let (key, rest) = split_first_key(path);
        let at = pairs
            .iter()
            .position(|pair| pair.key == key)
            .unwrap_or(pairs.len());
        if at == pairs.len() {
            pairs.push(Pair {
                key: key.into(),
                key_span: value.span,
                value: Node::map(value.span, []),
            });
        }

        match rest {
            Some(rest) => pairs[at].value.insert(rest, value),
            None => pairs[at].value = value,
        }
    }

    /// Lays `top` over this: maps merge at any depth, and lists are joined or replaced.
    pub fn overlay(&mut self, top: Node, lists: Lists) {
        match (&mut self.data, top.data) {
            (Data::Map(below), Data::Map(above)) => {
                self.span = top.span;
                for pair in above {
                    match below.iter_mut().find(|known| known.key == pair.key) {
                        Some(known) => known.value.overlay(pair.value, lists),
                        None => below.push(pair),
                    }
                }
            }
            (Data::List(below), Data::List(above)) if lists == Lists::Join => below.extend(above),
            (_, data) => {
                *self = Node {
                    span: top.span,
                    data,
                }
            }
        }
    }

    pub fn to_json(&self) -> Value {
        match &self.data {
            Data::Null => Value::Null,
            Data::Scalar(scalar) => scalar.value.clone(),
            Data::List(items) => items.iter().map(Node::to_json).collect(),
            Data::Map(pairs) => Value::Object(
                pairs
                    .iter()
                    .map(|pair| (pair.key.clone(), pair.value.to_json()))
                    .collect(),
            ),
        }
    }

    /// What sort of thing this is, for a message.
    pub fn describe(&self) -> String {
        match &self.data {
            Data::Null => "nothing".into(),
            Data::Scalar(scalar) => {
                let start: String = scalar.text.chars().take(40).collect();
                format!("`{}`", start.escape_debug())
            }
            Data::List(_) => "a list".into(),
            Data::Map(_) => "a map".into(),
        }
    }
}

fn split_first_key(path: &str) -> (&str, Option<&str>) {
    match path.split_once('.') {
        Some((key, rest)) => (key, Some(rest)),
        None => (path, None),
    }
}
