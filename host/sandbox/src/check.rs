//! Checks a guest's plan against what it may do. A plan that oversteps is refused whole.

use std::{collections::BTreeSet, sync::Arc};

use konsort_domain::{
    Child, Failure, Kind, Manifest, ObjectId, Part, Plan, Planned, Reader, matches_pattern,
};
use serde_json::Value;

use crate::{bindings::types as wit, convert};

const MAX_RANDOM_LENGTH: u32 = 4096;

/// What one plugin may plan.
pub(crate) struct Bounds<'a> {
    pub kinds: &'a [Kind],
    /// How to allow another kind.
    pub kinds_hint: &'a str,
    /// The namespace that needs no grant. A cluster-scoped CR has none.
    pub home: Option<&'a str>,
    /// Patterns of further namespaces. `None` is a motif, which can be granted nothing.
    pub namespaces: Option<&'a [String]>,
    /// The children that it may remove.
    pub children: &'a [Arc<Child>],
    pub reader: &'a dyn Reader,
}

pub(crate) fn check_namespace(
    namespace: &str,
    home: Option<&str>,
    granted: &[String],
) -> Result<(), Failure> {
    if home == Some(namespace)
        || granted
            .iter()
            .any(|pattern| matches_pattern(pattern, namespace))
    {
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
        plan.objects
            .iter()
            .try_for_each(|planned| check_secret_values(planned, &ids))?;
        for removal in removals {
            let kind = Kind::from(removal.kind);
            self.check_kind(&kind)?;
            let is_named =
                |id: &&ObjectId| id.is(kind.group(), &kind.kind) && id.name == removal.name;
            let is_in_place = |id: &&ObjectId| {
                id.namespace.is_none()
                    || id.namespace.as_deref() == removal.namespace.as_deref().or(self.home)
            };
            let Some(id) = self
                .children
                .iter()
                .map(|child| &child.id)
                .filter(is_named)
                .find(is_in_place)
            else {
                continue;
            };
            if let Some(namespace) = id
                .namespace
                .as_ref()
                .or(id.is("", "Namespace").then_some(&id.name))
            {
                check_namespace(namespace, self.home, self.namespaces.unwrap_or_default())
                    .map_err(|failure| failure.during(id))?;
            }
            plan.remove.push(id.clone());
        }
        self.check_patch(&Value::Object(plan.patch.clone()))?;
        Ok(plan)
    }

    fn check_kind(&self, kind: &Kind) -> Result<(), Failure> {
        if self.kinds.iter().any(|allowed| allowed.same_kind(kind)) {
            return Ok(());
        }
        Err(Failure::permanent(format!(
            "{kind} is not in {}",
            self.kinds_hint
        )))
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
        let namespace = object
            .namespace()
            .or(self.home)
            .filter(|_| is_namespaced)
            .map(String::from);
        let id = kind.id(namespace.as_deref(), object.name());
        let checked = match (&namespace, self.namespaces) {
            (None, _) if is_namespaced => Err(Failure::permanent(
                "it needs a namespace, since its CR has none",
            )),
            (_, None) if namespace.as_deref() != self.home => Err(Failure::permanent(
                "a motif plans only in its own namespace",
            )),
            (Some(namespace), granted) => {
                check_namespace(namespace, self.home, granted.unwrap_or_default())
            }
            (None, granted) if id.is("", "Namespace") => {
                check_namespace(&id.name, self.home, granted.unwrap_or_default())
            }
            (None, _) => Ok(()),
        };
        checked.map_err(|failure| failure.during(id))?;
        match namespace {
            Some(namespace) => object
                .map_at(&["metadata"])
                .insert("namespace".into(), namespace.into()),
            None => object.map_at(&["metadata"]).remove("namespace"),
        };
        Ok(())
    }

    fn check_patch(&self, patch: &Value) -> Result<(), Failure> {
        let keys = |value: &Value| {
            value
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, _)| key.clone())
                .collect::<Vec<_>>()
        };
        let metadata = &patch["metadata"];
        let is_free = |field: &String| {
            matches!(field.as_str(), "labels" | "annotations")
                && metadata[field].is_object()
                && keys(&metadata[field])
                    .iter()
                    .all(|key| !key.starts_with("konsort.dev/"))
        };
        let is_allowed = |key: &String| {
            key == "spec"
                || (key == "metadata" && metadata.is_object() && keys(metadata).iter().all(is_free))
        };
        match keys(patch)
            .iter()
            .find(|key| self.namespaces.is_none() || !is_allowed(key))
        {
            Some(_) if self.namespaces.is_none() => {
                Err(Failure::permanent("a motif cannot patch the CR"))
            }
            Some(_) => Err(Failure::permanent(
                "a patch may change only the spec, and labels and annotations outside konsort.dev/",
            )),
            None => Ok(()),
        }
    }
}

fn check_secret_values(planned: &Planned, in_plan: &BTreeSet<ObjectId>) -> Result<(), Failure> {
    let mut random = 0;
    for part in planned.secret_values.iter().flat_map(|value| &value.parts) {
        let id = planned.id();
        let fault = match part {
            _ if !id.is_secret() => "only a Secret has secret values".into(),
            Part::Random { alphabet, .. } if !(2..=256).contains(&alphabet.chars().count()) => {
                "an alphabet has 2 to 256 characters".into()
            }
            Part::Random { length, .. }
                if *length > MAX_RANDOM_LENGTH || random > MAX_RANDOM_LENGTH * 16 =>
            {
                format!("random text has at most {MAX_RANDOM_LENGTH} characters")
            }
            Part::Key { secret, .. }
                if !in_plan.contains(&ObjectId {
                    name: secret.clone(),
                    ..id.clone()
                }) =>
            {
                format!("it reads the Secret {secret}, which is not in this plan")
            }
            Part::Random { length, .. } => {
                random += length;
                continue;
            }
            _ => continue,
        };
        return Err(Failure::permanent(fault).during(id));
    }
    Ok(())
}
