//! Checks a guest's plan against what it may do. A plan that oversteps is refused whole.

use std::{collections::BTreeSet, sync::Arc};

use konsort_domain::{
    Child, Failure, Kind, Manifest, ObjectId, ObjectPatch, Part, Plan, Planned, Reader,
    matches_pattern,
};
use serde_json::{Map, Value};

use crate::{
    bindings::types as wit,
    convert::{self, PlannedPatch},
};

const MAX_RANDOM_LENGTH: u32 = 4096;

/// What one plugin may plan.
pub(crate) struct Bounds<'a> {
    pub kinds: &'a [Kind],
    /// The namespace that needs no grant. A cluster-scoped CR has none.
    pub home: Option<&'a str>,
    pub scope: Scope<'a>,
    /// The children that it may remove.
    pub children: &'a [Arc<Child>],
    pub reader: &'a dyn Reader,
}

/// How far past its home namespace a plugin may reach.
#[derive(Clone, Copy)]
pub(crate) enum Scope<'a> {
    /// A motif can be granted nothing.
    Motif,
    /// A reconciler also has the namespaces that match these patterns.
    Reconciler { namespaces: &'a [String] },
}

pub(crate) fn check_namespace(
    namespace: &str,
    home: Option<&str>,
    granted: &[String],
) -> Result<(), Failure> {
    let is_granted = granted
        .iter()
        .any(|pattern| matches_pattern(pattern, namespace));
    if home == Some(namespace) || is_granted {
        return Ok(());
    }

    Err(Failure::permanent(format!(
        "the namespace {namespace} is not in `grants.namespaces`"
    )))
}

impl Bounds<'_> {
    pub async fn admit(&self, plugin: &str, planned: wit::Plan) -> Result<Plan, Failure> {
        self.check(planned)
            .await
            .map_err(|failure| failure.during(format_args!("the plan of {plugin} is refused")))
    }

    /// Checks patches of objects of the `granted` kinds, and fills their namespaces in.
    pub async fn admit_patches(
        &self,
        granted: &[Kind],
        patches: Vec<PlannedPatch>,
    ) -> Result<Vec<ObjectPatch>, Failure> {
        let bounds = Bounds {
            kinds: granted,
            ..*self
        };
        let mut admitted = Vec::new();
        for PlannedPatch {
            mut manifest,
            force,
        } in patches
        {
            let kind = manifest.kind();
            if !granted.iter().any(|allowed| allowed.same_kind(&kind)) {
                return Err(Failure::permanent(format!(
                    "{kind} is not in `grants.patch`: add it there"
                )));
            }
            bounds.place(&mut manifest).await?;
            admitted.push(ObjectPatch::new(manifest, force)?);
        }
        Ok(admitted)
    }

    async fn check(&self, planned: wit::Plan) -> Result<Plan, Failure> {
        let (mut plan, removals) = convert::plan(planned)?;

        let mut ids = BTreeSet::new();
        for planned in &mut plan.objects {
            self.place(&mut planned.object).await?;
            if !ids.insert(planned.id()) {
                return Err(Failure::permanent(format!(
                    "{} is planned twice",
                    planned.id()
                )));
            }
        }

        for planned in &plan.objects {
            check_secret_values(planned, &ids).map_err(|failure| failure.during(planned.id()))?;
        }

        for removal in removals {
            let kind = Kind::from(removal.kind);
            self.check_kind(&kind)?;

            let namespace = removal.namespace.as_deref().or(self.home);
            if let Some(id) = self.find_child(&kind, namespace, &removal.name) {
                self.check_grant(id).map_err(|failure| failure.during(id))?;
                plan.remove.push(id.clone());
            }
        }

        self.check_patch(&plan.patch)?;
        Ok(plan)
    }

    /// The child that a removal names. A cluster-scoped one is found whatever `namespace` is.
    fn find_child(&self, kind: &Kind, namespace: Option<&str>, name: &str) -> Option<&ObjectId> {
        self.children.iter().map(|child| &child.id).find(|id| {
            let is_in_place = id.namespace.is_none() || id.namespace.as_deref() == namespace;
            id.is(kind.group(), &kind.kind) && id.name == name && is_in_place
        })
    }

    fn check_kind(&self, kind: &Kind) -> Result<(), Failure> {
        if self.kinds.iter().any(|allowed| allowed.same_kind(kind)) {
            return Ok(());
        }

        let list = match self.scope {
            Scope::Motif => "the kinds that it declares",
            Scope::Reconciler { .. } => "`managedResources`",
        };

        Err(Failure::permanent(format!("{kind} is not in {list}")))
    }

    /// Checks the namespace that an object is in, or that it is.
    fn check_grant(&self, id: &ObjectId) -> Result<(), Failure> {
        let granted = match self.scope {
            Scope::Motif => &[],
            Scope::Reconciler { namespaces } => namespaces,
        };

        match &id.namespace {
            Some(namespace) => check_namespace(namespace, self.home, granted),
            None if id.is("", "Namespace") => check_namespace(&id.name, self.home, granted),
            None => Ok(()),
        }
    }

    /// Checks an object's kind and namespace, and fills the namespace in.
    async fn place(&self, object: &mut Value) -> Result<(), Failure> {
        let kind = object.kind();
        if kind.kind.is_empty() || kind.api_version.is_empty() || object.name().is_empty() {
            return Err(Failure::permanent(
                "an object lacks its apiVersion, kind or metadata.name",
            ));
        }

        self.check_kind(&kind)?;

        let is_namespaced = self.reader.is_namespaced(&kind).await?;
        let namespace = if is_namespaced {
            object.namespace().or(self.home)
        } else {
            None
        };
        let id = kind.id(namespace, object.name());

        if is_namespaced && namespace.is_none() {
            return Err(
                Failure::permanent("it needs a namespace, since its CR has none").during(id),
            );
        }

        if matches!(self.scope, Scope::Motif) && namespace != self.home {
            return Err(Failure::permanent("a motif plans only in its own namespace").during(id));
        }

        self.check_grant(&id)
            .map_err(|failure| failure.during(&id))?;

        let metadata = object.map_at(&["metadata"]);
        if let Some(namespace) = id.namespace {
            metadata.insert("namespace".into(), namespace.into());
        } else {
            metadata.remove("namespace");
        }

        Ok(())
    }

    fn check_patch(&self, patch: &Map<String, Value>) -> Result<(), Failure> {
        if matches!(self.scope, Scope::Motif) && !patch.is_empty() {
            return Err(Failure::permanent("a motif cannot patch the CR"));
        }

        for (key, change) in patch {
            let is_allowed = key == "spec" || (key == "metadata" && is_patchable_metadata(change));
            if !is_allowed {
                return Err(Failure::permanent(
                    "a patch may change only the spec, and labels and annotations outside konsort.dev/",
                ));
            }
        }

        Ok(())
    }
}

