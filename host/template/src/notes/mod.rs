//! The built-in functions, which Orkestra calls notes.
//!
//! An error names a value's type, never the value: it could be on its way into a Secret.

mod builtins;
mod call;
mod clock;
mod kubernetes;
mod numbers;
mod random;
mod text;
mod values;

use std::collections::BTreeSet;

pub use call::type_name;
pub(crate) use call::{Call, Note};
pub use clock::clock_minutes;
pub use random::{GENERATED, RANDOM_NOTES};

use crate::{error::ParseError, suggest::nearest};

pub(crate) fn all() -> impl Iterator<Item = (&'static str, Note)> {
    [
        builtins::NOTES,
        values::NOTES,
        text::NOTES,
        numbers::NOTES,
        random::NOTES,
        kubernetes::NOTES,
        clock::NOTES,
    ]
    .into_iter()
    .flatten()
    .copied()
}

pub(crate) fn find(name: &str) -> Option<Note> {
    all()
        .find(|&(known, _)| known == name)
        .map(|(_, note)| note)
}

/// The names of all built-in functions.
pub fn note_names<'a>() -> impl Iterator<Item = &'a str> {
    all()
        .map(|(name, _)| -> &'a str { name })
        .chain(["and", "or"])
}

pub(crate) fn unknown_function(name: &str, user_notes: &BTreeSet<String>) -> ParseError {
    let known = note_names().chain(user_notes.iter().map(String::as_str));
    let help = match nearest(name, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "a field starts with a dot, as in `.spec.image`; define your own functions under `notes`".into(),
    };

    ParseError {
        message: format!("unknown function `{name}`"),
        help: Some(help),
    }
}
