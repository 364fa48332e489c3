//! Orders a container's `env` so that `$(NAME)` works.
//!
//! Kubernetes expands only the variables that come earlier, and leaves any other reference as text.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// Moves each variable behind those that it refers to, and moves no other, since a new order restarts the pods.
///
/// Variables that refer to each other in a circle cannot work in any order, so then nothing moves.
pub fn order_by_references(env: &mut Vec<Value>) {
    let mut positions = BTreeMap::new();
    for (at, variable) in env.iter().enumerate() {
        if let Some(name) = variable["name"].as_str() {
            positions.entry(name).or_insert(at);
        }
    }

    // For each variable: those that it still waits for, and those that refer to it.
    let mut awaited = vec![BTreeSet::new(); env.len()];
    let mut referrers = vec![BTreeSet::new(); env.len()];
    for (at, variable) in env.iter().enumerate() {
        for name in references(variable["value"].as_str().unwrap_or_default()) {
            if let Some(&other) = positions.get(name)
                && other != at
            {
                awaited[at].insert(other);
                referrers[other].insert(at);
            }
        }
    }

    let mut ready: BTreeSet<_> = (0..env.len())
        .filter(|&at| awaited[at].is_empty())
        .collect();
    let mut order = Vec::new();
    while let Some(at) = ready.pop_first() {
        order.push(at);
        for &referrer in &referrers[at] {
            awaited[referrer].remove(&at);
            if awaited[referrer].is_empty() {
                ready.insert(referrer);
            }
        }
    }

    if order.len() == env.len() {
        *env = order.into_iter().map(|at| env[at].take()).collect();
    }
}

/// The names in `$(NAME)`. `$$` stands for a plain `$`.
fn references(mut text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    while let Some((_, after)) = text.split_once('$') {
        text = after.strip_prefix('$').unwrap_or(after);
        if let Some(inside) = after.strip_prefix('(') {
            let Some((name, rest)) = inside.split_once(')') else {
                break;
            };
            names.push(name);
            text = rest;
        }
    }
    names
}
