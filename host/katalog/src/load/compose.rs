//! Gathers the entries of Katalogs and Komposers.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use konsort_domain::tidy;

use super::Loader;
use crate::{
    model::Katalog,
    node::{Node, Span},
    shape::documents::{KATALOG, KOMPOSER},
};

/// An entry in one dialect, with a Komposer's overrides laid over it.
pub(super) struct Draft {
    pub name: String,
    pub span: Span,
    pub node: Node,
    /// The Katalog that declares it, then each Komposer above that.
    pub documents: Vec<Rc<Node>>,
}

impl Draft {
    pub fn is_enabled(&self) -> bool {
        self.node.flag("enabled") != Some(false)
    }
}

impl Loader<'_> {
    pub(super) fn katalog(&mut self, paths: &[PathBuf]) -> Katalog {
        let (mut drafts, mut first) = (Vec::new(), None);
        for path in paths {
            let (document, more) = self.compose(&tidy(path), None).unzip();
            self.gather(&mut drafts, more.unwrap_or_default());
            first = first.or(document);
        }
        let about = |key| {
            first
                .as_ref()
                .and_then(|document| document.text(key))
                .unwrap_or_default()
                .to_owned()
        };
        let (name, version) = (about("metadata.name"), about("metadata.version"));

        let order = self.start_order(&drafts);
        let identities = self.identities(&drafts);
        let entries: Vec<_> = order
            .into_iter()
            .filter_map(|draft| self.entry(draft, &identities))
            .map(Arc::new)
            .collect();
        self.check_target_names(&drafts);
        self.check_profile_uses(
            &entries
                .iter()
                .map(|entry| entry.logic.profiles.clone())
                .collect::<Vec<_>>(),
        );
        Katalog {
            name,
            version,
            entries,
        }
    }

    fn compose(&mut self, path: &Path, asked_at: Option<Span>) -> Option<(Rc<Node>, Vec<Draft>)> {
        let document = Rc::new(self.document(
            path,
            asked_at,
            &[("Katalog", KATALOG), ("Komposer", KOMPOSER)],
        )?);
        let mut drafts = Vec::new();
        self.within(path, asked_at, |loader| {
            for file in document.list("imports.files") {
                let imported = loader.compose(&loader.path_of(file), Some(file.span));
                loader.gather(
                    &mut drafts,
                    imported.map(|(_, drafts)| drafts).unwrap_or_default(),
                );
            }
        })?;
        for pair in document.pairs_at("spec.crds") {
            let mut node = pair.value.clone();
            self.unify_entry(&mut node);
            match drafts.iter_mut().find(|draft| draft.name == pair.key) {
                Some(imported) => imported.node.overlay(node, false),
                None => drafts.push(Draft {
                    name: pair.key.clone(),
                    span: pair.key_span,
                    node,
                    documents: Vec::new(),
                }),
            }
        }
        if drafts.is_empty() && !self.has_errors() {
            self.error(document.span, "there are no entries")
                .help("add one under `spec.crds`");
        }
        drafts
            .iter_mut()
            .for_each(|draft| draft.documents.push(document.clone()));
        Some((document, drafts))
    }

    fn gather(&mut self, drafts: &mut Vec<Draft>, more: Vec<Draft>) {
        for draft in more {
            match drafts.iter().find(|known| known.name == draft.name) {
                Some(known) => {
                    let other = self.files[known.span.file].path.display().to_string();
                    self.error(
                        draft.span,
                        format!("the entry `{}` is also declared in {other}", draft.name),
                    )
                    .help("rename one of them");
                }
                None => drafts.push(draft),
            }
        }
    }
}
