//! The typed resources that one CR has, where conditions and loops decide that.

use std::collections::{BTreeMap, BTreeSet};

use konsort_contract::{Contract, Injected, Used, check_name, injected};
use konsort_domain::{Failure, PlanSize};
use konsort_katalog::model::{Logic, MotifPlugin, Part};
use konsort_template::{Context, to_text};
use serde_json::Value;

use crate::{context::Contexts, for_each::Position};

/// The instances of each import, by what `uses` calls it. Empty where every import applies just once.
#[derive(Default)]
pub(crate) struct Instances<'a>(BTreeMap<&'a str, Import<'a>>);

#[derive(Default)]
struct Import<'a> {
    /// The paths of the loops that it is in.
    loops: BTreeSet<&'a str>,
    /// Each one's name, and its elements of those loops.
    instances: Vec<(String, Vec<Position<'a>>)>,
}

/// The name of one instance of an import. `around` is where the import was written.
pub(crate) fn resource_name(
    part: &Part,
    plugin: &MotifPlugin,
    around: &Context,
) -> Result<String, Failure> {
    if !part.is_repeated() {
        return Ok(plugin.name.clone());
    }

    let name = if plugin.templated_name.is_absent() {
        // Never the index: an element that moves in its list must keep its data.
        let element = match around.lookup("item") {
            Value::Object(fields) => fields.get("name").unwrap_or(&Value::Null),
            scalar => scalar,
        };
        if element.is_null() || element.is_array() || element.is_object() {
            return Err(Failure::permanent(
                "an element of `forEach` has no `name`; give it one, or make `as` a template",
            ));
        }
        format!("{}-{}", plugin.name, to_text(element))
    } else {
        plugin
            .templated_name
            .text(around)
            .map_err(|error| Failure::permanent(error).during("as"))?
    };
    check_name(&name).map_err(Failure::permanent)?;
    Ok(name)
}

impl<'a> Instances<'a> {
    pub fn of(logic: &'a Logic, contexts: &Contexts) -> Result<Self, Failure> {
        let plugins = || {
            logic
                .parts
                .iter()
                .filter_map(|part| Some((part, part.plugin.as_ref()?)))
        };
        let mut all = Self::default();
        if !plugins().any(|(part, _)| part.is_conditional()) {
            return Ok(all);
        }

        let mut names = BTreeSet::new();
        for (part, plugin) in plugins() {
            let import = all.0.entry(&plugin.name).or_default();
            let loops = part
                .bindings
                .iter()
                .filter_map(|binding| binding.for_each.as_ref());
            import
                .loops
                .extend(loops.map(|for_each| for_each.field.as_str()));

            for application in contexts.applications(part, &mut PlanSize::default())? {
                let name = resource_name(part, plugin, &application.around)
                    .map_err(|failure| failure.during(&part.label))?;
                if !names.insert(name.clone()) {
                    return Err(Failure::permanent(format!(
                        "{}: two resources are both called `{name}`",
                        part.label
                    )));
                }
                import.instances.push((name, application.inside.positions));
            }
        }
        Ok(all)
    }

    /// Whether it depends on the CR which resources there are.
    pub fn vary(&self) -> bool {
        !self.0.is_empty()
    }

    /// The variables of a container that stands at `positions`, and that sets the `own` ones itself.
    ///
    /// Inside a loop over the same list as an import, it gets only its own element's instance.
    pub fn variables(
        &self,
        system: &str,
        uses: &[(String, String, Contract)],
        positions: &[Position],
        own: &[&str],
    ) -> Result<Vec<Injected>, Failure> {
        let nothing = Contract::new(&[], &[]);
        let is_in = |field: &str| positions.iter().any(|own| own.field == field);

        let mut used = Vec::new();
        for (name, kind, contract) in uses {
            let Some(import) = self.0.get(name.as_str()) else {
                used.push(Used {
                    name,
                    kind,
                    contract,
                });
                continue;
            };

            let before = used.len();
            for (name, theirs) in &import.instances {
                if theirs
                    .iter()
                    .all(|position| !is_in(position.field) || positions.contains(position))
                {
                    used.push(Used {
                        name,
                        kind,
                        contract,
                    });
                }
            }
            // A type that is used twice gets prefixes. This stand-in keeps a CR from changing whether it does.
            if used.len() == before || !import.loops.iter().all(|field| is_in(field)) {
                used.push(Used {
                    name,
                    kind,
                    contract: &nothing,
                });
            }
        }
        injected(system, &used, own).map_err(Failure::permanent)
    }
}
