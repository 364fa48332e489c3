//! The CPU that one feature takes at its usual size, and at ten times that.

use std::time::Duration;

use crate::{
    audit::Audit,
    contender::{Running, konsort_host},
    harness::*,
};

pub const NAME: &str = "growth";
const CONFIG_MAP: &str = "onReconcile: {configMaps: [{name: '{{ .metadata.name }}', data: {round: '{{ .spec.round }}'}}]}";
/// How many CRs have the `forEach`, so that the smaller run is long enough to measure.
const LOOPS: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Feature {
    Unique,
    Cross,
    Watch,
    ForEach,
}

struct Cost {
    cpu_seconds: f64,
    lists: usize,
}

impl Feature {
    fn usual_size(self) -> usize {
        match self {
            Self::ForEach => 50,
            _ => 200,
        }
    }

    fn entry(self) -> String {
        let body = match self {
            Self::Unique => format!(
                "validation: {{rules: [{{field: spec.host, operator: unique}}]}}\noperatorBox: {{{CONFIG_MAP}}}"
            ),
            Self::Cross => {
                let cross = "{crd: other, selector: {matchLabels: {app: shop, for: '{{ .metadata.name }}'}}}";
                format!("operatorBox: {{cross: [{cross}], {CONFIG_MAP}}}")
            }
            Self::Watch => format!(
                "operatorBox: {{watch: [{{kind: Other, keyFrom: {{label: for}}}}], {CONFIG_MAP}}}"
            ),
            Self::ForEach => {
                let item = "name: '{{ .metadata.name }}-{{ .item }}', port: 80, forEach: {field: spec.items}";
                let image = "image: 'web:{{ .spec.round }}'";
                format!(
                    "operatorBox: {{onReconcile: {{deployments: [{{{item}, {image}}}], services: [{{{item}}}]}}}}"
                )
            }
        };
        format!("workers: 8\nresync: 0s\n{body}")
    }

    /// Creates or edits everything that the feature looks at.
    fn store(self, lab: &Lab, size: usize, round: usize) {
        if let Self::ForEach = self {
            for n in 0..LOOPS {
                lab.put(
                    "Thing",
                    &format!("t{n}"),
                    json!({"items": Vec::from_iter(0..size), "round": round}),
                );
            }
            return;
        }
        for n in 0..size {
            let name = format!("t{n}");
            if matches!(self, Self::Cross | Self::Watch) {
                let mut other = lab.resource("Other", &name, json!({"round": round}));
                other["metadata"]["labels"] = json!({"app": "shop", "for": name});
                lab.apply(other);
            }
            lab.put(
                "Thing",
                &name,
                json!({"host": format!("{name}-{round}"), "round": round}),
            );
        }
    }

    fn measure(self, size: usize) -> Cost {
        let lab = Lab::on(Cluster::without_controllers(), "growth");
        lab.define("Thing", json!({})).define("Other", json!({}));
        lab.katalog(&[("thing", &self.entry()), ("other", "resync: 0s")]);
        lab.kubeconfig("operator", None);
        let running = Running::Konsort(konsort_host(&lab, "").ready());
        let mut audit = Audit::new(&lab);
        let at_start = running.cpu_seconds();

        for round in 0..2 {
            self.store(&lab, size, round);
            while !audit.is_quiet_after(0) || !lab.list("Thing").iter().all(is_ready) {
                std::thread::sleep(Duration::from_millis(250));
            }
        }
        Cost {
            cpu_seconds: running.cpu_seconds() - at_start,
            lists: audit
                .take()
                .iter()
                .filter(|request| request.verb == "list")
                .count(),
        }
    }
}

/// The table of docs/performance.md.
pub fn table() -> String {
    let mut table = String::from(
        "| | Size | CPU, s | At ten times the size, s | Ratio | LISTs at each size |\n|---|--:|--:|--:|--:|--:|\n",
    );
    for feature in [
        Feature::Unique,
        Feature::Cross,
        Feature::Watch,
        Feature::ForEach,
    ] {
        let size = feature.usual_size();
        let usual = feature.measure(size);
        let large = feature.measure(10 * size);
        let row = format!(
            "| {feature:?} | {size} | {:.2} | {:.2} | {:.1} | {}, {} |\n",
            usual.cpu_seconds,
            large.cpu_seconds,
            large.cpu_seconds / usual.cpu_seconds,
            usual.lists,
            large.lists
        );
        eprint!("{row}");
        table += &row;
    }
    table
}
