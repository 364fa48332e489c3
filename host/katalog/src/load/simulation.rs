//! `Simulate` files and suites of them.

use std::path::Path;

use super::Loader;
use crate::{
    model::{Expectation, Operation, Simulation},
    node::{Node, Span},
    shape::documents::SIMULATE,
};

impl Loader<'_> {
    pub(super) fn simulations(&mut self, path: &Path, asked_at: Option<Span>) -> Vec<Simulation> {
        let Some(document) = self.document(path, asked_at, &[("Simulate", SIMULATE)]) else {
            return Vec::new();
        };

        let imported = self.while_importing(path, asked_at, |loader| {
            document
                .list("imports")
                .iter()
                .flat_map(|file| loader.simulations(&loader.path_of(file), Some(file.span)))
                .collect()
        });

        let mut all: Vec<_> = imported.unwrap_or_default();
        all.extend(self.simulation(&document));
        if all.is_empty() && !self.has_errors() {
            self.error(document.span, "there is nothing to simulate")
                .help("add `spec`, or list other files under `imports`");
        }
        all
    }

    fn simulation(&self, document: &Node) -> Option<Simulation> {
        let spec = document.get("spec")?;
        let paths = |one, many| {
            spec.get(one)
                .into_iter()
                .chain(spec.list(many))
                .map(|file| self.path_of(file))
                .collect()
        };

        Some(Simulation {
            name: document.text("metadata.name")?.into(),
            katalog: self.path_of(spec.get("katalog")?),
            resources: paths("cr", "crFiles"),
            definitions: paths("crd", "crdFiles"),
            cycles: spec.count("cycles").unwrap_or(10),
            target: spec.text("target").map(Into::into),
            expect: spec.get("expect").map(expectation).unwrap_or_default(),
            expect_of: spec
                .pairs_at("expect.crds")
                .iter()
                .map(|pair| (pair.key.clone(), expectation(&pair.value)))
                .collect(),
        })
    }
}

fn expectation(node: &Node) -> Expectation {
    let operation = |rule: &Node| Operation {
        cycle: rule.count("cycle"),
        verb: rule.text("verb").map(Into::into),
        resource: rule.text("resource").unwrap_or_default().into(),
        name: rule.text("name").map(Into::into),
        count: rule.count("count").unwrap_or(1),
    };

    Expectation {
        steady: node.flag("steady").unwrap_or(false),
        steady_at: node.count("steadyAt"),
        no_errors: node.flag("noErrors").unwrap_or(false),
        operations: node.list("ops").iter().map(operation).collect(),
        absent: node.list("absent").iter().map(operation).collect(),
    }
}
