//! Whether a plan's children work, and if not, why.

use std::{collections::BTreeMap, sync::Arc};

use konsort_apply::{by_rule, describe_child, with_others};
use konsort_contract::{Readiness, is_status_stale};
use konsort_domain::{Manifest, Planned, Progress, Standing};
use kube::api::PropagationPolicy;
use serde_json::Value;

use super::Applier;
use crate::{
    cached_child::CachedChild,
    pods::{self, PodFault, Severity},
    resource::Resource,
};

/// How many of a CR's unready workloads have their pods read.
const MAX_INSPECTED: usize = 10;

/// A child that is not ready.
struct Unready {
    child: Arc<CachedChild>,
    has_failed: bool,
    cause: String,
    /// Its worst pod's name and fault.
    pod: Option<(String, PodFault)>,
}

impl Unready {
    fn severity(&self) -> Option<Severity> {
        self.pod.as_ref().map(|(_, fault)| fault.severity)
    }
}

impl Applier<'_> {
    /// Judges the children among `objects`, once they have been applied. `progress` has their `readyWhen` rules.
    ///
    /// The cause names the worst child. Pods are read only for a workload that is not ready.
    pub async fn assess(&self, objects: &[Planned], progress: &Progress) -> Standing {
        let mut unready = Vec::new();
        for planned in objects {
            let Some(child) = self.own_child(&planned.id()) else {
                continue;
            };
            let (has_failed, cause) = match judge(&child, progress) {
                Readiness::Ready => continue,
                Readiness::Progressing(cause) => (false, cause),
                Readiness::Failed(cause) => (true, cause),
            };
            unready.push(Unready {
                child,
                has_failed,
                cause,
                pod: None,
            });
        }

        for workload in unready
            .iter_mut()
            .filter(|unready| unready.child.may_have_pods)
            .take(MAX_INSPECTED)
        {
            let pods = Box::pin(self.pods_of(&workload.child.child.unpack())).await;
            let faults = pods
                .iter()
                .rev()
                .filter_map(|pod| Some((pod.name().to_owned(), pods::fault(pod)?)));
            workload.pod = faults.max_by_key(|(_, fault)| fault.severity);
        }

        // Reversed, so that the first in the plan is named among equals.
        let Some(worst) = unready
            .iter()
            .rev()
            .max_by_key(|unready| (unready.has_failed, unready.severity()))
        else {
            return Standing::Working;
        };
        let cause = self.describe(worst, unready.len() - 1);
        if worst.has_failed {
            Standing::Stalled(cause)
        } else if worst.severity() == Some(Severity::Crashing) {
            Standing::Crashing(cause)
        } else {
            Standing::Waiting(cause)
        }
    }

    fn describe(&self, worst: &Unready, others: usize) -> String {
        let mut text = describe_child(&self.owner.id, worst.child.id(), &worst.cause);
        if let Some((pod, fault)) = &worst.pod {
            text += &format!(": pod {pod} {}", fault.cause);
        }
        with_others(text, others)
    }

    /// A workload's pods, sorted by name. With no right to follow pods, there are none.
    async fn pods_of(&self, workload: &Value) -> Vec<Arc<Value>> {
        let selected = workload["spec"]["selector"]["matchLabels"]
            .as_object()
            .into_iter()
            .flatten();
        let labels: BTreeMap<_, _> = selected
            .map(|(key, value)| (key.clone(), value.text().into()))
            .collect();
        if labels.is_empty() {
            return Vec::new();
        }
        let kind = Resource::builtin("Pod").kind;
        self.reads
            .list_if_watched(&kind, workload.namespace(), labels)
            .await
            .unwrap_or_default()
    }

    /// Deletes the broken pods that keep a StatefulSet from going back to its spec.
    ///
    /// Under `OrderedReady`, Kubernetes waits for such a pod to be ready before it replaces it, which is never.
    pub async fn replace_stuck_pods(&self) {
        for child in self.inventory() {
            if !child.id().is("apps", "StatefulSet")
                || !child.may_have_pods
                || child.readiness.is_ready()
            {
                continue;
            }
            let set = child.child.unpack();
            for pod in self
                .pods_of(&set)
                .await
                .iter()
                .filter(|pod| is_stuck(pod, &set))
            {
                let resource = Resource::builtin("Pod");
                let id = pod.id();
                match self
                    .cluster
                    .api()
                    .delete(&resource, &id, pod.uid(), PropagationPolicy::Background)
                    .await
                {
                    Ok(_) => {
                        tracing::info!(pod = %id, "deleted a broken pod of an outdated revision")
                    }
                    Err(error) => {
                        tracing::warn!(%error, "a broken pod holds up its StatefulSet; delete it by hand")
                    }
                }
            }
        }
    }
}

/// By the item's `readyWhen` if it has one, and else by the usual rules.
pub(super) fn judge(child: &CachedChild, progress: &Progress) -> Readiness {
    let verdict = progress
        .ready_rule(child.id())
        .and_then(|rule| by_rule(&rule, &child.child.unpack()));
    *child.by_rule.lock() = verdict.clone().map(Box::new);
    verdict.unwrap_or_else(|| child.readiness.clone())
}

fn is_stuck(pod: &Value, set: &Value) -> bool {
    let strategy = &set["spec"]["updateStrategy"];
    let rolls_in_order = set["spec"]["podManagementPolicy"] != "Parallel"
        && strategy["type"] != "OnDelete"
        && strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0) == 0;
    let is_owned = pod["metadata"]["ownerReferences"]
        .items()
        .iter()
        .any(|owner| owner["uid"] == set.uid());
    let revision = pod.label("controller-revision-hash");
    if !rolls_in_order
        || !is_owned
        || is_status_stale(set)
        || revision == set["status"]["updateRevision"].as_str()
    {
        return false;
    }

    // A pod of the revision that last worked may only be starting.
    let is_abandoned = revision != set["status"]["currentRevision"].as_str();
    match pods::fault(pod) {
        Some(fault) => is_abandoned || fault.severity > Severity::Unready,
        None => is_abandoned && !pods::is_ready(pod) && !pod.is_terminating(),
    }
}
