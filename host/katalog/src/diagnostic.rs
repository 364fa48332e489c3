//! Errors and warnings, shown as a compiler shows them.

use std::{fmt, path::PathBuf, sync::Arc};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// Whether a [`Diagnostic`] stops the load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// Nothing from this Katalog is applied.
    Error,
    /// It loads, but may not do what was meant.
    Warning,
}

/// One thing that is wrong with a file.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    /// Whether it stops the load.
    pub severity: Severity,
    /// What is wrong.
    pub message: String,
    /// How to mend it.
    pub help: Option<String>,
    /// The file.
    pub file: PathBuf,
    /// The place in the document, such as `spec.crds.site.workers`.
    pub path: String,
    /// The file's text, and a byte offset into it.
    pub(crate) excerpt: Option<(Arc<str>, usize)>,
}

impl Diagnostic {
    /// The line, from 1.
    pub fn line(&self) -> Option<usize> {
        self.excerpt
            .as_ref()
            .map(|(text, offset)| 1 + text[..*offset].matches('\n').count())
    }

    /// The message with its source excerpt.
    pub fn render(&self, color: bool) -> String {
        let file = self.file.display().to_string();
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };

        let mut group = Group::with_title(level.primary_title(&self.message));
        group = match &self.excerpt {
            Some((text, offset)) => {
                let label = (!self.path.is_empty()).then_some(self.path.as_str());
                let mark = AnnotationKind::Primary
                    .span(*offset..offset + token_length(&text[*offset..]))
                    .label(label);
                group.element(Snippet::source(&**text).path(&file).annotation(mark))
            }
            None => group.element(Origin::path(&file)),
        };

        if let Some(help) = &self.help {
            group = group.element(Level::HELP.message(help));
        }

        let renderer = if color {
            Renderer::styled()
        } else {
            Renderer::plain()
        };
        renderer.render(&[group])
    }
}

/// How much of `rest` to underline: one key or scalar, on one line.
fn token_length(rest: &str) -> usize {
    let line = rest.lines().next().unwrap_or_default();
    let end = match line.chars().next() {
        Some(quote @ ('"' | '\'')) => line
            .match_indices(quote)
            .skip(1)
            .find(|(at, _)| !line[..*at].ends_with('\\'))
            .map(|(at, _)| at + 1),
        _ => [": ", ", ", " #", "}", "]"]
            .iter()
            .filter_map(|end| line.find(end))
            .min(),
    };

    line[..end.unwrap_or(line.len())]
        .trim_end()
        .trim_end_matches(':')
        .len()
}

/// One line, for logs and health.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.file.display())?;
        if let Some(line) = self.line() {
            write!(f, ":{line}")?;
        }

        write!(f, ": {}", self.message)?;
        if let Some(help) = &self.help {
            write!(f, " ({help})")?;
        }
        Ok(())
    }
}

/// Everything that a load found wrong, in file order.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The first diagnostics.
    pub diagnostics: Vec<Diagnostic>,
    /// How many more there are.
    pub omitted: usize,
    /// The name of a Katalog that did not load, if that much could be read.
    pub katalog: Option<String>,
}

impl Report {
    /// The diagnostics that stop the load.
    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error)
    }

    /// All diagnostics, with source excerpts.
    pub fn render(&self, color: bool) -> String {
        let mut text: String = self
            .diagnostics
            .iter()
            .map(|diagnostic| diagnostic.render(color) + "\n\n")
            .collect();
        if self.omitted > 0 {
            text += &format!("… and {} more\n", self.omitted);
        }
        text
    }
}

/// The errors on one line.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors: Vec<_> = self.errors().map(ToString::to_string).collect();
        f.write_str(&errors.join("; "))
    }
}

impl std::error::Error for Report {}
