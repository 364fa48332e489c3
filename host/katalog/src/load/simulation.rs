//! `Simulate` files and suites of them.

use std::path::Path;

use serde_json::Value;

use super::Loader;
use crate::{
    model::{Expectation, Expectations, Operation, Simulation, Step},
    node::{Node, Span},
    shape::simulation::SIMULATE,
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
        all.extend(self.simulation(&document, path));
        if all.is_empty() && !self.has_errors() {
            self.error(document.span, "there is nothing to simulate")
                .help("add `spec`, or list other files under `imports`");
        }
        all
    }

    fn simulation(&mut self, document: &Node, file: &Path) -> Option<Simulation> {
        let spec = document.get("spec")?;
        let cycles = spec.count("cycles").unwrap_or(10);
        let expect = self.expectations(spec, cycles);
        let steps = spec.list("steps").iter().enumerate();
        let steps = steps
            .map(|(at, step)| self.step(step, at, cycles))
            .collect();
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
            cycles,
            target: spec.text("target").map(Into::into),
            expect: expect.all,
            expect_of: expect.by_entry,
            steps,
            file: file.into(),
            skips_calls: spec.flag("skipExternal").unwrap_or(false),
        })
    }

    fn step(&mut self, node: &Node, at: usize, cycles: usize) -> Step {
        let acts = ["wait", "apply", "ready", "fail", "edit", "delete"]
            .iter()
            .any(|key| node.get(key).is_some());
        if !acts && self.is_whole(node) {
            self.error(node.span, "this step does nothing")
                .help("give it one of: edit, ready, fail, wait, apply, delete");
        }

        let deletes_resource = node.text("delete") == Some("true");
        Step {
            name: node
                .text("name")
                .map_or_else(|| format!("step {}", at + 1), Into::into),
            entry: node.text("crd").map(Into::into),
            wait: node.duration("wait").unwrap_or_default(),
            apply: self.partial_objects(node.list("apply")),
            ready: one_or_more(node, "ready"),
            fail: one_or_more(node, "fail"),
            edit: node.get("edit").map(Node::to_json),
            delete: if deletes_resource {
                Vec::new()
            } else {
                one_or_more(node, "delete")
            },
            deletes_resource,
            expect: self.expectations(node, cycles),
        }
    }

    fn expectations(&mut self, holder: &Node, cycles: usize) -> Expectations {
        let Some(node) = holder.get("expect") else {
            return Expectations::default();
        };
        let entries = node.pairs_at("crds").iter();
        Expectations {
            all: self.expectation(node, cycles),
            by_entry: entries
                .map(|pair| (pair.key.clone(), self.expectation(&pair.value, cycles)))
                .collect(),
        }
    }

    fn expectation(&mut self, node: &Node, cycles: usize) -> Expectation {
        // What is said of a cycle that never runs could not fail.
        let absent_in = node
            .list("absent")
            .iter()
            .filter_map(|rule| rule.get("cycle"));
        for cycle in absent_in.chain(node.get("steadyAt")) {
            if cycle.to_json().as_u64() > Some(cycles as u64) {
                self.error(cycle.span, format!("only {cycles} cycles run"))
                    .help("raise `cycles`");
            }
        }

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
            objects: self.partial_objects(node.list("objects")),
            no_objects: node.texts("noObjects"),
            status: node.get("status").map(Node::to_json),
            conditions: node.list("conditions").iter().map(condition).collect(),
            events: node.list("events").iter().map(Node::to_json).collect(),
            denied: node.text("denied").map(Into::into),
        }
    }

    fn partial_objects(&mut self, nodes: &[Node]) -> Vec<Value> {
        for node in nodes {
            for key in ["kind", "metadata.name"]
                .into_iter()
                .filter(|key| node.get(key).is_none())
            {
                self.error(node.span, format!("`{key}` is missing"))
                    .help("write the object as a manifest, with the fields that matter");
            }
        }
        nodes.iter().map(Node::to_json).collect()
    }
}

fn one_or_more(holder: &Node, key: &str) -> Vec<String> {
    match holder.get(key) {
        Some(one) if one.scalar().is_some() => vec![one.as_text().into()],
        _ => holder.texts(key),
    }
}

/// YAML reads a bare `True` as a boolean, and people write it in either case.
fn condition(node: &Node) -> Value {
    let mut condition = node.to_json();
    condition["status"] = match node.text("status") {
        None | Some("true") => "True",
        Some("false") => "False",
        Some(written) => written,
    }
    .into();
    condition
}
