//! The contents of the state record.

use std::collections::{BTreeMap, BTreeSet};

use konsort_cluster::Filter;
use konsort_contract::Contract;
use konsort_domain::{Kind, Labels};
use konsort_katalog::model::Entry;
use konsort_rollout::{Progress, Refusal, Stage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{STATE_KEY, note::add_notes, request::Reply};

/// What an operator must know after a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct State {
    /// Every kind of child ever planned, so that it is still pruned once no template names it.
    pub kinds: BTreeSet<Kind>,
    /// Those of them that were ever planned where no owner reference can reach, and are listed at a deletion.
    #[serde(rename = "looseKinds")]
    pub cleanup_kinds: BTreeSet<Kind>,
    /// The kinds that an entry has dropped, and of which children may be left, by the key of its [`Selection`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub unpruned_kinds: BTreeMap<String, BTreeSet<Kind>>,
    /// The entries that have put finalizers on CRs, so that those are released even if the entry goes.
    pub owners: BTreeMap<String, Selection>,
    /// The contract of each resource type that has gone live.
    pub contracts: BTreeMap<String, Contract>,
    /// The digest of the accepted revision. It is empty until there is one.
    pub revision: String,
    /// The digest of each of that revision's entries.
    pub entries: BTreeMap<String, String>,
    /// The digest of each entry whose last shadow run could test no CR, since its plugin needs HTTP.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub untested: BTreeMap<String, String>,
    /// The rollout, as the leader last stored it.
    pub rollout: Progress,
    /// Counts the rollouts that have begun, so that a replica's report is not taken for one of a later try.
    pub attempt: u64,
    /// The fingerprint of the rollout's candidate, by which `konsort rollout status` knows its files.
    pub fingerprint: String,
    /// The same of the accepted revision.
    pub accepted_fingerprint: String,
    /// A digest of the paths that the Katalogs are read from, by which a host knows its records without them.
    pub location: String,
    /// What the leader made of the last command.
    pub reply: Option<Reply>,
    /// Where the first release kept a revision whose canary had failed, and why.
    #[serde(skip_serializing)]
    rolled_back: Option<(String, String)>,
}

impl State {
    /// What a record holds, with the notes that have been left on it.
    pub(crate) fn of(record: &Value) -> Option<Self> {
        let mut state = Self::parse(record["data"][STATE_KEY].as_str()?)?;
        add_notes(record, &mut state);
        Some(state)
    }

    /// Reads what this release or any earlier one stored.
    pub(crate) fn parse(json: &str) -> Option<Self> {
        let mut state: Self = serde_json::from_str(json).ok()?;
        if let Some((digest, reason)) = state.rolled_back.take() {
            let refusal = Refusal {
                stage: Stage::Canary,
                entry: None,
                digest: digest.clone(),
                reason,
            };
            state.rollout.rejected.insert(digest, refusal);
        }
        Some(state)
    }
}

/// The CRs that an entry watches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Selection {
    /// Their kind.
    pub kind: Kind,
    /// Their resource name.
    pub plural: String,
    /// The one namespace that they are in.
    pub namespace: Option<String>,
    /// The labels that they have.
    pub labels: Labels,
    /// The fields that they have.
    pub fields: Labels,
    /// The Katalog's own finalizers that were ever put on them.
    pub finalizers: BTreeSet<String>,
}

impl Selection {
    /// With no finalizers, so that two selections are equal when one watch serves both.
    pub fn of(entry: &Entry) -> Self {
        Self {
            kind: entry.kind.clone(),
            plural: entry.plural.clone(),
            namespace: entry.namespace.clone(),
            labels: entry.label_selector.clone(),
            fields: entry.field_selector.clone(),
            finalizers: BTreeSet::new(),
        }
    }

    /// This selection, and all that may still hold a finalizer from an `earlier` one.
    #[must_use]
    pub fn widened(mut self, earlier: Option<&Self>) -> Self {
        if let Some(earlier) = earlier {
            if earlier.namespace != self.namespace {
                self.namespace = None;
            }
            self.finalizers.extend(earlier.finalizers.iter().cloned());
        }
        self
    }

    /// The filter of their watch.
    pub fn filter(&self) -> Filter {
        Filter {
            namespace: self.namespace.clone(),
            labels: self.labels.clone(),
            fields: self.fields.clone(),
            metadata_only: false,
        }
    }

    /// Whether an edit can take a CR out of the selection.
    pub fn has_selectors(&self) -> bool {
        !self.labels.is_empty() || !self.fields.is_empty()
    }

    /// Its key in [`State::owners`].
    pub fn key(&self) -> String {
        format!("{}.{}", self.plural, self.kind.group())
    }
}
