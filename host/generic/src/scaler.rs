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
    let recorded = request.child(&workload.id()).and_then(|child| {
        let live = child.unpack();
        let (count, since) = live.annotation(marks::SCALED)?.split_once(' ')?;
        Some((count.parse().ok()?, since.parse::<Timestamp>().ok()?))
    });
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
        match scaler
            .cooldown
            .saturating_sub(request.now.duration_since(since).unsigned_abs())
        {
            _ if wanted == replicas => {}
            remaining if remaining.is_zero() => (replicas, since) = (wanted, request.now),
            remaining => plan.requeue_within(remaining),
        }
        break;
    }
    workload
        .map_at(&["spec"])
        .insert("replicas".into(), replicas.into());
    workload.set_annotation(marks::SCALED, format!("{replicas} {since:.0}"));
    Ok(())
}
