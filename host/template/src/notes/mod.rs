//! The built-in functions, which Orkestra calls notes.
//!
//! An error names a value's type, never the value: it could be on its way into a Secret.

mod builtins;
mod call;
mod clock;
mod collections;
mod cron;
mod documents;
mod enriched;
pub(crate) mod helm;
mod kubernetes;
mod numbers;
mod random;
mod text;
mod values;

use std::collections::BTreeSet;

pub use call::type_name;
pub(crate) use call::{Call, Note};
pub use clock::clock_minutes;
pub(crate) use collections::weight;
pub use helm::helm_function_names;
pub use random::{GENERATED, RANDOM_NOTES};

use crate::{error::ParseError, suggest::nearest};

pub(crate) fn all() -> impl Iterator<Item = (&'static str, Note)> {
    [
        builtins::NOTES,
        values::NOTES,
        collections::NOTES,
        documents::NOTES,
        text::NOTES,
        numbers::NOTES,
        random::NOTES,
        kubernetes::NOTES,
        enriched::NOTES,
        clock::NOTES,
        cron::NOTES,
    ]
    .into_iter()
    .flatten()
    .copied()
}

/// Whose functions a template in Go's syntax calls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Functions {
    Notes,
    /// Helm's, and the notes that those do not hide.
    Helm,
}

pub(crate) fn find(name: &str, functions: Functions) -> Option<Note> {
    let helms = helm::all().filter(|_| functions == Functions::Helm);
    helms
        .chain(all())
        .find(|&(known, _)| known == name)
        .map(|(_, note)| note)
}

/// The names of all built-in functions.
pub fn note_names<'a>() -> impl Iterator<Item = &'a str> {
    all()
        .map(|(name, _)| -> &'a str { name })
        .chain(["and", "or"])
}

pub(crate) fn unknown_function(
    name: &str,
    user_notes: &BTreeSet<String>,
    functions: Functions,
) -> ParseError {
    let is_helm = functions == Functions::Helm;
    let known = note_names()
        .chain(helm_function_names().filter(|_| is_helm))
        .chain(user_notes.iter().map(String::as_str));
    let help = if let Some(instead) = helm::instead_of(name) {
        instead.into()
    } else if helm_function_names().any(|helms| helms == name) {
        "that is one of Helm's, which a file with `templates: helm` has".into()
    } else if let Some(near) = nearest(name, known) {
        format!("did you mean `{near}`?")
    } else {
        "a field starts with a dot, as in `.spec.image`; define your own functions under `notes`"
            .into()
    };

    ParseError {
        message: format!("unknown function `{name}`"),
        help: Some(help),
    }
}
