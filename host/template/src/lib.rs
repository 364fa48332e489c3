//! Templates for single strings, in Go's syntax or Jinja's.
//!
//! Go text is parsed once and lowered to minijinja, which is the only evaluator. Wherever the two
//! languages differ (printing, comparing, indexing, ranging) the lowered code calls a function with
//! Go's meaning.

mod context;
mod engine;
mod go;
mod jinja;
mod json;
mod notes;
mod output;

use std::collections::BTreeSet;

pub use context::{Context, UserNotes};
pub use go::print::to_text;
use minijinja::Environment;
pub use notes::{RANDOM_NOTES, clock_minutes, note_names, type_name};
use serde_json::Value;

/// The most instructions that one template may run, with the notes that it calls.
pub const MAX_FUEL: u64 = 1_000_000;
/// The most bytes that one template may produce. An object in etcd is hardly larger.
pub const MAX_OUTPUT: usize = 1 << 20;
/// What a random note gives when there is no cluster to keep its value in.
pub const GENERATED: &str = "<generated>";

const ENTRY_POINT: &str = "template";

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

/// A template does not parse.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    /// What is wrong.
    pub message: String,
    /// How to mend it, if that is known.
    pub help: Option<String>,
}

impl ParseError {
    fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            help: None,
        }
    }

    fn unknown_function(name: &str, user_notes: &BTreeSet<String>) -> Self {
        let known = note_names().chain(user_notes.iter().map(String::as_str));
        let help = match nearest(name, known) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "a field starts with a dot, as in `.spec.image`; define your own functions under `notes`"
                .into(),
        };
        Self {
            message: format!("unknown function `{name}`"),
            help: Some(help),
        }
    }
}

/// A template failed for this context. The message holds no value from the context.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum RenderError {
    /// It ran too long.
    #[error("the template ran past its limit of {MAX_FUEL} steps")]
    Fuel,
    /// It produced too much.
    #[error("the template's output is past the limit of {MAX_OUTPUT} bytes")]
    Output,
    /// An action failed.
    #[error("{0}")]
    Action(String),
}

/// What a template refers to, known without running it.
#[derive(Clone, Debug, Default)]
pub struct References {
    /// Field paths from the context's root. An empty path is the whole context.
    pub paths: BTreeSet<Vec<String>>,
    /// The notes that it calls.
    pub calls: BTreeSet<String>,
    /// Whether it is one field path and nothing else.
    pub is_bare_path: bool,
    /// Whether it is one action that ends in a note whose whole purpose is to make text.
    pub is_text_cast: bool,
}

/// A parsed template.
#[derive(Debug)]
pub struct Template {
    environment: Environment<'static>,
    references: References,
    source: Box<str>,
}

impl Template {
    /// Parses `source`. `user_notes` are the functions that it may call besides the built-in ones.
    pub fn parse(
        source: &str,
        syntax: Syntax,
        user_notes: &BTreeSet<String>,
    ) -> Result<Self, ParseError> {
        match syntax {
            Syntax::Go => go::compile(source, user_notes),
            Syntax::Jinja => jinja::compile(source, user_notes),
        }
    }

    /// Its text.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// What it refers to.
    pub fn references(&self) -> &References {
        &self.references
    }

    /// The output. White space that the template itself has at either end is dropped; a value's is kept.
    pub fn render(&self, context: &Context) -> Result<String, RenderError> {
        Ok(self.run(context)?.text)
    }

    /// The one value that the template prints, with its type, or else its output as a string.
    pub fn evaluate(&self, context: &Context) -> Result<Value, RenderError> {
        let output = self.run(context)?;
        Ok(match output.only_value {
            Some(value) => json::to_json(&value).into_owned(),
            None => output.text.into(),
        })
    }

    fn run(&self, context: &Context) -> Result<output::Finished, RenderError> {
        let template = self
            .environment
            .get_template(ENTRY_POINT)
            .map_err(engine::explain)?;
        output::run(&template, context)
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if word.len() > 100 {
        return None;
    }
    let word = word.to_lowercase();
    let distance = |candidate: &str| strsim::osa_distance(&word, &candidate.to_lowercase());
    let (best, distance) = candidates
        .into_iter()
        .map(|c| (c, distance(c)))
        .min_by_key(|&(_, d)| d)?;
    (distance <= word.len().div_ceil(3)).then_some(best)
}
