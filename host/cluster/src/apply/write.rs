//! Carries out one step.

use konsort_domain::{Manifest, Planned, marks::FIELD_MANAGER};
use serde_json::{Value, json};

use super::{Applier, decide::Step, drift};
use crate::{Error, Patch, Resource, raw::Raw, record::Record};

/// Holds `replicas` while an HPA takes it over. Dropped from our apply alone, it would fall to 1.
const HANDOVER_MANAGER: &str = "konsort-handover";

impl Applier<'_> {
    pub(super) async fn write(&self, planned: &Planned, step: &Step) -> Result<(), Error> {
        let (api, id) = (self.cluster.api(), planned.id());
        let resource = async || self.cluster.resolve(&planned.object.kind()).await;
        let children = &self.cluster.0.children;
        match step {
            Step::Create(desired) => {
                let resource = resource().await?;
                let create = self.send(&resource, planned, desired);
                children
                    .write(&id, true, self.with_status(&resource, planned, create))
                    .await?;
                tracing::debug!(object = %id, "created");
            }
            Step::Update {
                live,
                desired,
                is_repair,
                hands_over,
            } => {
                let resource = resource().await?;
                if *hands_over {
                    self.hand_over(&resource, live).await?;
                }
                // Rare steps make this future large, and every reconcile would carry it.
                let update = Box::pin(self.update(&resource, planned, live, desired, *is_repair));
                children
                    .write(&id, true, self.with_status(&resource, planned, update))
                    .await?;
                tracing::debug!(object = %id, "{}", if *is_repair { "repaired" } else { "updated" });
            }
            Step::Mark(patch) => {
                let resource = resource().await?;
                children
                    .write(
                        &id,
                        false,
                        api.patch_raw(&resource, &id, Patch::Merge(patch)),
                    )
                    .await?;
                tracing::debug!(object = %id, "updated");
            }
            Step::Settled | Step::Going | Step::Theirs | Step::Conflict(_) => {}
        }
        Ok(())
    }

    /// Runs an apply, and then writes the planned status, which a CR's subresource keeps out of an apply.
    async fn with_status(
        &self,
        resource: &Resource,
        planned: &Planned,
        apply: impl Future<Output = Result<Raw, Error>>,
    ) -> Result<Raw, Error> {
        let (answer, status) = (apply.await?, &planned.object["status"]);
        let has_status = status.as_object().is_some_and(|status| !status.is_empty());
        if !has_status || !resource.has_status || resource.kind.builtin().is_some() {
            return Ok(answer);
        }
        self.cluster
            .api()
            .patch_raw(
                resource,
                &planned.id(),
                Patch::Status(&json!({"status": status})),
            )
            .await
    }

    async fn send(
        &self,
        resource: &Resource,
        planned: &Planned,
        object: &Value,
    ) -> Result<Raw, Error> {
        let apply = Patch::Apply {
            object,
            manager: FIELD_MANAGER,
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
        live: &Record,
        desired: &Value,
        is_repair: bool,
    ) -> Result<Raw, Error> {
        if live.ownership.is_hand_edited && planned.force {
            self.absorb(resource, live, drift::is_by_hand).await?;
        }
        match self.send(resource, planned, desired).await {
            // This plan was valid before, so what clashes is another tool's edit, such as a second unnamed port.
            Err(error) if is_repair && !planned.retain && error.code() == Some(422) => {
                self.absorb(resource, live, drift::touches_spec).await?;
                self.send(resource, planned, desired).await
            }
            answer => answer,
        }
    }

    async fn absorb(
        &self,
        resource: &Resource,
        record: &Record,
        is_chosen: fn(&Value) -> bool,
    ) -> Result<(), Error> {
        let api = self.cluster.api();
        let Some(live) = api
            .get(resource, record.id())
            .await?
            .filter(|live| live.uid() == &*record.uid)
        else {
            return Ok(());
        };
        if let Some(managers) = drift::absorb(&live, is_chosen) {
            // The edit no longer shows in the managers, so until the apply succeeds the missing digest stands for it.
            let patch = json!({"metadata": {
                "resourceVersion": live["metadata"]["resourceVersion"],
                "managedFields": managers,
                "annotations": {konsort_domain::marks::APPLIED: null},
            }});
            // Cached too: if the apply then fails, this write's echo must not count as a new edit.
            self.cluster.0.children.wrote(
                record.id(),
                &api.patch_raw(resource, record.id(), Patch::Merge(&patch))
                    .await?,
                false,
            );
        }
        Ok(())
    }

    async fn hand_over(&self, resource: &Resource, record: &Record) -> Result<(), Error> {
        let live = record.child.unpack();
        let object = json!({
            "apiVersion": live["apiVersion"],
            "kind": live["kind"],
            "metadata": {"name": live.name(), "resourceVersion": live["metadata"]["resourceVersion"]},
            "spec": {"replicas": live["spec"]["replicas"]},
        });
        self.cluster
            .api()
            .patch_raw(
                resource,
                record.id(),
                Patch::Apply {
                    object: &object,
                    manager: HANDOVER_MANAGER,
                    force: false,
                },
            )
            .await
            .map(drop)
    }
}
