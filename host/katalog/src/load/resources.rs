//! Resource blocks.

use std::time::Duration;

use konsort_contract::Contract;

use super::{Loader, conditions::BareField, paths::Spelling, scope::Loop};
use crate::{
    model::{Block, ForEach, Resource, ScaleRule, ScaleStep, Scaler, Tree},
    node::Node,
};

/// Keys that become fields of [`Resource`] itself.
const CONTROL_KEYS: [&str; 15] = [
    "id",
    "after",
    "rerun",
    "readyWhen",
    "when",
    "or",
    "anyOf",
    "reconcile",
    "retain",
    "forceConflict",
    "sleep",
    "forEach",
    "once",
    "autoscale",
    "uses",
];

/// A typed resource that workloads can use: its name, its type's name, and its contract.
pub(super) type TypedResource = (String, String, Contract);

/// The part of a CR's life that a block of resources is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Create,
    Reconcile,
    Delete,
}

impl Loader<'_> {
    /// The items of every block in `holder`, which messages call `prefix`.
    pub(super) fn resources(
        &mut self,
        holder: Option<&Node>,
        phase: Phase,
        prefix: &str,
        usable: &[TypedResource],
    ) -> Vec<Resource> {
        let mut resources = Vec::new();
        let Some(holder) = holder else {
            return resources;
        };

        if phase == Phase::Delete
            && let Some(calls) = holder.get("external")
        {
            self.warn(calls.span, "`external` has no effect in `onDelete`")
                .help("make the call from a Job");
        }

        for &(block, key, ..) in Block::ALL {
            for (at, node) in holder.list(key).iter().enumerate() {
                let outer_loops = self.scope.loops.len();
                if phase != Phase::Delete {
                    self.check_alternatives(block, node);
                }
                let mut resource =
                    self.resource(block, node, format!("{prefix}.{key}[{at}]"), usable);
                resource.when.push(self.conditions(holder));
                self.scope.loops.truncate(outer_loops);
                self.note_links(node, phase);
                resource.when.retain(|conditions| !conditions.is_empty());
                resource.in_on_create = phase == Phase::Create;
                if phase == Phase::Delete
                    && let Some(rule) = node.get("readyWhen")
                {
                    self.warn(rule.span, "`readyWhen` has no effect in `onDelete`")
                        .help("a Job there is awaited until it ends");
                }
                resources.push(resource);
            }
        }

        resources
    }

    fn resource(
        &mut self,
        block: Block,
        node: &Node,
        label: String,
        usable: &[TypedResource],
    ) -> Resource {
        // A certificate is random too, so `tls` implies `once`.
        let once = block == Block::Secret
            && (node.flag("once") == Some(true) || node.get("tls").is_some());
        self.check_resource(block, node, once);
        let for_each = self.for_each(node);
        let mut fields = Vec::new();
        for pair in node.pairs() {
            if !CONTROL_KEYS.contains(&pair.key.as_str()) {
                self.scope.allows_random = once && pair.key == "data";
                fields.push((pair.key.clone(), self.tree(&pair.value)));
            }
        }

        self.scope.allows_random = false;

        let bare_field = match self.scope.inputs {
            Some(_) => BareField::PathOrLiteral,
            None => BareField::Path,
        };

        let uses = self.uses(node, usable);
        let mut shared_uses = uses.clone();
        for container in node
            .list("sidecars")
            .iter()
            .chain(node.list("initContainers"))
        {
            shared_uses.extend(self.uses(container, usable));
        }

        Resource {
            block,
            label,
            fields: Tree::Map(fields),
            when: vec![self.conditions_with(node, bare_field)],
            ready_when: self.ready_when(block, node),
            for_each,
            in_on_create: false,
            reconciled: node.flag("reconcile").unwrap_or(false),
            once,
            retain: node.flag("retain"),
            force: node
                .flag("forceConflict")
                .unwrap_or(self.scope.forces_conflicts),
            sleep: node.duration("sleep").unwrap_or_default(),
            scaler: node
                .get("autoscale")
                .and_then(|autoscale| self.scaler(autoscale)),
            uses,
            shared_uses,
            id: node.text("id").map(Into::into),
            after: Vec::new(),
            reruns: node.text("rerun") == Some("onChange"),
        }
    }

    /// The `forEach` of an item or an import. Its element is in scope until the caller ends that.
    pub(super) fn for_each(&mut self, holder: &Node) -> Option<ForEach> {
        let field = holder.get("forEach.field")?;
        let path = field.as_text().trim_start_matches('.');
        let steps: Vec<_> = path.split('.').collect();
        if path.contains("{{") {
            self.error(field.span, "`forEach.field` is a path, not a template")
                .help("write it as `spec.regions`");
        } else {
            self.check_path(&steps, Spelling::Dotted, field.span);
        }

        let alias = holder.text("forEach.as").map(String::from);
        let from_resource = self.scope.resolve(&steps);
        self.scope.loops.push(Loop {
            alias: alias.clone(),
            path: from_resource,
        });
        Some(ForEach {
            field: path.into(),
            alias,
        })
    }

    fn scaler(&mut self, node: &Node) -> Option<Scaler> {
        let mut rules = Vec::new();
        for (key, by, step) in [
            ("scaleUp", "increment", ScaleStep::Up as fn(_) -> _),
            ("scaleDown", "decrement", ScaleStep::Down),
        ] {
            let Some(rule) = node.get(key) else { continue };
            let when = rule
                .get("conditions")
                .map(|conditions| self.conditions(conditions))
                .unwrap_or_default();
            match (
                rule.count("target").map(ScaleStep::To),
                rule.count(by).map(step),
            ) {
                (Some(step), None) | (None, Some(step)) => rules.push(ScaleRule { when, step }),
                _ => self
                    .error(
                        rule.span,
                        format!("`{key}` needs either `target` or `{by}`"),
                    )
                    .help("give exactly one"),
            }
        }

        let cooldown = node.duration("cooldown").unwrap_or(Duration::from_secs(60));
        Some(Scaler {
            min: node.count("min"),
            max: node.count("max")?,
            cooldown,
            rules,
        })
    }

    fn uses(&mut self, node: &Node, usable: &[TypedResource]) -> Vec<TypedResource> {
        let mut used: Vec<TypedResource> = Vec::new();
        for name in node.list("uses") {
            match usable.iter().find(|(known, ..)| known == name.as_text()) {
                Some(resource) if used.contains(resource) => self
                    .error(name.span, "this resource is listed twice")
                    .help("remove one"),
                Some(resource) => used.push(resource.clone()),
                None if self.scope.lacks_import || self.is_template(name) => {}
                None => self
                    .error(
                        name.span,
                        format!("no typed resource is imported as `{}`", name.as_text()),
                    )
                    .suggest(
                        name.as_text(),
                        usable.iter().map(|(known, ..)| known.as_str()),
                    ),
            }
        }

        let uses: Vec<_> = used
            .iter()
            .map(|(name, kind, contract)| konsort_contract::Used {
                name,
                kind,
                contract,
            })
            .collect();
        for variable in node
            .list("env")
            .iter()
            .filter_map(|variable| variable.get("name"))
        {
            if let Err(error) = konsort_contract::injected("", &uses, &[variable.as_text()]) {
                self.error(variable.span, error.to_string())
                    .help("rename this variable, or leave it out");
            }
        }
        used
    }
}
