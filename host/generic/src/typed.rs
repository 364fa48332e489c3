//! Imports of motif plugins, in the cluster or external.

use konsort_contract::{External, Remote, SecretStore, instance_name, secret_name};
use konsort_domain::{Failure, Instance, Kind, Manifest, MotifRequest, Plan, Planned, Policy};
use konsort_katalog::model::MotifPlugin;
use konsort_template::Context;
use serde_json::{Map, Value, json};

use crate::{
    build::filled,
    draft::{Draft, Item},
};

pub(crate) fn external_secret_kind() -> Kind {
    Kind::new("external-secrets.io/v1", "ExternalSecret")
}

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
        inside: &Context,
        around: &Context,
    ) -> Result<(), Failure> {
        let place = self.place(part, None);
        let mut plan = self
            .render_motif(plugin, inside, around)
            .await
            .map_err(|failure| failure.during(&place))?;
        for path in leaf_paths(&plan.status) {
            let declared = self.logic.parts.iter().position(|other| {
                !other.label.is_empty() && other.status.iter().any(|field| field.path == path)
            });
            if let Some(other) = declared.or(self
                .status_claims
                .iter()
                .find(|(claimed, _)| *claimed == path)
                .map(|&(_, other)| other))
            {
                return Err(Failure::permanent(format!(
                    "the status path `{path}` comes from both {} and {place}",
                    self.place(other, None)
                )));
            }
            self.status_claims.push((path, part));
        }
        for planned in std::mem::take(&mut plan.objects) {
            self.push(Item::new(planned, part, None))?;
        }
        self.plan.extend(plan);
        Ok(())
    }

    async fn render_motif(
        &self,
        plugin: &MotifPlugin,
        inside: &Context,
        around: &Context,
    ) -> Result<Plan, Failure> {
        let (system, namespace) = (self.request.resource.name(), self.namespace());
        let description = plugin.motif.description();
        let placement = plugin.placement.fill(around).map_err(Failure::permanent)?;
        let name = instance_name(system, &plugin.name);
        let secret = secret_name(&name);
        let is_external = placement["external"] == true;

        let mut plan = match description.contract.as_ref().filter(|_| is_external) {
            Some(contract) => {
                let text =
                    |block: &str, key: &str| filled(&placement[block][key]).map(String::from);
                let store_name = text("secretStore", "name")
                    .ok_or_else(|| Failure::permanent("secretStore.name is empty"))?;
                let external = External {
                    system,
                    env: namespace,
                    resource: &plugin.name,
                    namespace,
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
                Plan {
                    objects: vec![Planned::new(object, Policy::Apply)],
                    ..Plan::default()
                }
            }
            None => {
                let mut inputs = inside.lookup("inputs").clone();
                drop_unset(&mut inputs);
                let instance = Instance {
                    name,
                    namespace: namespace.into(),
                    system: system.into(),
                    resource: plugin.name.clone(),
                };
                plugin
                    .motif
                    .render(&MotifRequest::within(self.request, instance, inputs))
                    .await?
            }
        };
        if description.contract.is_some() {
            let placement = if is_external {
                "external"
            } else {
                "in-cluster"
            };
            let summary = json!({&plugin.name: {"type": description.name, "placement": placement, "secret": secret}});
            plan.status.insert("resources".into(), summary);
        }
        Ok(plan)
    }
}

fn leaf_paths(status: &Map<String, Value>) -> Vec<String> {
    let paths = status
        .iter()
        .filter(|(key, _)| *key != "conditions")
        .flat_map(|(key, value)| match value {
            Value::Object(inner) => leaf_paths(inner)
                .into_iter()
                .map(|path| format!("{key}.{path}"))
                .collect(),
            _ => vec![key.clone()],
        });
    paths.collect()
}
