//! Each language's SDK, from its starter to the same plans and failures as Rust's.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use axum::{Json, Router, http::HeaderMap, routing::post};

use super::*;

struct Language {
    name: &'static str,
    source: &'static str,
    test: &'static str,
    toolchain: fn() -> Option<PathBuf>,
}

impl Language {
    fn run(&self, lab: &Lab, mut command: Command, words: &str) -> String {
        if let Some(programs) = (self.toolchain)() {
            command.env("PATH", path_with(&programs));
        }
        let ran = run(command
            .current_dir(lab.path("greeter"))
            .env("CGO_ENABLED", "0")
            .args(words.split(' ')));
        let said = ran.stderr.clone();
        ran.ok() + &said
    }

    /// Builds the project, and runs its tests natively. Gives what those printed.
    fn build_and_test(&self, lab: &Lab) -> String {
        self.run(lab, konsort(), "plugin build -o greeter.wasm");
        self.run(lab, Command::new("env"), self.test)
            .to_lowercase()
            .replace([' ', '_'], "")
    }

    fn starts_swaps_and_conforms(&self) {
        let lab = Lab::new(self.name);
        lab.konsort(&format!("plugin new greeter --lang {}", self.name))
            .ok();
        let source = || fs::read_to_string(lab.path("greeter").join(self.source)).unwrap();
        assert!(source().lines().count() <= 20);
        assert_has(&self.build_and_test(&lab), "greetsbyname");

        for file in ["greeter/katalog.yaml", "greeter/cr.yaml"] {
            lab.edit(file, "example.com", &format!("{}.test", self.name));
        }
        lab.edit(
            "greeter/katalog.yaml",
            "managedResources",
            &format!("{PATIENT}\n            managedResources"),
        );
        let mut host = lab.install_generated("-f greeter").host("-f greeter");
        lab.put("Greeting", "hi", json!({"name": "Ada"}));
        lab.wait_for(
            "ConfigMap",
            "hi",
            json!({"data": {"greeting": "Hello, Ada!"}}),
        );

        let own_files = fs::read_dir(project("tests/conformance").join(self.name)).unwrap();
        for file in own_files
            .flatten()
            .map(|file| file.path())
            .chain([project("tests/conformance/case.json")])
        {
            fs::copy(&file, lab.path("greeter").join(file.file_name().unwrap())).unwrap();
        }
        assert_has(&self.build_and_test(&lab), "acasegivesitsrecordedstatus");
        lab.wait_for("ConfigMap", "hi", json!({"data": {"replicas": "1"}}));
        host.stop();

        lab.write_bytes("rust.wasm", &plugin("tests/conformance/rust"));
        for (change, expected) in cases() {
            let outcome = replay(&lab, OWN, &change);
            assert_includes(&outcome, expected);
            assert_eq!(outcome, replay(&lab, "rust.wasm", &change), "{change}");
        }

        let line = source()
            .lines()
            .position(|line| line.contains("\"boom\""))
            .unwrap()
            + 1;
        assert_faults_are_explained(&lab, OWN, &format!("{}:{line}", self.source));
        assert_takes_over_from_rust_with_no_write(&lab);
    }
}

/// Other tests build beside these calls.
const PATIENT: &str = "limits: {timeout: 60s}";
/// The build in the language under test.
const OWN: &str = "greeter/greeter.wasm";

fn spec(fields: Value) -> Value {
    json!({"resource": {"spec": fields}})
}

fn act(name: &str) -> Value {
    spec(json!({"act": name}))
}

