//! `dependsOn`.

use std::collections::BTreeSet;

use super::{Loader, compose::Draft};
use crate::{model::Need, node::Span};

/// An entry's dependencies, in any of their spellings.
pub(super) fn dependencies(draft: &Draft) -> Vec<(String, Need, Span)> {
    let listed = draft
        .node
        .list("dependsOn")
        .iter()
        .map(|name| (name.as_text().into(), Need::Started, name.span));
    let mapped = draft.node.pairs_at("dependsOn").iter().map(|pair| {
        let is_healthy = pair.value.text("condition").unwrap_or(pair.value.as_text()) == "healthy";
        (
            pair.key.clone(),
            if is_healthy {
                Need::Healthy
            } else {
                Need::Started
            },
            pair.key_span,
        )
    });
    listed.chain(mapped).collect()
}

impl Loader<'_> {
    /// The enabled entries, each after its dependencies, with ties in alphabetical order.
    pub(super) fn start_order<'d>(&mut self, drafts: &'d [Draft]) -> Vec<&'d Draft> {
        let mut waiting: Vec<_> = drafts
            .iter()
            .filter(|draft| draft.is_enabled())
            .map(|draft| (draft, dependencies(draft)))
            .collect();
        waiting.sort_by_key(|(draft, _)| &draft.name);
        for (draft, needs) in &mut waiting {
            needs.retain(|(name, _, span)| self.check_dependency(draft, name, *span, drafts));
        }
        let (mut order, mut started) = (Vec::new(), BTreeSet::new());
        while let Some(at) = waiting
            .iter()
            .position(|(_, needs)| needs.iter().all(|(name, ..)| started.contains(name)))
        {
            let (draft, _) = waiting.remove(at);
            started.insert(&draft.name);
            order.push(draft);
        }

        // Whatever is left waits for something else that is left, so following that must come round.
        let mut path: Vec<&str> = Vec::new();
        let mut current = waiting.first();
        while let Some((draft, needs)) = current {
            path.push(&draft.name);
            let Some((next, _, span)) = needs.iter().find(|(name, ..)| !started.contains(name))
            else {
                break;
            };
            if let Some(start) = path.iter().position(|name| name == next) {
                self.error(
                    *span,
                    format!(
                        "`dependsOn` forms a cycle: {} → {next}",
                        path[start..].join(" → ")
                    ),
                )
                .help("remove one of these dependencies");
                break;
            }
            current = waiting.iter().find(|(draft, _)| draft.name == *next);
        }
        order.extend(waiting.iter().map(|(draft, _)| draft));
        order
    }

    fn check_dependency(
        &mut self,
        draft: &Draft,
        name: &str,
        span: Span,
        drafts: &[Draft],
    ) -> bool {
        let path = format!("{} → {name}", draft.name);
        match drafts.iter().find(|other| other.name == name) {
            Some(other) if other.is_enabled() => return true,
            Some(_) => self
                .error(span, format!("`dependsOn` names a disabled entry: {path}"))
                .help("enable it, or drop the dependency"),
            None => self
                .error(span, format!("`dependsOn` names an unknown entry: {path}"))
                .suggest(name, drafts.iter().map(|other| other.name.as_str())),
        }
        false
    }
}
