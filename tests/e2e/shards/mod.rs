//! Replicas that share the CRs. Rollouts over them are in `rollouts/sharded.rs`.

mod handovers;
mod meaning;

use crate::harness::*;

const ENTRY: &str = r#"
    operatorBox:
      reconciler: {workers: 2, resync: 1s}
      onReconcile:
        configMaps: [{name: "{{ .metadata.name }}-{{ .item }}", forEach: {field: spec.parts}, data: {round: "{{ .spec.round }}"}}]
        deployments: [{name: "{{ .metadata.name }}", image: web}]"#;
const THINGS: usize = 24;

impl Lab {
    fn with_things(name: &str) -> Self {
        let lab = Self::new(name);
        lab.define("Thing", json!({})).thing(ENTRY);
        lab.put_all(json!({"parts": ["a", "b"], "round": 0}));
        lab
    }

    fn put_all(&self, spec: Value) {
        for n in 0..THINGS {
            self.put("Thing", &format!("thing-{n}"), spec.clone());
        }
    }

    /// Edits every CR, again and again, until something holds.
    #[track_caller]
    fn edit_until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        until(what, || {
            let round = jiff::Timestamp::now().to_string();
            self.put_all(json!({"parts": ["a", "b"], "round": round}));
            holds()
        });
        self.all_ready("Thing", THINGS);
    }

    /// Waits until these replicas have reconciled every CR a few more times.
    fn wait_for_resyncs(&self, hosts: &[Host]) {
        hosts[0].wait_for("/katalog/thing", json!({"resourceCount": THINGS}));
        hosts[0].resyncs(4);
    }
}
