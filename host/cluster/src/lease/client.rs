//! Reads and writes Leases.

use std::time::Duration;

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
    jiff::Timestamp,
};
use konsort_domain::marks::FIELD_MANAGER;
use kube::{
    ResourceExt,
    api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde_json::{Value, json};

use crate::{api::Api, error::Error, resource::Resource};

/// It has connections of its own, so that no queue or retry of the work delays a renewal.
#[derive(Clone)]
pub(super) struct Leases {
    api: kube::Api<Lease>,
    namespace: String,
}

pub(super) fn holder(spec: &LeaseSpec) -> Option<&str> {
    spec.holder_identity
        .as_deref()
        .filter(|holder| !holder.is_empty())
}

/// How long its holder has said that a Lease lasts.
pub(super) fn stated_duration(spec: &LeaseSpec) -> Option<Duration> {
    let seconds = spec.lease_duration_seconds?.try_into().ok()?;
    Some(Duration::from_secs(seconds))
}

/// The fields with which `identity` takes or renews a Lease.
pub(super) fn claim(live: Option<&Lease>, identity: &str, duration: Duration) -> LeaseSpec {
    let spec = live.and_then(|lease| lease.spec.as_ref());
    let now = MicroTime(Timestamp::now());
    let mut wanted = LeaseSpec {
        holder_identity: Some(identity.into()),
        lease_duration_seconds: duration.as_secs().try_into().ok(),
        renew_time: Some(now.clone()),
        ..LeaseSpec::default()
    };
    if spec.and_then(holder) != Some(identity) {
        let transitions = spec.and_then(|spec| spec.lease_transitions);
        wanted.acquire_time = Some(now);
        wanted.lease_transitions = Some(transitions.map_or(0, |count| count.saturating_add(1)));
    }
    wanted
}

impl Leases {
    pub fn new(api: &Api, namespace: &str) -> Result<Self, Error> {
        let mut config = kube::Config::clone(&api.config);
        config.default_retry = false;
        let client = kube::Client::try_from(config)
            .map_err(|error| Error::new("make the lease's client".into(), &error, false))?;
        Ok(Self {
            api: kube::Api::namespaced(client, namespace),
            namespace: namespace.into(),
        })
    }

    pub async fn get(&self, name: &str) -> Result<Option<Lease>, Error> {
        let found = self.api.get_opt(name).await;
        found.map_err(|error| self.cannot("get", name, &error))
    }

    pub async fn list(&self, selector: &str) -> Result<Vec<Lease>, Error> {
        match self.api.list(&ListParams::default().labels(selector)).await {
            Ok(list) => Ok(list.items),
            Err(error) => Err(Error::new("list leases".into(), &error, false)),
        }
    }

    /// Merges `changes` into a Lease, or makes one of them. It fails if the Lease is no longer as in `live`.
    pub async fn write(
        &self,
        name: &str,
        live: Option<&Lease>,
        mut changes: Value,
    ) -> Result<(), Error> {
        let Some(live) = live else {
            return self.create(name, &changes).await;
        };
        changes["metadata"]["resourceVersion"] = live.resource_version().into();
        let params = PatchParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PatchParams::default()
        };
        match self.api.patch(name, &params, &Patch::Merge(changes)).await {
            Ok(_) => Ok(()),
            Err(error) => Err(self.cannot("update", name, &error)),
        }
    }

    async fn create(&self, name: &str, fields: &Value) -> Result<(), Error> {
        let mut object = json!({"metadata": {"name": name}});
        konsort_domain::merge_patch(&mut object, fields);
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PostParams::default()
        };
        let created = match serde_json::from_value(object) {
            Ok(lease) => self.api.create(&params, &lease).await,
            Err(error) => Err(kube::Error::SerdeError(error)),
        };
        match created {
            Ok(_) => Ok(()),
            Err(error) => Err(self.cannot("create", name, &error)),
        }
    }

    /// Leaves a Lease with no holder, unless it has changed since `live` was read.
    pub async fn vacate(&self, live: &Lease) -> Result<(), Error> {
        let changes = json!({"spec": {"holderIdentity": null}});
        self.write(&live.name_any(), Some(live), changes).await
    }

    /// Deletes a Lease, unless it has changed since `live` was read.
    pub async fn delete(&self, live: &Lease) -> Result<(), Error> {
        let name = live.name_any();
        let params = DeleteParams::default().preconditions(Preconditions {
            resource_version: live.resource_version(),
            uid: None,
        });
        match self.api.delete(&name, &params).await {
            Ok(_) => Ok(()),
            Err(error) => Err(self.cannot("delete", &name, &error)),
        }
    }

    fn cannot(&self, verb: &str, name: &str, error: &kube::Error) -> Error {
        let id = Resource::builtin("Lease").id(Some(&self.namespace), name);
        Error::new(format!("{verb} {id}"), error, false)
    }
}
