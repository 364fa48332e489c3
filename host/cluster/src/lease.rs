//! Leader election on a Lease.
//!
//! A leader may write for two thirds of the lease's duration, counted from before it sent its last
//! successful renewal. A standby waits the whole duration from after it saw that renewal. Neither reads
//! the other's clock.

use std::{convert::Infallible, time::Duration};

use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
    jiff::Timestamp,
};
use konsort_domain::{ObjectId, marks::FIELD_MANAGER};
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use crate::{
    api::{Api, Permission},
    error::Error,
    resource::Resource,
};

/// One host's part in an election.
pub struct Election {
    /// The client whose writes are fenced.
    fenced: Api,
    /// The Lease has a connection of its own, so that no queue or retry of the work delays it.
    leases: kube::Api<Lease>,
    id: ObjectId,
    identity: String,
    duration: Duration,
}

/// The Lease as this host last saw it change.
struct Observed {
    spec: LeaseSpec,
    at: Instant,
}

fn holder(spec: &LeaseSpec) -> Option<&str> {
    spec.holder_identity
        .as_deref()
        .filter(|holder| !holder.is_empty())
}

impl Election {
    /// Forbids `api` to write until this host leads.
    pub fn new(
        api: &Api,
        namespace: &str,
        name: &str,
        identity: String,
        duration: Duration,
    ) -> Result<Self, Error> {
        let mut config = kube::Config::clone(&api.config);
        config.default_retry = false;
        let client = kube::Client::try_from(config)
            .map_err(|error| Error::new("make the lease's client".into(), &error, false))?;

        api.permission.send_replace(Permission::Never);
        Ok(Self {
            fenced: api.clone(),
            leases: kube::Api::namespaced(client, namespace),
            id: Resource::builtin("Lease").id(Some(namespace), name),
            identity,
            duration,
        })
    }

    /// Takes part until it is dropped, and tells `on_change` when this host starts or stops leading.
    pub async fn run(&self, on_change: impl Fn(bool)) -> Infallible {
        let retry_period = self.duration * 2 / 15;
        let mut observed = Observed {
            spec: LeaseSpec::default(),
            at: Instant::now(),
        };
        let mut last_error = String::new();
        let mut is_leading = false;
        loop {
            let round = async {
                let started = Instant::now();
                if let Err(error) = self.update_permission(&mut observed).await
                    && error.to_string() != last_error
                {
                    last_error = error.to_string();
                    tracing::warn!(%error, "the lease could not be read or renewed");
                }
                let has_just_won = !is_leading && self.may_write();
                if !has_just_won {
                    tokio::time::sleep_until(started + retry_period).await;
                }
            };
            tokio::select! {
                () = round => {}
                () = self.fenced.permission_ends(), if is_leading => {}
            }

            if is_leading != self.may_write() {
                is_leading = !is_leading;
                let change = if is_leading { "acquired" } else { "lost" };
                tracing::info!(identity = self.identity, "{change} the lease");
                on_change(is_leading);
            }
        }
    }

    fn may_write(&self) -> bool {
        matches!(*self.fenced.permission.borrow(), Permission::Until(deadline) if Instant::now() < deadline)
    }

    /// With no answer in time the permission stays as it is, and runs out by itself.
    async fn update_permission(&self, observed: &mut Observed) -> Result<(), Error> {
        let renew_deadline = self.duration * 2 / 3;
        let sent = Instant::now();
        let Ok(answer) = timeout(renew_deadline / 2, self.try_acquire_or_renew(observed)).await
        else {
            return Ok(());
        };
        let permission = if answer? {
            Permission::Until(sent + renew_deadline)
        } else {
            Permission::Never
        };
        self.fenced.permission.send_replace(permission);
        Ok(())
    }

    /// Renews the lease, or takes it if it is free or has stood still for its duration.
    async fn try_acquire_or_renew(&self, observed: &mut Observed) -> Result<bool, Error> {
        let live = self.get().await?;
        let spec = live
            .as_ref()
            .and_then(|lease| lease.spec.clone())
            .unwrap_or_default();
        if live.is_some() && spec != observed.spec {
            *observed = Observed {
                spec: spec.clone(),
                at: Instant::now(),
            };
        }

        // A Lease that was deleted may still have a leader that has not noticed, so the last one seen counts.
        let has_rival = holder(&observed.spec).is_some_and(|holder| holder != self.identity);
        let rivals_duration = match observed.spec.lease_duration_seconds.map(u64::try_from) {
            Some(Ok(seconds)) => Duration::from_secs(seconds),
            _ => self.duration,
        };
        if has_rival && observed.at.elapsed() < rivals_duration {
            return Ok(false);
        }

        let is_ours = holder(&spec) == Some(&self.identity);
        let now = MicroTime(Timestamp::now());
        let mut wanted = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: self.duration.as_secs().try_into().ok(),
            renew_time: Some(now.clone()),
            ..LeaseSpec::default()
        };
        if !is_ours {
            wanted.acquire_time = Some(now);
            wanted.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }

        let written = match &live {
            Some(live) => self.patch_spec(live, json!(wanted)).await,
            None => self.create(wanted).await,
        };
        match written {
            Ok(()) => Ok(true),
            // Another host was quicker.
            Err(Error::Refused { code: 409, .. }) if !is_ours => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Stops writing, and hands the lease over at once.
    pub async fn release(&self) {
        self.fenced.permission.send_replace(Permission::Never);
        let release = async {
            if let Some(live) = self.get().await?
                && live.spec.as_ref().and_then(holder) == Some(&self.identity)
            {
                self.patch_spec(&live, json!({"holderIdentity": null}))
                    .await?;
                tracing::info!("released the lease");
            }
            Ok::<_, Error>(())
        };
        if let Ok(Err(error)) = timeout(self.duration / 3, release).await {
            tracing::warn!(%error, "the lease was not released, and will expire");
        }
    }

    async fn get(&self) -> Result<Option<Lease>, Error> {
        self.leases
            .get_opt(&self.id.name)
            .await
            .map_err(|error| self.cannot("get", &error))
    }

    async fn create(&self, spec: LeaseSpec) -> Result<(), Error> {
        let metadata = ObjectMeta {
            name: Some(self.id.name.clone()),
            ..ObjectMeta::default()
        };
        let lease = Lease {
            metadata,
            spec: Some(spec),
        };
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PostParams::default()
        };
        self.leases
            .create(&params, &lease)
            .await
            .map_err(|error| self.cannot("create", &error))?;
        Ok(())
    }

    /// Fails if the Lease has changed since `live` was read.
    async fn patch_spec(&self, live: &Lease, spec: Value) -> Result<(), Error> {
        let patch =
            json!({"metadata": {"resourceVersion": live.metadata.resource_version}, "spec": spec});
        let params = PatchParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PatchParams::default()
        };
        self.leases
            .patch(&self.id.name, &params, &Patch::Merge(patch))
            .await
            .map_err(|error| self.cannot("update", &error))?;
        Ok(())
    }

    fn cannot(&self, verb: &str, error: &kube::Error) -> Error {
        Error::new(format!("{verb} {}", self.id), error, false)
    }
}
