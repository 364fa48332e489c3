//! One `operatorBox`.

use std::time::Duration;

use super::{
    Loader, compose::Draft, duration, entry::Identities, imports::Merge, resources::Usable,
};
use crate::{
    model::{
        Block, Cross, Deletion, Gate, Logic, NamespaceGuard, Part, PluginUse, Requeue, Resource,
    },
    node::Node,
};

impl Loader<'_> {
    pub(super) fn logic(&mut self, draft: &Draft, node: &Node, identities: &Identities) -> Logic {
        self.scope.roots = self.scope.note_roots.clone();
        let mut merge = Merge::default();
        let mut own = Part::default();
        let constructor = node.get("reconciler.constructor");
        let plugin = self.choose_plugin(node, identities);
        let mut deletion = None;
        if constructor.is_none() {
            self.imports(node.list("imports"), &own, &mut merge);
            let usable = merge.usable();
            own.resources = self.resources(node.get("onCreate"), "onCreate", &usable);
            own.resources
                .extend(self.resources(node.get("onReconcile"), "onReconcile", &usable));
            deletion = node
                .get("onDelete")
                .and_then(|on_delete| self.deletion(on_delete, &usable));
            self.warn_of_rotation_over_data(
                &["onCreate", "onReconcile"]
                    .into_iter()
                    .filter_map(|key| node.get(key))
                    .collect::<Vec<_>>(),
            );
        }
        own.status = self.status_fields(node);
        self.admission(&draft.node, &mut own);
        merge.parts.push(own);

        let gates = [
            Some(node),
            node.get("preReconcile"),
            node.get("preReconcile.enqueueGate"),
            node.get("preReconcile.reconcileGate"),
        ];
        let gates = gates.into_iter().flatten().map(|gate| Gate {
            when: self.conditions(gate),
            fails_open: gate.text("failPolicy") != Some("closed"),
        });
        Logic {
            gates: gates.filter(|gate| !gate.when.is_empty()).collect(),
            entry: draft.name.clone(),
            fallback_namespace: draft.node.text("namespace").unwrap_or("default").into(),
            notes: self.scope.notes.clone(),
            profiles: self.scope.profiles.clone(),
            namespaces: NamespaceGuard {
                allowed: node.texts("allowedNamespaces"),
                restricted: node.texts("restrictedNamespaces"),
            },
            labels: self.tree_at(&draft.node, "labels"),
            mutate_first: draft.node.flag("mutation.mutateFirst").unwrap_or(false),
            cross: node
                .list("cross")
                .iter()
                .filter_map(|cross| self.cross(cross, identities))
                .collect(),
            parts: merge.parts,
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

    fn choose_plugin(&mut self, node: &Node, identities: &Identities) -> Option<PluginUse> {
        let Some(constructor) = node.get("reconciler.constructor") else {
            if let Some(default) = node
                .get("reconciler.default")
                .filter(|_| node.flag("reconciler.default") == Some(false) && !self.has_errors())
            {
                self.error(
                    default.span,
                    "with `default: false`, nothing reconciles this entry",
                )
                .help("add a `constructor`");
            }
            return self.plugin(node.get("reconciler.hooks")?, identities);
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
        self.plugin(constructor, identities)
    }

    fn cross(&mut self, node: &Node, identities: &Identities) -> Option<Cross> {
        let Some(name) = node.get("crd") else {
            self.error(node.span, "`crd` is missing")
                .help("name the entry whose CRs are read");
            return None;
        };
        let Some(identity) = identities.get(name.as_text()) else {
            self.error(name.span, format!("unknown entry `{}`", name.as_text()))
                .suggest(name.as_text(), identities.keys().map(String::as_str));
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
        Some(Cross {
            alias: node.text("as").unwrap_or(name.as_text()).into(),
            kind: identity.as_ref()?.kind.clone(),
            selector,
        })
    }

    fn deletion(&mut self, node: &Node, usable: &[Usable]) -> Option<Deletion> {
        let mut flat = self.resources(Some(node), "onDelete", usable);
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
            let mut resources = self.resources(Some(group), &label, usable);
            resources
                .iter_mut()
                .for_each(|resource| resource.when.push(self.conditions(node)));
            groups.push((group.text("name").map_or(label, Into::into), resources));
        }
        groups.retain(|(_, resources)| !resources.is_empty());
        (!groups.is_empty()).then(|| Deletion {
            groups,
            timeout: duration(node, "timeout").unwrap_or(Duration::from_secs(300)),
        })
    }
}
