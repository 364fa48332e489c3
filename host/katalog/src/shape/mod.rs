//! The grammar of Katalogs and Motifs, as data. It drives both the check and the JSON Schema.

mod check;
mod common;
pub(crate) mod documents;
mod operator_box;
pub(crate) mod resources;
mod schema;
mod workloads;

pub use schema::json_schema;

use crate::{model::ProfileClass, node::Node};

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
    /// A map with known keys, in groups that records share.
    Record(&'static [&'static [Field]]),
    /// The first that is the same sort of node: scalar, list or map.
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

const fn optional(key: &'static str, shape: Shape) -> Field {
    Field {
        key,
        shape,
        required: false,
    }
}

const fn required(key: &'static str, shape: Shape) -> Field {
    Field {
        key,
        shape,
        required: true,
    }
}
