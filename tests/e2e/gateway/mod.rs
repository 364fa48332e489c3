//! The gateway, on a real API server.

mod issuer;
mod page;
mod requests;
mod responses;
mod tokens;

use crate::harness::*;

const SCHEMA: &str = r#"
    schema:
      spec:
        image: string | required=true
        size: {replicas: integer | default=1 maximum=5}
        tier: string
        password: string
        host: string
        schedule: {minute: string, hour: string}
    operatorBox:
      onReconcile:
        deployments: [{name: "{{ .metadata.name }}", image: "{{ .spec.image }}"}]
        configMaps: [{data: {note: "{{ .request.note }}"}}]
      status: {fields: [{path: url, value: "http://{{ .metadata.name }}"}]}"#;

const FIELDS: &str = r#"
    enabled: true
    namespace: $NAME
    title: Web app
    description: A site with its own address
    fields:
      image: {required: true, label: Image, hint: The container to run, order: 1}
      replicas: {path: size.replicas, order: 2}
      tier: {type: enum, enum: [free, gold], order: 3}
      host: {required: true, when: [{field: tier, equals: gold}], order: 4}
      password: {category: Advanced}
      schedule:
        category: Advanced
        values: {schedule.minute: "{{ cronMinute .value }}", schedule.hour: "{{ cronHour .value }}"}
    labels:
      example.com/team: {default: nobody, label: Team}"#;

/// Two tokens from variables, whose values are their names with `-token`.
const TWO_TOKENS: &str = "gateway: {api: {enabled: true, auth: {tokens: [{name: one, token: '${ONE}'}, {name: two, token: $TWO}]}}}";
const ALL_TO_ONE: &str = "tokens: {one: {permissions: {global: ['*']}}}";

pub struct Gateway {
    lab: Lab,
    host: Host,
    url: String,
}

impl Gateway {
    /// A gateway for the kind `Thing`, with [`FIELDS`] and these further keys under `serve`.
    fn start(name: &str, serve: &str, top_level: &str) -> Self {
        let lab = Lab::new(name);
        let serve = format!("serve:\n{}{}", indent(FIELDS, 2), indent(serve, 2));
        lab.thing(&(indent(SCHEMA, 0) + &serve)).append(top_level);
        lab.install_generated("");
        Self::run(lab, "")
    }

    pub fn run(lab: Lab, flags: &str) -> Self {
        let mut command = konsort();
        command.envs([
            ("ONE", "one-token"),
            ("TWO", "two-token"),
            ("DEV_TOKEN", "dev-token"),
        ]);
        let flags = format!(
            "{} --gateway-listen 127.0.0.1:0 {flags}",
            lab.kubeconfig("konsort", None)
        );
        let host = Host::start(command, &lab, &flags).ready();
        let url = format!("http://{}", host.gateway());
        Self { lab, host, url }
    }

    /// The status and the body. `request` is a method and a path below `/api/v1`.
    pub fn send(&self, token: &str, request: &str, body: Value) -> (u16, Value) {
        let (method, path) = request.split_once(' ').unwrap();
        let mut request = PLAIN_CLIENT.request(
            method.parse().unwrap(),
            format!("{}/api/v1/{path}", self.url),
        );
        if !token.is_empty() {
            request = request.bearer_auth(token);
        }
        answer_to(request.json(&body))
    }

    fn apply(&self, token: &str, body: Value) -> (u16, Value) {
        self.send(token, "POST apply", body)
    }

    fn get(&self, token: &str, path: &str) -> (u16, Value) {
        self.send(
            token,
            &format!("GET {}", path.replace("$NAME", &self.lab.name)),
            json!({}),
        )
    }

    /// Applies an intent, with an image, that must be accepted.
    #[track_caller]
    fn put(&self, token: &str, target: &str, name: &str, more: Value) -> Value {
        let (status, reply) = self.apply(token, intent(target, name, more));
        assert_eq!(status, 200, "{reply}");
        reply
    }
}

fn intent(target: &str, name: &str, more: Value) -> Value {
    let mut intent = json!({"target": target, "name": name, "image": "web:1"});
    konsort_domain::merge_patch(&mut intent, &more);
    intent
}

fn answer_to(request: reqwest::RequestBuilder) -> (u16, Value) {
    RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        (
            response.status().as_u16(),
            response.json().await.unwrap_or_default(),
        )
    })
}

#[track_caller]
fn assert_answer((status, body): (u16, Value), wanted: u16, part: Value) {
    assert_eq!(status, wanted, "{body}");
    assert_includes(&body, part);
}
