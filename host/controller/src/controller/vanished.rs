//! Cleans up after a CR that went although it had our finalizer.
//!
//! The API server looks for finalizers once, as a deletion begins. One that is added a moment later is
//! stored and then ignored, and the children that it was to guard would stay for ever.

use std::{sync::Arc, time::Duration};

use konsort_cluster::{Cluster, Error, Resource};
use konsort_domain::Manifest;
use konsort_kordinator::Cause;
use konsort_records::Records;
use serde_json::Value;
use tracing::Instrument;

use super::{Controller, key_of};

const RETRY: Duration = Duration::from_secs(2);
const ATTEMPTS: usize = 60;

impl Controller {
    /// Takes the last state of a CR that the watch saw go.
    pub(super) fn clean_up_if_vanished(&self, served: &Arc<Resource>, resource: &Value) {
        if resource.is_terminating() || !resource.has_finalizer(&self.context.finalizer) {
            return;
        }
        let context = self.context.clone();
        let inbox = self.inbox.clone();
        let served = served.clone();
        let key = key_of(resource);
        let mut resource = resource.clone();
        resource["metadata"]["deletionTimestamp"] = jiff::Timestamp::now().to_string().into();
        let span = tracing::error_span!("cleanup", entry = self.name, cr = %key);
        // Not a reconcile, since the entry stops if it is the CRD that was deleted.
        let task = async move {
            for attempt in 1..=ATTEMPTS {
                // The reconcile that added the finalizer may still be making children.
                inbox.idle(&key).await;
                let Some(permit) = context.permit(&resource.id()) else {
                    break;
                };
                let cleaned = clean_up(&permit.cluster, &context.records, &served, &resource).await;
                drop(permit);
                match cleaned {
                    Ok(()) | Err(Error::NotLeader(_)) => break,
                    Err(error) if attempt == ATTEMPTS => {
                        tracing::warn!(%error, "a child was left behind")
                    }
                    Err(_) => tokio::time::sleep(RETRY).await,
                }
            }
            // A new CR of its name may have counted on what has just gone.
            inbox.wake(&key, Cause::Change);
        };
        tokio::spawn(task.instrument(span));
    }
}

async fn clean_up(
    cluster: &Cluster,
    records: &Records,
    served: &Resource,
    resource: &Value,
) -> Result<(), Error> {
    // It may only have stopped matching the selectors, or have an heir.
    if cluster.api().get(served, &resource.id()).await?.is_some() {
        tracing::debug!("it still exists, so its children stay");
        return Ok(());
    }
    let cleanup_kinds = records.with(|state| state.cleanup_kinds.clone());
    cluster
        .applier(resource, &cluster.reads(None))
        .clean_up(&cleanup_kinds, false)
        .await?;
    tracing::warn!(
        "it was deleted as its finalizer was added, so its children go with no deletion logic"
    );
    Ok(())
}
