//! Finds what a Simulate file names. A name that can mean nothing is a mistake, since its check could never fail.

use std::sync::Arc;

use konsort_domain::{BuiltinKind, Kind, Manifest};
use konsort_katalog::model::{Expectation, Simulation};
use konsort_revision::Revision;
use serde_json::Value;

use super::{Run, Simulator};
use crate::world::hint;

pub(super) fn unknown_target(revision: &Revision, simulation: &Simulation) -> Option<String> {
    let target = simulation.target.as_deref()?;
    let known = || {
        revision
            .programs
            .iter()
            .flat_map(|program| program.entry.targets.keys())
            .map(String::as_str)
    };
    known().all(|name| name != target).then(|| {
        format!(
            "no entry has the target `{target}`{}",
            hint(target, known())
        )
    })
}

fn short_name(object: &Value) -> String {
    format!("{}/{}", object["kind"].text(), object.name())
}

impl Simulator<'_> {
    /// The objects that `Kind/name` or `Kind` means.
    pub(super) fn named(&self, name: &str) -> Vec<Arc<Value>> {
        let (kind, name) = name
            .split_once('/')
            .map_or((name, None), |(kind, name)| (kind, Some(name)));
        let is_meant = |object: &&Arc<Value>| {
            object["kind"].text().eq_ignore_ascii_case(kind)
                && name.is_none_or(|name| object.name() == name)
        };
        self.world
            .objects
            .values()
            .filter(is_meant)
            .cloned()
            .collect()
    }

    /// The same, where there must be some.
    pub(super) fn existing(&self, name: &str) -> Result<Vec<Arc<Value>>, String> {
        let found = self.named(name);
        if found.is_empty() {
            return Err(self.describe_missing(name));
        }
        Ok(found)
    }

    pub(super) fn describe_missing(&self, name: &str) -> String {
        let known: Vec<_> = self
            .world
            .objects
            .values()
            .map(|object| short_name(object))
            .collect();
        let kinds = self.world.objects.keys().map(|id| id.kind.as_str());
        format!(
            "there is no {name}{}",
            hint(name, known.iter().map(String::as_str).chain(kinds))
        )
    }

    /// The object that a manifest means. Its namespace and its `apiVersion` may be left out.
    pub(super) fn manifest_named(&self, manifest: &Value) -> Option<Arc<Value>> {
        self.named(&short_name(manifest))
            .into_iter()
            .find(|object| {
                let has_group = manifest["apiVersion"].is_null()
                    || object.kind().group() == manifest.kind().group();
                has_group
                    && manifest
                        .namespace()
                        .is_none_or(|wanted| object.namespace() == Some(wanted))
            })
    }

    /// An entry's name and its CR. With only one CR, the entry need not be named.
    pub(super) fn subject(&self, entry: Option<&str>) -> Result<(String, Arc<Value>), String> {
        let found = match entry {
            Some(entry) => self.subjects.get_key_value(entry),
            None if self.subjects.len() > 1 => {
                return Err("there are several CRs, so name an entry: with `crd` in a step, or under `expect.crds`".into());
            }
            None => self.subjects.first_key_value(),
        };
        let Some((entry, id)) = found else {
            return Err(self.describe_unknown_entry(entry.unwrap_or_default()));
        };
        match self.world.objects.get(id) {
            Some(resource) => Ok(((*entry).into(), resource.clone())),
            None => Err(format!("{id} does not exist")),
        }
    }

    pub(super) fn describe_unknown_entry(&self, entry: &str) -> String {
        format!(
            "{entry}: there is no such entry with a CR{}",
            hint(entry, self.subjects.keys().copied())
        )
    }

    /// The resources and kinds in an expectation that neither Kubernetes nor this Katalog has.
    pub(super) fn unknown_names(&self, expectation: &Expectation, run: &Run) -> Vec<String> {
        let mut kinds: Vec<Kind> = BuiltinKind::ALL.iter().map(BuiltinKind::to_kind).collect();
        kinds.extend(self.world.defined_kinds());
        kinds.extend(
            self.revision
                .programs
                .iter()
                .flat_map(|program| program.kinds()),
        );
        kinds.extend(
            self.world
                .objects
                .values()
                .map(Arc::as_ref)
                .chain(self.applied.values())
                .map(Manifest::kind),
        );
        let mut plurals: Vec<_> = kinds.iter().map(|kind| self.world.plural(kind)).collect();
        plurals.extend(run.writes.iter().map(|write| write.resource.clone()));

        let resources = expectation
            .operations
            .iter()
            .chain(&expectation.absent)
            .map(|operation| operation.resource.as_str());
        let unwanted = expectation
            .no_objects
            .iter()
            .filter_map(|name| name.split('/').next());
        let plurals: Vec<_> = plurals.iter().map(String::as_str).collect();
        let kinds: Vec<_> = kinds.iter().map(|kind| kind.kind.as_str()).collect();
        let mut unknown: Vec<_> = resources
            .filter_map(|name| describe_unknown("resource", name, &plurals))
            .collect();
        unknown.extend(unwanted.filter_map(|name| describe_unknown("kind", name, &kinds)));
        unknown
    }
}

fn describe_unknown(what: &str, name: &str, known: &[&str]) -> Option<String> {
    let is_known = known.iter().any(|known| known.eq_ignore_ascii_case(name));
    (!is_known).then(|| {
        format!(
            "no {what} is called `{name}`{}",
            hint(name, known.iter().copied())
        )
    })
}
