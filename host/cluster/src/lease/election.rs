//! Leader election on a Lease.

use std::{convert::Infallible, time::Duration};

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use konsort_domain::{ShardCount, marks};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::{
    Timing,
    client::{Leases, claim, holder, stated_duration},
    layout::Layout,
    shards::Shards,
};
use crate::{
    api::{Api, Permission},
    error::Error,
};

/// One host's part in an election.
pub struct Election {
    /// The client whose writes are fenced.
    pub(super) fenced: Api,
    pub(super) leases: Leases,
    pub(super) name: String,
    pub(super) identity: String,
    pub(super) timing: Timing,
    /// The layout that this host was started for.
    layout: Layout,
    /// Until when the Lease is known to have that layout.
    pub(super) mandate: watch::Sender<Permission>,
}

/// The Lease as this host last saw it.
struct Observed {
    spec: LeaseSpec,
    /// When that last changed.
    at: Instant,
    layout: Layout,
    /// Since when this host has held it with the layout [`Layout::Changing`].
    changing_since: Option<Instant>,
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
        let leases = Leases::new(api, namespace)?;
        api.permission.send_replace(Permission::Never);
        Ok(Self {
            fenced: api.clone(),
            leases,
            name: name.into(),
            identity,
            timing: Timing { duration },
            layout: Layout::Whole,
            mandate: watch::Sender::new(Permission::Never),
        })
    }

    /// Divides the CRs into shards, for which this host competes as well.
    pub fn shard(&mut self, count: ShardCount) -> Shards {
        self.layout = Layout::Sharded(count);
        Shards::new(self, count)
    }

    /// Takes part until it is dropped, and tells `on_change` when this host starts or stops leading.
    pub async fn run(&self, on_change: impl Fn(bool)) -> Infallible {
        let mut observed = Observed {
            spec: LeaseSpec::default(),
            at: Instant::now(),
            layout: Layout::default(),
            changing_since: None,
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
                let has_just_won = !is_leading && self.fenced.may_write();
                if !has_just_won {
                    tokio::time::sleep_until(started + self.timing.period()).await;
                }
            };
            tokio::select! {
                () = round => {}
                () = self.fenced.permission_ends(), if is_leading => {}
            }

            if is_leading != self.fenced.may_write() {
                is_leading = !is_leading;
                let change = if is_leading { "acquired" } else { "lost" };
                tracing::info!(identity = self.identity, "{change} the lease");
                on_change(is_leading);
            }
        }
    }

    /// With no answer in time the permission stays as it is, and runs out by itself.
    async fn update_permission(&self, observed: &mut Observed) -> Result<(), Error> {
        let granted = Permission::Until(Instant::now() + self.timing.permission());
        let attempt = async {
            let live = self.leases.get(&self.name).await?;
            if let Some(live) = &live {
                self.observe(live, observed);
                let is_confirmed = observed.layout == self.layout;
                self.mandate.send_replace(granted.only_if(is_confirmed));
            }
            self.try_acquire_or_renew(live.as_ref(), observed).await
        };
        if let Ok(answer) = timeout(self.timing.patience(), attempt).await {
            let leads = answer?;
            if leads {
                self.mandate.send_replace(granted);
            }
            self.fenced.permission.send_replace(granted.only_if(leads));
        }
        Ok(())
    }

    fn observe(&self, live: &Lease, observed: &mut Observed) {
        let spec = live.spec.clone().unwrap_or_default();
        if spec != observed.spec {
            observed.spec = spec;
            observed.at = Instant::now();
        }
        observed.layout = Layout::of(live);

        let is_ours = holder(&observed.spec) == Some(&self.identity);
        if !is_ours || observed.layout != Layout::Changing {
            observed.changing_since = None;
        } else if observed.changing_since.is_none() {
            tracing::info!("the number of shards changes, so their holders are waited out");
            observed.changing_since = Some(Instant::now());
        }
    }

    /// The layout to write. This host's own must wait until no replica can still be working under another.
    fn next_layout(&self, observed: &Observed) -> Layout {
        let has_waited = observed
            .changing_since
            .is_some_and(|since| since.elapsed() >= self.timing.duration);
        if observed.layout == self.layout || observed.layout == Layout::Whole || has_waited {
            self.layout
        } else {
            Layout::Changing
        }
    }

    /// Renews the lease, or takes it if it is free or has stood still for its duration. Says whether this host leads.
    async fn try_acquire_or_renew(
        &self,
        live: Option<&Lease>,
        observed: &Observed,
    ) -> Result<bool, Error> {
        // A Lease that was deleted may still have a leader that has not noticed, so the last one seen counts.
        let has_rival = holder(&observed.spec).is_some_and(|holder| holder != self.identity);
        let rivals_duration = stated_duration(&observed.spec).unwrap_or(self.timing.duration);
        if has_rival && observed.at.elapsed() < rivals_duration {
            return Ok(false);
        }

        let is_ours = live.is_some() && holder(&observed.spec) == Some(&self.identity);
        let layout = self.next_layout(observed);
        let changes = json!({
            "metadata": {"annotations": {marks::SHARDS: layout.annotation(&self.identity)}},
            "spec": claim(live, &self.identity, self.timing.duration),
        });
        match self.leases.write(&self.name, live, changes).await {
            Ok(()) => Ok(layout == self.layout),
            // Another host was quicker.
            Err(Error::Refused { code: 409, .. }) if !is_ours => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Stops writing, and hands the lease over at once.
    pub async fn release(&self) {
        self.fenced.permission.send_replace(Permission::Never);
        let release = async {
            if let Some(live) = self.leases.get(&self.name).await?
                && live.spec.as_ref().and_then(holder) == Some(&self.identity)
            {
                self.leases.vacate(&live).await?;
                tracing::info!("released the lease");
            }
            Ok::<_, Error>(())
        };
        if let Ok(Err(error)) = timeout(self.timing.patience(), release).await {
            tracing::warn!(%error, "the lease was not released, and will expire");
        }
    }
}
