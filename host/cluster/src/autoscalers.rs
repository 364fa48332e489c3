//! Which workloads have an HPA. A user's own HPA has no label of ours, so all of them are watched.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use konsort_domain::{Kind, Manifest, ObjectId};
use parking_lot::Mutex;

use crate::{
    Filter, Resource, Task,
    children::Children,
    store::Store,
    watch::{Readiness, Watches},
};

pub(crate) fn is_scalable(kind: &Kind) -> bool {
    kind.group() == "apps" && kind.kind != "DaemonSet"
}

pub(crate) struct Autoscalers {
    watches: Arc<Watches>,
    children: Arc<Children>,
    /// Each target, and how many HPAs it has.
    targets: Arc<Mutex<HashMap<ObjectId, usize>>>,
    watch: OnceLock<(Readiness, Task)>,
}

impl Autoscalers {
    pub fn new(watches: Arc<Watches>, children: Arc<Children>) -> Self {
        Self {
            watches,
            children,
            targets: Arc::default(),
            watch: OnceLock::new(),
        }
    }

    /// Without the right to list HPAs, no workload is known to have one.
    pub async fn synced(&self) {
        let _ = self.watch.get_or_init(|| self.start()).0.wait().await;
    }

    pub fn scales(&self, workload: &ObjectId) -> bool {
        self.targets.lock().contains_key(workload)
    }

    fn start(&self) -> (Readiness, Task) {
        let readiness = Readiness::default();
        let (progress, targets, children, mut store) = (
            readiness.clone(),
            self.targets.clone(),
            self.children.clone(),
            Store::default(),
        );
        let watch = self.watches.start(
            Resource::builtin("HorizontalPodAutoscaler").kind,
            Filter::default(),
            move |news| {
                let announce = progress.after(&news);
                let deltas = store.observe(news, |hpa, _| {
                    let hpa = hpa.compact();
                    let target = &hpa["spec"]["scaleTargetRef"];
                    let kind = target["apiVersion"].as_str().map_or_else(
                        || Kind::new("apps/v1", target["kind"].text()),
                        |_| target.kind(),
                    );
                    kind.id(hpa.namespace(), target["name"].text())
                });
                for delta in deltas.into_iter().filter(|delta| delta.old != delta.new) {
                    let mut counts = targets.lock();
                    if let Some(old) = delta.old.as_deref()
                        && let Some(count) = counts.remove(old).filter(|&count| count > 1)
                    {
                        counts.insert(old.clone(), count - 1);
                    }
                    delta
                        .new
                        .iter()
                        .for_each(|new| *counts.entry(ObjectId::clone(new)).or_default() += 1);
                    drop(counts);
                    let workloads = delta
                        .old
                        .iter()
                        .chain(&delta.new)
                        .filter_map(|target| children.get(target));
                    workloads.for_each(|workload| children.wake_owner(&workload));
                }
                announce();
            },
        );
        (readiness, watch)
    }
}
