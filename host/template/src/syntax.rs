//! The two template languages.

use std::collections::BTreeSet;

use crate::{
    error::ParseError, go, jinja, limits::PARSE_STACK, notes::Functions, template::Template,
};

/// A template language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    /// Go's `text/template`.
    #[default]
    Go,
    /// Jinja.
    Jinja,
}

impl Syntax {
    /// Whether `text` is a template rather than a literal.
    pub fn marks(self, text: &str) -> bool {
        text.contains("{{") || (self == Self::Jinja && text.contains("{%"))
    }
}

impl Template {
    /// Parses `source`. `user_notes` are the functions that it may call besides the built-in ones.
    pub fn parse(
        source: &str,
        syntax: Syntax,
        user_notes: &BTreeSet<String>,
    ) -> Result<Self, ParseError> {
        stacker::maybe_grow(PARSE_STACK, PARSE_STACK, || match syntax {
            Syntax::Go => go::compile(source, user_notes, Functions::Notes),
            Syntax::Jinja => jinja::compile(source, user_notes),
        })
    }

    /// Parses `source` in Go's syntax, with Helm's functions in place of the notes of the same names.
    pub fn parse_helm(source: &str, user_notes: &BTreeSet<String>) -> Result<Self, ParseError> {
        stacker::maybe_grow(PARSE_STACK, PARSE_STACK, || {
            go::compile(source, user_notes, Functions::Helm)
        })
    }
}
