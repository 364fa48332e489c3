//! What a reconcile must have on record before it acts.
//!
//! Only the leader writes the state. So a sharded replica leaves its addition in an annotation of that record, where
//! it counts at once for every reader, and the leader later moves it into the state.

use std::collections::{BTreeMap, BTreeSet};

use konsort_cluster::{Error, Patch};
use konsort_domain::{Kind, Manifest};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Records, Selection, State, Version};

/// The rest of such an annotation's name is from a digest of its value.
const PREFIX: &str = "konsort.dev/note-";
const NAME_DIGITS: usize = 16;

/// An addition to the fields of [`State`] that have the same names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Note {
    kinds: BTreeSet<Kind>,
    #[serde(rename = "looseKinds")]
    cleanup_kinds: BTreeSet<Kind>,
    owners: BTreeMap<String, Selection>,
}

impl Note {
    /// A kind of child is about to be made.
    pub fn kind(kind: Kind, needs_cleanup: bool) -> Self {
        Self {
            cleanup_kinds: BTreeSet::from_iter(needs_cleanup.then(|| kind.clone())),
            kinds: BTreeSet::from([kind]),
            ..Self::default()
        }
    }

    /// An entry is about to put finalizers on its CRs.
    pub fn owner(selection: Selection) -> Self {
        Self {
            owners: BTreeMap::from([(selection.key(), selection)]),
            ..Self::default()
        }
    }

    fn add_to(self, state: &mut State) {
        state.kinds.extend(self.kinds);
        state.cleanup_kinds.extend(self.cleanup_kinds);
        for (key, selection) in self.owners {
            let widened = selection.widened(state.owners.get(&key));
            state.owners.insert(key, widened);
        }
    }
}

/// The names and the values of a record's notes.
fn notes(record: &Value) -> impl Iterator<Item = (&String, &Value)> {
    let annotations = record["metadata"]["annotations"].as_object();
    let all = annotations.into_iter().flatten();
    all.filter(|(name, _)| name.starts_with(PREFIX))
}

pub(crate) fn add_notes(record: &Value, state: &mut State) {
    for (_, text) in notes(record) {
        if let Ok(note) = serde_json::from_str::<Note>(text.text()) {
            note.add_to(state);
        }
    }
}

impl Records {
    /// Stores a note in the state itself. Only the leader may call this.
    pub async fn store_note(&self, note: Note) -> Result<(), Error> {
        self.update(|state| note.add_to(state)).await
    }

    /// Leaves a note on the record, as any replica may.
    pub async fn leave_note(&self, note: Note) -> Result<(), Error> {
        let text = json!(note).to_string();
        let digest = konsort_domain::digest(text.as_bytes());
        let name = [PREFIX, &digest[digest.len() - NAME_DIGITS..]].concat();
        let patch = json!({"metadata": {"annotations": {name: text}}});

        let _writing = self.writing.lock().await;
        self.api
            .submit(&self.config_maps, &self.state_id, Patch::Merge(&patch))
            .await
            .map_err(|rejection| rejection.error)?;
        self.state.send_modify(|state| note.add_to(state));
        Ok(())
    }

    /// Takes the kinds that other replicas have recorded, in case the watch has not told of them yet.
    pub async fn catch_up(&self) -> Result<(), Error> {
        let _writing = self.writing.lock().await;
        if let Some(stored) = self.fetch().await? {
            self.state.send_modify(|state| {
                state.kinds.extend(stored.kinds);
                state.cleanup_kinds.extend(stored.cleanup_kinds);
            });
        }
        Ok(())
    }

    /// Moves a version's notes into the state. Only the leader may call this.
    pub async fn settle_notes(&self, Version(record): &Version) -> Result<(), Error> {
        let removals: Map<_, _> = notes(record)
            .map(|(name, _)| (name.clone(), Value::Null))
            .collect();
        if removals.is_empty() {
            return Ok(());
        }

        let _writing = self.writing.lock().await;
        let mut state = self.with(State::clone);
        add_notes(record, &mut state);
        self.write_state(&state).await?;
        self.state.send_replace(state);

        let patch = json!({"metadata": {"annotations": removals}});
        self.api
            .patch(&self.config_maps, &self.state_id, Patch::Merge(&patch))
            .await?;
        Ok(())
    }
}
