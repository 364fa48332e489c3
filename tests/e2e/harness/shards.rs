//! Replicas that share a lab's CRs.

use std::collections::HashMap;

use konsort_domain::{ShardCount, Slot};

use super::*;

impl Host {
    /// The shards that it holds.
    pub fn shards(&self) -> Vec<u8> {
        let katalog = self.json("/katalog");
        let replicas = katalog["shards"]["replicas"].items();
        let own = replicas.iter().find(|replica| replica["self"] == true);
        own.map_or(Vec::new(), |own| {
            serde_json::from_value(own["shards"].clone()).unwrap()
        })
    }
}

/// Waits until these hosts hold all the shards, in even parts.
#[track_caller]
pub fn wait_until_shared<'a>(hosts: impl IntoIterator<Item = &'a Host> + Clone, count: usize) {
    until("the shards are shared evenly", || {
        let parts = Vec::from_iter(hosts.clone().into_iter().map(Host::shards));
        let mut all = parts.concat();
        all.sort();
        let is_even = parts.iter().all(|part| part.len() >= count / parts.len());
        is_even && all.into_iter().eq(0..count as u8)
    });
}

impl Lab {
    /// Starts a replica with an account of its own, so that the audit log tells it from the others.
    pub fn replica(&self, account: &str, shards: u8) -> Host {
        let connection = self.kubeconfig(account, None);
        self.host(&format!(
            "{connection} --shards {shards} --lease-duration 6s"
        ))
    }

    /// Three replicas, `a`, `b` and `c`, once they have shared six shards. The first leads.
    pub fn replicas(&self) -> Vec<Host> {
        let first = self.replica("a", 6);
        first.wait_for("/katalog", json!({"isKonductor": true}));
        let hosts = vec![first, self.replica("b", 6), self.replica("c", 6)];
        wait_until_shared(&hosts, 6);
        hosts
    }

    pub fn shard_of(&self, kind: &str, name: &str, count: u8) -> u8 {
        let mark = format!("{0}.test/{kind}/{0}/{name}", self.name);
        ShardCount::new(count).unwrap().shard_of(Slot::of(&mark))
    }

    /// Names of CRs that a replica with one of six shards would have.
    pub fn names_on(&self, host: &Host, kind: &str) -> impl Iterator<Item = String> {
        let shards = host.shards();
        let names = (0..).map(move |n| format!("{}-{n}", kind.to_lowercase()));
        names.filter(move |name| shards.contains(&self.shard_of(kind, name, 6)))
    }

    /// Asserts that each write arrived while its sender held the Lease of its CR's shard. Gives how many there were.
    ///
    /// A CR's name must be its kind in lower case, a dash and a number, and its children's names must start with that.
    #[track_caller]
    pub fn assert_terms_kept(&self, count: u8) -> usize {
        let mut requests = self.requests();
        requests.sort_by(|a, b| a.received.cmp(&b.received));

        let mut holders = HashMap::new();
        let mut writes = 0;
        for request in &requests {
            if let Some((_, shard)) = request.name.split_once(".shard-") {
                if request.code < 300 {
                    let holder = request.is_claim.then_some(&request.account);
                    holders.insert(shard.parse::<u8>().unwrap(), holder);
                }
            } else if request.is_write() && !request.name.starts_with("konsort-") {
                let mut words = request.name.split(['-', '.']);
                let (kind, number) = (words.next().unwrap(), words.next().unwrap());
                let name = format!("{kind}-{number}");
                let kind = kind[..1].to_uppercase() + &kind[1..];
                let holder = holders.get(&self.shard_of(&kind, &name, count));
                assert_eq!(holder, Some(&Some(&request.account)), "{request:?}");
                writes += 1;
            }
        }
        writes
    }
}
