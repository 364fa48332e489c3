//! Gathers the entries of Katalogs and Komposers.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use konsort_domain::tidy;

use super::Loader;
use crate::{
    model::Katalog,
    node::{Lists, Node, Span},
    shape::documents::{KATALOG, KOMPOSER},
};

/// An entry in one dialect, with a Komposer's overrides laid over it.
pub(super) struct RawEntry {
    pub name: String,
    pub span: Span,
    pub node: Node,
    /// The Katalog that declares it, then each Komposer above that.
    pub documents: Vec<Rc<Node>>,
}

impl RawEntry {
    pub fn is_enabled(&self) -> bool {
        self.node.flag("enabled") != Some(false)
    }

    /// A key outside the entry, from the outermost file that has it.
    pub fn shared(&self, path: &str) -> Option<&Node> {
        self.documents
            .iter()
            .rev()
            .find_map(|document| document.get(path))
    }
}

impl Loader<'_> {
    pub(super) fn katalog(&mut self, paths: &[PathBuf]) -> Katalog {
        let mut raw_entries = Vec::new();
        let mut first = None;
        for path in paths {
            if let Some((document, more)) = self.compose(&tidy(path), None) {
                self.gather(&mut raw_entries, more);
                first = first.or(Some(document));
            }
        }

        let about = |key| {
            first
                .as_ref()
                .and_then(|document| document.text(key))
                .unwrap_or_default()
                .to_owned()
        };

        let name = about("metadata.name");
        let version = about("metadata.version");

        self.leave_out_participants(&mut raw_entries);
        let gateway = self.gateway(&name, &raw_entries);
        let order = self.start_order(&raw_entries);
        let entry_kinds = self.entry_kinds(&raw_entries);
        let entries: Vec<_> = order
            .into_iter()
            .filter_map(|raw| self.entry(raw, &entry_kinds, gateway.as_ref()))
            .map(Arc::new)
            .collect();
        self.check_target_names(&raw_entries);
        self.check_served_names(&raw_entries, &entries);
        let profiles: Vec<_> = entries
            .iter()
            .map(|entry| entry.logic.profiles.clone())
            .collect();
        self.check_profile_uses(&profiles);
        Katalog {
            name,
            version,
            entries,
            gateway,
        }
    }

    fn compose(
        &mut self,
        path: &Path,
        asked_at: Option<Span>,
    ) -> Option<(Rc<Node>, Vec<RawEntry>)> {
        let document = Rc::new(self.document(
            path,
            asked_at,
            &[("Katalog", KATALOG), ("Komposer", KOMPOSER)],
        )?);
        let mut raw_entries = Vec::new();
        self.while_importing(path, asked_at, |loader| {
            for file in document.list("imports.files") {
                let path = loader.path_of(file);
                if let Some((_, imported)) = loader.compose(&path, Some(file.span)) {
                    loader.gather(&mut raw_entries, imported);
                }
            }
        })?;
        let mut names = BTreeSet::new();
        for pair in document.pairs_at("spec.crds") {
            if !names.insert(&pair.key) {
                self.error(
                    pair.key_span,
                    format!("another entry is also called `{}`", pair.key),
                )
                .help("rename one of them");
            }
            let mut node = pair.value.clone();
            self.unify_entry(&mut node);
            match raw_entries.iter_mut().find(|raw| raw.name == pair.key) {
                Some(imported) => imported.node.overlay(node, Lists::Replace),
                None => raw_entries.push(RawEntry {
                    name: pair.key.clone(),
                    span: pair.key_span,
                    node,
                    documents: Vec::new(),
                }),
            }
        }

        if raw_entries.is_empty() && !self.has_errors() {
            self.error(document.span, "there are no entries")
                .help("add one under `spec.crds`");
        }

        for raw in &mut raw_entries {
            raw.documents.push(document.clone());
        }

        Some((document, raw_entries))
    }

    fn gather(&mut self, raw_entries: &mut Vec<RawEntry>, more: Vec<RawEntry>) {
        for raw in more {
            match raw_entries.iter().find(|known| known.name == raw.name) {
                Some(known) => {
                    let other = self.files[known.span.file].path.display().to_string();
                    self.error(
                        raw.span,
                        format!("the entry `{}` is also declared in {other}", raw.name),
                    )
                    .help("rename one of them");
                }
                None => raw_entries.push(raw),
            }
        }
    }
}
