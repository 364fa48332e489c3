//! Turns one entry of a resource block into objects: `forEach`, conditions, copies and policy.

use std::sync::Arc;

use konsort_domain::{Failure, Kind, Manifest, Planned, Policy};
use konsort_katalog::model::{Block, ForEach, MAX_FOR_EACH, Resource};
use konsort_template::{Context, type_name};
use serde_json::{Value, json};

use crate::{
    build::{self, Builder},
    conditions::holds,
    draft::{Draft, Item, Origin},
    scaler,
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
const SOURCE_KEYS: [&str; 5] = [
    "fromSecret",
    "fromConfigMap",
    "fromNetworkPolicy",
    "fromResourceQuota",
    "fromLimitRange",
];

/// One context for each element of `forEach`, or else just the one given.
pub(crate) fn repetitions(resource: &Resource, context: &Context) -> Result<Vec<Context>, Failure> {
    let Some(ForEach { field, alias }) = &resource.for_each else {
        return Ok(vec![context.clone()]);
    };
    let elements: Vec<(Value, Option<&Value>)> = match context.lookup(field) {
        Value::Null => Vec::new(),
        Value::Array(items) => items
            .iter()
            .take(MAX_FOR_EACH + 1)
            .map(|item| (item.clone(), None))
            .collect(),
        Value::Object(map) => map
            .iter()
            .take(MAX_FOR_EACH + 1)
            .map(|(key, value)| (key.as_str().into(), Some(value)))
            .collect(),
        other => {
            return Err(Failure::permanent(format!(
                "forEach: {field} is a {}, not a list or map",
                type_name(other)
            )));
        }
    };
    if elements.len() > MAX_FOR_EACH {
        return Err(Failure::permanent(format!(
            "forEach: {field} is over the limit of {MAX_FOR_EACH} elements"
        )));
    }
    let bind = |(index, (item, value)): (usize, (Value, Option<&Value>))| {
        let item = Arc::new(item);
        let context = context
            .with("item", item.clone())
            .with("index", json!(index))
            .with("value", json!(value));
        alias
            .iter()
            .fold(context, |context, alias| context.with(alias, item.clone()))
    };
    Ok(elements.into_iter().enumerate().map(bind).collect())
}

pub(crate) fn is_wanted(resource: &Resource, context: &Context) -> Result<bool, Failure> {
    resource.when.iter().try_fold(true, |so_far, conditions| {
        Ok(so_far && holds(conditions, context)?)
    })
}

impl<'a> Draft<'a> {
    pub async fn add_entry(
        &mut self,
        part: usize,
        resource: &'a Resource,
        context: &Context,
    ) -> Result<(), Failure> {
        let result = async {
            for context in repetitions(resource, context)? {
                if is_wanted(resource, &context)? {
                    self.add_objects(part, resource, context).await?;
                } else if resource.block == Block::Job
                    || (resource.in_on_create && !resource.reconciled)
                {
                    self.spare(part, resource, &context)?;
                }
            }
            Ok(())
        };
        result
            .await
            .map_err(|failure: Failure| failure.during(self.place(part, Some(resource))))
    }

    /// Keeps what an entry made earlier, although its conditions no longer hold.
    fn spare(
        &mut self,
        part: usize,
        resource: &Resource,
        context: &Context,
    ) -> Result<(), Failure> {
        // With its conditions false, the fields that its name needs may well be missing.
        for stub in self.identities(resource, context).unwrap_or_default() {
            if self.request.child(&stub.id()).is_some() {
                self.push(Item {
                    is_listed: false,
                    ..Item::new(Planned::new(stub, Policy::Keep), part, None)
                })?;
            }
        }
        Ok(())
    }

    /// The kind, name and namespace of each object that an entry makes, without filling the rest.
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
        if !kind
            .builtin()
            .map_or(metadata["namespaced"] != false, |builtin| {
                builtin.namespaced
            })
        {
            return Ok(vec![stub(None)]);
        }
        let Some(listed) = fields["toNamespaces"].as_array() else {
            return Ok(vec![stub(
                build::filled(&metadata["namespace"]).or(Some(self.namespace())),
            )]);
        };
        let mut seen = std::collections::BTreeSet::new();
        Ok(listed
            .iter()
            .filter_map(build::filled)
            .filter(|namespace| seen.insert(*namespace))
            .map(|namespace| stub(Some(namespace)))
            .collect())
    }

    async fn add_objects(
        &mut self,
        part: usize,
        resource: &'a Resource,
        context: Context,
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
        let first = stubs.first().map(Manifest::id);
        self.plan.pause += resource.sleep;
        for (copy, stub) in stubs.into_iter().enumerate() {
            // The Secrets that are made once are built last, and only if they are absent.
            let mut object = if resource.once {
                stub
            } else {
                self.build(resource, &fields, stub).await?
            };
            if let Some(scaler) = &resource.scaler {
                scaler::scale(scaler, &mut object, self.request, &context, &mut self.plan)?;
            }
            let policy = match resource.block {
                _ if resource.once => Policy::Keep,
                _ if resource.in_on_create && !resource.reconciled => Policy::CreateOnce,
                Block::Job => Policy::CreateIfAbsent,
                _ => Policy::Apply,
            };
            let is_volume = matches!(
                resource.block,
                Block::PersistentVolume | Block::PersistentVolumeClaim
            );
            let planned = Planned {
                retain: resource.retain.unwrap_or(is_volume),
                pinned: resource.once && resource.in_on_create && !resource.reconciled,
                force: resource.force,
                ..Planned::new(object, policy)
            };
            let origin = Origin {
                resource,
                context: context.clone(),
                fields: fields.clone(),
                copy_of: first.clone().filter(|_| copy > 0),
            };
            if resource.block == Block::Ingress && fields["tls"]["create"] == true {
                self.add_ingress_certificate(part, &planned.object, &origin)
                    .await?;
            }
            self.push(Item::new(planned, part, Some(origin)))?;
        }
        Ok(())
    }

    pub async fn build(
        &mut self,
        resource: &Resource,
        fields: &Value,
        stub: Value,
    ) -> Result<Value, Failure> {
        let source = self.source(&stub.kind(), fields).await?;
        let mut builder = Builder {
            resource,
            fields,
            source: source.as_deref().unwrap_or(&Value::Null),
            owner: &self.request.resource,
            profiles: &self.logic.profiles,
            events: &mut self.plan.events,
        };
        builder.build(stub)
    }

    /// The object that an entry copies, if it names one.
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
