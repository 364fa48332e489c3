//! Which workloads have an HPA. A user's own HPA has no label of ours, so all of them are watched.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use konsort_domain::{Kind, Manifest, ObjectId};
use parking_lot::Mutex;

use crate::{
    children::Children,
    filter::Filter,
    raw::Raw,
    resource::Resource,
    store::{Delta, Store},
    sync::{Availability, SyncState},
    watch::{Task, Watches},
};

pub(crate) struct Autoscalers {
    watches: Arc<Watches>,
    children: Arc<Children>,
    targets: Arc<Targets>,
    watch: OnceLock<(SyncState, Task)>,
}

/// Each scaled workload, and how many HPAs it has.
#[derive(Default)]
struct Targets(Mutex<HashMap<ObjectId, usize>>);

impl Targets {
    fn update(&self, delta: &Delta<ObjectId>) {
        let mut counts = self.0.lock();
        if let Some(old) = delta.old.as_deref()
            && let Some(count) = counts.remove(old)
            && count > 1
        {
            counts.insert(old.clone(), count - 1);
        }
        if let Some(new) = delta.new.as_deref() {
            *counts.entry(new.clone()).or_default() += 1;
        }
    }
}

/// The workload that an HPA scales.
fn target_of(hpa: &Raw) -> ObjectId {
    let hpa = hpa.compact();
    let target = &hpa["spec"]["scaleTargetRef"];
    let api_version = target["apiVersion"].as_str().unwrap_or("apps/v1");
    Kind::new(api_version, target["kind"].text()).id(hpa.namespace(), target["name"].text())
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
        let (sync, _task) = self.watch.get_or_init(|| self.start());
        sync.synced_or_denied().await;
    }

    pub fn scales(&self, workload: &ObjectId) -> bool {
        self.targets.0.lock().contains_key(workload)
    }

    fn start(&self) -> (SyncState, Task) {
        let sync = SyncState::default();
        let progress = sync.clone();
        let targets = self.targets.clone();
        let children = self.children.clone();
        let mut store = Store::default();

        let kind = Resource::builtin("HorizontalPodAutoscaler").kind;
        let watch = self.watches.start(kind, Filter::default(), move |event| {
            let availability = Availability::after(&event);
            for delta in store.observe(event, |hpa, _| target_of(hpa)) {
                if delta.old == delta.new {
                    continue;
                }
                targets.update(&delta);
                for target in delta.old.iter().chain(&delta.new) {
                    if let Some(workload) = children.get(target) {
                        children.wake_owner(&workload);
                    }
                }
            }
            progress.update(availability);
        });
        (sync, watch)
    }
}
