//! One CRD entry.

use std::{sync::Arc, time::Duration};

use konsort_domain::Labels;
use serde_json::Value;
use sha2::Digest;

use super::{
    Loader, compose::RawEntry, kinds::EntryKinds, order::dependencies, security::protection,
    status::status_options,
};
use crate::{
    model::{Entry, Gateway, Rollout, Setup, Wait, Watch, WatchKey},
    node::Node,
};

impl Loader<'_> {
    pub(super) fn entry(
        &mut self,
        raw: &RawEntry,
        entry_kinds: &EntryKinds,
        gateway: Option<&Gateway>,
    ) -> Option<Entry> {
        let node = &raw.node;
        let entry_kind = entry_kinds.get(&raw.name)?.as_ref();
        let schema = entry_kind.map(|entry_kind| entry_kind.schema.clone());
        self.start_scope(raw, schema.unwrap_or_default());
        let no_box = Node::map(node.span, []);
        let operator_box = node.get("operatorBox").unwrap_or(&no_box);

        let logic = Arc::new(self.logic(raw, operator_box, entry_kinds));
        let targets = self.targets(raw, operator_box, &logic, entry_kinds);
        let pool = self.pool(operator_box);
        let autoscale = operator_box
            .get("autoscale")
            .map(|autoscale| self.autoscale(autoscale, &pool, entry_kinds));
        let watches = operator_box
            .list("watch")
            .iter()
            .filter_map(|watch| self.watch(watch, entry_kinds))
            .collect();
        let setup = self.setup(node, entry_kinds);
        let label_selector = self.selector(node, "labelSelector");
        let field_selector = self.selector(node, "fieldSelector");
        let rollout = match operator_box.get("reconciler.rollout") {
            Some(rollout) => self.rollout(rollout),
            None => Rollout::default(),
        };

        let serve = self.serve(raw, entry_kind, gateway);
        let conversion = self.conversion(raw, entry_kind);
        let protection = protection(raw);
        self.note_security(raw);

        let shared_finalizers = raw.shared("spec.finalizers");
        let finalizers = operator_box
            .get("finalizers")
            .or(shared_finalizers)
            .map_or(&[][..], Node::items);
        // An entry with no kind has been loaded this far only to report its other mistakes.
        let entry_kind = entry_kind?;
        self.scope.digest.update(format!(
            "{}{}{}",
            plan_settings(node),
            entry_kind.kind,
            shared_finalizers.map(Node::to_json).unwrap_or_default()
        ));
        let entry = Entry {
            name: raw.name.clone(),
            digest: format!("sha256:{}", hex::encode(self.scope.digest.finalize_reset())),
            kind: entry_kind.kind.clone(),
            plural: entry_kind.plural.clone(),
            namespaced: entry_kind.namespaced,
            namespace: node.text("namespace").map(Into::into),
            label_selector,
            field_selector,
            crd: entry_kind.crd.clone(),
            schema: entry_kind.schema.clone(),
            has_own_schema: self.scope.has_own_schema,
            setup,
            depends_on: dependencies(raw)
                .into_iter()
                .map(|dependency| (dependency.entry, dependency.need))
                .collect(),
            pool,
            autoscale,
            rollout,
            finalizers: finalizers
                .iter()
                .map(|name| name.as_text().into())
                .collect(),
            remove_finalizers: operator_box.flag("removeFinalizers").unwrap_or(false),
            status: status_options(operator_box, &entry_kind.kind),
            watches,
            logic,
            targets,
            serve,
            conversion,
            protection,
        };
        self.check_status_options(operator_box, &entry);
        Some(entry)
    }

    fn setup(&mut self, entry: &Node, entry_kinds: &EntryKinds) -> Setup {
        let mut wait = Vec::new();
        for item in entry.list("setup.wait") {
            wait.extend(self.wait(item, entry_kinds));
        }

        let paths = |key| {
            entry
                .list(key)
                .iter()
                .map(|file| self.path_of(file))
                .collect()
        };

        Setup {
            apply: paths("setup.apply"),
            wait,
            samples: paths("crFiles"),
        }
    }

    fn selector(&mut self, node: &Node, key: &str) -> Labels {
        let written = node
            .get(key)
            .into_iter()
            .chain(node.pairs_at(key).iter().map(|pair| &pair.value));
        for value in written.filter(|value| value.as_text().contains("{{")) {
            self.error(value.span, format!("`{key}` cannot be a template"))
                .help("it narrows the watch, before any CR is seen");
        }

        node.pairs_at(key)
            .iter()
            .map(|pair| (pair.key.clone(), pair.value.as_text().into()))
            .collect()
    }

    fn watch(&mut self, node: &Node, entry_kinds: &EntryKinds) -> Option<Watch> {
        let text = |path| node.text(path).map(String::from);
        let on = match node.get("on") {
            Some(_) => node.texts("on"),
            None => ["create", "update", "delete"].map(String::from).into(),
        };

        let key = WatchKey {
            label: text("keyFrom.label"),
            name: text("keyFrom.name"),
            namespace: text("keyFrom.namespace"),
        };

        Some(Watch {
            kind: self.kind(node, entry_kinds)?,
            namespace: text("namespace"),
            name: text("name"),
            on,
            key,
        })
    }

    fn wait(&mut self, node: &Node, entry_kinds: &EntryKinds) -> Option<Wait> {
        Some(Wait {
            kind: self.kind(node, entry_kinds)?,
            namespace: node.text("namespace").map(Into::into),
            name: node.text("name")?.into(),
            timeout: node.duration("timeout").unwrap_or(Duration::from_secs(30)),
        })
    }
}

/// An entry without the keys that only schedule it, so that editing those reconciles nothing.
fn plan_settings(entry: &Node) -> Value {
    let mut entry = entry.clone();
    for key in [
        "workers", "resync", "timeout", "queue", "profile", "rollout",
    ] {
        entry.remove(&format!("operatorBox.reconciler.{key}"));
    }

    if entry.pairs_at("operatorBox.reconciler").is_empty() {
        entry.remove("operatorBox.reconciler");
    }

    for key in [
        "description",
        "dependsOn",
        "crFiles",
        "setup",
        "operatorBox.autoscale",
        "serve.tokens",
        "serve.config",
    ] {
        entry.remove(key);
    }
    entry.to_json()
}
