//! `when` and `or`.

use std::time::Duration;

use croner::Cron;

use super::tree::Tree;

/// Holds when all of `all` do, and one of `any` if there are any.
#[derive(Debug, Default)]
pub struct Conditions {
    /// The `when` list.
    pub all: Vec<Condition>,
    /// The `or` list.
    pub any: Vec<Condition>,
}

impl Conditions {
    /// Whether there is nothing to test.
    pub fn is_empty(&self) -> bool {
        self.all.is_empty() && self.any.is_empty()
    }

    /// Every test in both lists.
    pub fn tests(&self) -> impl Iterator<Item = &Test> {
        self.all
            .iter()
            .chain(&self.any)
            .flat_map(|condition| &condition.tests)
    }
}

/// One item of a list. It holds when all of its tests do.
#[derive(Debug, Default)]
pub struct Condition {
    /// The tests.
    pub tests: Vec<Test>,
    /// Whether the result is inverted.
    pub negate: bool,
}

/// A question about a value or the clock, which is in UTC.
#[derive(Debug)]
pub enum Test {
    /// A value satisfies every operator with its operand.
    Field(Subject, Vec<(Operator, Tree)>),
    /// The minute of the day is from the first to the second, which may be past midnight.
    Time(u16, u16),
    /// The day is marked, counting from Monday.
    Days([bool; 7]),
    /// The schedule fired within this long.
    Cron(Box<Cron>, Duration),
}

/// What a [`Test::Field`] looks at.
#[derive(Debug)]
pub enum Subject {
    /// A dotted path into the context.
    Path(String),
    /// A template's output, or a literal.
    Value(Tree),
}

/// A comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the Katalog's own")]
pub enum Operator {
    Equals,
    NotEquals,
    Contains,
    NotContains,
    Prefix,
    NotPrefix,
    Suffix,
    NotSuffix,
    Regex,
    Exists,
    NotExists,
    Greater,
    Less,
    AtLeast,
    AtMost,
    Between,
    NotBetween,
    In,
    NotIn,
    TypeOf,
    /// The raw value has the type of this name.
    Type(&'static str),
    Unique,
}

impl Operator {
    /// Every spelling. Those that the grammar lists are also keys of their own.
    pub const NAMES: &[(&str, Self)] = &[
        ("equals", Self::Equals),
        ("notEquals", Self::NotEquals),
        ("contains", Self::Contains),
        ("notContains", Self::NotContains),
        ("prefix", Self::Prefix),
        ("notPrefix", Self::NotPrefix),
        ("suffix", Self::Suffix),
        ("notSuffix", Self::NotSuffix),
        ("regex", Self::Regex),
        ("exists", Self::Exists),
        ("notExists", Self::NotExists),
        ("greaterThan", Self::Greater),
        ("gt", Self::Greater),
        ("lessThan", Self::Less),
        ("lt", Self::Less),
        ("min", Self::AtLeast),
        ("gte", Self::AtLeast),
        ("greaterThanOrEqual", Self::AtLeast),
        ("max", Self::AtMost),
        ("lte", Self::AtMost),
        ("lessThanOrEqual", Self::AtMost),
        ("between", Self::Between),
        ("notBetween", Self::NotBetween),
        ("in", Self::In),
        ("notIn", Self::NotIn),
        ("typeOf", Self::TypeOf),
        ("typeMap", Self::Type("map")),
        ("typeList", Self::Type("slice")),
        ("typeString", Self::Type("string")),
        ("typeNumber", Self::Type("number")),
        ("typeBool", Self::Type("bool")),
        ("typeNull", Self::Type("null")),
        ("unique", Self::Unique),
    ];

    /// The operator with this spelling.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES
            .iter()
            .find(|(known, _)| *known == name)
            .map(|&(_, operator)| operator)
    }

    /// Its usual spelling.
    pub fn name(self) -> &'static str {
        Self::NAMES
            .iter()
            .find(|(_, known)| *known == self)
            .map_or("", |(name, _)| name)
    }

    /// Whether it compares with an operand.
    pub fn takes_operand(self) -> bool {
        !matches!(
            self,
            Self::Exists | Self::NotExists | Self::Type(_) | Self::Unique
        )
    }
}
