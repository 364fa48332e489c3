//! Turns one item of a resource block into objects: `forEach`, conditions, copies and policy.

use std::{collections::BTreeSet, sync::Arc};

use konsort_domain::{Failure, Kind, Manifest, PlanSize, Planned, Policy};
use konsort_katalog::model::{Block, Resource};
use konsort_template::Context;
use serde_json::Value;

use crate::{
    build::{self, Builder},
    conditions::holds,
    draft::{Draft, Item, Origin},
    for_each::{Position, Scope},
    ready_when, scaler,
};

const IDENTITY_KEYS: [&str; 7] = [
    "name",
    "namespace",
    "toNamespaces",
    "tls",
    "apiVersion",
    "kind",
    "metadata",
];
/// The keys that are read again after an item's object has been built.
const LATE_KEYS: [&str; 5] = ["patch", "restartOn", "selector", "scaleTargetRef", "tls"];
const SOURCE_KEYS: [&str; 5] = [
    "fromSecret",
    "fromConfigMap",
    "fromNetworkPolicy",
    "fromResourceQuota",
    "fromLimitRange",
];

pub(crate) fn is_wanted(resource: &Resource, context: &Context) -> Result<bool, Failure> {
    for conditions in &resource.when {
        if !holds(conditions, context)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Whether an item is made once in its CR's life, and then left alone.
fn is_create_only(resource: &Resource) -> bool {
    resource.in_on_create && !resource.reconciled
}

/// An object with the policy that its item asks for.
fn with_policy(object: Value, resource: &Resource) -> Planned {
    let policy = if resource.once {
        Policy::Keep
    } else if is_create_only(resource) {
        Policy::CreateOnce
    } else if resource.block == Block::Job {
        Policy::CreateIfAbsent
    } else {
        Policy::Apply
    };

    let is_volume = matches!(
        resource.block,
        Block::PersistentVolume | Block::PersistentVolumeClaim
    );
    Planned {
        retain: resource.retain.unwrap_or(is_volume),
        pinned: resource.once && is_create_only(resource),
        force: resource.force,
        ..Planned::new(object, policy)
    }
}

/// The fields that the draft must hold on to. A Secret that is made once is built last, so it needs all.
fn late_fields(resource: &Resource, fields: &Value) -> Value {
    let pairs = fields.as_object().into_iter().flatten();
    pairs
        .filter(|(key, _)| {
            if resource.once {
                *key != "toNamespaces"
            } else {
                LATE_KEYS.contains(&key.as_str())
            }
        })
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

impl<'a> Draft<'a> {
    pub async fn add_resource(
        &mut self,
        part: usize,
        resource: &'a Resource,
        scope: &Scope<'a>,
    ) -> Result<(), Failure> {
        self.add_repetitions(part, resource, scope)
            .await
            .map_err(|failure| failure.during(self.place(part, Some(resource))))
    }

    async fn add_repetitions(
        &mut self,
        part: usize,
        resource: &'a Resource,
        scope: &Scope<'a>,
    ) -> Result<(), Failure> {
        for scope in scope.repeat(resource.for_each.as_ref())? {
            if is_wanted(resource, &scope.context)? {
                self.add_objects(part, resource, scope).await?;
            } else if resource.block == Block::Job || is_create_only(resource) {
                self.keep_existing(part, resource, &scope.context)?;
            }
        }
        Ok(())
    }

    /// Keeps what an item made earlier, although its conditions no longer hold.
    fn keep_existing(
        &mut self,
        part: usize,
        resource: &Resource,
        context: &Context,
    ) -> Result<(), Failure> {
        // With its conditions false, the fields that its name needs may well be missing.
        for stub in self.identities(resource, context).unwrap_or_default() {
            if let Some(child) = self.request.child(&stub.id()) {
                if resource.block == Block::Ingress {
                    self.keep_ingress_certificate(part, &child.unpack())?;
                }

                let mut item = Item::unlisted(Planned::new(stub, Policy::Keep), part);
                item.ready_rule = ready_when::rule(resource, context);
                self.push(item)?;
            }
        }
        Ok(())
    }

    /// The kind, name and namespace of each object that an item makes, without filling the rest.
    pub fn identities(
        &self,
        resource: &Resource,
        context: &Context,
    ) -> Result<Vec<Value>, Failure> {
        let fields = resource
            .fields
            .fill_keys(context, |key| IDENTITY_KEYS.contains(&key))
            .map_err(Failure::permanent)?;
        self.stubs(resource.block, &fields)
    }

    fn stubs(&self, block: Block, fields: &Value) -> Result<Vec<Value>, Failure> {
        let (kind, metadata) = match block.builtin() {
            Some(builtin) => (builtin.to_kind(), fields),
            None => (fields.kind(), &fields["metadata"]),
        };

        if kind.kind.is_empty() || kind.api_version.is_empty() {
            return Err(Failure::permanent("apiVersion or kind is empty"));
        }

        let suffix = if block == Block::Secret && fields.get("tls").is_some() {
            "-orkestra-tls"
        } else {
            block.name_suffix()
        };

        let name = match metadata["name"].as_str() {
            Some("") => return Err(Failure::permanent("name is empty")),
            Some(name) => name.to_owned(),
            None => format!("{}{suffix}", self.request.resource.name()),
        };

        let stub = |namespace: Option<&str>| build::stub(&kind, namespace, &name);
        let is_namespaced = match kind.builtin() {
            Some(builtin) => builtin.namespaced,
            None => metadata["namespaced"] != false,
        };

        if !is_namespaced {
            return Ok(vec![stub(None)]);
        }

        let Some(listed) = fields["toNamespaces"].as_array() else {
            let namespace = build::filled(&metadata["namespace"]).unwrap_or(self.namespace());
            return Ok(vec![stub(Some(namespace))]);
        };

        let mut seen = BTreeSet::new();
        let mut stubs = Vec::new();
        let mut size = PlanSize::default();
        for namespace in listed.iter().filter_map(build::filled) {
            if seen.insert(namespace) {
                let copy = stub(Some(namespace));
                size.add_value(&copy)?;
                stubs.push(copy);
            }
        }
        Ok(stubs)
    }

    async fn add_objects(
        &mut self,
        part: usize,
        resource: &'a Resource,
        Scope { context, positions }: Scope<'a>,
    ) -> Result<(), Failure> {
        let wanted: fn(&str) -> bool = if resource.once {
            |key| key != "data"
        } else {
            |_| true
        };

        let fields = resource
            .fields
            .fill_keys(&context, wanted)
            .map_err(Failure::permanent)?;
        let stubs = self.stubs(resource.block, &fields)?;
        let stubs = self.admit_all(resource, &fields, stubs)?;
        let first = stubs.first().map(Manifest::id);
        self.plan.pause += resource.sleep;
        for (copy, stub) in stubs.into_iter().enumerate() {
            // The Secrets that are made once are built last, and only if they are absent.
            let mut object = if resource.once {
                stub
            } else {
                self.build(resource, &fields, stub, &positions).await?
            };

            if let Some(scaler) = &resource.scaler {
                scaler::scale(scaler, &mut object, self.request, &context, &mut self.plan)?;
            }

            let planned = with_policy(object, resource);
            let origin = Origin {
                resource,
                context: context.clone(),
                fields: late_fields(resource, &fields),
                copy_of: if copy == 0 { None } else { first.clone() },
            };

            if resource.block == Block::Ingress && fields["tls"]["create"] == true {
                self.add_ingress_certificate(part, &planned.object, &origin)
                    .await?;
            }
            let mut item = Item::new(planned, part, Some(origin));
            item.ready_rule = ready_when::rule(resource, &context);
            self.push(item)?;
        }
        Ok(())
    }

    pub async fn build(
        &mut self,
        resource: &Resource,
        fields: &Value,
        stub: Value,
        positions: &[Position<'a>],
    ) -> Result<Value, Failure> {
        let source = self.source(&stub.kind(), fields).await?;
        let mut builder = Builder {
            resource,
            fields,
            source: source.as_deref().unwrap_or(&Value::Null),
            owner: &self.request.resource,
            profiles: &self.logic.profiles,
            instances: &self.instances,
            positions,
            events: &mut self.plan.events,
        };
        builder.build(stub)
    }

    /// The object that an item copies, if it names one.
    async fn source(&self, kind: &Kind, fields: &Value) -> Result<Option<Arc<Value>>, Failure> {
        let Some((key, name)) = SOURCE_KEYS
            .iter()
            .find_map(|&key| Some((key, fields[key].as_str()?)))
        else {
            return Ok(None);
        };

        if name.is_empty() {
            return Err(Failure::permanent(format!("{key} is empty")));
        }

        let namespace = Some(build::filled(&fields["fromNamespace"]).unwrap_or(self.namespace()));
        let found = self.request.reader.get(kind, namespace, name).await?;
        // The reader requeues the CR when the source appears.
        found.map(Some).ok_or_else(|| {
            Failure::permanent(format!(
                "{key}: {} does not exist",
                kind.id(namespace, name)
            ))
        })
    }
}
