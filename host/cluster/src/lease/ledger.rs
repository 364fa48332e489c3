//! The Leases of shards and replicas, and how long each has stood still.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use tokio::time::Instant;

use super::client::{holder, stated_duration};

/// Who may be writing under a Lease.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tenure<'a> {
    Vacant,
    Held(&'a str),
    /// It names a holder, but has stood still for its duration.
    Expired,
    /// It went back to an earlier state with etcd, so someone that it does not name may hold it.
    Unknown,
}

struct Seen {
    lease: Lease,
    /// When it was last seen to change.
    at: Instant,
    /// One that was deleted may still have a holder that has not noticed.
    is_deleted: bool,
    is_rewound: bool,
}

/// What a replica has read of the Leases.
pub(super) struct Ledger {
    seen: BTreeMap<String, Seen>,
    /// For a Lease that states none.
    duration: Duration,
}

fn version(lease: &Lease) -> Option<u64> {
    lease.metadata.resource_version.as_deref()?.parse().ok()
}

impl Ledger {
    pub fn new(duration: Duration) -> Self {
        Self {
            seen: BTreeMap::new(),
            duration,
        }
    }

    /// Takes a list of them all.
    pub fn observe(&mut self, leases: Vec<Lease>) {
        let mut earlier = std::mem::take(&mut self.seen);
        for lease in leases {
            let name = lease.name_any();
            let old = earlier.remove(&name);
            let unchanged = old.as_ref().filter(|old| old.lease.spec == lease.spec);
            let seen = Seen {
                at: unchanged.map_or_else(Instant::now, |old| old.at),
                is_deleted: false,
                is_rewound: match unchanged {
                    Some(old) => old.is_rewound,
                    None => old.is_some_and(|old| version(&lease) < version(&old.lease)),
                },
                lease,
            };
            self.seen.insert(name, seen);
        }
        for (name, mut gone) in earlier {
            if !self.has_expired(&gone) {
                gone.is_deleted = true;
                self.seen.insert(name, gone);
            }
        }
    }

    fn has_expired(&self, seen: &Seen) -> bool {
        let stated = seen.lease.spec.as_ref().and_then(stated_duration);
        seen.at.elapsed() >= stated.unwrap_or(self.duration)
    }

    /// The Lease with this name, if it exists.
    pub fn get(&self, name: &str) -> Option<&Lease> {
        let seen = self.seen.get(name).filter(|seen| !seen.is_deleted)?;
        Some(&seen.lease)
    }

    /// The Leases that exist and whose names start with `prefix`, each with when it last changed.
    pub fn named<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a Lease, Instant)> {
        self.seen
            .iter()
            .filter(move |(name, seen)| name.starts_with(prefix) && !seen.is_deleted)
            .map(|(_, seen)| (&seen.lease, seen.at))
    }

    pub fn tenure(&self, name: &str) -> Tenure<'_> {
        let Some(seen) = self.seen.get(name) else {
            return Tenure::Vacant;
        };
        let has_expired = self.has_expired(seen);
        match seen.lease.spec.as_ref().and_then(holder) {
            _ if seen.is_rewound && !has_expired => Tenure::Unknown,
            None => Tenure::Vacant,
            Some(_) if has_expired => Tenure::Expired,
            Some(holder) => Tenure::Held(holder),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::time::advance;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn lease(version: u8, holder: Option<&str>) -> Vec<Lease> {
        let lease = json!({
            "metadata": {"name": "a", "resourceVersion": version.to_string()},
            "spec": {"holderIdentity": holder, "leaseDurationSeconds": 20, "leaseTransitions": version},
        });
        vec![serde_json::from_value(lease).unwrap()]
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_lasts_as_long_as_its_holder_says_from_when_it_was_seen_to_change() {
        let mut ledger = Ledger::new(5 * SECOND);
        ledger.observe(lease(1, Some("x")));
        advance(15 * SECOND).await;
        ledger.observe(lease(2, Some("x")));
        advance(19 * SECOND).await;
        ledger.observe(lease(2, Some("x")));
        assert_eq!(ledger.tenure("a"), Tenure::Held("x"));
        advance(SECOND).await;
        assert_eq!(ledger.tenure("a"), Tenure::Expired);
        ledger.observe(lease(3, None));
        assert_eq!(ledger.tenure("a"), Tenure::Vacant);
    }

    #[tokio::test(start_paused = true)]
    async fn a_lease_that_was_deleted_or_restored_is_waited_out() {
        for (later, tenure) in [
            (Vec::new(), Tenure::Held("x")),
            (lease(3, None), Tenure::Unknown),
        ] {
            let mut ledger = Ledger::new(5 * SECOND);
            ledger.observe(lease(7, Some("x")));
            for _ in 0..20 {
                ledger.observe(later.clone());
                assert_eq!(ledger.tenure("a"), tenure);
                advance(SECOND).await;
            }
            ledger.observe(later);
            assert_eq!(ledger.tenure("a"), Tenure::Vacant);
        }
    }
}
