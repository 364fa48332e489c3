//! A cycle's patches of objects that the CR does not own.

use konsort_cluster::PatchRecord;
use konsort_domain::{Manifest, ObjectId, ObjectPatch, Standing, marks};
use serde_json::json;

use super::{Cycle, Halt, summarize};

impl Cycle<'_> {
    /// Whether the CR has, or is about to have, fields on others' objects.
    pub(super) fn has_patches(&self) -> bool {
        self.resource.annotation(marks::PATCHED).is_some()
            || !self.request.progress.effects().patches.is_empty()
    }

    /// Makes these the CR's only patches, and gives the objects that are still awaited.
    pub(super) async fn patch_others(
        &mut self,
        patches: &[ObjectPatch],
    ) -> Result<Vec<ObjectId>, Halt> {
        // First, so that no crash leaves a field behind that nothing knows of.
        self.record_patches(&PatchRecord::of(&self.resource).with(patches))
            .await?;
        let patched = self.applier().patch_others(patches, false).await;
        self.wrote |= patched.changes.iter().any(|change| {
            let version = |object: &Option<serde_json::Value>| {
                object
                    .as_ref()
                    .map(|object| object["metadata"]["resourceVersion"].clone())
            };
            version(&change.before) != version(&change.desired)
        });
        self.record_patches(&patched.record).await?;

        match summarize(&patched.failures) {
            Some(failure) => Err(failure.into()),
            None => Ok(patched.awaited),
        }
    }

    async fn record_patches(&mut self, record: &PatchRecord) -> Result<(), Halt> {
        if *record == PatchRecord::of(&self.resource) {
            return Ok(());
        }
        let metadata = json!({"resourceVersion": self.resource["metadata"]["resourceVersion"], "annotations": {marks::PATCHED: record.annotation()}});
        self.edit(&json!({"metadata": metadata})).await
    }
}

/// A CR does not work while an object that it is to patch is missing.
pub(super) fn with_awaited(children: Standing, awaited: &[ObjectId]) -> Standing {
    match (children, awaited.first()) {
        (Standing::Working, Some(id)) => {
            Standing::Waiting(format!("{id} is to be patched, and does not exist yet"))
        }
        (children, _) => children,
    }
}
