//! An entry's `serve`: what the gateway takes for it, and from whom.

use std::collections::BTreeMap;

use konsort_domain::{Manifest, marks};
use serde_json::Value;

use super::{condition::Conditions, tree::Tree};

/// How the gateway offers one kind.
#[derive(Debug)]
pub struct Serve {
    /// The catalog's heading.
    pub title: String,
    /// The catalog's text.
    pub description: String,
    /// The catalog's group.
    pub category: String,
    /// The CR's name, unless the caller chooses it.
    pub name: Tree,
    /// The CR's namespace.
    pub namespace: Tree,
    /// What an intent may set, in the order of a form.
    pub fields: Vec<ServeField>,
    /// The keys and paths that a form leaves out.
    pub ignored: Vec<String>,
    /// The primary target.
    pub primary: Surface,
    /// The other targets.
    pub aliases: Vec<Surface>,
    /// Replaces a reply's `pollUrl`.
    pub poll_url: Tree,
    /// The one field that `pollUrl` asks for.
    pub poll_field: Tree,
}

impl Serve {
    /// The primary target, and then the aliases.
    pub fn surfaces(&self) -> impl Iterator<Item = &Surface> {
        std::iter::once(&self.primary).chain(&self.aliases)
    }

    /// The target of this name.
    pub fn surface(&self, name: &str) -> Option<&Surface> {
        self.surfaces().find(|surface| surface.name == name)
    }

    /// The target that a stored CR belongs to. One that names none belongs to the primary.
    pub fn surface_of(&self, resource: &Value) -> &Surface {
        let mut named = marks::TARGET_SELECTORS
            .iter()
            .filter_map(|key| resource.annotation(key));
        named
            .find_map(|name| self.surface(name))
            .unwrap_or(&self.primary)
    }
}

/// A target, as the gateway sees it.
#[derive(Debug)]
pub struct Surface {
    /// Its name.
    pub name: String,
    /// Whether it takes intents.
    pub takes_intents: bool,
    /// Whether it takes whole CRs.
    pub takes_resources: bool,
    /// Whether an apply takes fields from other managers.
    pub forces: bool,
    /// Whether its CRs may be moved to another target.
    pub lets_go: bool,
    /// What each token may do. A token that is not here may do nothing.
    pub grants: BTreeMap<String, Grant>,
    /// What a caller sees of a CR.
    pub response: Response,
    /// The paths and values that bring a CR here.
    pub selector: Vec<(String, String)>,
}

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names are the Katalog's own")]
pub enum Verb {
    Get,
    List,
    Create,
    Update,
    Delete,
}

impl Verb {
    /// Every verb.
    pub const ALL: [Self; 5] = [
        Self::Get,
        Self::List,
        Self::Create,
        Self::Update,
        Self::Delete,
    ];

    /// Its name in a Katalog.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "get",
            Self::List => "list",
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

/// One token's rights on one target.
#[derive(Clone, Debug)]
pub struct Grant {
    /// Where its rights on CRs hold. Empty means everywhere.
    pub namespaces: Vec<String>,
    /// Its verbs on the catalog and the schemas.
    pub schema: Vec<Verb>,
    /// Its verbs on CRs.
    pub resources: Vec<Verb>,
}

/// `config.response`.
#[derive(Debug)]
pub struct Response {
    /// A map of texts that are worked out from the CR.
    pub payload: Tree,
    /// The paths that a caller never sees.
    pub exclude: Tree,
    /// Whether the CR itself is shown.
    pub shows_resource: bool,
}

/// One key of an intent.
#[derive(Debug)]
pub struct ServeField {
    /// The key.
    pub key: String,
    /// Where its value goes.
    pub destinations: Vec<Destination>,
    /// When a form shows it.
    pub when: Conditions,
    /// Its keys as they were written, for forms.
    pub written: Value,
}

/// One place in a CR that a field writes.
#[derive(Debug)]
pub struct Destination {
    /// The steps from the CR's root.
    pub path: Vec<String>,
    /// What is written in place of the submitted value.
    pub value: Tree,
}

impl Destination {
    /// The path, with dots.
    pub fn dotted(&self) -> String {
        self.path.join(".")
    }
}
