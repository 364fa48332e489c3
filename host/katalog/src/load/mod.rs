//! Builds the model from checked nodes.

mod compose;
mod conditions;
mod definitions;
mod entry;
mod files;
mod imports;
mod logic;
mod order;
mod plugins;
mod pool;
mod resources;
mod rules;
mod simulation;
mod templates;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use konsort_domain::parse_duration;
use serde_json::{Value, json};

use crate::{
    Diagnostic, Library, Report, Severity,
    model::{Katalog, ProfileClass, Simulation},
    node::{Data, Node, Span},
    yaml,
};

/// Finding a diagnostic's line takes a pass over its file, so a flood of them is cut.
const MAX_DIAGNOSTICS: usize = 50;

/// Something that loaded, with its warnings.
pub struct Loaded<T> {
    /// What was asked for.
    pub value: T,
    /// What may be wrong with it.
    pub warnings: Report,
}

/// Loads Katalogs or Komposers as one operator, which takes the first one's name.
pub fn load(paths: &[PathBuf], library: &dyn Library) -> Result<Loaded<Katalog>, Report> {
    let mut loader = Loader::new(library);
    let katalog = loader.katalog(paths);
    let name = Some(katalog.name.clone())
        .filter(|name| !name.is_empty())
        .or_else(|| yaml::guess_name(&loader.files.first()?.text));
    loader.finish(katalog).map_err(|report| Report {
        katalog: name,
        ..report
    })
}

/// Loads a `Simulate` file, or every one that a suite lists.
pub fn load_simulation(
    path: &Path,
    library: &dyn Library,
) -> Result<Loaded<Vec<Simulation>>, Report> {
    let mut loader = Loader::new(library);
    let simulations = loader.simulations(path, None);
    loader.finish(simulations)
}

/// Loads a file of Kubernetes objects. A `List` gives its items, and a `system.yaml` its System.
pub fn load_manifests(path: &Path, library: &dyn Library) -> Result<Vec<Value>, Report> {
    let mut loader = Loader::new(library);
    let manifests = loader.manifests(path, None);
    Ok(loader.finish(manifests)?.value)
}

pub(crate) struct Loader<'a> {
    library: &'a dyn Library,
    files: Vec<files::File>,
    findings: Vec<Finding>,
    /// Faults in files that gave no nodes to point at.
    unreadable: Vec<Diagnostic>,
    /// Literal profile names, which can be checked only once all profiles are known.
    pub(crate) profile_uses: Vec<(ProfileClass, String, Span)>,
    /// The files that are being loaded, outermost first.
    trail: Vec<PathBuf>,
    scope: templates::Scope,
}

pub(crate) struct Finding {
    span: Span,
    severity: Severity,
    message: String,
    help: Option<String>,
}

impl Finding {
    pub(crate) fn help(&mut self, help: impl Into<String>) {
        self.help = Some(help.into());
    }

    pub(crate) fn maybe_help(&mut self, help: Option<String>) {
        self.help = help;
    }

    /// Offers the nearest of `known`, or else lists them.
    fn suggest<'a>(&mut self, word: &str, known: impl IntoIterator<Item = &'a str>) {
        let known: Vec<_> = known.into_iter().collect();
        self.help(
            match konsort_template::nearest(word, known.iter().copied()) {
                Some(near) => format!("did you mean `{near}`?"),
                None if known.is_empty() => "there are none".into(),
                None => format!("there are: {}", known.join(", ")),
            },
        );
    }
}

impl<'a> Loader<'a> {
    fn new(library: &'a dyn Library) -> Self {
        Self {
            library,
            files: Vec::new(),
            findings: Vec::new(),
            unreadable: Vec::new(),
            profile_uses: Vec::new(),
            trail: Vec::new(),
            scope: templates::Scope::default(),
        }
    }

    pub(crate) fn error(&mut self, span: Span, message: impl Into<String>) -> &mut Finding {
        self.findings.push_mut(Finding {
            span,
            severity: Severity::Error,
            message: message.into(),
            help: None,
        })
    }

    pub(crate) fn warn(&mut self, span: Span, message: impl Into<String>) -> &mut Finding {
        let finding = self.error(span, message);
        finding.severity = Severity::Warning;
        finding
    }

    /// Whether something was already refused. A key that is missing may then just have been left out.
    fn has_errors(&self) -> bool {
        !self.unreadable.is_empty()
            || self
                .findings
                .iter()
                .any(|finding| finding.severity == Severity::Error)
    }

    fn manifests(&mut self, path: &Path, asked_at: Option<Span>) -> Vec<Value> {
        let mut manifests = Vec::new();
        for document in self.documents(path, asked_at).unwrap_or_default().iter() {
            if let Some(name) = document
                .text("system")
                .filter(|_| document.get("kind").is_none())
            {
                let spec = document.to_json();
                manifests.push(json!({
                    "apiVersion": "konsort.dev/v1alpha1",
                    "kind": "System",
                    "metadata": {"name": name},
                    "spec": spec,
                }));
                continue;
            }
            let is_list = document.text("kind") == Some("List");
            for object in if is_list {
                document.list("items")
            } else {
                std::slice::from_ref(document)
            } {
                let missing = ["apiVersion", "kind", "metadata.name"]
                    .into_iter()
                    .find(|key| object.get(key).is_none());
                match (missing, &object.data) {
                    (None, _) => manifests.push(object.to_json()),
                    (Some(key), Data::Map(_)) => self
                        .error(object.span, format!("`{key}` is missing"))
                        .help(if object.get("environments").is_some() {
                            "a system.yaml starts with `system: NAME`"
                        } else {
                            "every Kubernetes object has one"
                        }),
                    (Some(_), _) => self
                        .error(
                            object.span,
                            format!("expected a Kubernetes object, found {}", object.describe()),
                        )
                        .maybe_help(None),
                }
            }
        }
        manifests
    }

    fn finish<T>(mut self, value: T) -> Result<Loaded<T>, Report> {
        let failed = self.has_errors();
        // A Motif or an inherited block is visited once for each use.
        self.findings
            .sort_by(|a, b| (a.span, &a.message).cmp(&(b.span, &b.message)));
        self.findings
            .dedup_by(|a, b| (a.span, &a.message) == (b.span, &b.message));
        self.findings
            .sort_by_key(|finding| finding.severity == Severity::Warning);
        let omitted = self.findings.len().saturating_sub(MAX_DIAGNOSTICS);
        let located = self
            .findings
            .into_iter()
            .take(MAX_DIAGNOSTICS)
            .map(|finding| {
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
            });
        let report = Report {
            diagnostics: self.unreadable.into_iter().chain(located).collect(),
            omitted,
            katalog: None,
        };
        if failed {
            Err(report)
        } else {
            Ok(Loaded {
                value,
                warnings: report,
            })
        }
    }
}

/// A duration that has passed the shape check.
fn duration(node: &Node, path: &str) -> Option<Duration> {
    parse_duration(node.text(path)?).ok()
}
