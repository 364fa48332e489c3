//! One `operatorBox`.

use std::time::Duration;

use super::{
    Loader,
    compose::RawEntry,
    imports::Imports,
    kinds::EntryKinds,
    resources::{Phase, TypedResource},
    security::{guard_of, protection},
};
use crate::{
    model::{
        Block, CallStage, Cross, Deletion, Gate, Logic, Lookup, Part, PluginUse, Requeue, Resource,
    },
    node::Node,
};

impl Loader<'_> {
    pub(super) fn logic(&mut self, raw: &RawEntry, node: &Node, entry_kinds: &EntryKinds) -> Logic {
        self.scope.roots = self.scope.note_roots.clone();
        self.scope.condition_types.clear();
        self.scope.lookups = node
            .list("lookup")
            .iter()
            .filter_map(|lookup| Some(lookup.text("as")?.into()))
            .collect();
        let normalize = self.normalize(&raw.node);
        let mut merge = Imports::default();
        let mut own = Part::default();
        let constructor = node.get("reconciler.constructor");
        let plugin = self.choose_plugin(node, entry_kinds);
        let mut deletion = None;
        let mut patches = Vec::new();
        if constructor.is_none() {
            self.imports(node.list("imports"), &own, &mut merge);
            let usable = merge.typed_resources();
            let on_create = node.get("onCreate");
            let on_reconcile = node.get("onReconcile");
            own.resources = self.resources(on_create, Phase::Create, "onCreate", &usable);
            own.resources.extend(self.resources(
                on_reconcile,
                Phase::Reconcile,
                "onReconcile",
                &usable,
            ));
            self.link(&mut own, &merge);
            patches = on_reconcile
                .map(|phase| self.patches(phase))
                .unwrap_or_default();
            deletion = node
                .get("onDelete")
                .and_then(|on_delete| self.deletion(on_delete, &usable));
            let phases: Vec<_> = on_create.into_iter().chain(on_reconcile).collect();
            self.warn_of_rotation_over_data(&phases);
        }

        own.status = self.status_fields(node);
        own.conditions = self.status_conditions(node);
        self.add_field_rules(&raw.node, &mut own);
        self.admission(&raw.node, &mut own);
        let gates = self.gates(node, &mut own);
        self.calls(
            constructor.or(node.get("reconciler.hooks")),
            CallStage::Plugin,
            &mut own,
        );
        self.calls(node.get("onReconcile"), CallStage::Objects, &mut own);
        self.calls(node.get("onCreate"), CallStage::Objects, &mut own);
        merge.parts.push(own);

        let is_remote = |cross: &&Node| {
            cross.get("source").is_some()
                && cross
                    .text("crd")
                    .is_none_or(|name| !entry_kinds.contains_key(name))
        };
        let (remote, local): (Vec<_>, Vec<_>) = node.list("cross").iter().partition(is_remote);

        Logic {
            gates,
            normalize,
            enrich: self.enrich(&raw.node),
            outside: self.library.outside(),
            deletion_label: protection(raw).keeps_resources,
            remote_cross: remote
                .into_iter()
                .filter_map(|cross| self.remote_cross(cross))
                .collect(),
            entry: raw.name.clone(),
            fallback_namespace: raw.node.text("namespace").unwrap_or("default").into(),
            notes: self.scope.notes.clone(),
            profiles: self.scope.profiles.clone(),
            namespaces: guard_of(raw, node),
            labels: self.tree_at(&raw.node, "labels"),
            mutate_first: raw.node.flag("mutation.mutateFirst").unwrap_or(false),
            cross: local
                .into_iter()
                .filter_map(|cross| self.cross(cross, entry_kinds))
                .collect(),
            lookups: self.lookups(node, entry_kinds),
            parts: merge.parts,
            patches,
            plugin,
            requeue: node.get("reconciler.requeue").map(|requeue| Requeue {
                after: self.tree_at(requeue, "after"),
                when: self.conditions(requeue),
            }),
            deletion,
            unique_paths: std::mem::take(&mut self.scope.unique_paths),
            roots: std::mem::take(&mut self.scope.roots),
        }
    }

    fn gates(&mut self, operator_box: &Node, own: &mut Part) -> Vec<Gate> {
        let holders = [
            Some(operator_box),
            operator_box.get("preReconcile"),
            operator_box.get("preReconcile.enqueueGate"),
            operator_box.get("preReconcile.reconcileGate"),
        ];

        let mut gates = Vec::new();
        for holder in holders.into_iter().flatten() {
            let fails_open = holder.text("failPolicy") != Some("closed");
            let stage = if fails_open {
                CallStage::OpenGate
            } else {
                CallStage::ClosedGate
            };
            self.calls(Some(holder), stage, own);

            let when = self.conditions(holder);
            if !when.is_empty() {
                gates.push(Gate { when, fails_open });
            }
        }
        gates
    }

    fn choose_plugin(&mut self, node: &Node, entry_kinds: &EntryKinds) -> Option<PluginUse> {
        let Some(constructor) = node.get("reconciler.constructor") else {
            if node.flag("reconciler.default") == Some(false)
                && self.is_whole(node)
                && node
                    .get("reconciler")
                    .is_some_and(|reconciler| self.is_whole(reconciler))
                && let Some(default) = node.get("reconciler.default")
            {
                self.error(
                    default.span,
                    "with `default: false`, nothing reconciles this entry",
                )
                .help("add a `constructor`");
            }
            return self.plugin(node.get("reconciler.hooks")?, entry_kinds);
        };

        for key in [
            "imports",
            "onCreate",
            "onReconcile",
            "onDelete",
            "reconciler.hooks",
        ] {
            if let Some(unused) = node.get(key) {
                self.warn(
                    unused.span,
                    format!("`{key}` has no effect beside a `constructor`"),
                )
                .help("to add a plugin to templates, use `hooks`");
            }
        }

        self.plugin(constructor, entry_kinds)
    }

    fn cross(&mut self, node: &Node, entry_kinds: &EntryKinds) -> Option<Cross> {
        let Some(name) = node.get("crd") else {
            self.error(node.span, "`crd` is missing")
                .help("name the entry whose CRs are read");
            return None;
        };

        let Some(entry_kind) = entry_kinds.get(name.as_text()) else {
            self.error(name.span, format!("unknown entry `{}`", name.as_text()))
                .suggest(name.as_text(), entry_kinds.keys().map(String::as_str));
            return None;
        };

        let mut selector = node
            .get("selector")
            .cloned()
            .unwrap_or_else(|| Node::map(node.span, []));
        if let Some(labels) = node.get("labelSelector").or(node.get("labels")) {
            selector.insert("matchLabels", labels.clone());
        }

        let selector = self.tree(&selector);
        let is_closed = entry_kind.as_ref()?.is_closed;
        if is_closed {
            self.warn(
                name.span,
                "that entry has `crossAccess: false`, so its CRs are never found",
            );
        }
        Some(Cross {
            is_closed,
            alias: node.text("as").unwrap_or(name.as_text()).into(),
            kind: entry_kind.as_ref()?.kind.clone(),
            selector,
        })
    }

    fn lookups(&mut self, operator_box: &Node, entry_kinds: &EntryKinds) -> Vec<Lookup> {
        let mut lookups: Vec<Lookup> = Vec::new();
        for node in operator_box.list("lookup") {
            let name = self.tree_at(node, "name");
            let namespace = self.tree_at(node, "namespace");
            let Some((alias, _)) = node.get("as").zip(node.get("kind")) else {
                continue;
            };
            if lookups
                .iter()
                .any(|earlier| earlier.alias == alias.as_text())
            {
                self.error(
                    alias.span,
                    format!("another `lookup` is also called `{}`", alias.as_text()),
                )
                .help("give each its own `as`");
            }
            if let Some(kind) = self.kind(node, entry_kinds) {
                lookups.push(Lookup {
                    alias: alias.as_text().into(),
                    kind,
                    name,
                    namespace,
                });
            }
        }
        lookups
    }

    fn deletion(&mut self, node: &Node, usable: &[TypedResource]) -> Option<Deletion> {
        let mut flat = self.resources(Some(node), Phase::Delete, "onDelete", usable);
        let is_job = |resource: &Resource| resource.block == Block::Job;
        if node.flag("ordered") != Some(true)
            && node.get("groups").is_none()
            && !flat.iter().all(is_job)
        {
            self.warn(
                node.span,
                "without `ordered: true`, only `jobs` have an effect in `onDelete`",
            )
            .help("children go with their CR in any case");
            flat.retain(is_job);
        }

        let mut groups = vec![("onDelete".to_owned(), flat)];
        for (at, group) in node.list("groups").iter().enumerate() {
            let label = format!("onDelete.groups[{at}]");
            let mut resources = self.resources(Some(group), Phase::Delete, &label, usable);
            for resource in &mut resources {
                resource.when.push(self.conditions(node));
            }
            groups.push((group.text("name").map_or(label, Into::into), resources));
        }

        groups.retain(|(_, resources)| !resources.is_empty());
        (!groups.is_empty()).then(|| Deletion {
            groups,
            timeout: node.duration("timeout").unwrap_or(Duration::from_secs(300)),
        })
    }
}
