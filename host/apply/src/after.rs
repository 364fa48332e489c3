//! Which objects are kept as they are, because something that they wait for is not ready.

use std::collections::{BTreeMap, VecDeque};

use konsort_domain::{Dependency, ObjectId, Standing};

/// How many waits a CR's status names.
const MAX_NAMED: usize = 3;

/// An object that is not written yet, and the first reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    /// The object.
    pub object: ObjectId,
    /// What it waits for.
    pub awaited: ObjectId,
}

/// Each object that waits for one of the `unmet` prerequisites, directly or not, and what it waits for.
pub fn held_back<'a>(
    dependencies: &'a [Dependency],
    unmet: Vec<&'a ObjectId>,
) -> BTreeMap<&'a ObjectId, &'a ObjectId> {
    let mut resting_on: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (at, dependency) in dependencies.iter().enumerate() {
        for prerequisite in &dependency.prerequisites {
            resting_on.entry(prerequisite).or_default().push(at);
        }
    }

    let mut held = BTreeMap::new();
    let mut is_visited = vec![false; dependencies.len()];
    let mut queue = VecDeque::from(unmet);
    while let Some(awaited) = queue.pop_front() {
        for at in resting_on.remove(awaited).unwrap_or_default() {
            if std::mem::replace(&mut is_visited[at], true) {
                continue;
            }
            for dependent in &dependencies[at].dependents {
                held.entry(dependent).or_insert(awaited);
                queue.push_back(dependent);
            }
        }
    }
    held
}

/// How a CR is doing, given how its children are doing and what has yet to be written.
pub fn with_waits(mut children: Standing, waits: &[Wait]) -> Standing {
    if waits.is_empty() {
        return children;
    }
    let describe = |Wait { object, awaited }: &Wait| {
        format!(
            "{}/{} waits for {}/{}",
            object.kind, object.name, awaited.kind, awaited.name
        )
    };
    let mut text = waits
        .iter()
        .take(MAX_NAMED)
        .map(describe)
        .collect::<Vec<_>>()
        .join("; ");
    if waits.len() > MAX_NAMED {
        text += &format!("; and {} more wait", waits.len() - MAX_NAMED);
    }

    match &mut children {
        Standing::Working | Standing::Untouched => return Standing::Waiting(text),
        Standing::Waiting(cause)
        | Standing::Crashing(cause)
        | Standing::Retrying(cause)
        | Standing::Stalled(cause) => {
            *cause = format!("{cause}; {text}");
        }
    }
    children
}

#[cfg(test)]
mod tests {
    use konsort_domain::Kind;

    use super::*;

    #[test]
    fn a_wait_passes_through_an_object_that_is_ready_itself() {
        let [database, migration, web, other] = ["database", "migration", "web", "other"]
            .map(|name| Kind::new("v1", "Pod").id(None, name));
        let after = |first: &ObjectId, then: &ObjectId| Dependency {
            prerequisites: vec![first.clone()],
            dependents: vec![then.clone()],
        };
        let dependencies = [
            after(&migration, &web),
            after(&database, &migration),
            after(&other, &database),
        ];

        let held = held_back(&dependencies, vec![&database]);
        assert_eq!(
            held,
            BTreeMap::from([(&migration, &database), (&web, &migration)])
        );
        assert!(held_back(&dependencies, Vec::new()).is_empty());
    }
}
