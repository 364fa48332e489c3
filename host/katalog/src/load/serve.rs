//! An entry's `serve`, as the gateway needs it.

use std::{collections::BTreeMap, sync::Arc};

use super::{Loader, compose::RawEntry, kinds::EntryKind, security::guard_of};
use crate::{
    model::{Entry, Gateway, Grant, Response, Serve, Surface, Tree, Verb},
    node::Node,
};

const MAX_SELECTOR_PAIRS: usize = 3;

impl RawEntry {
    pub fn is_served(&self) -> bool {
        self.node
            .flag("serve.enabled")
            .or(self.node.flag("idp.enabled"))
            == Some(true)
    }
}

fn verbs(list: &[Node]) -> Vec<Verb> {
    let is_listed = |verb: &Verb| {
        list.iter()
            .any(|word| ["*", verb.as_str()].contains(&word.as_text()))
    };
    Verb::ALL.into_iter().filter(is_listed).collect()
}

impl Loader<'_> {
    pub(super) fn serve(
        &mut self,
        raw: &RawEntry,
        entry_kind: Option<&EntryKind>,
        gateway: Option<&Gateway>,
    ) -> Option<Serve> {
        let gateway = gateway.filter(|_| raw.is_served())?;
        let entry_kind = entry_kind?;
        let node = raw.node.get("serve")?;
        match (node.get("namespace"), entry_kind.namespaced) {
            (None, true) => self
                .error(node.span, "`namespace` is missing")
                .help("say where the gateway puts this kind's CRs, as text or as a template"),
            (Some(written), false) => self
                .error(written.span, "this kind has no namespaces")
                .help("remove `namespace`"),
            _ => {}
        }

        let kind = &entry_kind.kind.kind;
        let mut primary = None;
        let mut aliases = Vec::new();
        for target in node.pairs_at("target") {
            let mut surface = self.surface(&target.key, Some(&target.value), raw, gateway);
            let is_hidden = target.value.flag("enabled") == Some(false);
            if target.value.flag("primary") == Some(true) {
                surface.takes_intents &= !is_hidden;
                primary = Some(surface);
            } else if !is_hidden {
                aliases.push(surface);
            }
        }
        let primary = primary.unwrap_or_else(|| {
            let name = node.text("target").filter(|name| !name.is_empty());
            self.surface(
                &name.map_or_else(|| kind.to_lowercase(), Into::into),
                None,
                raw,
                gateway,
            )
        });

        Some(Serve {
            title: node.text("title").unwrap_or(kind).into(),
            description: node.text("description").unwrap_or_default().into(),
            category: node.text("category").unwrap_or_default().into(),
            name: self.request_tree(node.get("name")),
            namespace: self.request_tree(node.get("namespace")),
            fields: self.serve_fields(node),
            ignored: node.texts("ignore"),
            primary,
            aliases,
            poll_url: self.request_tree(node.get("config.response.poll.url")),
            poll_field: self.request_tree(node.get("config.response.poll.field")),
        })
    }

    /// A template that reads a request, whose keys no schema gives.
    pub(super) fn request_tree(&mut self, node: Option<&Node>) -> Tree {
        self.scope.reads_request = true;
        let tree = node.map(|node| self.tree(node));
        self.scope.reads_request = false;
        tree.unwrap_or_default()
    }

    fn surface(
        &mut self,
        name: &str,
        own: Option<&Node>,
        raw: &RawEntry,
        gateway: &Gateway,
    ) -> Surface {
        let holders = || own.into_iter().chain(raw.node.get("serve"));
        let setting = |path: &str| holders().find_map(|holder| holder.get(path));
        let is_on = |path: &str| setting(path).and_then(Node::as_flag).unwrap_or(true);
        let place = holders().next().map_or(raw.span, |holder| holder.span);

        let tokens = holders()
            .map(|holder| holder.pairs_at("tokens"))
            .find(|tokens| !tokens.is_empty());
        if tokens.is_none() {
            self.warn(place, format!("no token may use the target `{name}`"))
                .help("grant one its rights under `tokens`");
        }
        let mut grants = BTreeMap::new();
        for pair in tokens.unwrap_or_default() {
            let of_api = gateway.tokens.iter().map(|token| token.name.as_str());
            let declared: Vec<_> = of_api
                .chain(gateway.intakes.iter().map(|intake| intake.name.as_str()))
                .collect();
            if !declared.contains(&pair.key.as_str()) && !self.has_errors() {
                self.error(
                    pair.key_span,
                    format!("the gateway has no token `{}`", pair.key),
                )
                .suggest(&pair.key, declared);
            }
            grants.insert(pair.key.clone(), self.grant(&pair.value, raw));
        }

        let selector = own.map_or(&[][..], |own| own.pairs_at("fieldSelector"));
        if let Some(extra) = selector.get(MAX_SELECTOR_PAIRS) {
            self.error(
                extra.key_span,
                format!("a `fieldSelector` has at most {MAX_SELECTOR_PAIRS} pairs"),
            );
        }
        if !is_on("modes.target") && !is_on("modes.cr") {
            self.error(place, "this target takes no request")
                .help("leave one of its `modes` on");
        }

        let response = setting("config.response");
        let part = |key: &str| response.and_then(|response| response.get(key));
        Surface {
            name: name.into(),
            takes_intents: is_on("modes.target"),
            takes_resources: is_on("modes.cr"),
            forces: is_on("apply.overrides.resourceConflict"),
            lets_go: is_on("apply.overrides.targetConflict"),
            grants,
            response: Response {
                payload: self.request_tree(part("payload")),
                exclude: self.request_tree(part("exclude")),
                shows_resource: part("default").and_then(Node::as_flag).unwrap_or(true),
            },
            selector: selector
                .iter()
                .map(|pair| (pair.key.clone(), pair.value.as_text().into()))
                .collect(),
        }
    }

    fn grant(&mut self, node: &Node, raw: &RawEntry) -> Grant {
        let global = [
            verbs(node.list("permissions")),
            verbs(node.list("permissions.global")),
        ]
        .concat();
        let mut class = |path: &str| {
            let own = verbs(node.list(path));
            if let Some(written) = node.get(path)
                && !global.is_empty()
                && own.iter().any(|verb| !global.contains(verb))
            {
                self.error(written.span, "this has a verb that `global` lacks")
                    .help("`global` is the most that a token may do");
            }
            if own.is_empty() { global.clone() } else { own }
        };
        let grant = Grant {
            namespaces: node.texts("namespaces"),
            schema: class("permissions.schema"),
            resources: class("permissions.resources"),
        };

        let guard = guard_of(raw, raw.node.get("operatorBox").unwrap_or(&raw.node));
        for namespace in node
            .list("namespaces")
            .iter()
            .filter(|name| guard.bars(name.as_text()))
        {
            self.error(namespace.span, "this entry is barred from that namespace");
        }
        grant
    }

    /// A request names a target and nothing else, so no two entries may share one.
    pub(super) fn check_served_names(&mut self, raw_entries: &[RawEntry], entries: &[Arc<Entry>]) {
        if self.has_errors() {
            return;
        }
        let mut owners = BTreeMap::new();
        for entry in entries {
            for surface in entry.serve.iter().flat_map(Serve::surfaces) {
                if let Some(owner) = owners.insert(&surface.name, &entry.name)
                    && let Some(raw) = raw_entries.iter().find(|raw| raw.name == entry.name)
                {
                    self.error(
                        raw.span,
                        format!("the entry `{owner}` also has a target `{}`", surface.name),
                    )
                    .help("set another `serve.target`");
                }
            }
        }
    }
}
