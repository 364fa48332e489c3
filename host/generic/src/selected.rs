//! Which planned pods a selector selects, so that one that selects none is not left in silence.

use std::collections::HashMap;

use konsort_domain::{Manifest, marks};
use konsort_katalog::model::Block;
use serde_json::Value;

use crate::draft::{Draft, Item};

/// The labels of each planned workload's pods, by namespace and by each of those labels.
pub(crate) struct Pods<'a>(HashMap<(Option<&'a str>, &'a str, &'a Value), Vec<&'a Value>>);

/// The labels that an item gives its pods, or null.
pub(crate) fn pod_labels<'a>(item: &'a Item) -> &'a Value {
    let object = &item.planned.object;
    object
        .pod_path()
        .map_or(&Value::Null, |pod| &object.at(pod)["metadata"]["labels"])
}

impl<'a> Pods<'a> {
    pub fn among(items: &'a [Item]) -> Self {
        let mut pods: HashMap<_, Vec<_>> = HashMap::new();
        for item in items.iter().filter(|item| item.is_listed) {
            let labels = pod_labels(item);
            for (key, value) in labels.as_object().into_iter().flatten() {
                pods.entry((item.id.namespace.as_deref(), key.as_str(), value))
                    .or_default()
                    .push(labels);
            }
        }
        Self(pods)
    }

    /// Whether a selector selects any. Every pod gets its owner's name later, so that label is taken to match.
    pub fn any_has(&self, namespace: Option<&str>, selector: &Value) -> bool {
        let pods: &HashMap<(Option<&str>, &str, &Value), _> = &self.0;
        let wanted = || {
            selector
                .as_object()
                .into_iter()
                .flatten()
                .filter(|(key, _)| *key != marks::ORKESTRA_OWNER)
        };
        let fewest = wanted()
            .map(|(key, value)| {
                pods.get(&(namespace, key.as_str(), value))
                    .map_or(&[][..], Vec::as_slice)
            })
            .min_by_key(|found| found.len())
            .unwrap_or_default();
        fewest
            .iter()
            .any(|labels| wanted().all(|(key, value)| labels[key] == *value))
    }
}

impl Draft<'_> {
    /// Warns of each Service and disruption budget that can select only this CR's pods, and selects none.
    pub fn warn_of_idle_selectors(&mut self, doubtful: &[usize]) {
        // A plugin's pods are planned later, and with no workload at all the CR has simply turned them off.
        let may_have_pods = |item: &Item| {
            item.pod_spec().is_some()
                || item
                    .resource()
                    .is_some_and(|resource| resource.block == Block::Custom)
        };
        if doubtful.is_empty()
            || self.logic.plugin.is_some()
            || !self.items.iter().any(may_have_pods)
        {
            return;
        }

        let pods = Pods::among(&self.items);
        let mut idle = Vec::new();
        for item in doubtful.iter().map(|&at| &self.items[at]) {
            let selector = &item.planned.object["spec"]["selector"];
            let selector = selector.get("matchLabels").unwrap_or(selector);
            if selector.get(marks::INSTANCE).is_some()
                && !pods.any_has(item.id.namespace.as_deref(), selector)
            {
                idle.push(format!(
                    "{} selects none of the pods that are planned. Correct its `selector`; or, for pods that \
                     something else makes, set `spec.selector` with `patch` and the label {} to null there",
                    item.id, marks::INSTANCE
                ));
            }
        }
        for message in idle {
            self.warn("SelectsNoPods", message);
        }
    }
}
