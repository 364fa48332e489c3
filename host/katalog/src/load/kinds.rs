//! Which kind an entry reconciles, and which kind a reference names.

use std::{collections::BTreeMap, sync::Arc};

use konsort_domain::{BuiltinKind, Kind, Manifest, Schema};
use serde_json::Value;

use super::{Loader, compose::RawEntry};
use crate::{model::crd, node::Node};

/// What an entry watches.
pub(super) struct EntryKind {
    pub kind: Kind,
    pub plural: String,
    pub namespaced: bool,
    pub crd: Option<Value>,
    pub schema: Arc<Schema>,
    /// Whether it has `crossAccess: false`.
    pub is_closed: bool,
}

impl EntryKind {
    /// Gives it a CRD whose one version has these keys.
    fn define(&mut self, version: &Value) {
        let mut crd = crd::schemaless(&self.kind, &self.plural, self.namespaced);
        crd["spec"]["versions"][0]
            .map_at(&[])
            .extend(version.as_object().cloned().unwrap_or_default());
        self.schema = Arc::new(Schema::of_version(version));
        self.crd = Some(crd);
    }
}

/// Every entry's kind by name. `None` is an entry whose fault has been reported.
pub(super) type EntryKinds = BTreeMap<String, Option<EntryKind>>;

impl Loader<'_> {
    pub(super) fn entry_kinds(&mut self, raw_entries: &[RawEntry]) -> EntryKinds {
        let mut all = EntryKinds::new();
        for raw in raw_entries.iter().filter(|raw| raw.is_enabled()) {
            let is_url_safe = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
            if raw.name.is_empty() || !raw.name.chars().all(is_url_safe) {
                self.error(raw.span, "an entry's name is part of URLs")
                    .help("use only letters, digits, `-`, `_` and `.`");
            }

            let entry_kind = self.entry_kind(raw);
            if let Some(entry_kind) = &entry_kind
                && let Some(twin) = entry_of_kind(&all, &entry_kind.kind)
            {
                self.error(
                    raw.span,
                    format!("the entry `{twin}` already reconciles this kind"),
                )
                .help("join the two, or tell their CRs apart with `serve.target`");
            }
            all.insert(raw.name.clone(), entry_kind);
        }
        all
    }

    fn entry_kind(&mut self, raw: &RawEntry) -> Option<EntryKind> {
        let node = &raw.node;
        let described = node
            .get("schema")
            .map(|schema| (schema.span, self.simple_schema(schema)));
        if let Some((span, _)) = &described
            && node.get("crdFile").is_some()
        {
            self.error(*span, "this entry has both a `schema` and a `crdFile`")
                .help("remove one of the two");
        }
        let crd = match node.get("crdFile") {
            Some(file) => Some(self.definition(file, raw)?),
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

        if crd.is_some()
            && version.is_none()
            && let Some(written) = node.get("apiTypes.version")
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
            if self.is_whole(node)
                && node
                    .get("apiTypes")
                    .is_none_or(|types| self.is_whole(types))
            {
                self.error(
                    raw.span,
                    format!(
                        "the entry `{}` does not say which kind it reconciles",
                        raw.name
                    ),
                )
                .help("add `crdFile`, or `apiTypes` with `group`, `version` and `kind`");
            }
            return None;
        };

        if kind.builtin().is_some() && node.pairs_at("labelSelector").is_empty() {
            self.error(
                raw.span,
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
        let mut entry_kind = EntryKind {
            plural: node
                .text("apiTypes.plural")
                .or(spec["names"]["plural"].as_str())
                .map_or_else(|| kind.plural(), Into::into),
            namespaced: scope.or(node.flag("namespaced")).unwrap_or(true),
            schema: Arc::new(version.map(Schema::of_version).unwrap_or_default()),
            is_closed: node
                .flag("crossAccess")
                .or(raw.shared("crossAccess").and_then(Node::as_flag))
                == Some(false),
            kind,
            crd,
        };
        if let Some((span, version)) = described {
            if !entry_kind.kind.group().contains('.') || entry_kind.kind.builtin().is_some() {
                self.error(
                    span,
                    "a `schema` defines a new kind, whose group must be a domain of your own",
                )
                .help("write `apiTypes.group` as in `example.com`");
            }
            entry_kind.define(&version);
        }
        Some(entry_kind)
    }

    /// The CRD in `file` that the entry means.
    fn definition(&mut self, file: &Node, raw: &RawEntry) -> Option<Value> {
        if file.as_text().contains("://") {
            self.error(file.span, "a URL as `crdFile` is not supported by Konsort")
                .help("download the file, or give `apiTypes`");
            return None;
        }

        let path = self.path_of(file);
        self.documents(&path, Some(file.span))?;
        let mut all = self.manifests(&path, Some(file.span));
        all.retain(|object| object["kind"] == "CustomResourceDefinition");
        let written = raw.node.text("apiTypes.kind");
        if all.len() > 1 || written.is_some() {
            let wanted = written.unwrap_or(&raw.name);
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

    /// The kind that a node names by `kind` or `plural`, with `apiVersion`, or `group` and `version`.
    pub(super) fn kind(&mut self, node: &Node, entry_kinds: &EntryKinds) -> Option<Kind> {
        let name = node
            .text("kind")
            .or(node.text("plural"))
            .unwrap_or_default();
        if let (Some(api_version), Some(kind)) = (node.text("apiVersion"), node.text("kind")) {
            return Some(Kind::new(api_version, kind));
        }

        // With a version, the name is taken for a kind as it stands, which a plural is not.
        let version = node.text("kind").and(node.text("version"));
        let of_entry = entry_kinds
            .values()
            .flatten()
            .find(|own| own.kind.kind == name || own.plural == name);
        let kind = resolve_kind(name, node.text("group"), version)
            .or(of_entry.map(|own| own.kind.clone()));
        if kind.is_none() {
            let near =
                konsort_template::nearest(name, BuiltinKind::ALL.iter().map(|known| known.kind));
            let help = match near {
                Some(near) => format!("did you mean `{near}`? If not, add `apiVersion`"),
                None => "give both `apiVersion` and `kind`".into(),
            };
            self.error(node.span, format!("unknown kind `{name}`"))
                .help(help);
        }
        kind
    }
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

fn entry_of_kind<'a>(entry_kinds: &'a EntryKinds, kind: &Kind) -> Option<&'a str> {
    for (name, entry_kind) in entry_kinds {
        if let Some(entry_kind) = entry_kind
            && kind.same_kind(&entry_kind.kind)
        {
            return Some(name);
        }
    }
    None
}
