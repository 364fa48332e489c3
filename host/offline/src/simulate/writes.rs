//! The writes that a simulation made, and whether they are the ones that its file expects.

use konsort_katalog::model::{Expectation, Operation};

/// One write that a simulated reconcile made.
#[derive(Clone, Debug)]
pub struct Write {
    /// The cycle, from 1.
    pub cycle: usize,
    /// The entry that made it.
    pub entry: String,
    /// `create`, `update`, `delete`, or `patch` for the CR itself.
    pub verb: &'static str,
    /// The resource name, such as `deployments`.
    pub resource: String,
    /// The object's name.
    pub name: String,
}

fn matches(operation: &Operation, write: &Write) -> bool {
    // Orkestra's older files say `create` where its newer ones say `apply`.
    let has_verb = |verb: &str| {
        verb == write.verb
            || matches!(
                (verb, write.verb),
                ("apply", "create" | "update") | ("patch", "update") | ("update", "patch")
            )
    };
    operation.resource.eq_ignore_ascii_case(&write.resource)
        && operation.cycle.is_none_or(|cycle| cycle == write.cycle)
        && operation.verb.as_deref().is_none_or(has_verb)
        && operation
            .name
            .as_ref()
            .is_none_or(|name| *name == write.name)
}

fn describe(operation: &Operation) -> String {
    let name = operation
        .name
        .as_ref()
        .map(|name| format!("/{name}"))
        .unwrap_or_default();
    let cycle = operation
        .cycle
        .map(|cycle| format!(" in cycle {cycle}"))
        .unwrap_or_default();
    format!(
        "{} {}{name}{cycle}",
        operation.verb.as_deref().unwrap_or("a write to"),
        operation.resource
    )
}

/// What is unmet of an expectation's `steady`, `ops` and `absent`.
pub(super) fn unmet(expectation: &Expectation, writes: &[&Write], cycles: usize) -> Vec<String> {
    let count = |operation| {
        writes
            .iter()
            .filter(|write| matches(operation, write))
            .count()
    };
    let mut unmet = Vec::new();

    if let Some(from) = expectation
        .steady_at
        .or(expectation.steady.then_some(cycles))
        && let Some(late) = writes.iter().find(|write| write.cycle >= from)
    {
        unmet.push(format!(
            "expected no writes from cycle {from}, but cycle {} has {} {}/{}",
            late.cycle, late.verb, late.resource, late.name
        ));
    }
    for operation in &expectation.operations {
        if count(operation) < operation.count {
            unmet.push(format!("expected {}", describe(operation)));
        }
    }
    for operation in &expectation.absent {
        if count(operation) > 0 {
            unmet.push(format!("did not expect {}", describe(operation)));
        }
    }
    unmet
}
