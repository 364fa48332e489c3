//! Builds Kubernetes objects from an item's filled fields.
//!
//! The fields have their types already, and one that was not written reads as null. So a builder names
//! every field that it could set, and the nulls are dropped at the end.

mod access;
mod container;
mod data;
mod network;
mod patch;
mod pod;
mod values;
mod workloads;

use konsort_domain::{Event, Failure, Kind, Manifest, merge_patch};
use konsort_katalog::model::{Block, ProfileClass, Profiles, Resource};
pub(crate) use patch::apply_patch;
use serde_json::{Value, json};
use values::drop_nulls;
pub(crate) use values::filled;

use crate::{for_each::Position, instances::Instances};

/// Each element of a `forEach` can name another unknown profile.
pub(crate) const MAX_WARNINGS: usize = 10;

pub(crate) struct Builder<'a> {
    pub resource: &'a Resource,
    pub fields: &'a Value,
    /// The object that the item copies, or null.
    pub source: &'a Value,
    pub owner: &'a Value,
    pub profiles: &'a Profiles,
    pub instances: &'a Instances<'a>,
    /// The elements that this object is for.
    pub positions: &'a [Position<'a>],
    pub events: &'a mut Vec<Event>,
}

/// An object with nothing but its identity.
pub(crate) fn stub(kind: &Kind, namespace: Option<&str>, name: &str) -> Value {
    let mut stub =
        json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}});
    if let Some(namespace) = namespace {
        stub["metadata"]["namespace"] = namespace.into();
    }
    stub
}

impl Builder<'_> {
    pub fn build(&mut self, object: Value) -> Result<Value, Failure> {
        let mut body = match self.resource.block {
            Block::Namespace => json!({"metadata": {"finalizers": self.fields["finalizers"]}}),
            Block::ServiceAccount => json!({}),
            Block::Secret => self.secret(),
            Block::ConfigMap => self.config_map(),
            Block::PersistentVolume => self.volume()?,
            Block::PersistentVolumeClaim => self.claim()?,
            Block::Custom => {
                json!({
                    "spec": self.fields["spec"],
                    "status": self.fields.get("status").filter(|_| self.fields["hasStatus"] != false),
                })
            }
            Block::Role | Block::ClusterRole => self.role(),
            Block::RoleBinding | Block::ClusterRoleBinding => self.binding(&object)?,
            Block::ResourceQuota => self.quota()?,
            Block::LimitRange => self.limit_range()?,
            Block::Service => self.service()?,
            Block::Ingress => self.ingress()?,
            Block::NetworkPolicy => self.network_policy()?,
            Block::Deployment => self.deployment(&object)?,
            Block::ReplicaSet => self.replicated(&object)?,
            Block::StatefulSet => self.stateful_set(&object)?,
            Block::DaemonSet => self.daemon_set(&object)?,
            Block::Job => self.job(&object)?,
            Block::CronJob => self.cron_job(&object)?,
            Block::Pod => self.pod(&object)?,
            Block::Hpa => self.hpa()?,
            Block::Pdb => self.pdb()?,
        };

        let metadata = if self.resource.block == Block::Custom {
            &self.fields["metadata"]
        } else {
            self.fields
        };

        for key in ["labels", "annotations"] {
            if body["metadata"][key].is_null() {
                body["metadata"][key] = metadata[key].clone();
            }
        }

        drop_nulls(&mut body);
        merge_patch(&mut body, &object);
        Ok(body)
    }

    /// A field without which the object makes no sense.
    fn required<'v>(&self, holder: &'v Value, key: &str) -> Result<&'v Value, Failure> {
        holder
            .get(key)
            .filter(|value| *value != "")
            .ok_or_else(|| Failure::permanent(format!("{key} is empty")))
    }

    /// The profile that `block` names, or null.
    fn profile(&mut self, class: ProfileClass, block: &Value) -> Result<Value, Failure> {
        let Some(name) = filled(&block["profile"]) else {
            return Ok(Value::Null);
        };

        match (self.profiles.get(class, name), class) {
            (Some(profile), _) => Ok(profile.clone()),
            // Published Motifs default to `standard`, which is not a resource profile.
            (None, ProfileClass::Resources | ProfileClass::Probes) => {
                let event =
                    Event::warning("UnknownProfile", self.profiles.explain_unknown(class, name));
                if self.events.len() < MAX_WARNINGS && !self.events.contains(&event) {
                    self.events.push(event);
                }
                Ok(Value::Null)
            }
            (None, _) => Err(Failure::permanent(
                self.profiles.explain_unknown(class, name),
            )),
        }
    }

    /// `block` laid over the profile that it names.
    fn profiled(&mut self, class: ProfileClass, block: &Value) -> Result<Value, Failure> {
        let mut merged = self.profile(class, block)?;
        if block.is_object() {
            merge_patch(&mut merged, block);
            merged.map_at(&[]).remove("profile");
        }
        Ok(merged)
    }
}
