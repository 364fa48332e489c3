//! `dependsOn`.

use super::{Loader, compose::RawEntry};
use crate::{model::Need, node::Span};

/// One item of `dependsOn`.
pub(super) struct Dependency {
    pub entry: String,
    pub need: Need,
    span: Span,
}

/// An entry's dependencies, in any of their spellings.
pub(super) fn dependencies(raw: &RawEntry) -> Vec<Dependency> {
    let mut all = Vec::new();
    for name in raw.node.list("dependsOn") {
        all.push(Dependency {
            entry: name.as_text().into(),
            need: Need::Started,
            span: name.span,
        });
    }

    for pair in raw.node.pairs_at("dependsOn") {
        let need = match pair.value.text("condition").unwrap_or(pair.value.as_text()) {
            "healthy" => Need::Healthy,
            _ => Need::Started,
        };
        all.push(Dependency {
            entry: pair.key.clone(),
            need,
            span: pair.key_span,
        });
    }
    all
}

impl Loader<'_> {
    /// The enabled entries, each after its dependencies, with ties in alphabetical order.
    pub(super) fn start_order<'d>(&mut self, raw_entries: &'d [RawEntry]) -> Vec<&'d RawEntry> {
        let mut waiting: Vec<_> = raw_entries
            .iter()
            .filter(|raw| raw.is_enabled())
            .map(|raw| (raw, dependencies(raw)))
            .collect();
        waiting.sort_by_key(|(raw, _)| &raw.name);
        for (raw, needs) in &mut waiting {
            for dependency in std::mem::take(needs) {
                if self.check_dependency(raw, &dependency.entry, dependency.span, raw_entries) {
                    needs.push(dependency);
                }
            }
        }

        let mut order = Vec::new();
        while let Some(at) = waiting.iter().position(|(_, needs)| needs.is_empty()) {
            let (started, _) = waiting.remove(at);
            for (_, needs) in &mut waiting {
                needs.retain(|dependency| dependency.entry != started.name);
            }
            order.push(started);
        }

        self.report_cycle(&waiting);
        order.extend(waiting.iter().map(|(raw, _)| raw));
        order
    }

    /// Whatever could not start waits for something else that could not, so following that must come round.
    fn report_cycle(&mut self, waiting: &[(&RawEntry, Vec<Dependency>)]) {
        let mut path: Vec<&str> = Vec::new();
        let mut current = waiting.first();
        while let Some((raw, needs)) = current
            && let Some(next) = needs.first()
        {
            path.push(&raw.name);
            if let Some(start) = path.iter().position(|name| *name == next.entry) {
                let cycle = path[start..].join(" → ");
                let message = format!("`dependsOn` forms a cycle: {cycle} → {}", next.entry);
                self.error(next.span, message)
                    .help("remove one of these dependencies");
                return;
            }
            current = waiting.iter().find(|(raw, _)| raw.name == next.entry);
        }
    }

    fn check_dependency(
        &mut self,
        raw: &RawEntry,
        name: &str,
        span: Span,
        raw_entries: &[RawEntry],
    ) -> bool {
        let path = format!("{} → {name}", raw.name);
        match raw_entries.iter().find(|other| other.name == name) {
            Some(other) if other.is_enabled() => return true,
            Some(_) => self
                .error(span, format!("`dependsOn` names a disabled entry: {path}"))
                .help("enable it, or drop the dependency"),
            None => self
                .error(span, format!("`dependsOn` names an unknown entry: {path}"))
                .suggest(name, raw_entries.iter().map(|other| other.name.as_str())),
        }
        false
    }
}
