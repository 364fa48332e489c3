//! Ends a fight between two Katalogs over one CR.
//!
//! A Katalog that was renamed looks just like a second one, and two may share a CR in peace. So nothing is decided
//! until a write has been undone. Then the CR gets an annotation that names the Katalog which had it first.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use konsort_cluster::{Applied, StatusUpdate};
use konsort_domain::{Event, Failure, FailureClass, Manifest, ObjectId, marks};
use serde_json::{Value, json};

use super::{Cycle, Halt};

/// The newcomer has seen its status undone one time fewer, so the first Katalog gets here first.
const MAX_OVERWRITES: u8 = 2;

/// What one CR has shown of another Katalog.
#[derive(Default)]
pub(in crate::controller) struct Rivalry {
    /// The children that this Katalog has taken over from another.
    taken: BTreeSet<ObjectId>,
    /// A digest of the last status that was wanted, and how often it has had to be written again.
    status: u64,
    overwrites: u8,
    has_given_way: bool,
}

impl Cycle<'_> {
    fn with_rivalry<T>(&self, change: impl FnOnce(&mut Rivalry) -> T) -> T {
        let mut rivalries = self.controller.rivalries.lock();
        change(rivalries.entry(self.work.key.clone()).or_default())
    }

    /// The other Katalog that keeps this CR, if one does.
    pub(super) fn other_holder(&self) -> Option<&str> {
        self.resource
            .annotation(marks::HELD_BY)
            .filter(|holder| *holder != self.cluster.katalog_label())
    }

    /// Ends the cycle if another Katalog keeps this CR, and says so the first time.
    pub(super) async fn give_way(&self) -> Result<(), Halt> {
        if self.resource.annotation(marks::HELD_BY).is_none() {
            return Ok(());
        }
        let holder = self.other_holder();
        let settled = Rivalry {
            has_given_way: holder.is_some(),
            ..Rivalry::default()
        };
        let earlier = self.with_rivalry(|rivalry| std::mem::replace(rivalry, settled));
        let Some(holder) = holder else {
            return Ok(());
        };

        let message = format!(
            "the Katalog {holder} reconciles this resource too, so {} leaves it alone. \
             To hand it over, stop {holder}, and remove the annotation {}",
            self.cluster.katalog_label(),
            marks::HELD_BY
        );
        if !earlier.has_given_way {
            tracing::warn!("{message}");
            let event = Event::warning("HeldByAnother", &message);
            self.cluster.raise(&self.resource, &event).await;
        }
        Err(Failure::new(FailureClass::Gated, message).into())
    }

    pub(super) fn taken_children(&self) -> BTreeSet<ObjectId> {
        self.with_rivalry(|rivalry| rivalry.taken.clone())
    }

    /// Gives the CR up to a Katalog that has taken one of its children back.
    pub(super) async fn note_contested(&mut self, applied: &Applied) -> Result<(), Halt> {
        if applied.contested.is_empty() {
            return Ok(());
        }
        let taken = self.taken_children();
        let taken_back = applied
            .contested
            .iter()
            .find(|child| taken.contains(&child.id));
        if let Some(child) = taken_back
            && self.resource.annotation(marks::HELD_BY).is_none()
        {
            self.name_holder(&child.katalog).await?;
            return self.give_way().await;
        }

        if applied.failures.is_empty() {
            let ids = applied.contested.iter().map(|child| child.id.clone());
            self.with_rivalry(|rivalry| rivalry.taken.extend(ids));
        }
        Ok(())
    }

    /// Notes the status that is wanted, and says whether it is the one that was wanted last time.
    pub(super) fn note_status(&self, update: &StatusUpdate) -> bool {
        let generation = self.resource["metadata"]["generation"].as_u64();
        let digest = BuildHasherDefault::<DefaultHasher>::default().hash_one((update, generation));
        self.with_rivalry(|rivalry| {
            let is_same = std::mem::replace(&mut rivalry.status, digest) == digest;
            if !is_same {
                rivalry.overwrites = 0;
            }
            is_same
        })
    }

    /// Whether another Konsort keeps undoing the status, which `patch` is about to put back.
    pub(super) async fn is_status_contested(&self, patch: &Value) -> bool {
        let overwrites = self.with_rivalry(|rivalry| rivalry.overwrites);
        if overwrites.saturating_add(1) < MAX_OVERWRITES
            || self.resource.annotation(marks::HELD_BY).is_some()
        {
            return false;
        }
        // The cache keeps no managed fields.
        let api = self.cluster.api();
        match api
            .get(&self.definition.resource, &self.resource.id())
            .await
        {
            Ok(Some(live)) => is_all_by_konsort(&live, patch),
            Ok(None) | Err(_) => false,
        }
    }

    pub(super) fn count_overwrite(&self) {
        self.with_rivalry(|rivalry| rivalry.overwrites = rivalry.overwrites.saturating_add(1));
    }

    /// The resource version lets only one of the two Katalogs decide.
    pub(super) async fn name_holder(&mut self, katalog: &str) -> Result<(), Halt> {
        let metadata = json!({
            "resourceVersion": self.resource["metadata"]["resourceVersion"],
            "annotations": {marks::HELD_BY: katalog},
        });
        self.edit(&json!({"metadata": metadata})).await
    }
}

/// Whether the status fields in `patch` were last written by Konsort's field manager, and by no other.
fn is_all_by_konsort(live: &Value, patch: &Value) -> bool {
    let keys = patch["status"]
        .as_object()
        .into_iter()
        .flat_map(|status| status.keys());
    let fields: Vec<_> = keys.map(|key| format!("f:{key}")).collect();
    let mut managers = live["metadata"]["managedFields"]
        .items()
        .iter()
        .filter(|entry| {
            let owned = &entry["fieldsV1"]["f:status"];
            fields.iter().any(|field| owned.get(field).is_some())
        })
        .peekable();
    managers.peek().is_some() && managers.all(|entry| entry["manager"] == marks::FIELD_MANAGER)
}
