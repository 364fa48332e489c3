//! The one task that starts and collects reconciles.

use std::{collections::HashMap, convert::Infallible, panic::AssertUnwindSafe};

use futures::FutureExt;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until, timeout},
};
use tracing::Instrument;

use crate::{Outcome, Shared, Verdict, scheduler::Job};

pub(crate) async fn run(shared: &Shared) -> Infallible {
    let mut tasks = JoinSet::new();
    let mut started = HashMap::new();
    loop {
        let now = Instant::now();
        let next = shared.scheduler.lock().dispatch(now, |job| {
            let about = (job.entry.clone(), job.work.key.clone(), now);
            // At this level the span is on every line, whatever the filter.
            let span = tracing::error_span!("reconcile", entry = job.entry, cr = %job.work.key);
            let task = tasks.spawn(contain(job).instrument(span));
            started.insert(task.id(), about);
            task
        });
        tokio::select! {
            Some(ended) = tasks.join_next_with_id() => {
                let (task, outcome) = match ended {
                    Ok((task, outcome)) => (task, Some(outcome)),
                    Err(cancelled) => (cancelled.id(), None),
                };
                if let Some((entry, key, since)) = started.remove(&task) {
                    shared.scheduler.lock().finish(&entry, &key, task, outcome, since.elapsed(), Instant::now());
                    shared.finished.notify_waiters();
                }
            }
            () = shared.changed.notified() => {}
            () = sleep_until(next.unwrap_or(now)), if next.is_some() => {}
        }
    }
}

/// Runs a handler so that neither a hang nor a panic reaches past its own CR.
async fn contain(job: Job) -> Outcome {
    let reason = match timeout(
        job.timeout,
        AssertUnwindSafe(job.handler.handle(&job.work)).catch_unwind(),
    )
    .await
    {
        Ok(Ok(outcome)) => return outcome,
        Ok(Err(panic)) => {
            let message = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            format!(
                "the reconcile panicked: {}",
                message.unwrap_or("no message")
            )
        }
        Err(_) => format!("the reconcile ran past its timeout of {:?}", job.timeout),
    };
    tracing::warn!(error = reason, "failed");
    let _ = timeout(
        job.timeout,
        AssertUnwindSafe(job.handler.aborted(&job.work, &reason)).catch_unwind(),
    )
    .await;
    Verdict::Transient(reason).into()
}