/// Changes to the recorded case, and a part of what must come of each.
fn cases() -> Vec<(Value, Value)> {
    let failure = |message: &str, transient: bool, delay: Option<u64>| json!({"failure": {"message": message, "transient": transient, "retryAfterMs": delay}});
    let answering = |status: u16| {
        let headers = [["retry-after", "7"]];
        json!({"http": [{"method": "POST", "url": "https://api.example.com/greetings", "status": status, "headers": headers}]})
    };
    let deleting = |name: &str| json!({"resource": {"metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}, "spec": {"act": name}}});
    let policies = ["apply", "create-once", "create-if-absent", "keep", "apply"]
        .map(|policy| json!({"policy": policy}));
    let ungranted = "the plugin conformance could not get an object: ConfigMap (v1) is not in `grants.read`: add {apiVersion: v1, kind: ConfigMap} to it";

    vec![
        (
            json!({}),
            json!({"plan": {"status": {"file": "naïve\n", "team": ["settings"], "answer": {"by": "Zoë"}}}}),
        ),
        (
            json!({"args": {"greeting": "Hi"}, "resource": {"spec": {"act": null}}}),
            json!({"plan": {"status": {"greeting": "Hi, Zoë 🦀!"}}}),
        ),
        (act("lifetimes"), json!({"plan": {"objects": policies}})),
        (
            act("effects"),
            json!({"plan": {"patches": [{"force": true}], "requeueAfterMs": 30_000}}),
        ),
        (
            act("print"),
            json!({"plan": {"status": {"greeting": "Hello, Zoë 🦀!"}}}),
        ),
        (act("permanent"), failure("never", false, None)),
        (act("transient"), failure("not now", true, None)),
        (act("delayed"), failure("later", true, Some(90_000))),
        (
            answering(429),
            failure("the API answered 429", true, Some(7_000)),
        ),
        (answering(404), failure("the API answered 404", false, None)),
        (
            json!({"grants": {"read": []}}),
            failure(ungranted, false, None),
        ),
        (
            deleting("wait"),
            json!({"plan": {"awaiting": "the archive"}}),
        ),
        (
            deleting(""),
            json!({"plan": {"events": [{"reason": "Cleaned"}]}}),
        ),
    ]
}

fn replay(lab: &Folder, plugin: &str, change: &Value) -> Value {
    let mut case: Value = include_str!("../../conformance/case.json").parse().unwrap();
    case["outcome"].take();
    konsort_domain::merge_patch(&mut case, change);
    lab.write_bytes("case.json", case.to_string().as_bytes());
    lab.konsort(&format!("plugin replay case.json {plugin}"))
        .ok()
        .parse()
        .unwrap()
}

/// Each language has its own words for these.
fn assert_faults_are_explained(lab: &Folder, plugin: &str, place_of_crash: &str) {
    let faults = [
        (spec(json!({"name": null})), ["spec: ", "name"]),
        (spec(json!({"replicas": "two"})), ["spec: ", "replicas"]),
        (json!({"args": {"greeting": 1}}), ["args: ", "greeting"]),
        (
            act("crash"),
            ["reconcile: the plugin conformance panicked", "boom"],
        ),
        (act("crash"), ["(at ", place_of_crash]),
    ];
    for (change, parts) in faults {
        let failure = replay(lab, plugin, &change)["failure"].take();
        assert_eq!(failure["transient"], false, "{change}");
        for part in parts {
            assert_has(failure["message"].text(), part);
        }
    }
}

fn assert_takes_over_from_rust_with_no_write(lab: &Lab) {
    let echo = async |headers: HeaderMap, Json(body): Json<Value>| {
        Json(json!({"trace": headers["x-trace"].to_str().unwrap(), "body": body}))
    };
    let server = serve(Router::new().route("/", post(echo)));
    let granted = format!(
        "managedResources: [{{kind: ConfigMap}}, {{kind: Secret}}], grants: {{http: ['{server}']}}, {PATIENT}"
    );
    lab.thing(&probed("resync: 1s", &granted));
    let install = |file: &str| {
        lab.write_bytes("probe.wasm", &fs::read(lab.path(file)).unwrap());
        lab.install_generated("");
        let crd = lab.must(
            "CustomResourceDefinition",
            &format!("things.{}.test", lab.name),
        );
        let spec = json!({
            "required": ["name"],
            "properties": {
                "name": {"type": "string", "description": "Whom to greet."},
                "replicas": {"type": "integer", "default": 1},
                "tags": {"type": "array", "items": {"type": "string"}},
            },
        });
        let status = json!({"properties": {"greeting": {"type": "string"}}});
        assert_includes(
            &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"],
            json!({"spec": spec, "status": status}),
        );
    };

    install("rust.wasm");
    let host = lab.host("");
    lab.put("Thing", "a", json!({"name": "Ada", "act": "lifetimes"}));
    lab.ready("Thing", "a");
    host.resyncs(2);
    let child_writes = || {
        lab.writes()
            .iter()
            .filter(|request| ["configmaps", "secrets"].contains(&&*request.resource))
            .count()
    };
    let before = child_writes();
    assert!(before > 0);

    install(OWN);
    lab.await_rollout().ok();
    host.resyncs(2);
    assert_eq!(child_writes(), before);

    lab.put(
        "Thing",
        "a",
        json!({"name": "Zoë", "act": "http", "url": format!("http://{server}/")}),
    );
    lab.wait_for(
        "Thing",
        "a",
        json!({"status": {"answer": {"trace": "7", "body": {"name": "Zoë"}}}}),
    );
    lab.put("Thing", "a", json!({"name": "Ada", "act": "print"}));
    lab.ready("Thing", "a");
    assert_has(&host.log(), "line 99 xxx");
    assert!(!host.log().contains("line 100 xxx"));
    lab.put("Thing", "a", json!({"name": "Ada", "act": "crash"}));
    let failed = lab.failing("Thing", "a", "boom");
    assert!(!failed.to_string().contains("lib.rs"));
}

#[test]
fn typescript_starts_swaps_and_conforms() {
    let language = Language {
        name: "typescript",
        source: "plugin.ts",
        test: "npm test",
        toolchain: node_programs,
    };
    language.starts_swaps_and_conforms();
}

#[test]
fn go_starts_swaps_and_conforms() {
    let toolchain = || Path::new(go().get_program()).parent().map(Into::into);
    let language = Language {
        name: "go",
        source: "plugin.go",
        test: "go test -mod=mod -trimpath -v",
        toolchain,
    };
    language.starts_swaps_and_conforms();
}

#[test]
fn python_starts_swaps_and_conforms() {
    let language = Language {
        name: "python",
        source: "plugin.py",
        test: "python3 -m unittest -v",
        toolchain: || None,
    };
    language.starts_swaps_and_conforms();
}

#[test]
fn rust_explains_the_same_faults() {
    let lab = Folder::new("rust");
    lab.write_bytes("rust.wasm", &plugin("tests/conformance/rust"));
    assert_faults_are_explained(&lab, "rust.wasm", "src/lib.rs:");
}
