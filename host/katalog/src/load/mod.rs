//! Builds the model from checked nodes.

mod after;
mod autoscale;
mod calls;
mod check;
mod compose;
mod conditions;
mod conversion;
mod definitions;
mod dialect;
mod e2e;
mod enrich;
mod entry;
mod files;
mod findings;
mod gateway;
mod imports;
mod inputs;
mod kinds;
mod logic;
mod manifests;
mod normalize;
mod order;
mod patches;
mod paths;
mod plugins;
mod pool;
mod ready_when;
mod resource_checks;
mod resources;
mod rollout;
mod rules;
mod scope;
mod security;
mod selector;
mod serve;
mod serve_fields;
mod simple_schema;
mod simulation;
mod status;
mod targets;
mod templates;
mod typed_values;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    diagnostic::{Diagnostic, Report},
    library::Library,
    model::{E2e, Katalog, ProfileClass, Simulation},
    node::Span,
    yaml,
};

/// Something that loaded, with its warnings.
pub struct Loaded<T> {
    /// What was asked for.
    pub value: T,
    /// What may be wrong with it.
    pub warnings: Report,
}

/// Loads Katalogs or Komposers as one operator, which takes the first one's name.
pub fn load(paths: &[PathBuf], library: &dyn Library) -> Result<Loaded<Katalog>, Report> {
    let mut loader = Loader::new(library);
    let katalog = loader.katalog(paths);
    let name = if katalog.name.is_empty() {
        loader
            .files
            .first()
            .and_then(|file| yaml::guess_name(&file.text))
    } else {
        Some(katalog.name.clone())
    };

    loader.finish(katalog).map_err(|report| Report {
        katalog: name,
        ..report
    })
}

/// Loads a `Simulate` file, or every one that a suite lists.
pub fn load_simulation(
    path: &Path,
    library: &dyn Library,
) -> Result<Loaded<Vec<Simulation>>, Report> {
    let mut loader = Loader::new(library);
    let simulations = loader.simulations(path, None);
    loader.finish(simulations)
}

/// Loads an `E2E` file, and then every one that it lists.
pub fn load_e2e(path: &Path, library: &dyn Library) -> Result<Loaded<Vec<E2e>>, Report> {
    let mut loader = Loader::new(library);
    let tests = loader.e2e_tests(path, None);
    loader.finish(tests)
}

/// Whether a file says that it is a `Simulate`, even if it does not load.
pub fn is_simulation(bytes: &[u8]) -> bool {
    let says_so = |line: &str| {
        let words: Vec<_> = line
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect();
        !line.trim_start().starts_with('#')
            && words.windows(2).any(|pair| pair == ["kind", "Simulate"])
    };
    yaml::decode(bytes).is_ok_and(|text| text.split(['\n', '\r']).any(says_so))
}

/// Loads a file of Kubernetes objects. A `List` gives its items, and a `system.yaml` its System.
pub fn load_manifests(path: &Path, library: &dyn Library) -> Result<Vec<Value>, Report> {
    let mut loader = Loader::new(library);
    let manifests = loader.manifests(path, None);
    Ok(loader.finish(manifests)?.value)
}

/// Like [`load_manifests`], but a key is an error if the JSON Schema that `schema_of` gives for an object's spec rules it out.
pub fn load_checked_manifests(
    path: &Path,
    library: &dyn Library,
    schema_of: &dyn Fn(&Value) -> Value,
) -> Result<Vec<Value>, Report> {
    let mut loader = Loader::new(library);
    let manifests = loader.checked_manifests(path, None, schema_of);
    Ok(loader.finish(manifests)?.value)
}

/// The state of one load. Each submodule adds the methods for one part of the language.
struct Loader<'a> {
    library: &'a dyn Library,
    files: Vec<files::File>,
    findings: Vec<findings::Finding>,
    error_count: usize,
    /// The maps of which a key was refused, and left out.
    incomplete: BTreeSet<Span>,
    /// Whether the shape check is inside an item of a resource block.
    is_in_item: bool,
    /// Whether it is inside `onDelete`, where an item that is not a Job only names its object.
    only_names: bool,
    /// Faults in files that gave no nodes to point at.
    unreadable: Vec<Diagnostic>,
    /// Literal profile names, which can be checked only once all profiles are known.
    profile_uses: Vec<(ProfileClass, String, Span)>,
    /// The files that are being loaded, outermost first.
    import_stack: Vec<PathBuf>,
    /// How many imports have been followed, each time that they were.
    imports_followed: usize,
    scope: scope::Scope,
}

impl<'a> Loader<'a> {
    fn new(library: &'a dyn Library) -> Self {
        Self {
            library,
            files: Vec::new(),
            findings: Vec::new(),
            error_count: 0,
            incomplete: BTreeSet::new(),
            is_in_item: false,
            only_names: false,
            unreadable: Vec::new(),
            profile_uses: Vec::new(),
            import_stack: Vec::new(),
            imports_followed: 0,
            scope: scope::Scope::default(),
        }
    }

    fn finish<T>(self, value: T) -> Result<Loaded<T>, Report> {
        if self.has_errors() {
            return Err(self.into_report());
        }

        Ok(Loaded {
            value,
            warnings: self.into_report(),
        })
    }
}
