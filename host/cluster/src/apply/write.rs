//! Carries out one step.

use konsort_apply::Removal;
use konsort_domain::{Manifest, Planned, marks};
use serde_json::{Value, json};

use super::{
    Applier, defaults,
    step::{Step, Update},
};
use crate::{
    api::Patch, cached_child::CachedChild, children::Written, error::WriteError, managed_fields,
    raw::Raw, resource::Resource,
};

/// Holds `replicas` while an HPA takes it over. Dropped from our apply alone, it would fall to 1.
const HANDOVER_MANAGER: &str = "konsort-handover";

impl Applier<'_> {
    pub(super) async fn write(&self, planned: &Planned, step: &Step) -> Result<(), WriteError> {
        let id = planned.id();
        let resource = async || self.cluster.resolve(&planned.object.kind()).await;
        let children = &self.cluster.children;
        match step {
            Step::Create(desired) => {
                let resource = resource().await?;
                let create = self.send(&resource, planned, desired);
                children
                    .write(
                        &id,
                        Written::Applied,
                        self.with_status(&resource, planned, create),
                    )
                    .await?;
                tracing::debug!(object = %id, "created");
            }
            Step::Replace(live, desired) => {
                Box::pin(self.delete_all(vec![(live.clone(), Removal::Pruned)])).await?;
                Box::pin(self.write(planned, &Step::Create(desired.clone()))).await?;
            }
            Step::Rerun(live, _) => {
                Box::pin(self.delete_all(vec![(live.clone(), Removal::Requested)])).await?;
            }
            Step::Update(update) => {
                let resource = resource().await?;
                if update.hands_over {
                    self.hand_over(&resource, &update.live).await?;
                }
                // Rare steps make this future large, and every reconcile would carry it.
                let apply = Box::pin(self.update(&resource, planned, update));
                children
                    .write(
                        &id,
                        Written::Applied,
                        self.with_status(&resource, planned, apply),
                    )
                    .await?;
                tracing::debug!(object = %id, "{}", if update.is_repair { "repaired" } else { "updated" });
            }
            Step::Mark(patch) => {
                let resource = resource().await?;
                let patch = self
                    .cluster
                    .api()
                    .patch_raw(&resource, &id, Patch::Merge(patch));
                children.write(&id, Written::Otherwise, patch).await?;
                tracing::debug!(object = %id, "updated");
            }
            Step::Settled | Step::Skip | Step::Wait | Step::Use | Step::Conflict(_) => {}
        }
        Ok(())
    }

    /// Runs an apply, and then writes the planned status, which a CR's subresource keeps out of an apply.
    async fn with_status(
        &self,
        resource: &Resource,
        planned: &Planned,
        apply: impl Future<Output = Result<Raw, WriteError>>,
    ) -> Result<Raw, WriteError> {
        let answer = apply.await?;
        let status = &planned.object["status"];
        let has_status = status.as_object().is_some_and(|status| !status.is_empty());
        if !has_status || !resource.has_status || resource.kind.builtin().is_some() {
            return Ok(answer);
        }
        let patch = json!({"status": status});
        self.cluster
            .api()
            .patch_raw(resource, &planned.id(), Patch::Status(&patch))
            .await
    }

    async fn send(
        &self,
        resource: &Resource,
        planned: &Planned,
        object: &Value,
    ) -> Result<Raw, WriteError> {
        let apply = Patch::Apply {
            object,
            manager: marks::FIELD_MANAGER,
            force: planned.force,
        };
        self.cluster
            .api()
            .patch_raw(resource, &planned.id(), apply)
            .await
    }

    async fn update(
        &self,
        resource: &Resource,
        planned: &Planned,
        update: &Update,
    ) -> Result<Raw, WriteError> {
        let Update { live, desired, .. } = update;
        if live.ownership.is_hand_edited && planned.force {
            self.take_fields(resource, live, managed_fields::is_by_hand)
                .await?;
        }
        match self.send(resource, planned, desired).await {
            // This plan was valid before, so what clashes is another tool's edit, such as a second unnamed port.
            Err(failed)
                if update.is_repair && !planned.retain && failed.error.code() == Some(422) =>
            {
                self.take_fields(resource, live, managed_fields::touches_spec)
                    .await?;
                self.send(resource, planned, desired).await
            }
            Err(failed) if failed.error.code() == Some(422) => {
                if !self.remove_defaults(resource, update, &failed).await? {
                    return Err(failed);
                }
                self.send(resource, planned, desired).await
            }
            answer => answer,
        }
    }

    /// Removes the server's own defaults that an apply was refused for, and says whether there were any.
    async fn remove_defaults(
        &self,
        resource: &Resource,
        update: &Update,
        failed: &WriteError,
    ) -> Result<bool, WriteError> {
        let api = self.cluster.api();
        let id = update.live.id();
        let Some(live) = api.get(resource, id).await? else {
            return Ok(false);
        };
        let Some(patch) = defaults::removal(&live, &update.desired, failed.refused_fields()) else {
            return Ok(false);
        };

        api.patch_raw(resource, id, Patch::Merge(&patch)).await?;
        // Or a later plan could not drop what that patch set.
        self.take_fields(resource, &update.live, managed_fields::is_our_patch)
            .await?;
        Ok(true)
    }

    /// Makes the chosen managers' fields ours, so that our next apply removes what they added.
    async fn take_fields(
        &self,
        resource: &Resource,
        child: &CachedChild,
        is_chosen: fn(&Value) -> bool,
    ) -> Result<(), WriteError> {
        let api = self.cluster.api();
        let live = api.get(resource, child.id()).await?;
        let Some(live) = live.filter(|live| live.uid() == &*child.uid) else {
            return Ok(());
        };
        let Some(managers) = managed_fields::absorb(&live, is_chosen) else {
            return Ok(());
        };

        // The edit no longer shows in the managers, so until the apply succeeds the missing digest stands for it.
        let patch = json!({"metadata": {
            "resourceVersion": live["metadata"]["resourceVersion"],
            "managedFields": managers,
            "annotations": {marks::APPLIED: null},
        }});
        let answer = api
            .patch_raw(resource, child.id(), Patch::Merge(&patch))
            .await?;
        // Cached too: if the apply then fails, this write's echo must not count as a new edit.
        self.cluster
            .children
            .wrote(child.id(), &answer, Written::Otherwise);
        Ok(())
    }

    async fn hand_over(&self, resource: &Resource, child: &CachedChild) -> Result<(), WriteError> {
        let live = child.child.unpack();
        let object = json!({
            "apiVersion": live["apiVersion"],
            "kind": live["kind"],
            "metadata": {"name": live.name(), "resourceVersion": live["metadata"]["resourceVersion"]},
            "spec": {"replicas": live["spec"]["replicas"]},
        });
        let apply = Patch::Apply {
            object: &object,
            manager: HANDOVER_MANAGER,
            force: false,
        };
        self.cluster
            .api()
            .patch_raw(resource, child.id(), apply)
            .await?;
        Ok(())
    }
}
