//! Who holds which shard.

use konsort_cluster::Shards;
use konsort_domain::ObjectId;
use serde_json::{Value, json};

/// The field `shards` of `/katalog`.
pub(crate) fn overview(shards: &Shards) -> Value {
    let roster = shards.roster().borrow().clone();
    let replicas = roster.replicas.iter().map(|replica| {
        json!({"identity": replica.identity, "self": replica.is_self, "shards": replica.shards})
    });
    json!({
        "count": shards.count().get(),
        "replicas": replicas.collect::<Value>(),
        "unheld": roster.unheld,
        "problem": problem(shards),
    })
}

/// Why some CRs are not being reconciled.
pub(crate) fn problem(shards: &Shards) -> Option<String> {
    if !shards.is_in_force() {
        return Some("this replica takes no shard until the leader has the same --shards".into());
    }
    let roster = shards.roster().borrow().clone();
    let unheld: Vec<_> = roster.unheld.iter().map(u8::to_string).collect();
    match unheld.as_slice() {
        [] => None,
        [shard] => Some(format!("no replica holds shard {shard}")),
        several => Some(format!("no replica holds shards {}", several.join(", "))),
    }
}

/// A CR's shard, and the replica that holds it.
pub(crate) fn of(shards: &Shards, id: &ObjectId) -> Value {
    let shard = shards.count().shard_of_resource(id);
    let roster = shards.roster().borrow().clone();
    let mut replicas = roster.replicas.iter();
    let holder = replicas.find(|replica| replica.shards.contains(&shard));
    json!({"number": shard, "holder": holder.map(|replica| &replica.identity)})
}
