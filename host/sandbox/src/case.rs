//! One call of a reconciler, written down so that it can be made again with no cluster.
//!
//! Every SDK's test harness reads this format too, so it only ever gains keys.

use std::{collections::BTreeMap, sync::Arc};

use konsort_domain::{
    Child, Failure, FailureClass, Grants, Kind, Limits, Manifest, Mode, Part, Permit, Plan,
    Planned, Policy, Progress, Reach, Reader, Request, Tape, secret_data,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What stands for each of a Secret's values: `redacted`, in base64.
const REDACTED: &str = "cmVkYWN0ZWQ=";

/// What a reconciler was given and told, and what came of it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Case {
    /// Where the plugin was found.
    pub plugin: String,
    /// The CR. If it is being deleted, the call is `finalize`.
    pub resource: Value,
    args: Value,
    children: Vec<Value>,
    now_ms: i64,
    grants: CaseGrants,
    /// The objects that it read.
    pub objects: Vec<Value>,
    files: BTreeMap<String, Value>,
    folders: BTreeMap<String, Value>,
    http: Vec<Value>,
    motifs: Vec<Value>,
    renders: Vec<Value>,
    /// Its plan or its failure, as [`outcome`](Self::outcome) writes that.
    pub outcome: Value,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CaseGrants {
    managed: Vec<Kind>,
    read: Vec<Kind>,
    patch: Vec<Kind>,
    http: Vec<String>,
    namespaces: Vec<String>,
    memory: Option<u64>,
}

impl Case {
    pub(crate) fn begin(request: &Request, permit: &Permit, reach: &Reach) -> Value {
        json!(Self {
            resource: without_secrets(Value::clone(&request.resource)),
            args: request.args.clone(),
            children: request
                .progress
                .peek()
                .iter()
                .map(|child| child.redacted())
                .collect(),
            now_ms: request.now.as_millisecond(),
            grants: CaseGrants {
                managed: permit.managed.clone(),
                read: permit.grants.read.clone(),
                patch: reach.patch.clone(),
                http: permit.grants.http.clone(),
                namespaces: permit.grants.namespaces.clone(),
                memory: Some(permit.limits.memory),
            },
            ..Self::default()
        })
    }

    /// What the plugin was allowed. It gets longer, since a replay may share its machine with a build.
    pub fn permit(&self) -> (Permit, Reach) {
        let CaseGrants {
            managed,
            read,
            patch,
            http,
            namespaces,
            memory,
        } = &self.grants;
        let permit = Permit {
            managed: managed.clone(),
            grants: Grants {
                read: read.clone(),
                http: http.clone(),
                files: Vec::new(),
                namespaces: namespaces.clone(),
            },
            limits: Limits {
                memory: memory
                    .unwrap_or(Limits::default().memory)
                    .min(Limits::MAX_MEMORY),
                timeout: std::time::Duration::from_secs(60),
            },
        };
        let mut reach = Reach::default();
        reach.patch = patch.clone();
        (permit, reach)
    }

    /// The same request again. `reader` must have its [`objects`](Self::objects).
    pub fn request(&self, reader: Arc<dyn Reader>) -> Request {
        let progress = Progress::new(
            self.children
                .iter()
                .map(|child| Arc::new(Child::new(child)))
                .collect(),
        );
        progress.effects().tape = Tape::Replaying(Arc::new(json!(self)));
        Request {
            resource: Arc::new(self.resource.clone()),
            schema: Arc::default(),
            args: self.args.clone(),
            progress,
            now: jiff::Timestamp::from_millisecond(self.now_ms).unwrap_or_default(),
            mode: Mode::Shadow,
            reader,
        }
    }

    /// `{"plan": …}` or `{"failure": …}`, with no Secret's value.
    pub fn outcome(result: &Result<Plan, Failure>, request: &Request) -> Value {
        let effects = request.progress.effects();
        match result {
            Ok(plan) => {
                let mut plan = plan_json(plan);
                let patches = effects.patches.iter();
                plan["patches"] = patches.map(|patch| json!({"manifest": without_secrets(patch.manifest.clone()), "force": patch.force})).collect();
                json!({"plan": plan})
            }
            Err(failure) => json!({"failure": {
                "message": failure.message,
                "transient": failure.class == FailureClass::Transient,
                "retryAfterMs": effects.retry_after.map(|delay| delay.as_millis()),
            }}),
        }
    }
}

/// A Secret keeps its keys.
pub(crate) fn without_secrets(mut object: Value) -> Value {
    if object.id().is_secret() {
        let keys = secret_data(&object).into_keys();
        konsort_domain::redact(&mut object);
        if keys.len() > 0 {
            object["data"] = keys.map(|key| (key, REDACTED)).collect();
        }
    }
    object
}

pub(crate) fn plan_json(plan: &Plan) -> Value {
    let events = plan.events.iter().map(
        |event| json!({"warning": event.warning, "reason": event.reason, "message": event.message}),
    );
    json!({
        "objects": Value::from_iter(plan.objects.iter().map(object_json)),
        "remove": Value::from_iter(plan.remove.iter().map(ToString::to_string)),
        "status": plan.status,
        "patch": plan.patch,
        "events": Value::from_iter(events),
        "requeueAfterMs": plan.requeue_after.map(|delay| delay.as_millis()),
        "awaiting": plan.awaiting,
    })
}

fn object_json(planned: &Planned) -> Value {
    let part = |part: &Part| match part {
        Part::Text(text) => json!({"text": text}),
        Part::Random { length, alphabet } => json!({"length": length, "alphabet": alphabet}),
        Part::Key { secret, key } => json!({"secret": secret, "key": key}),
    };
    let values = planned.secret_values.iter().map(|value| {
        (
            value.key.as_str(),
            Value::from_iter(value.parts.iter().map(part)),
        )
    });
    let policy = match planned.policy {
        Policy::Apply => "apply",
        Policy::CreateOnce => "create-once",
        Policy::CreateIfAbsent => "create-if-absent",
        Policy::Keep => "keep",
    };
    json!({
        "manifest": without_secrets(planned.object.clone()),
        "policy": policy,
        "retain": planned.retain,
        "secretValues": Value::from_iter(values),
    })
}

/// Text if the bytes are that, and else a list of numbers.
pub(crate) fn bytes_json(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| json!(bytes), Value::from)
}

pub(crate) fn json_bytes(value: &Value) -> Vec<u8> {
    match value {
        Value::String(text) => text.clone().into_bytes(),
        numbers => Vec::deserialize(numbers).unwrap_or_default(),
    }
}
