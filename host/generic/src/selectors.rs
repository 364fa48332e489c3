//! Finds the workload that a Service, a disruption budget or an HPA means, where it names none.

use std::collections::{BTreeSet, HashMap};

use konsort_contract::label_value;
use konsort_domain::{Manifest, marks};
use konsort_katalog::model::Block;
use serde_json::{Value, json};

use crate::{
    draft::{Draft, Item},
    labels,
    selected::{Pods, pod_labels},
};

impl Draft<'_> {
    /// Fills the selectors in, and gives the positions of those that may select nothing.
    pub fn infer_selectors(&mut self) -> Vec<usize> {
        let has_custom_pods = self.items.iter().any(is_custom_workload);
        let pods = has_custom_pods.then(|| Pods::among(&self.items));
        let mut doubtful = Vec::new();
        let mut index = None;
        let mut changes = Vec::new();
        for (at, item) in self.items.iter().enumerate() {
            let origin = match &item.origin {
                Some(origin) if item.is_listed => origin,
                _ => continue,
            };

            let path: &[&str] = match origin.resource.block {
                Block::Service => &["spec", "selector"],
                Block::Pdb => &["spec", "selector", "matchLabels"],
                Block::Hpa if origin.fields["scaleTargetRef"].get("name").is_none() => {
                    &["spec", "scaleTargetRef"]
                }
                _ => continue,
            };

            let index = index.get_or_insert_with(|| Index::of(&self.items));
            let keys = if origin.resource.block == Block::Hpa {
                match index.scale_target(item) {
                    Some(target) => json!({"name": self.items[target].id.name}),
                    None => continue,
                }
            } else {
                let written = &origin.fields["selector"];
                let mut selector = self.selector(item, written, index);
                if has_custom_pods || selector.get(marks::WORKLOAD).is_none() {
                    doubtful.push(at);
                }
                if let Some(pods) = &pods
                    && !pods.any_has(item.id.namespace.as_deref(), &selector)
                    && let Some(own) = self.custom_selector(item, written, index, pods)
                {
                    selector = own;
                }
                selector
            };
            changes.push((at, path, keys));
        }

        for (at, path, mut keys) in changes {
            self.items[at]
                .planned
                .object
                .map_at(path)
                .append(keys.map_at(&[]));
        }
        doubtful
    }

    /// A `custom` workload's pods lack our labels, so they are selected by their own and their owner's name.
    fn custom_selector(
        &self,
        item: &Item,
        written: &Value,
        index: &Index,
        pods: &Pods,
    ) -> Option<Value> {
        let mut selector = match written.as_object() {
            Some(labels) if !labels.is_empty() => written.clone(),
            _ => {
                let at = index
                    .workload_behind(item)
                    .or_else(|| index.only(item, [Key::CustomWorkload]))?;
                let workload = &self.items[at];
                // Its other labels may hold a version, and change in a roll.
                let stable = workload.planned.object["spec"]["selector"].get("matchLabels");
                stable.unwrap_or(pod_labels(workload)).clone()
            }
        };
        let owner = label_value(self.request.resource.name());
        selector
            .map_at(&[])
            .insert(marks::ORKESTRA_OWNER.into(), owner.into());
        pods.any_has(item.id.namespace.as_deref(), &selector)
            .then_some(selector)
    }

    fn selector(&self, item: &Item, written: &Value, index: &Index) -> Value {
        let owner = &self.request.resource;
        let mut selector = match written.as_object() {
            Some(labels) if !labels.is_empty() => written.clone(),
            _ => match index.workload_behind(item) {
                Some(at) => labels::of_workload(owner, &self.items[at].planned.object),
                None => json!({marks::LONG_RUNNING: "true"}),
            },
        };
        selector[marks::INSTANCE] = labels::instance(owner).into();
        selector
    }
}

fn is_custom_workload(item: &Item) -> bool {
    item.resource()
        .is_some_and(|resource| resource.block == Block::Custom)
        && item.pod_spec().is_some()
}

