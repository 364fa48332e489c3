//! A Katalog's own notes and profiles.

use std::{collections::BTreeMap, sync::Arc};

use konsort_domain::Schema;
use konsort_template::UserNotes;
use sha2::Digest;

use super::{Loader, compose::RawEntry, imports::Imported, scope::Scope};
use crate::{
    model::{ProfileClass, Profiles},
    node::Node,
};

/// How long a chain of notes that call notes may be.
const MAX_NOTE_DEPTH: usize = 16;

impl Loader<'_> {
    /// Starts an entry's scope. Later definitions win: `spec.imports`, the Katalog, then any Komposer.
    pub(super) fn start_scope(&mut self, raw: &RawEntry, schema: Arc<Schema>) {
        self.scope = Scope {
            forces_conflicts: raw.node.flag("forceConflict").unwrap_or(true),
            ..Scope::default()
        };

        let mut sources = Vec::new();
        for document in &raw.documents {
            for import in document.list("spec.imports") {
                for key in ["when", "or", "anyOf", "forEach"] {
                    if let Some(node) = import.get(key) {
                        self.error(node.span, format!("`{key}` is only for an entry's imports"))
                            .help("notes and profiles are the same for every CR");
                    }
                }
                match self.import_source(import) {
                    Some(Imported::Yaml(_, motif)) => sources.push(motif),
                    Some(Imported::Plugin(_)) => self
                        .error(import.span, "a plugin has no notes or profiles")
                        .help("import it from an entry"),
                    None => {}
                }
            }

            let own = ["notes", "profiles"]
                .into_iter()
                .filter_map(|key| Some((key.into(), document.get(key)?.clone())));
            sources.push(Node::map(document.span, own));
        }

        for source in &sources {
            self.scope.digest.update(source.to_json().to_string());
        }

        self.define_profiles(&sources);
        self.define_notes(&sources);
        // Notes serve every entry, so one entry's schema cannot judge them.
        self.scope.schema = schema;
        self.scope.has_own_schema = raw.node.get("schema").is_some();
    }

    fn define_profiles(&mut self, sources: &[Node]) {
        let mut profiles = Profiles::default();
        for source in sources {
            for (key, class) in ProfileClass::KEYS {
                for mut profile in source.list(&format!("profiles.{key}")).iter().cloned() {
                    let Some(name) = profile.remove("name") else {
                        continue;
                    };
                    profile.remove("description");
                    match self.tree(&profile).constant() {
                        Some(value) => profiles.insert(*class, name.value.as_text(), value),
                        None => self
                            .error(profile.span, "a profile cannot hold templates")
                            .help("choose between profiles with one"),
                    }
                }
            }
        }

        self.scope.profiles = Arc::new(profiles);
    }

    /// Entries are checked before their scopes exist, so a literal name may be any Katalog's profile.
    pub(super) fn check_profile_uses(&mut self, scopes: &[Arc<Profiles>]) {
        let Some(first) = scopes.first() else { return };
        for (class, name, span) in std::mem::take(&mut self.profile_uses) {
            if name.is_empty()
                || scopes
                    .iter()
                    .any(|profiles| profiles.get(class, &name).is_some())
            {
                continue;
            }

            let message = first.explain_unknown(class, &name);
            if class == ProfileClass::Resources && name.eq_ignore_ascii_case("standard") {
                self.warn(span, message)
                    .help("as in Orkestra, `standard` sets no resources");
            } else {
                self.error(span, message)
                    .help("use one of those, or declare it under `profiles`");
            }
        }
    }

    pub(super) fn define_notes(&mut self, sources: &[Node]) {
        let mut written = BTreeMap::new();
        for note in sources
            .iter()
            .flat_map(|source| source.list("notes.functions"))
        {
            let Some((name, expression)) = note.get("name").zip(note.get("expression")) else {
                continue;
            };

            let text = name.as_text();
            if text.starts_with(|c: char| c.is_ascii_alphabetic())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                written.insert(text.to_owned(), expression);
            } else {
                self.error(name.span, format!("a template could not call `{text}`"))
                    .help("use letters, digits and `_`");
            }
        }

        self.scope.note_names = written.keys().cloned().collect();
        self.scope.allows_random = true;
        let notes: UserNotes = written
            .iter()
            .filter_map(|(name, node)| Some((name.clone(), self.parse(node)?)))
            .collect();
        self.scope.allows_random = false;
        self.scope.note_roots = std::mem::take(&mut self.scope.roots);

        let unsettled = self.mark_random_notes(&notes);
        if let Some(node) = unsettled.first().and_then(|name| written.get(*name)) {
            let message = format!(
                "notes call each other in a cycle, or over {MAX_NOTE_DEPTH} deep: {}",
                unsettled.join(", ")
            );
            self.error(node.span, message)
                .help("a note cannot call itself, directly or through others");
        }

        self.scope.notes = Arc::new(notes);
    }

    /// Records which notes lead to a random one. Gives those whose calls could not be followed to their end.
    fn mark_random_notes<'n>(&mut self, notes: &'n UserNotes) -> Vec<&'n str> {
        let mut unsettled: Vec<&str> = notes.keys().map(String::as_str).collect();

        // Each round settles the notes whose callees are settled.
        for _ in 0..MAX_NOTE_DEPTH {
            let mut waiting = Vec::new();
            for &name in &unsettled {
                let calls = &notes[name].references().calls;
                if calls
                    .iter()
                    .any(|callee| unsettled.contains(&callee.as_str()))
                {
                    waiting.push(name);
                } else if calls.iter().any(|callee| self.scope.is_random_note(callee)) {
                    self.scope.random_notes.insert(name.into());
                }
            }
            unsettled = waiting;
        }
        unsettled
    }
}
