//! Reads each file once, and knows which file a node came from.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use konsort_domain::tidy;

use super::Loader;
use crate::{
    diagnostic::{Diagnostic, Severity},
    node::{Node, Span},
    shape::grammar::Shape,
    yaml,
};

/// How deep Motifs, Komposers and suites may import each other.
const MAX_IMPORT_DEPTH: usize = 16;
/// Files that each import the next several times would otherwise never finish loading.
const MAX_IMPORTS_FOLLOWED: usize = 10_000;

/// A file's `templates`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    Go,
    Helm,
    Jinja,
}

pub(super) struct File {
    pub path: PathBuf,
    pub text: Arc<str>,
    language: Language,
    documents: Option<Rc<[Node]>>,
}

impl Loader<'_> {
    /// The language of the templates at `span`. A value that comes from no file has none.
    pub(super) fn language(&self, span: Span) -> Option<Language> {
        Some(self.files.get(span.file)?.language)
    }

    /// The folder of the file that holds `span`.
    pub(super) fn base(&self, span: Span) -> PathBuf {
        self.files[span.file]
            .path
            .parent()
            .unwrap_or(Path::new(""))
            .into()
    }

    /// The path that a node names, from its own file's folder.
    pub(super) fn path_of(&self, node: &Node) -> PathBuf {
        tidy(&self.base(node.span).join(node.as_text()))
    }

    pub(super) fn documents(&mut self, path: &Path, asked_at: Option<Span>) -> Option<Rc<[Node]>> {
        if let Some(file) = self.files.iter().find(|file| file.path == path) {
            return file.documents.clone();
        }

        let bytes = match self.library.read(path) {
            Ok(bytes) => bytes,
            Err(error) => {
                self.refuse_file(path, asked_at, error.to_string());
                return None;
            }
        };

        let (text, parsed): (Arc<str>, _) = match yaml::decode(&bytes) {
            Ok(text) => (text.as_str().into(), yaml::parse(&text, self.files.len())),
            Err(fault) => ("".into(), Err(fault)),
        };

        let documents: Option<Rc<[Node]>> = match parsed {
            Ok(documents) => Some(documents.into()),
            Err(yaml::ParseError {
                message,
                help,
                offset,
            }) => {
                let excerpt = offset.map(|offset| (text.clone(), offset));
                self.unreadable.push(Diagnostic {
                    help,
                    excerpt,
                    ..about_file(path, message)
                });
                None
            }
        };

        let mut all = documents.iter().flat_map(|all| all.iter());
        let language = match all.find_map(|document| document.text("templates")) {
            Some("helm") => Language::Helm,
            Some("jinja") => Language::Jinja,
            _ => Language::Go,
        };
        self.files.push(File {
            path: path.into(),
            text,
            language,
            documents: documents.clone(),
        });
        documents
    }

    fn refuse_file(&mut self, path: &Path, asked_at: Option<Span>, message: String) {
        match asked_at {
            Some(span) => self
                .error(span, message)
                .help("a path starts at the folder of the file that names it"),
            None => self.unreadable.push(about_file(path, message)),
        }
    }

    fn only_document(&mut self, path: &Path, asked_at: Option<Span>) -> Option<Node> {
        match &*self.documents(path, asked_at)? {
            [] => self
                .unreadable
                .push(about_file(path, "the file is empty".into())),
            [document] => return Some(document.clone()),
            [_, second, ..] => self
                .error(second.span, "this file must hold one document")
                .help("move this one to a file of its own"),
        }
        None
    }

    /// The checked contents of a file whose `kind` must be one of `shapes`.
    pub(super) fn document(
        &mut self,
        path: &Path,
        asked_at: Option<Span>,
        shapes: &[(&str, Shape)],
    ) -> Option<Node> {
        let document = self.only_document(path, asked_at)?;
        let kind = document.text("kind");
        let Some(&(_, shape)) = shapes.iter().find(|(name, _)| Some(*name) == kind) else {
            let wanted = shapes
                .iter()
                .map(|(name, _)| format!("`kind: {name}`"))
                .collect::<Vec<_>>()
                .join(" or ");
            let found = kind.map_or_else(|| "no `kind`".into(), |kind| format!("`kind: {kind}`"));
            let help = match kind {
                Some("Motif") => "import a Motif from a Katalog's entry, under `imports`",
                _ if kind == Some("System") || document.get("system").is_some() => {
                    "give a System to `konsort system render -f`, or to `konsort diff --systems --cr`"
                }
                Some("Simulate") => "run it with `konsort simulate`",
                Some("E2E") => "run it with `konsort e2e`",
                _ => "`konsort init` writes a starter",
            };
            self.error(
                document.get("kind").unwrap_or(&document).span,
                format!("expected {wanted}, found {found}"),
            )
            .help(help);
            return None;
        };
        self.check(document, shape)
    }

    /// The contents of an `include`, whose templates are in the including file's syntax.
    pub(super) fn included(&mut self, path: &Node) -> Option<Node> {
        let document = self.only_document(&self.path_of(path), Some(path.span))?;
        if let Some(language @ (Language::Helm | Language::Jinja)) = self.language(path.span) {
            self.files[document.span.file].language = language;
        }
        Some(document)
    }

    /// Runs `body` with `path` on the stack of imports, unless that closes a cycle.
    pub(super) fn while_importing<T>(
        &mut self,
        path: &Path,
        asked_at: Option<Span>,
        body: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let cycle = self.import_stack.iter().position(|open| open == path);
        let is_too_deep = self.import_stack.len() > MAX_IMPORT_DEPTH;
        if let Some(span) = asked_at
            && (cycle.is_some() || is_too_deep)
        {
            let open = self.import_stack.iter().skip(cycle.unwrap_or(0));
            let mut names: Vec<_> = open.map(|path| path.display().to_string()).collect();
            names.push(path.display().to_string());

            let chain = names.join(" → ");
            let what = match cycle {
                Some(_) => "form a cycle".into(),
                None => format!("are nested over {MAX_IMPORT_DEPTH} deep"),
            };
            self.error(span, format!("imports {what}: {chain}"))
                .help("remove one of them");
            return None;
        }

        self.imports_followed += 1;
        if let Some(span) = asked_at
            && self.imports_followed > MAX_IMPORTS_FOLLOWED
        {
            let message =
                format!("this is past the limit of {MAX_IMPORTS_FOLLOWED} imports in all");
            self.error(span, message);
            return None;
        }

        self.import_stack.push(path.into());
        let result = body(self);
        self.import_stack.pop();
        Some(result)
    }
}

fn about_file(path: &Path, message: String) -> Diagnostic {
    Diagnostic {
        severity: Severity::Error,
        message,
        help: None,
        file: path.into(),
        path: String::new(),
        excerpt: None,
    }
}