/// What an object can be found by, within its namespace.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Kind(&'a str),
    ServiceName(&'a str),
    CustomWorkload,
    /// A container's port, by number or by name.
    Port(&'a Value, Kinship<'a>),
}

/// How close a workload is to the Service that looks for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kinship<'a> {
    Any,
    /// From this element of a `forEach`.
    Element(&'a Value),
    /// From this element, and this part.
    ElementAndPart(&'a Value, usize),
}

impl<'a> Kinship<'a> {
    /// From the widest to the closest.
    fn of(item: &'a Item) -> [Self; 3] {
        let element = match &item.origin {
            Some(origin) => origin.context.lookup("item"),
            None => &Value::Null,
        };
        [
            Self::Any,
            Self::Element(element),
            Self::ElementAndPart(element, item.part),
        ]
    }
}

/// The positions of a draft's objects. Two under one key are enough to show that it is ambiguous.
#[derive(Default)]
struct Index<'a>(HashMap<(Option<&'a str>, Key<'a>), BTreeSet<usize>>);

impl<'a> Index<'a> {
    fn of(items: &'a [Item]) -> Self {
        let mut index = Self::default();
        for (at, item) in items.iter().enumerate().filter(|(_, item)| item.is_listed) {
            for key in keys_of(item) {
                let positions = index
                    .0
                    .entry((item.id.namespace.as_deref(), key))
                    .or_default();
                if positions.len() < 2 {
                    positions.insert(at);
                }
            }
        }
        index
    }

    /// The one object beside `seeker` that has any of these keys.
    fn only<'s>(
        &'s self,
        seeker: &'s Item,
        keys: impl IntoIterator<Item = Key<'s>>,
    ) -> Option<usize> {
        let index: &HashMap<(Option<&'s str>, Key<'s>), _> = &self.0;
        let mut found = BTreeSet::new();
        for key in keys {
            if let Some(positions) = index.get(&(seeker.id.namespace.as_deref(), key)) {
                found.extend(positions.iter().copied());
            }
        }

        if found.len() == 1 {
            found.pop_first()
        } else {
            None
        }
    }

    /// An HPA that names no workload takes the only one of its target's kind.
    fn scale_target(&self, hpa: &Item) -> Option<usize> {
        let kind = hpa.planned.object["spec"]["scaleTargetRef"]["kind"].text();
        self.only(hpa, [Key::Kind(kind)])
    }

    /// The StatefulSet that names this Service, or else the one workload on its target port.
    fn workload_behind(&self, service: &Item) -> Option<usize> {
        if service.id.kind == "Service"
            && let Some(named) = self.only(service, [Key::ServiceName(&service.id.name)])
        {
            return Some(named);
        }

        let ports = service.planned.object["spec"]["ports"].items();
        Kinship::of(service).into_iter().find_map(|kinship| {
            let keys = ports
                .iter()
                .map(|port| Key::Port(&port["targetPort"], kinship));
            self.only(service, keys)
        })
    }
}

fn keys_of<'a>(item: &'a Item) -> Vec<Key<'a>> {
    let mut keys = vec![Key::Kind(&item.id.kind)];

    // Only a long-running workload that was written in YAML stands behind a Service.
    let pod = match item.pod_spec() {
        Some(pod) if item.origin.is_some() && item.id.group != "batch" => pod,
        _ => return keys,
    };

    if is_custom_workload(item) {
        keys.push(Key::CustomWorkload);
    }
    if let Some(name) = item.planned.object["spec"]["serviceName"].as_str() {
        keys.push(Key::ServiceName(name));
    }

    let containers = pod["containers"].items();
    for port in containers
        .iter()
        .flat_map(|container| container["ports"].items())
    {
        for kinship in Kinship::of(item) {
            keys.push(Key::Port(&port["containerPort"], kinship));
            keys.push(Key::Port(&port["name"], kinship));
        }
    }
    keys
}
