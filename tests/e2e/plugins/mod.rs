//! Real components: writing them, what they may do, and swapping them.

mod authoring;
mod cases;
mod effects;
mod examples;
mod grants;
mod languages;
mod limits;
mod patches;
mod registry;
mod secrets;
mod signatures;
mod swaps;

use crate::harness::*;

/// An entry that the probe reconciles, with more keys for its `reconciler` and its `constructor`.
fn probed(reconciler: &str, constructor: &str) -> String {
    let managed = if constructor.contains("managed") {
        ""
    } else {
        "managedResources: [{kind: ConfigMap}],"
    };
    let constructor = format!("constructor: {{plugin: ./probe.wasm, {managed} {constructor}}}");
    format!("operatorBox: {{reconciler: {{{constructor}, {reconciler}}}}}")
}

fn probe_lab(name: &str, reconciler: &str, constructor: &str) -> Lab {
    let lab = Lab::new(name);
    lab.define("Thing", json!({}))
        .thing(&probed(reconciler, constructor));
    lab.write_bytes("probe.wasm", &probe(0, "good"));
    lab
}

impl Lab {
    /// Has the probe do something, and gives its result or the CR's failure.
    fn ask(&self, act: Value) -> Result<String, String> {
        let generation =
            self.put("Thing", "a", json!({"act": act}))["metadata"]["generation"].take();
        let resource = self.wait_for(
            "Thing",
            "a",
            json!({"status": {"observedGeneration": generation}}),
        );
        match resource.condition("Ready").unwrap() {
            ready if ready["status"] == "True" => {
                Ok(self.must("ConfigMap", "a")["data"]["result"].text().into())
            }
            ready => Err(ready["message"].text().into()),
        }
    }

    #[track_caller]
    fn assert_refused(&self, act: Value, cause: &str) {
        assert_has(&self.ask(act).unwrap_err(), cause);
    }

    /// How many CRs this version of the probe has last reconciled.
    fn on_version(&self, version: u32) -> usize {
        self.list("ConfigMap")
            .iter()
            .filter(|map| map["data"]["version"] == format!("{version:02}"))
            .count()
    }
}
