//! A reconciler that does what its CR asks, so that tests can try each limit and grant.
//!
//! It plans one ConfigMap, named after the CR, that says what happened. A test makes other builds of it
//! by editing the two texts below in the component's bytes.

use std::hint::black_box;

use imports::wasi::clocks::monotonic_clock as clock;
use konsort_sdk::{Instance, Mode, prelude::*};

#[allow(
    unsafe_code,
    clippy::all,
    reason = "generated: the canonical ABI passes raw handles"
)]
mod imports {
    wit_bindgen::generate!({
        inline: "
            package probe:timers;
            world timers { import wasi:clocks/monotonic-clock@0.2.0; }
            package wasi:io@0.2.0 { interface poll { resource pollable; } }
            package wasi:clocks@0.2.0 {
                interface monotonic-clock {
                    use wasi:io/poll@0.2.0.{pollable};
                    subscribe-duration: func(when: u64) -> pollable;
                }
            }",
        generate_all,
    });
}

static VERSION: &str = "probe-version-00";
/// It ends in `good`, `fail` (always), `live` (only when its plan is applied) or `none` (it plans nothing).
static TEMPER: &str = "probe-temper-good";

#[derive(Deserialize, JsonSchema)]
struct Probe {
    #[serde(default)]
    echo: Value,
}

#[derive(Deserialize)]
struct Spec {
    #[serde(default)]
    value: Value,
    act: Option<Act>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Act {
    Trap,
    Spin,
    Panic(String),
    Transient(String),
    /// Takes this many MiB.
    Allocate(usize),
    /// Plans a status of this many KiB.
    Inflate(usize),
    Log(usize),
    Calls(usize),
    /// Holds this many WASI timers, which are two handles each.
    Timers(u64),
    /// Plans this many copies of a Secret value of 512 KiB.
    Copies(usize),
    Get {
        kind: String,
        namespace: Option<String>,
        name: String,
    },
    List(String),
    Http(String),
    File(String),
    Folder(String),
    Render(String),
    Plan(Vec<Value>),
    /// Removes the ConfigMap that is named after its own namespace.
    Remove(String),
    Patch(Value),
    /// Generates a password in a Secret of this name, and copies it to the Secret `copy`.
    Password(String),
}

fn act(act: &Act, request: &Request<Spec>, plan: &mut Plan) -> Result<String> {
    let core = |kind: &str| Kind::dynamic("v1", kind);
    let text = |bytes: &[u8]| {
        format!(
            "{} bytes: {}",
            bytes.len(),
            bytes[..bytes.len().min(40)].escape_ascii()
        )
    };
    match act {
        Act::Trap => std::process::abort(),
        Act::Spin => while black_box(true) {},
        #[allow(clippy::panic, reason = "this is what is tested")]
        Act::Panic(message) => panic!("{message}"),
        Act::Transient(message) => return Err(Error::transient(message)),
        Act::Allocate(mebibytes) => drop(black_box(Vec::<u8>::with_capacity(mebibytes << 20))),
        Act::Inflate(kibibytes) => {
            *plan = Plan::new().status(json!({"padding": "x".repeat(kibibytes << 10)}))
        }
        Act::Log(lines) => (0..*lines)
            .for_each(|line| log::info(format!("probe line {line}\n{}", "x".repeat(2000)))),
        Act::Calls(count) => (0..*count).for_each(|_| drop(request.motifs())),
        Act::Timers(count) => drop(
            (0..*count)
                .map(clock::subscribe_duration)
                .collect::<Vec<_>>(),
        ),
        Act::Copies(count) => {
            plan.add(json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": "big"},
                "stringData": {"value": "x".repeat(512 << 10)},
            }));
            for n in 0..*count {
                plan.add(objects::secret(
                    &format!("copy-{n}"),
                    [("value", SecretValue::key("big", "value"))],
                ));
            }
        }
        Act::Get {
            kind,
            namespace,
            name,
        } => {
            return Ok(request
                .get(&core(kind), namespace.as_deref(), name)?
                .unwrap_or_default()["data"]
                .to_string());
        }
        Act::List(kind) => {
            let found = request.list(&core(kind), None, &[("probe", "yes")])?;
            return Ok(found
                .iter()
                .map(|object| object["metadata"]["name"].clone())
                .collect::<Value>()
                .to_string());
        }
        Act::Http(url) => {
            let asked = HttpRequest::new("GET", url).header("authorization", "Bearer probe");
            return Ok(text(&request.http(asked)?.success()?.body));
        }
        Act::File(path) => return Ok(text(&request.read_file(path)?)),
        Act::Folder(path) => return Ok(request.read_folder(path)?.join(",")),
        Act::Render(motif) => {
            let instance = Instance::new(
                &request.name,
                motif,
                request.namespace.as_deref().unwrap_or_default(),
            );
            *plan = request.render(motif, &instance, &json!({}))?;
        }
        Act::Plan(objects) => objects.iter().for_each(|object| plan.add(object)),
        Act::Remove(name) => plan
            .remove
            .push((Kind::CONFIG_MAP, Some(name.clone()), name.clone())),
        Act::Patch(changes) => *plan = Plan::new().patch(changes),
        Act::Password(name) => {
            plan.add(objects::secret(
                name,
                [("password", SecretValue::password(32))],
            ));
            plan.add(objects::secret(
                "copy",
                [("secret", SecretValue::key(name, "password"))],
            ));
        }
    }
    Ok("done".into())
}

impl Reconciler for Probe {
    type Spec = Spec;

    fn about() -> About {
        about!("probe").makes(Kind::CONFIG_MAP).renders_motifs()
    }

    fn reconcile(&self, request: &Request<Spec>) -> Result<Plan> {
        let mut plan = Plan::new();
        let result = request
            .spec
            .act
            .as_ref()
            .map(|asked| act(asked, request, &mut plan))
            .transpose()?;
        let data = [
            ("version", black_box(VERSION)[14..].to_owned()),
            ("value", request.spec.value.to_string()),
            ("args", self.echo.to_string()),
            ("result", result.unwrap_or_default()),
            (
                "children",
                json!(
                    request
                        .children()
                        .iter()
                        .filter(|child| child["kind"] == "Secret")
                        .map(|child| &child["data"])
                        .collect::<Vec<_>>()
                )
                .to_string(),
            ),
        ];
        let report = objects::config_map(&request.name, data);
        match &black_box(TEMPER)[13..] {
            "fail" => Err(Error::permanent("this build always fails")),
            "none" => Ok(Plan::new()),
            "live" if request.mode == Mode::Live => Ok(plan.with(report.label("not a label", "x"))),
            _ => Ok(plan.with(report)),
        }
    }
}

export_reconciler!(Probe);
