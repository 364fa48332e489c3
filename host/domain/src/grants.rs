//! What a Katalog allows a plugin to do. Nothing is allowed unless it is listed.

use std::{path::PathBuf, time::Duration};

use crate::Kind;

/// Everything that a Katalog says about one use of a reconciler plugin.
#[derive(Clone, Debug, Default)]
pub struct Permit {
    /// The kinds that it may plan.
    pub managed: Vec<Kind>,
    /// What it may reach.
    pub grants: Grants,
    /// What it may consume.
    pub limits: Limits,
}

/// Capabilities beyond planning in the CR's own namespace.
#[derive(Clone, Debug, Default)]
pub struct Grants {
    /// Kinds that it may read.
    pub read: Vec<Kind>,
    /// Hosts that it may call, each with an optional port.
    pub http: Vec<String>,
    /// Folders that it may read: the name as written, and where that is.
    pub files: Vec<(String, PathBuf)>,
    /// Other namespaces that it may plan and read in, as names or patterns.
    pub namespaces: Vec<String>,
}

/// The bounds of one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Linear memory, in bytes.
    pub memory: u64,
    /// Wall-clock time, host calls included.
    pub timeout: Duration,
}

impl Limits {
    /// The most memory that a Katalog can grant.
    pub const MAX_MEMORY: u64 = 1 << 30;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: 64 << 20,
            timeout: Duration::from_secs(2),
        }
    }
}

/// Whether `name` matches `pattern`, in which `*` stands for any run of characters.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let mut pieces = pattern.split('*');
    let Some(mut rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else {
        return rest.is_empty();
    };
    for piece in pieces {
        match rest.split_once(piece) {
            Some((_, tail)) => rest = tail,
            None => return false,
        }
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_run() {
        for (pattern, name) in [
            ("shop", "shop"),
            ("team-*", "team-a"),
            ("*", ""),
            ("a*b*c", "a-b-b-c"),
            ("*-dev", "x-dev"),
        ] {
            assert!(matches_pattern(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in [
            ("shop", "shops"),
            ("team-*", "my-team-a"),
            ("a*a", "a"),
            ("a*b*c", "acb"),
        ] {
            assert!(!matches_pattern(pattern, name), "{pattern} {name}");
        }
    }
}
