//! Finds the workload that a Service, a disruption budget or an HPA means, where it names none.

use konsort_domain::{Manifest, marks};
use konsort_katalog::model::Block;
use serde_json::{Value, json};

use crate::{
    draft::{Draft, Item},
    labels,
};

impl Draft<'_> {
    pub fn infer_selectors(&mut self) {
        for at in 0..self.items.len() {
            let item = &self.items[at];
            let origin = match &item.origin {
                Some(origin) if item.is_listed => origin,
                _ => continue,
            };

            let path: &[&str] = match origin.resource.block {
                Block::Service => &["spec", "selector"],
                Block::Pdb => &["spec", "selector", "matchLabels"],
                Block::Hpa if origin.fields["scaleTargetRef"].get("name").is_none() => {
                    self.infer_scale_target(at);
                    continue;
                }
                _ => continue,
            };

            let owner = &self.request.resource;
            let mut selector = match origin.fields["selector"].as_object() {
                Some(written) if !written.is_empty() => Value::Object(written.clone()),
                _ => match self.workload_behind(item) {
                    Some(workload) => labels::of_workload(owner, &workload.planned.object),
                    None => json!({marks::LONG_RUNNING: "true"}),
                },
            };
            selector[marks::INSTANCE] = labels::instance(owner).into();
            *self.items[at].planned.object.map_at(path) = std::mem::take(selector.map_at(&[]));
        }
    }

    /// An HPA that names no workload takes the only one of its target's kind.
    fn infer_scale_target(&mut self, at: usize) {
        let hpa = &self.items[at];
        let kind = &hpa.planned.object["spec"]["scaleTargetRef"]["kind"];
        let names: Vec<_> = self
            .listed()
            .filter(|(id, _)| *kind == id.kind && id.namespace == hpa.id.namespace)
            .map(|(id, _)| id.name.clone())
            .collect();

        if let [name] = names.as_slice() {
            let hpa = &mut self.items[at].planned.object;
            hpa.map_at(&["spec", "scaleTargetRef"])
                .insert("name".into(), name.as_str().into());
        }
    }

    /// The StatefulSet that names this Service, or else the one workload on its target port.
    fn workload_behind(&self, service: &Item) -> Option<&Item<'_>> {
        let is_long_running = |item: &&Item| {
            item.origin.is_some() && item.id.group != "batch" && item.pod_spec().is_some()
        };

        let nearby = || {
            self.items
                .iter()
                .filter(|item| item.id.namespace == service.id.namespace)
                .filter(is_long_running)
        };

        let names_it = |item: &&Item| {
            service.id.kind == "Service"
                && item.planned.object["spec"]["serviceName"] == *service.id.name
        };

        let targets: Vec<_> = service.planned.object["spec"]["ports"]
            .items()
            .iter()
            .map(|port| &port["targetPort"])
            .collect();
        let listens = |item: &&Item| {
            let containers = item
                .pod_spec()
                .map_or(&[][..], |spec| spec["containers"].items());
            let mut ports = containers
                .iter()
                .flat_map(|container| container["ports"].items());
            ports.any(|port| {
                targets.contains(&&port["containerPort"]) || targets.contains(&&port["name"])
            })
        };

        let element = |item: &Item| {
            item.origin
                .as_ref()
                .map(|origin| origin.context.lookup("item").clone())
        };

        let mut candidates: Vec<_> = nearby().filter(names_it).collect();
        if candidates.len() != 1 {
            candidates = nearby().filter(listens).collect();
        }

        if candidates.len() > 1 {
            let own = element(service);
            candidates.retain(|item| element(item) == own);
        }

        if candidates.len() > 1 {
            candidates.retain(|item| item.part == service.part);
        }

        match candidates[..] {
            [only] => Some(only),
            _ => None,
        }
    }
}
