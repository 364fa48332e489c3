//! What a simulation did, and whether that is what its file expects.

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

/// What a simulation did.
#[derive(Debug, Default)]
pub struct Run {
    /// Its writes, in order.
    pub writes: Vec<Write>,
    /// Each failed reconcile's entry and message.
    pub errors: Vec<(String, String)>,
    /// The expectations that did not hold.
    pub unmet: Vec<String>,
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

impl Run {
    /// Notes what is unmet of an expectation, about one entry or about all.
    pub(crate) fn check(
        &mut self,
        expectation: &Expectation,
        entry: Option<&String>,
        cycles: usize,
    ) {
        for text in self.unmet_of(expectation, entry, cycles) {
            self.unmet.push(match entry {
                Some(entry) => format!("{entry}: {text}"),
                None => text,
            });
        }
    }

    fn unmet_of(
        &self,
        expectation: &Expectation,
        entry: Option<&String>,
        cycles: usize,
    ) -> Vec<String> {
        let is_meant = |name: &String| entry.is_none_or(|entry| entry == name);
        let writes: Vec<_> = self
            .writes
            .iter()
            .filter(|write| is_meant(&write.entry))
            .collect();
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
        if expectation.no_errors
            && let Some((_, error)) = self.errors.iter().find(|(name, _)| is_meant(name))
        {
            unmet.push(format!("expected no errors, but: {error}"));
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
}
