//! Collects errors and warnings while loading, and finds their lines at the end.

use std::sync::Arc;

use super::Loader;
use crate::{
    diagnostic::{Diagnostic, Report, Severity},
    node::{Node, Span},
    yaml,
};

/// Finding a diagnostic's line takes a pass over its file, so a flood of them is cut.
const MAX_DIAGNOSTICS: usize = 50;

/// A diagnostic whose line has not been looked up yet.
pub(super) struct Finding {
    span: Span,
    severity: Severity,
    message: String,
    help: Option<String>,
}

impl Finding {
    pub(super) fn help(&mut self, help: impl Into<String>) {
        self.help = Some(help.into());
    }

    pub(super) fn maybe_help(&mut self, help: Option<String>) {
        self.help = help;
    }

    /// Offers the nearest of `known`, or else lists them.
    pub(super) fn suggest<'a>(&mut self, word: &str, known: impl IntoIterator<Item = &'a str>) {
        let known: Vec<_> = known.into_iter().collect();
        let help = match konsort_template::nearest(word, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => "there are none".into(),
            None => format!("there are: {}", known.join(", ")),
        };
        self.help(help);
    }
}

impl Loader<'_> {
    pub(super) fn error(&mut self, span: Span, message: impl Into<String>) -> &mut Finding {
        self.error_count += 1;
        self.report(span, Severity::Error, message.into())
    }

    pub(super) fn warn(&mut self, span: Span, message: impl Into<String>) -> &mut Finding {
        self.report(span, Severity::Warning, message.into())
    }

    fn report(&mut self, span: Span, severity: Severity, message: String) -> &mut Finding {
        self.findings.push_mut(Finding {
            span,
            severity,
            message,
            help: None,
        })
    }

    pub(super) fn has_errors(&self) -> bool {
        !self.unreadable.is_empty() || self.error_count > 0
    }

    /// Whether none of a map's keys was refused. Only then is a key that it lacks a mistake of its own.
    pub(super) fn is_whole(&self, node: &Node) -> bool {
        !self.incomplete.contains(&node.span)
    }

    /// The place, and the message with its help, of the first error.
    pub(super) fn first_error(&self) -> Option<(Span, String)> {
        let error = self
            .findings
            .iter()
            .find(|finding| finding.severity == Severity::Error)?;
        let help = error.help.as_ref().map(|help| format!(" ({help})"));
        Some((
            error.span,
            format!("{}{}", error.message, help.unwrap_or_default()),
        ))
    }

    pub(super) fn into_report(mut self) -> Report {
        // A Motif or an inherited block is visited once for each use.
        let mut findings = std::mem::take(&mut self.findings);
        findings.sort_by(|a, b| (a.span, &a.message).cmp(&(b.span, &b.message)));
        findings.dedup_by(|a, b| (a.span, &a.message) == (b.span, &b.message));
        findings.sort_by_key(|finding| finding.severity == Severity::Warning);

        let omitted = findings.len().saturating_sub(MAX_DIAGNOSTICS);
        findings.truncate(MAX_DIAGNOSTICS);

        let mut diagnostics = std::mem::take(&mut self.unreadable);
        diagnostics.extend(findings.into_iter().map(|finding| self.locate(finding)));
        Report {
            diagnostics,
            omitted,
            katalog: None,
        }
    }

    fn locate(&self, finding: Finding) -> Diagnostic {
        let file = &self.files[finding.span.file];
        let (offset, path) = yaml::locate(&file.text, finding.span.index).unzip();
        Diagnostic {
            severity: finding.severity,
            message: finding.message,
            help: finding.help,
            file: file.path.clone(),
            path: path.unwrap_or_default(),
            excerpt: offset.map(|offset| (Arc::clone(&file.text), offset)),
        }
    }
}
