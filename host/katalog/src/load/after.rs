//! `id`, `after` and `rerun`.

use std::collections::{BTreeMap, BTreeSet};

use super::{Loader, imports::Imports, resources::Phase, scope::Links};
use crate::{
    model::{Part, Prerequisite},
    node::Node,
};

impl Loader<'_> {
    /// Keeps an item's `id` and `after` until all items of its part are known.
    pub(super) fn note_links(&mut self, item: &Node, phase: Phase) {
        if phase == Phase::Delete {
            for key in ["id", "after", "rerun"] {
                if let Some(node) = item.get(key) {
                    self.error(node.span, format!("`{key}` has no meaning in `onDelete`"))
                        .help("order a cleanup with `groups`");
                }
            }
            return;
        }

        if let Some(rerun) = item.get("rerun")
            && rerun.as_text() == "onChange"
            && phase == Phase::Create
            && item.flag("reconcile") != Some(true)
        {
            self.error(rerun.span, "a Job under `onCreate` runs only once")
                .help("move it to `onReconcile`");
        }
        self.scope.links.push(Links {
            id: item.get("id").cloned(),
            after: item.list("after").to_vec(),
        });
    }

    /// Gives each item of a part what it waits for.
    pub(super) fn link(&mut self, part: &mut Part, merge: &Imports) {
        let links = std::mem::take(&mut self.scope.links);
        let mut items = BTreeMap::new();
        for link in &links {
            let Some(id) = &link.id else { continue };
            let name = id.as_text();
            if items.insert(name, link).is_some() || !merge.named(name, &part.label).is_empty() {
                self.error(
                    id.span,
                    format!("another item or import is also called `{name}`"),
                )
                .help("give each its own `id`");
            }
        }

        for (resource, link) in part.resources.iter_mut().zip(&links) {
            for node in &link.after {
                let name = node.as_text();
                let imports = merge.named(name, &part.label);
                if items.contains_key(name) {
                    resource.after.push(Prerequisite::Item(name.into()));
                } else if !imports.is_empty() {
                    resource
                        .after
                        .extend(imports.into_iter().map(Prerequisite::Import));
                } else if !self.scope.lacks_import {
                    let known = items.keys().copied().chain(merge.names_within(&part.label));
                    self.error(
                        node.span,
                        format!("no item has the `id` `{name}`, and no import has it in `as`"),
                    )
                    .suggest(name, known);
                }
            }
        }
        self.report_circles(items);
    }

    /// Walks from each item to what it waits for, and reports every step back onto its own path.
    fn report_circles(&mut self, items: BTreeMap<&str, &Links>) {
        let mut visited = BTreeSet::new();
        for (&start, link) in &items {
            if !visited.insert(start) {
                continue;
            }
            let mut path = vec![(start, link.after.iter())];
            let mut on_path = BTreeSet::from([start]);
            while let Some((current, next_steps)) = path.last_mut() {
                let Some(node) = next_steps.next() else {
                    on_path.remove(*current);
                    path.pop();
                    continue;
                };
                let name = node.as_text();
                if on_path.contains(name) {
                    let circle: Vec<_> = path
                        .iter()
                        .map(|(id, _)| *id)
                        .skip_while(|id| *id != name)
                        .take(20)
                        .collect();
                    self.error(
                        node.span,
                        format!("`after` forms a cycle: {} → {name}", circle.join(" → ")),
                    )
                    .help("remove one of these");
                } else if let Some((&id, link)) = items.get_key_value(name)
                    && visited.insert(id)
                {
                    on_path.insert(id);
                    path.push((id, link.after.iter()));
                }
            }
        }
    }
}
