//! A workload's own `autoscale`. Its state is an annotation on the workload, so it survives restarts.

use jiff::Timestamp;
use konsort_domain::{Failure, Manifest, Plan, Request, marks};
use konsort_katalog::model::{ScaleStep, Scaler};
use konsort_template::Context;
use serde_json::Value;

use crate::conditions::holds;

pub(crate) fn scale(
    scaler: &Scaler,
    workload: &mut Value,
    request: &Request,
    context: &Context,
    plan: &mut Plan,
) -> Result<(), Failure> {
    let declared = workload["spec"]["replicas"]
        .as_u64()
        .and_then(|count| count.try_into().ok())
        .unwrap_or(1);
    let bounded = |count: usize| count.max(scaler.min.unwrap_or(declared)).min(scaler.max);
    let recorded = request
        .child(&workload.id())
        .and_then(|child| last_scaling(&child.unpack()));
    let (mut replicas, mut since) = recorded.unwrap_or((declared, Timestamp::UNIX_EPOCH));
    replicas = bounded(replicas);

    for rule in &scaler.rules {
        if !holds(&rule.when, context)? {
            continue;
        }

        let wanted = bounded(match rule.step {
            ScaleStep::To(count) => count,
            ScaleStep::Up(count) => replicas.saturating_add(count),
            ScaleStep::Down(count) => replicas.saturating_sub(count),
        });

        if wanted == replicas {
            break;
        }

        let elapsed = request.now.duration_since(since).unsigned_abs();
        if elapsed < scaler.cooldown {
            plan.requeue_within(scaler.cooldown - elapsed);
        } else {
            replicas = wanted;
            since = request.now;
        }
        break;
    }

    workload
        .map_at(&["spec"])
        .insert("replicas".into(), replicas.into());
    workload.set_annotation(marks::SCALED, format!("{replicas} {since:.0}"));
    Ok(())
}

/// The replicas that were last set, and when.
fn last_scaling(live: &Value) -> Option<(usize, Timestamp)> {
    let (count, since) = live.annotation(marks::SCALED)?.split_once(' ')?;
    Some((count.parse().ok()?, since.parse().ok()?))
}