/// Whether a patch of `metadata` holds only labels and annotations that are not the host's own.
fn is_patchable_metadata(metadata: &Value) -> bool {
    let Some(fields) = metadata.as_object() else {
        return false;
    };

    fields
        .iter()
        .all(|(field, entries)| match (field.as_str(), entries) {
            ("labels" | "annotations", Value::Object(entries)) => {
                !entries.keys().any(|key| key.starts_with("konsort.dev/"))
            }
            _ => false,
        })
}

fn check_secret_values(planned: &Planned, in_plan: &BTreeSet<ObjectId>) -> Result<(), Failure> {
    let mut random_so_far = 0;
    for part in planned.secret_values.iter().flat_map(|value| &value.parts) {
        let id = planned.id();
        if !id.is_secret() {
            return Err(Failure::permanent("only a Secret has secret values"));
        }

        match part {
            Part::Text(_) => {}
            Part::Random { length, alphabet } => {
                if !(2..=256).contains(&alphabet.chars().count()) {
                    return Err(Failure::permanent("an alphabet has 2 to 256 characters"));
                }

                if *length > MAX_RANDOM_LENGTH || random_so_far > MAX_RANDOM_LENGTH * 16 {
                    return Err(Failure::permanent(format!(
                        "random text has at most {MAX_RANDOM_LENGTH} characters"
                    )));
                }
                random_so_far += length;
            }

            Part::Key { secret, .. } => {
                let source = ObjectId {
                    name: secret.clone(),
                    ..id
                };

                if !in_plan.contains(&source) {
                    return Err(Failure::permanent(format!(
                        "it reads the Secret {secret}, which is not in this plan"
                    )));
                }
            }
        }
    }

    Ok(())
}
