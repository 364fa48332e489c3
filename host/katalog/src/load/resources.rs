//! Resource blocks.

use std::time::Duration;

use konsort_contract::Contract;
use konsort_domain::parse_duration;

use super::{Loader, duration};
use crate::{
    model::{Block, Cast, ForEach, Resource, ScaleRule, ScaleStep, Scaler, Tree},
    node::Node,
};

/// Keys that become fields of [`Resource`] itself.
const CONTROL_KEYS: [&str; 11] = [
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
pub(super) type Usable = (String, String, Contract);

impl Loader<'_> {
    /// The entries of every block in `phase`, which messages call `prefix`.
    pub(super) fn resources(
        &mut self,
        phase: Option<&Node>,
        prefix: &str,
        usable: &[Usable],
    ) -> Vec<Resource> {
        let mut resources = Vec::new();
        let Some(phase) = phase else { return resources };
        for &(block, key, ..) in Block::ALL {
            for (at, node) in phase.list(key).iter().enumerate() {
                self.scope.alias = node.text("forEach.as").map(Into::into);
                let mut resource =
                    self.resource(block, node, format!("{prefix}.{key}[{at}]"), usable);
                resource.when.push(self.conditions(phase));
                resource.when.retain(|conditions| !conditions.is_empty());
                resource.in_on_create = prefix.ends_with("onCreate");
                resources.push(resource);
            }
        }
        self.scope.alias = None;
        resources
    }

    fn resource(
        &mut self,
        block: Block,
        node: &Node,
        label: String,
        usable: &[Usable],
    ) -> Resource {
        // A certificate is random too, so `tls` implies `once`.
        let once = block == Block::Secret
            && (node.flag("once") == Some(true) || node.get("tls").is_some());
        self.check_resource(block, node, once);
        let fields = node
            .pairs()
            .iter()
            .filter(|pair| !CONTROL_KEYS.contains(&pair.key.as_str()))
            .map(|pair| {
                self.scope.allows_random = once && pair.key == "data";
                (pair.key.clone(), self.tree(&pair.value))
            });
        let fields = Tree::Map(fields.collect());
        self.scope.allows_random = false;
        Resource {
            block,
            label,
            fields,
            when: vec![self.conditions_with(node, self.scope.inputs.is_some())],
            for_each: node.get("forEach.field").map(|field| self.for_each(field)),
            in_on_create: false,
            reconciled: node.flag("reconcile").unwrap_or(false),
            once,
            retain: node.flag("retain"),
            force: node
                .flag("forceConflict")
                .unwrap_or(self.scope.forces_conflicts),
            sleep: duration(node, "sleep").unwrap_or_default(),
            scaler: node
                .get("autoscale")
                .and_then(|autoscale| self.scaler(autoscale)),
            uses: self.uses(node, usable),
        }
    }

    fn for_each(&mut self, field: &Node) -> ForEach {
        let path = field.as_text().trim_start_matches('.');
        if path.contains("{{") {
            self.error(field.span, "`forEach.field` is a path, not a template")
                .help("write it as `spec.regions`");
        } else {
            self.check_path(&path.split('.').collect::<Vec<_>>(), field.span);
        }
        ForEach {
            field: path.into(),
            alias: self.scope.alias.clone(),
        }
    }

    /// What the grammar cannot say: keys that need, or exclude, each other.
    fn check_resource(&mut self, block: Block, node: &Node, once: bool) {
        let needs: &[&str] = match block {
            Block::Secret => &["data", "fromSecret", "tls"],
            Block::Service => &["port", "ports", "headless"],
            Block::PersistentVolume => &["hostPath", "csiDriver"],
            Block::Pdb => &["minAvailable", "maxUnavailable", "behavior"],
            _ => &[],
        };
        if !needs.is_empty()
            && !needs
                .iter()
                .chain(&["patch"])
                .any(|key| node.get(key).is_some())
            && !self.has_errors()
        {
            self.error(node.span, format!("`{}` is missing", needs[0]))
                .help(format!("give one of: {}", needs.join(", ")));
        }
        if let Some(period) = node.get("rotateAfter") {
            let text = period.as_text();
            if !once {
                self.error(period.span, "only a generated Secret rotates")
                    .help("add `once: true`");
            } else if !self.syntax(period.span).marks(text)
                && text != "never"
                && parse_duration(text).is_err()
            {
                self.warn(
                    period.span,
                    format!("`{text}` is not a duration, so this Secret never rotates"),
                )
                .help("write one such as 90d, or `never`");
            }
        }
        if let Some(surge) = node
            .get("rollingUpdate.maxSurge")
            .filter(|_| block == Block::StatefulSet)
        {
            self.warn(surge.span, "`maxSurge` has no effect on a StatefulSet")
                .help("it replaces pods in place");
        }
        for volume in node
            .list("volumes")
            .iter()
            .filter(|volume| volume.pairs().len() != 2)
        {
            if !self.has_errors() {
                self.error(volume.span, "a volume needs exactly one source")
                    .help(
                        "give one of: configMap, secret, emptyDir, persistentVolumeClaim, hostPath",
                    );
            }
        }
        let sources = ["envFrom.secretRef", "envFrom.configMapRef"]
            .into_iter()
            .flat_map(|key| node.list(key));
        for suffix in sources
            .filter(|source| source.get("keys").is_none())
            .filter_map(|source| source.get("suffix"))
        {
            self.error(
                suffix.span,
                "Kubernetes can add a suffix only to single variables",
            )
            .help("list them under `keys`");
        }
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
        let cooldown = duration(node, "cooldown").unwrap_or(Duration::from_secs(60));
        Some(Scaler {
            min: node.count("min"),
            max: node.count("max")?,
            cooldown,
            rules,
        })
    }

    fn uses(&mut self, node: &Node, usable: &[Usable]) -> Vec<Usable> {
        let mut used: Vec<Usable> = Vec::new();
        for name in node.list("uses") {
            match usable.iter().find(|(known, ..)| known == name.as_text()) {
                Some(resource) if used.contains(resource) => self
                    .error(name.span, "this resource is listed twice")
                    .help("remove one"),
                Some(resource) => used.push(resource.clone()),
                None if self.has_errors() => {}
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

    /// A free value whose type is decided later. A number that YAML would respell keeps its text.
    pub(super) fn loose(&mut self, node: &Node) -> Tree {
        match (self.tree(node), node.scalar()) {
            (Tree::Template(template, _), _) => Tree::Template(template, Cast::Exact),
            (Tree::Constant(value), Some(scalar))
                if value.is_number() && value.to_string().ne(&scalar.text) =>
            {
                Tree::Constant(scalar.text.as_str().into())
            }
            (tree, _) => tree,
        }
    }

    /// Database images read their password only on an empty volume.
    pub(super) fn warn_of_rotation_over_data(&mut self, phases: &[&Node]) {
        let entries = |key: &'static str| phases.iter().flat_map(move |phase| phase.list(key));
        let has_data = |workload: &&Node| {
            workload.get("volumeClaimTemplates").is_some()
                || workload
                    .list("volumes")
                    .iter()
                    .any(|v| v.get("persistentVolumeClaim").is_some())
        };
        let workloads: Vec<_> = ["statefulSets", "deployments", "replicaSets", "pods"]
            .into_iter()
            .flat_map(entries)
            .filter(has_data)
            .collect();
        for secret in entries("secrets") {
            let Some((name, period)) = secret.text("name").zip(secret.get("rotateAfter")) else {
                continue;
            };
            let uses = |workload: &&Node| {
                let variables = workload
                    .list("env")
                    .iter()
                    .filter_map(|variable| variable.text("valueFrom.secretKeyRef.name"));
                let sources = workload
                    .list("envFrom.secretRef")
                    .iter()
                    .filter_map(|source| source.text("name"));
                let volumes = workload.list("volumes").iter().filter_map(|volume| {
                    volume
                        .text("secret.name")
                        .or(volume.text("secret.secretName"))
                });
                variables
                    .chain(sources)
                    .chain(volumes)
                    .any(|used| used == name)
            };
            if period.as_text() != "never"
                && secret.get("tls").is_none()
                && workloads.iter().any(uses)
            {
                self.warn(period.span, "rotation does not reach a server that keeps its password on a volume")
                    .help("the first values stay in `<name>-initial`; change the server's password yourself, or use `never`");
            }
        }
    }
}
