//! `E2E` files and suites of them.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use super::{Loader, scope::Scope};
use crate::{
    model::{E2e, E2eCheck, E2eItem, Moment},
    node::{Node, Span},
    shape::e2e::E2E,
};

const ITEM_TIMEOUT: Duration = Duration::from_secs(60);
const SETUP_TIMEOUT: Duration = Duration::from_secs(30);
/// The keys under `kubectl` that change something, in the order in which they run.
const ACTIONS: [&str; 5] = ["apply", "patch", "restart", "scale", "delete"];

impl Loader<'_> {
    pub(super) fn e2e_tests(&mut self, path: &Path, asked_at: Option<Span>) -> Vec<E2e> {
        let Some(document) = self.document(path, asked_at, &[("E2E", E2E)]) else {
            return Vec::new();
        };

        let mut all = Vec::from_iter(self.e2e_test(&document));
        self.while_importing(path, asked_at, |loader| {
            for import in document.list("imports") {
                let (file, wait) = loader.file_and_wait(import);
                let mut imported = loader.e2e_tests(&file, Some(import.span));
                if let Some(first) = imported.first_mut() {
                    first.wait = wait;
                }
                all.append(&mut imported);
            }
        });
        if all.is_empty() && !self.has_errors() {
            self.error(document.span, "there is nothing to test")
                .help("add `spec`, or list other files under `imports`");
        }
        all
    }

    fn file_and_wait(&self, node: &Node) -> (PathBuf, Duration) {
        let file = self.path_of(node.get("path").unwrap_or(node));
        (file, node.duration("wait").unwrap_or_default())
    }

    fn e2e_test(&mut self, document: &Node) -> Option<E2e> {
        let spec = document.get("spec")?;
        let has_operator = spec.get("custom").is_none();
        for key in ["katalog", "expect"] {
            if spec.get(key).is_none() && (has_operator || key == "expect") && self.is_whole(spec) {
                self.error(spec.span, format!("`{key}` is missing"));
            }
        }
        self.scope = Scope::default();
        self.define_notes(std::slice::from_ref(spec));

        let items = spec
            .list("expect")
            .iter()
            .flat_map(|item| match item.get("expect") {
                Some(included) => included.items(),
                None => std::slice::from_ref(item),
            });
        let expect = items
            .enumerate()
            .map(|(at, item)| self.e2e_item(item, at))
            .collect();
        let paths = |one, many| {
            let files = spec.get(one).into_iter().chain(spec.list(many));
            files.map(|file| self.path_of(file)).collect()
        };
        let awaited = |object: &Node| E2eItem {
            name: format!("setup: {} exists", object.text("name").unwrap_or_default()),
            timeout: object.duration("timeout").unwrap_or(SETUP_TIMEOUT),
            checks: vec![self.e2e_check("resources", object)],
            ..E2eItem::default()
        };
        let setup = spec.list("setup").iter().chain(spec.list("setup.apply"));

        Some(E2e {
            name: document.text("metadata.name")?.into(),
            wait: Duration::ZERO,
            katalog: spec
                .get("katalog")
                .filter(|_| has_operator)
                .map(|file| self.path_of(file)),
            definitions: paths("crd", "crdFiles"),
            setup: setup.map(|file| self.file_and_wait(file)).collect(),
            awaited: spec.list("setup.wait").iter().map(awaited).collect(),
            resources: paths("cr", "crFiles"),
            notes: self.scope.notes.clone(),
            expect,
            on_failure: spec
                .get("onFailure")
                .map(|holder| self.e2e_checks(holder))
                .unwrap_or_default(),
        })
    }

    fn e2e_item(&mut self, node: &Node, at: usize) -> E2eItem {
        let checks = self.e2e_checks(node);
        if checks.is_empty() && self.is_whole(node) {
            self.error(node.span, "this item checks nothing")
                .help("give it `resources`, `commands` or `kubectl`");
        }
        E2eItem {
            name: node
                .text("name")
                .map_or_else(|| format!("item {}", at + 1), Into::into),
            after: match node.text("after") {
                Some("cr-applied") => Moment::Applied,
                Some("cr-deleted") => Moment::Deleted,
                _ => Moment::SetupComplete,
            },
            when: self.conditions(node),
            wait: node.duration("wait").unwrap_or_default(),
            timeout: node.duration("timeout").unwrap_or(ITEM_TIMEOUT),
            checks,
            on_failure: node
                .get("onFailure")
                .map(|holder| self.e2e_checks(holder))
                .unwrap_or_default(),
        }
    }

    /// Commands, then kubectl's actions, then its reads, and then `resources`.
    fn e2e_checks(&self, holder: &Node) -> Vec<E2eCheck> {
        let mut kubectl: Vec<_> = holder.pairs_at("kubectl").iter().collect();
        kubectl.sort_by_key(|pair| {
            ACTIONS
                .iter()
                .position(|action| *action == pair.key)
                .unwrap_or(usize::MAX)
        });

        let mut lists = vec![("commands", holder.list("commands"))];
        lists.extend(
            kubectl
                .into_iter()
                .map(|pair| (pair.key.as_str(), pair.value.items())),
        );
        lists.push(("resources", holder.list("resources")));

        let mut checks = Vec::new();
        for (sort, nodes) in lists {
            checks.extend(nodes.iter().map(|node| self.e2e_check(sort, node)));
        }
        checks
    }

    fn e2e_check(&self, sort: &str, node: &Node) -> E2eCheck {
        let keys = match node.scalar() {
            Some(command) => serde_json::json!({"run": command.text}),
            None => node.to_json(),
        };
        E2eCheck {
            sort: sort.into(),
            keys,
            folder: self.base(node.span),
        }
    }
}
