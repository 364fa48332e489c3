//! Leader election on a Lease.
//!
//! A leader may write for two thirds of the lease's duration, counted from before it sent its last
//! successful renewal. A standby waits the whole duration from after it saw that renewal. Neither reads
//! the other's clock.

use std::time::Duration;

use jiff::Timestamp;
use konsort_domain::{Manifest, ObjectId};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use crate::{Api, Error, Patch, Resource, api::Permission};

/// One host's part in an election.
pub struct Election {
    /// The client whose writes are fenced.
    fenced: Api,
    /// The Lease has a connection of its own, so that no queue or retry of the work delays it.
    own: Api,
    leases: Resource,
    id: ObjectId,
    identity: String,
    duration: Duration,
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
        let own = Api::new(config)
            .map_err(|error| Error::new("make the lease's client".into(), &error, false))?;
        api.permission.send_replace(Permission::Never);
        let leases = Resource::builtin("Lease");
        Ok(Self {
            fenced: api.clone(),
            own,
            id: leases.id(Some(namespace), name),
            leases,
            identity,
            duration,
        })
    }

    /// Takes part until it is dropped, and tells `on_change` when this host starts or stops leading.
    pub async fn run(&self, on_change: impl Fn(bool)) -> std::convert::Infallible {
        let (period, grace) = (self.duration * 2 / 15, self.duration * 2 / 3);
        let (mut leading, mut seen, mut last_error) =
            (false, (Value::Null, Instant::now()), String::new());
        loop {
            let round = async {
                let sent = Instant::now();
                match timeout(grace / 2, self.contend(&mut seen)).await {
                    Ok(Ok(holds)) => {
                        self.fenced.permission.send_replace(if holds {
                            Permission::Until(sent + grace)
                        } else {
                            Permission::Never
                        });
                    }

                    Ok(Err(error)) if error.to_string() != last_error => {
                        last_error = error.to_string();
                        tracing::warn!(%error, "the lease could not be read or renewed");
                    }
                    _ => {}
                }
                if !leading && self.may_write() {
                    return;
                }
                tokio::time::sleep_until(sent + period).await;
            };
            tokio::select! {
                () = round => {}
                () = self.fenced.permission_ends(), if leading => {}
            }
            if leading != self.may_write() {
                leading = !leading;
                tracing::info!(
                    identity = self.identity,
                    "{}",
                    if leading {
                        "acquired the lease"
                    } else {
                        "lost the lease"
                    }
                );
                on_change(leading);
            }
        }
    }

    fn may_write(&self) -> bool {
        matches!(*self.fenced.permission.borrow(), Permission::Until(deadline) if Instant::now() < deadline)
    }

    /// Renews the lease, or takes it if it is free or has stood still for its duration.
    async fn contend(&self, seen: &mut (Value, Instant)) -> Result<bool, Error> {
        let live = self.own.get(&self.leases, &self.id).await?;
        let spec = live.as_ref().map_or(&Value::Null, |lease| &lease["spec"]);
        // A Lease that was deleted may still have a leader that has not noticed.
        let was_held = !seen.0["holderIdentity"].text().is_empty()
            && seen.0["holderIdentity"] != *self.identity;
        if live.is_some() && *spec != seen.0 {
            *seen = (spec.clone(), Instant::now());
        }
        let holder = spec["holderIdentity"].text();
        let is_ours = holder == self.identity;
        let is_free = holder.is_empty() && (live.is_some() || !was_held);
        let their_duration = seen.0["leaseDurationSeconds"]
            .as_u64()
            .map_or(self.duration, Duration::from_secs);
        if !is_ours && !is_free && seen.1.elapsed() < their_duration {
            return Ok(false);
        }

        let now = format!("{:.6}", Timestamp::now());
        let mut lease = json!({
            "apiVersion": self.leases.kind.api_version,
            "kind": self.leases.kind.kind,
            "metadata": {"name": self.id.name, "namespace": self.id.namespace},
            "spec": {
                "holderIdentity": self.identity,
                "leaseDurationSeconds": self.duration.as_secs(),
                "renewTime": now,
            },
        });
        if !is_ours {
            lease["spec"]["acquireTime"] = now.into();
            lease["spec"]["leaseTransitions"] = spec["leaseTransitions"]
                .as_u64()
                .map_or(0, |count| count + 1)
                .into();
        }
        let written = match &live {
            Some(live) => {
                lease["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                self.own
                    .patch(&self.leases, &self.id, Patch::Merge(&lease))
                    .await
            }
            None => self.own.create(&self.leases, &lease).await,
        };
        match written {
            Err(Error::Refused { code: 409, .. }) if !is_ours => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// Stops writing, and hands the lease over at once.
    pub async fn release(&self) {
        self.fenced.permission.send_replace(Permission::Never);
        let release = async {
            let live = self.own.get(&self.leases, &self.id).await?;
            if let Some(lease) =
                live.filter(|lease| lease["spec"]["holderIdentity"] == *self.identity)
            {
                let patch = json!({
                    "metadata": {"resourceVersion": lease["metadata"]["resourceVersion"]},
                    "spec": {"holderIdentity": null},
                });
                self.own
                    .patch(&self.leases, &self.id, Patch::Merge(&patch))
                    .await?;
                tracing::info!("released the lease");
            }
            Ok::<_, Error>(())
        };
        if let Ok(Err(error)) = timeout(self.duration / 3, release).await {
            tracing::warn!(%error, "the lease was not released, and will expire");
        }
    }
}
