//! The terms in which the grammar is written.

use std::fmt;

use crate::{
    model::{Cast, ProfileClass},
    node::{Data, Node},
};

#[derive(Clone, Copy)]
pub(crate) enum Shape {
    /// A string, integer, boolean, either of the first two, or anything; or a template that gives one.
    Text,
    Int,
    Bool,
    IntOrText,
    Any,
    /// One of these words in any case, or a template that gives one.
    OneOf(&'static [&'static str]),
    /// A profile's name, or a template that gives one.
    Profile(ProfileClass),
    /// A string, a whole number in a range, a boolean or a duration that is the same for every CR.
    Word,
    Count(u64, u64),
    Flag,
    Duration,
    /// Exactly one of these words.
    Choice(&'static [&'static str]),
    List(&'static Shape),
    Map(&'static Shape),
    /// A map with known keys, in groups that objects share.
    Object(&'static [&'static [Field]]),
    /// An item of a resource block. Within it, one template may give a whole list or map that goes into the object.
    Item(&'static Shape),
    /// The first that is the same sort of node (scalar, list or map), or that takes it as a template.
    Either(&'static [Shape]),
    /// `current`, or `old` and then rewritten by `upgrade`.
    Upgraded {
        current: &'static Shape,
        old: &'static Shape,
        upgrade: fn(Node) -> Node,
    },
    /// A key that Konsort does not implement, and what to do instead.
    Unsupported(&'static str),
    /// A key that loads with a warning, and why it has no effect.
    Ignored(&'static str),
}

#[derive(Clone, Copy)]
pub(crate) struct Field {
    pub key: &'static str,
    pub shape: Shape,
    pub required: bool,
}

pub(super) const fn optional(key: &'static str, shape: Shape) -> Field {
    Field {
        key,
        shape,
        required: false,
    }
}

pub(super) const fn required(key: &'static str, shape: Shape) -> Field {
    Field {
        key,
        shape,
        required: true,
    }
}

impl Shape {
    /// Whether `node` is the sort of node that this takes: scalar, list or map.
    pub(crate) fn fits(self, node: &Node) -> bool {
        match (self, &node.data) {
            (Self::Any, _)
            | (Self::List(_), Data::List(_))
            | (Self::Map(_) | Self::Object(_), Data::Map(_)) => true,
            (Self::Item(shape), _) => shape.fits(node),
            (Self::Either(shapes), _) => shapes.iter().any(|shape| shape.fits(node)),
            (Self::List(_) | Self::Map(_) | Self::Object(_), _) => false,
            (_, data) => matches!(data, Data::Scalar(_)),
        }
    }

    pub(crate) fn wanted(self) -> String {
        match self {
            Self::List(_) => "a list".into(),
            Self::Map(_) | Self::Object(_) => "a map".into(),
            Self::Either(shapes) => shapes
                .iter()
                .map(|shape| shape.wanted())
                .collect::<Vec<_>>()
                .join(" or "),
            Self::Upgraded { current, .. } | Self::Item(current) => current.wanted(),
            Self::Count(low, high) => format!("a whole number from {low} to {high}"),
            Self::Duration => "a duration, such as 30s, 1h30m or 90d".into(),
            Self::Choice(words) => Cast::OneOf(words).to_string(),
            other => other.cast().to_string(),
        }
    }

    pub(crate) fn cast(self) -> Cast {
        match self {
            Self::Int | Self::Count(..) => Cast::Int,
            Self::Bool | Self::Flag => Cast::Bool,
            Self::IntOrText => Cast::IntOrText,
            Self::OneOf(words) => Cast::OneOf(words),
            Self::Any => Cast::Infer,
            Self::List(Self::Text) => Cast::Texts,
            Self::Map(Self::Text) => Cast::TextMap,
            _ => Cast::Text,
        }
    }

    /// Whether a template's value must be checked against this shape, since no cast could do that.
    pub(crate) fn is_structured_data(self) -> bool {
        match self {
            Self::List(_) | Self::Map(_) | Self::Object(_) => {
                !self.takes_templates() && self.is_data()
            }
            Self::Either(shapes) => shapes.iter().any(|shape| shape.is_structured_data()),
            // Where a bare string is the old form, a template is that string.
            Self::Upgraded { current, old, .. } => {
                current.is_structured_data() && !old.takes_templates()
            }
            _ => false,
        }
    }

    /// Whether nothing in it is read at load.
    fn is_data(self) -> bool {
        match self {
            Self::List(item) | Self::Map(item) | Self::Upgraded { current: item, .. } => {
                item.is_data()
            }
            Self::Either(shapes) => shapes.iter().all(|shape| shape.is_data()),
            Self::Object(groups) => groups
                .iter()
                .copied()
                .flatten()
                .all(|field| field.shape.is_data()),
            other => other.takes_templates(),
        }
    }

    pub(crate) fn takes_templates(self) -> bool {
        use Shape::*;
        matches!(
            self,
            Text | Int | Bool | IntOrText | Any | OneOf(_) | Profile(_) | List(Text) | Map(Text)
        )
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.wanted())
    }
}
