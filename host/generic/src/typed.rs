//! Imports of motif plugins, in the cluster or external.

use konsort_contract::{
    Contract, External, Remote, SecretStore, annotations::Need, instance_name, secret_name,
};
pub(crate) use konsort_domain::external_secret_kind;
use konsort_domain::{
    Failure, Instance, Manifest, MotifRequest, Plan, Planned, Policy, merge_patch,
};
use konsort_katalog::model::MotifPlugin;
use serde_json::{Map, Value, json};

use crate::{
    build::filled,
    context::Application,
    draft::{Draft, Item},
    instances::resource_name,
};

/// An input that came out empty is not passed, so the plugin's own default applies.
pub(crate) fn drop_unset(inputs: &mut Value) {
    inputs
        .map_at(&[])
        .retain(|_, value| !value.is_null() && value != "");
}

impl Draft<'_> {
    pub(crate) async fn add_motif(
        &mut self,
        part: usize,
        plugin: &MotifPlugin,
        application: &Application<'_>,
    ) -> Result<(), Failure> {
        let place = self.place(part, None);
        let mut plan = self
            .render_motif(part, plugin, application)
            .await
            .map_err(|failure| failure.during(&place))?;

        for path in leaf_paths(&plan.status) {
            if let Some(other) = self.part_that_sets(&path) {
                return Err(Failure::permanent(format!(
                    "the status path `{path}` comes from both {} and {place}",
                    self.place(other, None)
                )));
            }

            self.size.add_text(&path)?;
            self.status_claims.insert(path, part);
        }

        for planned in std::mem::take(&mut plan.objects) {
            self.push(Item::new(planned, part, None))?;
        }

        self.size
            .add_plan(&plan)
            .map_err(|failure| failure.during(&place))?;
        self.plan.extend(plan);
        Ok(())
    }

    /// The import that already declares a status path, or whose plugin has set it.
    fn part_that_sets(&self, path: &str) -> Option<usize> {
        let declared = self.logic.parts.iter().position(|part| {
            !part.label.is_empty() && part.status.iter().any(|field| field.path == path)
        });
        if declared.is_some() {
            return declared;
        }

        self.status_claims.get(path).copied()
    }

    /// Fails if a motif's input names a resource that the CR does not have.
    pub(crate) fn check_needs(&self) -> Result<(), Failure> {
        let Some(resources) = self.plan.status.get("resources") else {
            return Ok(());
        };
        for item in &self.items {
            for need in Need::of(&item.planned.object) {
                let summary = &resources[&need.resource];
                let found = summary["type"]
                    .as_str()
                    .map(|kind| (kind, summary["placement"] == "external"));
                need.check(found).map_err(|cause| {
                    Failure::permanent(cause).during(self.place(item.part, None))
                })?;
            }
        }
        Ok(())
    }

    /// Takes the resources that the CR no longer has out of its status.
    pub(crate) fn clear_dropped_resources(&mut self) {
        if !self.instances.vary() {
            return;
        }
        let stored = self.request.resource["status"]["resources"].as_object();
        for (name, summary) in stored.into_iter().flatten() {
            if summary.get("placement").is_some() {
                let planned = self.plan.status.entry("resources").or_insert(Value::Null);
                planned.map_at(&[]).entry(name).or_insert(Value::Null);
            }
        }
    }

    async fn render_motif(
        &self,
        part: usize,
        plugin: &MotifPlugin,
        Application { inside, around }: &Application<'_>,
    ) -> Result<Plan, Failure> {
        let name = resource_name(&self.logic.parts[part], plugin, around)?;
        let system = self.request.resource.name();
        let instance = Instance {
            name: instance_name(system, &name),
            namespace: self.namespace().into(),
            system: system.into(),
            resource: name.clone(),
        };
        let secret = secret_name(&instance.name);

        let description = plugin.motif.description();
        let placement = plugin.placement.fill(around).map_err(Failure::permanent)?;
        let is_external = placement["external"] == true;

        let mut plan = match &description.contract {
            Some(contract) if is_external => external_plan(&instance, contract, &placement)?,
            _ => {
                let mut inputs = inside.context.lookup("inputs").clone();
                drop_unset(&mut inputs);

                let request = MotifRequest::within(self.request, instance, inputs);
                plugin.motif.render(&request).await?
            }
        };

        if description.contract.is_some() {
            let placement = if is_external {
                "external"
            } else {
                "in-cluster"
            };
            let summary =
                json!({"type": description.name, "placement": placement, "secret": secret});
            let resources = plan.status.entry("resources").or_insert(Value::Null);
            merge_patch(
                resources.map_at(&[]).entry(name).or_insert(Value::Null),
                &summary,
            );
        }

        Ok(plan)
    }
}

/// An external instance runs nothing. Its one object is the ExternalSecret that fetches its keys.
fn external_plan(
    instance: &Instance,
    contract: &Contract,
    placement: &Value,
) -> Result<Plan, Failure> {
    let text = |block: &str, key: &str| filled(&placement[block][key]).map(String::from);
    let Some(store_name) = text("secretStore", "name") else {
        return Err(Failure::permanent("secretStore.name is empty"));
    };

    let external = External {
        system: &instance.system,
        env: &instance.namespace,
        resource: &instance.resource,
        namespace: &instance.namespace,
        store: &SecretStore {
            name: store_name,
            kind: text("secretStore", "kind"),
        },
        remote: &Remote {
            path: text("remote", "path"),
            refresh_interval: text("remote", "refreshInterval"),
        },
    };

    let object = external
        .external_secret(contract)
        .map_err(Failure::permanent)?;

    Ok(Plan {
        objects: vec![Planned::new(object, Policy::Apply)],
        ..Plan::default()
    })
}

/// The dotted path of each value in a status, but for its conditions.
fn leaf_paths(status: &Map<String, Value>) -> Vec<String> {
    let mut paths = Vec::new();
    for (key, value) in status {
        if key == "conditions" {
            continue;
        }

        match value {
            Value::Object(inner) => {
                for path in leaf_paths(inner) {
                    paths.push(format!("{key}.{path}"));
                }
            }
            _ => paths.push(key.clone()),
        }
    }

    paths
}
