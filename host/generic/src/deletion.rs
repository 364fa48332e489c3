//! `onDelete`: each group's Jobs run to their end and its other objects go, before the next group starts.
//!
//! Finished Jobs stay until the CR has gone, so the cluster itself records how far this has come.

use std::time::Duration;

use jiff::Timestamp;
use konsort_domain::{Event, Failure, Manifest, ObjectId, Plan, Policy, Request, format_duration};
use konsort_katalog::model::{Block, Logic, Resource};
use serde_json::Value;

use crate::{
    context::Contexts, draft::Draft, for_each::Scope, instances::Instances, resources::is_wanted,
};

pub(crate) async fn plan(
    logic: &Logic,
    request: &Request,
    contexts: &Contexts,
) -> Result<Plan, Failure> {
    let Some(deletion) = &logic.deletion else {
        return Ok(Plan::default());
    };

    let mut events = Vec::new();
    for (name, resources) in &deletion.groups {
        let (mut plan, awaited) = group(logic, request, resources, contexts, &mut events).await?;
        let Some(awaited) = awaited else { continue };
        let remaining = deletion
            .timeout
            .saturating_sub(time_since_deletion(request));
        if remaining.is_zero() {
            let timeout = format_duration(deletion.timeout);
            plan.awaiting = Some(format!(
                "{name} has passed its timeout of {timeout}, and still waits for {awaited}"
            ));
        } else {
            plan.requeue_within(remaining);
            plan.awaiting = Some(format!("{name} waits for {awaited}"));
        }
        return Ok(plan);
    }

    Ok(Plan {
        events,
        ..Plan::default()
    })
}

fn has_all_completions(job: &Value) -> bool {
    let wanted = job["spec"]["completions"].as_u64().unwrap_or(1).max(1);
    job["status"]["succeeded"].as_u64().unwrap_or(0) >= wanted
}

fn time_since_deletion(request: &Request) -> Duration {
    let stamp = request.resource["metadata"]["deletionTimestamp"].text();
    let since = stamp.parse::<Timestamp>().unwrap_or(request.now);
    request
        .now
        .duration_since(since)
        .try_into()
        .unwrap_or_default()
}

/// A group's next step, and the object that it waits for.
async fn group(
    logic: &Logic,
    request: &Request,
    resources: &[Resource],
    contexts: &Contexts,
    events: &mut Vec<Event>,
) -> Result<(Plan, Option<ObjectId>), Failure> {
    let mut draft = Draft::new(logic, request);
    if resources
        .iter()
        .any(|resource| !resource.shared_uses.is_empty())
    {
        draft.instances = Instances::of(logic, contexts)?;
    }
    let scope = Scope::new(contexts.base.clone());
    let mut to_delete = Vec::new();
    for resource in resources {
        if resource.block == Block::Job {
            draft
                .add_resource(logic.parts.len(), resource, &scope)
                .await?;
            continue;
        }

        for Scope { context, .. } in scope.repeat(resource.for_each.as_ref())? {
            if is_wanted(resource, &context)? {
                let stubs = draft
                    .identities(resource, &context)
                    .map_err(|failure| failure.during(&resource.label))?;
                for stub in stubs {
                    draft.size.add_value(&stub)?;
                    to_delete.push(stub.id());
                }
            }
        }
    }

    draft.complete().await?;
    events.extend(draft.withheld.warning());
    let mut plan = draft.into_plan();
    plan.objects.retain(|job| job.policy != Policy::Keep);

    let mut running = None;
    for job in &mut plan.objects {
        let live = request
            .child(&job.id())
            .map(|child| child.unpack())
            .unwrap_or_default();
        let is = |condition| {
            live.condition(condition)
                .is_some_and(|found| found["status"] == "True")
        };

        if live.is_null() {
            // A stranger's Job of this name must show as a conflict, since it would never be seen to end.
            job.policy = Policy::Apply;
        }

        if is("Failed") {
            events.push(Event::warning(
                "CleanupFailed",
                format!("{} failed; the deletion goes on", job.id()),
            ));
        } else if !is("Complete") && !has_all_completions(&live) {
            running = running.or(Some(job.id()));
        }
    }

    if running.is_none() {
        plan.remove = to_delete
            .into_iter()
            .filter(|id| request.child(id).is_some())
            .collect();
    }

    let awaited = running.or(plan.remove.first().cloned());
    Ok((plan, awaited))
}
