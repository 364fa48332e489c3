//! One reconciler, which is written in each language. Its CR's `act` says which part of the SDK it uses.

use std::time::{Duration, UNIX_EPOCH};

use konsort_sdk::{Instance, prelude::*};

#[derive(Deserialize, JsonSchema)]
struct Plugin {
    #[serde(default = "hello")]
    greeting: String,
}

#[derive(Deserialize, JsonSchema)]
struct Spec {
    /// Whom to greet.
    name: String,
    #[serde(default = "one")]
    replicas: i64,
    act: Option<String>,
    url: Option<String>,
    tags: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct Status {
    greeting: Option<String>,
}

fn hello() -> String {
    "Hello".into()
}

fn one() -> i64 {
    1
}

impl Reconciler for Plugin {
    type Spec = Spec;

    fn about() -> About {
        about!("conformance")
            .spec::<Spec>()
            .status::<Status>()
            .finalizes()
            .renders_motifs()
    }

    fn reconcile(&self, request: &Request<Spec>) -> Result<Plan> {
        let Spec {
            name,
            replicas,
            act,
            ..
        } = &request.spec;
        let greeting = format!("{}, {name}!", self.greeting);
        let data = [
            ("greeting", greeting.clone()),
            ("replicas", replicas.to_string()),
        ];
        let plan = Plan::new()
            .with(objects::config_map(&request.name, data))
            .status(json!({"greeting": greeting}));

        match act.as_deref().unwrap_or_default() {
            "lifetimes" => Ok(plan.and(lifetimes(&request.name))),
            "effects" => Ok(effects()),
            "survey" => survey(request),
            "http" => Ok(plan.status(json!({"answer": post(request)?}))),
            "permanent" => Err(Error::permanent("never")),
            "transient" => Err(Error::transient("not now")),
            "delayed" => Err(Error::retry_after("later", Duration::from_secs(90))),
            #[allow(clippy::panic, reason = "this is what is tested")]
            "crash" => panic!("boom"),
            "print" => {
                (0..400).for_each(|line| log::info(format!("line {line} {}", "x".repeat(100))));
                Ok(plan)
            }
            _ => Ok(plan),
        }
    }

    fn finalize(&self, request: &Request<Spec>) -> Result<Plan> {
        Ok(match request.spec.act.as_deref() {
            Some("wait") => Plan::new().awaiting("the archive"),
            _ => Plan::new().event("Cleaned", "it is gone"),
        })
    }
}

fn lifetimes(name: &str) -> Plan {
    let marker = |end: &str| objects::config_map(&format!("{name}-{end}"), [("a", "b")]);
    let url = SecretValue::text("redis://:").then(SecretValue::key(name, "password"));
    Plan::new()
        .with(marker("once").once())
        .with(marker("absent").if_absent().retained())
        .with(marker("kept").keep())
        .with(objects::secret(
            name,
            [("password", SecretValue::password(16)), ("url", url)],
        ))
        .event("Greeted", "it said hello")
}

fn effects() -> Plan {
    Plan::new()
        .without(Kind::CONFIG_MAP, "old")
        .patch(json!({"spec": {"replicas": 2}}))
        .patch_object(objects::config_map("theirs", [("a", "b")]).forced())
        .warning("Careful", "it changed things")
        .requeue_after(Duration::from_secs(30))
}

fn post(request: &Request<Spec>) -> Result<Value> {
    let asked = HttpRequest::new("POST", request.spec.url.as_deref().unwrap_or_default())
        .header("x-trace", "7")
        .json(&json!({"name": request.spec.name}));
    request.http(asked)?.success()?.json()
}

fn survey(request: &Request<Spec>) -> Result<Plan> {
    let names = |objects: &[Value]| {
        Value::from_iter(
            objects
                .iter()
                .map(|object| object["metadata"]["name"].clone()),
        )
    };
    let namespace = request.namespace.as_deref().unwrap_or_default();
    let motifs = request.motifs();
    let cache = motifs.iter().find(|motif| motif.name == "cache");
    let status = json!({
        "settings": request.get(&Kind::CONFIG_MAP, None, "settings")?.unwrap_or_default()["data"],
        "hasOther": request.get(&Kind::CONFIG_MAP, None, "other")?.is_some(),
        "team": names(&request.list(&Kind::CONFIG_MAP, None, &[("team", "a")])?),
        "children": names(request.children()),
        "child": request.child(&Kind::CONFIG_MAP, &request.name).map(|child| &child["data"]),
        "last": request.status::<Status>()?.greeting,
        "now": request.now.duration_since(UNIX_EPOCH)?.as_secs(),
        "tags": request.spec.tags,
        "answer": post(request)?,
        "file": String::from_utf8(request.read_file("data/a.txt")?)?,
        "folder": request.read_folder("data")?,
        "keys": cache.and_then(|cache| cache.contract.as_ref()).map(|contract| &contract.keys),
    });

    let mut plan = Plan::new().status(status);
    let instance = Instance::new(&request.name, "sessions", namespace);
    plan.objects = request
        .render("cache", &instance, &json!({"memory": "80Mi"}))?
        .objects;
    Ok(plan)
}

export_reconciler!(Plugin);

#[cfg(test)]
mod tests {
    use konsort_sdk::testing::Harness;

    use super::*;

    #[test]
    fn a_case_gives_its_recorded_status_and_objects() {
        let text = include_str!("../../case.json");
        let recorded = &text.parse::<Value>().unwrap()["outcome"]["plan"];
        let plan = Harness::from_case(text)
            .unwrap()
            .reconcile::<Plugin>()
            .unwrap();
        assert_eq!(plan.status, recorded["status"]);
        assert!(plan.find("Secret", "hi-sessions-app").unwrap().retain);
    }
}
