//! One CRD entry.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use konsort_domain::{BuiltinKind, Kind, Labels, Manifest, Schema};
use serde_json::Value;
use sha2::Digest;

use super::{Loader, compose::Draft, duration, order::dependencies};
use crate::{
    model::{Entry, Setup, StatusOptions, Target, Wait, Watch, WatchKey},
    node::{Node, Pair},
};

/// What an entry watches.
pub(super) struct Identity {
    pub kind: Kind,
    plural: String,
    namespaced: bool,
    crd: Option<Value>,
    schema: Arc<Schema>,
}

/// Every entry's identity by name. `None` is an entry whose fault has been reported.
pub(super) type Identities = BTreeMap<String, Option<Identity>>;

impl Loader<'_> {
    pub(super) fn identities(&mut self, drafts: &[Draft]) -> Identities {
        let mut all = Identities::new();
        for draft in drafts.iter().filter(|draft| draft.is_enabled()) {
            if draft.name.is_empty()
                || !draft
                    .name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
            {
                self.error(draft.span, "an entry's name is part of URLs")
                    .help("use only letters, digits, `-`, `_` and `.`");
            }
            let identity = self.identity(draft);
            let is_twin = |other: &Identity| {
                identity
                    .as_ref()
                    .is_some_and(|identity| identity.kind.same_kind(&other.kind))
            };
            if let Some((twin, _)) = all
                .iter()
                .find(|(_, other)| other.as_ref().is_some_and(is_twin))
            {
                self.error(
                    draft.span,
                    format!("the entry `{twin}` already reconciles this kind"),
                )
                .help("join the two, or tell their CRs apart with `serve.target`");
            }
            all.insert(draft.name.clone(), identity);
        }
        all
    }

    fn identity(&mut self, draft: &Draft) -> Option<Identity> {
        let node = &draft.node;
        let crd = match node.get("crdFile") {
            Some(file) => Some(self.definition(file, draft)?),
            None => None,
        };
        let spec = crd.as_ref().map_or(&Value::Null, |crd| &crd["spec"]);
        let versions = spec["versions"].items();
        let version = match node.text("apiTypes.version") {
            Some(name) => versions.iter().find(|version| version["name"] == name),
            None => versions
                .iter()
                .find(|version| version["storage"] == true)
                .or(versions.first()),
        };
        if let Some(written) = node
            .get("apiTypes.version")
            .filter(|_| crd.is_some() && version.is_none())
        {
            self.error(written.span, "`crdFile` has no such version")
                .suggest(written.as_text(), versions.iter().map(|v| v["name"].text()));
        }

        let name = node
            .text("apiTypes.kind")
            .or(spec["names"]["kind"].as_str());
        let group = node.text("apiTypes.group").or(spec["group"].as_str());
        let version_name = node
            .text("apiTypes.version")
            .or(version.and_then(|version| version["name"].as_str()));
        let Some(kind) = name.and_then(|name| resolve_kind(name, group, version_name)) else {
            if !self.has_errors() {
                self.error(
                    draft.span,
                    format!(
                        "the entry `{}` does not say which kind it reconciles",
                        draft.name
                    ),
                )
                .help("add `crdFile`, or `apiTypes` with `group`, `version` and `kind`");
            }
            return None;
        };
        if kind.builtin().is_some() && node.pairs_at("labelSelector").is_empty() {
            self.error(
                draft.span,
                format!(
                    "this entry would reconcile every {} in the cluster",
                    kind.kind
                ),
            )
            .help("a built-in kind needs a `labelSelector`");
        }
        let scope = spec["scope"]
            .as_str()
            .map(|scope| scope == "Namespaced")
            .or(kind.builtin().map(|known| known.namespaced));
        Some(Identity {
            plural: node
                .text("apiTypes.plural")
                .or(spec["names"]["plural"].as_str())
                .map_or_else(|| kind.plural(), Into::into),
            namespaced: scope.or(node.flag("namespaced")).unwrap_or(true),
            schema: Arc::new(version.map(Schema::of_version).unwrap_or_default()),
            kind,
            crd,
        })
    }

    /// The CRD in `file` that the entry means.
    fn definition(&mut self, file: &Node, draft: &Draft) -> Option<Value> {
        if file.as_text().contains("://") {
            self.error(file.span, "a URL as `crdFile` is not supported by Konsort")
                .help("download the file, or give `apiTypes`");
            return None;
        }
        let path = self.path_of(file);
        self.documents(&path, Some(file.span))?;
        let mut all = self.manifests(&path, Some(file.span));
        all.retain(|object| object["kind"] == "CustomResourceDefinition");
        let written = draft.node.text("apiTypes.kind");
        if all.len() > 1 || written.is_some() {
            let wanted = written.unwrap_or(&draft.name);
            all.retain(|crd| {
                ["kind", "plural"].iter().any(|key| {
                    crd["spec"]["names"][key]
                        .text()
                        .eq_ignore_ascii_case(wanted)
                })
            });
        }
        if all.is_empty() {
            self.error(
                file.span,
                format!(
                    "{} has no CustomResourceDefinition for this entry",
                    path.display()
                ),
            )
            .help("among several, `apiTypes.kind` chooses one");
        }
        all.into_iter().next()
    }

    pub(super) fn entry(&mut self, draft: &Draft, identities: &Identities) -> Option<Entry> {
        let (node, identity) = (&draft.node, identities.get(&draft.name)?.as_ref());
        self.enter(
            draft,
            identity
                .map(|identity| identity.schema.clone())
                .unwrap_or_default(),
        );
        let no_box = Node::map(node.span, []);
        let operator_box = node.get("operatorBox").unwrap_or(&no_box);

        let logic = Arc::new(self.logic(draft, operator_box, identities));
        let is_served = |target: &&Pair| {
            target.value.flag("enabled") != Some(false) && node.flag("serve.enabled") != Some(false)
        };
        let targets = node
            .pairs_at("serve.target")
            .iter()
            .filter(is_served)
            .map(|target| {
                let own = target
                    .value
                    .get("operatorBox")
                    .map(|own| self.target_box(operator_box, own.clone()));
                let keeps = |node: &Node, prefix: &str| {
                    node.flag(&format!("{prefix}apply.overrides.keepPreviousSurface"))
                };
                let made = Target {
                    logic: own.as_ref().map_or_else(
                        || logic.clone(),
                        |(merged, _)| Arc::new(self.logic(draft, merged, identities)),
                    ),
                    workers: own.and_then(|(_, workers)| workers),
                    keep_previous: keeps(&target.value, "")
                        .or(keeps(node, "serve."))
                        .unwrap_or(false),
                };
                (target.key.clone(), made)
            });
        let targets = targets.collect();
        let pool = self.pool(operator_box);
        let autoscale = operator_box
            .get("autoscale")
            .map(|autoscale| self.autoscale(autoscale, &pool, identities));
        let watches = operator_box
            .list("watch")
            .iter()
            .filter_map(|watch| self.watch(watch, identities))
            .collect();
        let wait = node
            .list("setup.wait")
            .iter()
            .filter_map(|wait| self.wait(wait, identities))
            .collect();
        let paths = |path| {
            node.list(path)
                .iter()
                .map(|file| self.path_of(file))
                .collect()
        };
        let setup = Setup {
            apply: paths("setup.apply"),
            wait,
            samples: paths("crFiles"),
        };
        let (label_selector, field_selector) = (
            self.selector(node, "labelSelector"),
            self.selector(node, "fieldSelector"),
        );
        let shared_finalizers = draft
            .documents
            .iter()
            .rev()
            .find_map(|document| document.get("spec.finalizers"));
        let finalizers = operator_box
            .get("finalizers")
            .or(shared_finalizers)
            .map_or(&[][..], Node::items);
        let conditions = operator_box.flag("status.conditions") != Some(false);

        let rollout = operator_box
            .get("reconciler.rollout")
            .map(|rollout| self.rollout(rollout))
            .unwrap_or_default();

        let identity = identity?;
        self.scope.digest.update(format!(
            "{}{}{}",
            plan_settings(node),
            identity.kind,
            shared_finalizers.map(Node::to_json).unwrap_or_default()
        ));
        Some(Entry {
            name: draft.name.clone(),
            digest: format!("sha256:{}", hex::encode(self.scope.digest.finalize_reset())),
            kind: identity.kind.clone(),
            plural: identity.plural.clone(),
            namespaced: identity.namespaced,
            namespace: node.text("namespace").map(Into::into),
            label_selector,
            field_selector,
            crd: identity.crd.clone(),
            schema: identity.schema.clone(),
            setup,
            depends_on: dependencies(draft)
                .into_iter()
                .map(|(name, need, _)| (name, need))
                .collect(),
            pool,
            autoscale,
            rollout,
            finalizers: finalizers
                .iter()
                .map(|name| name.as_text().into())
                .collect(),
            remove_finalizers: operator_box.flag("removeFinalizers").unwrap_or(false),
            status: StatusOptions {
                enabled: operator_box
                    .flag("ignoreStatusPatch")
                    .map_or(identity.kind.builtin().is_none(), |ignored| !ignored),
                conditions,
                observed_generation: conditions
                    && operator_box.flag("ignoreObservedGeneration") != Some(true),
            },
            watches,
            logic,
            targets,
        })
    }

    /// A target's box with the blocks that it inherits, and its share of the workers.
    fn target_box(&mut self, inherited: &Node, mut own: Node) -> (Node, Option<usize>) {
        self.unify_box(&mut own);
        for key in [
            "autoscale",
            "watch",
            "finalizers",
            "reconciler.resync",
            "reconciler.queue",
            "reconciler.timeout",
            "reconciler.profile",
            "reconciler.rollout",
        ] {
            if let Some(node) = own.get(key) {
                self.warn(node.span, format!("`{key}` has no effect in a target"))
                    .help("all targets share the entry's");
            }
        }
        let workers = own.count("reconciler.workers");
        let mut merged = inherited.clone();
        // `reconciler` merges key by key, so that a target can change only a plugin's `args`.
        for pair in own.pairs().iter().filter(|pair| pair.key != "reconciler") {
            merged.remove(&pair.key);
        }
        merged.overlay(own, false);
        (merged, workers)
    }

    pub(super) fn check_target_names(&mut self, drafts: &[Draft]) {
        let mut owners = BTreeMap::new();
        for draft in drafts.iter().filter(|draft| draft.is_enabled()) {
            let targets = draft.node.pairs_at("serve.target");
            let primaries = targets
                .iter()
                .filter(|target| target.value.flag("primary") == Some(true))
                .count();
            if let Some(first) = targets.first().filter(|_| primaries != 1) {
                self.error(first.key_span, format!("{primaries} targets are primary"))
                    .help("set `primary: true` on exactly one");
            }
            for target in targets {
                if target.key.is_empty()
                    || konsort_contract::container_name(&target.key) != target.key
                {
                    self.error(target.key_span, "a target's name must be a DNS label")
                        .help("use a-z, 0-9 and `-`");
                } else if let Some(owner) = owners.insert(&target.key, &draft.name) {
                    self.error(
                        target.key_span,
                        format!("the entry `{owner}` also has a target `{}`", target.key),
                    )
                    .help("rename one of them");
                }
            }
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

    /// The kind that a node names by `kind` or `plural`, with `apiVersion`, or `group` and `version`.
    pub(super) fn kind(&mut self, node: &Node, identities: &Identities) -> Option<Kind> {
        let name = node
            .text("kind")
            .or(node.text("plural"))
            .unwrap_or_default();
        let mut own = identities.values().flatten();
        let kind = match (node.text("apiVersion"), node.text("kind")) {
            (Some(api_version), Some(kind)) => Some(Kind::new(api_version, kind)),
            (_, kind) => resolve_kind(
                name,
                node.text("group"),
                node.text("version").filter(|_| kind.is_some()),
            )
            .or_else(|| {
                own.find(|own| own.kind.kind == name || own.plural == name)
                    .map(|own| own.kind.clone())
            }),
        };
        if kind.is_none() {
            let near =
                konsort_template::nearest(name, BuiltinKind::ALL.iter().map(|known| known.kind));
            self.error(node.span, format!("unknown kind `{name}`"))
                .help(near.map_or_else(
                    || "give both `apiVersion` and `kind`".into(),
                    |near| format!("did you mean `{near}`? If not, add `apiVersion`"),
                ));
        }
        kind
    }

    fn watch(&mut self, node: &Node, identities: &Identities) -> Option<Watch> {
        let text = |path| node.text(path).map(String::from);
        let on = node.get("on").map_or_else(
            || ["create", "update", "delete"].map(String::from).into(),
            |_| node.texts("on"),
        );
        let key = WatchKey {
            label: text("keyFrom.label"),
            name: text("keyFrom.name"),
            namespace: text("keyFrom.namespace"),
        };
        Some(Watch {
            kind: self.kind(node, identities)?,
            namespace: text("namespace"),
            name: text("name"),
            on,
            key,
        })
    }

    fn wait(&mut self, node: &Node, identities: &Identities) -> Option<Wait> {
        Some(Wait {
            kind: self.kind(node, identities)?,
            namespace: node.text("namespace").map(Into::into),
            name: node.text("name")?.into(),
            timeout: duration(node, "timeout").unwrap_or(Duration::from_secs(30)),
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
    ] {
        entry.remove(key);
    }
    entry.to_json()
}

fn resolve_kind(name: &str, group: Option<&str>, version: Option<&str>) -> Option<Kind> {
    let group = group.map(|group| if group == "core" { "" } else { group });
    let builtin = BuiltinKind::named(name)
        .map(BuiltinKind::to_kind)
        .filter(|kind| group.is_none_or(|group| group == kind.group()));
    match (group, version) {
        (Some(""), Some(version)) => Some(Kind::new(version, name)),
        (Some(group), Some(version)) => Some(Kind::new(format!("{group}/{version}"), name)),
        _ => builtin,
    }
}
