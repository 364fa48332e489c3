//! A plugin's effects outside the cluster, with the DNS example and an API that the test serves.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Router,
    extract::{Path, State},
    http::{HeaderMap, Method, StatusCode},
    response::{IntoResponse, Response},
    routing::any,
};
use parking_lot::Mutex;
use tokio::sync::RwLock;

use super::*;

const TOKEN: &str = "opensesame";

#[derive(Default)]
struct Api {
    records: Mutex<BTreeMap<String, String>>,
    /// The method of each request and the name of its CR, and `refused` for each one with a wrong token.
    requests: Mutex<Vec<String>>,
    /// The CRs whose requests get this status.
    refusals: Mutex<BTreeMap<&'static str, StatusCode>>,
    /// A PUT waits while the test holds this.
    gate: RwLock<()>,
}

impl Api {
    fn count(&self, start: &str) -> usize {
        self.requests
            .lock()
            .iter()
            .filter(|line| line.starts_with(start))
            .count()
    }
}

async fn handle(
    State(api): State<Arc<Api>>,
    method: Method,
    Path(record): Path<String>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let name = record.split('.').next().unwrap().to_owned();
    api.requests.lock().push(format!("{method} {name}"));
    if headers
        .get("authorization")
        .is_none_or(|value| *value != format!("Bearer {TOKEN}"))
    {
        api.requests.lock().push(format!("refused {name}"));
        return StatusCode::UNAUTHORIZED.into_response();
    }
    match api.refusals.lock().get(&*name).copied() {
        Some(status @ StatusCode::TOO_MANY_REQUESTS) => {
            return (status, [("retry-after", "3600")]).into_response();
        }
        Some(status) => return status.into_response(),
        None => {}
    }

    let found = match method {
        Method::PUT => {
            drop(api.gate.read().await);
            Some(api.records.lock().insert(name, body).unwrap_or_default())
        }
        Method::DELETE => api.records.lock().remove(&name),
        _ => api.records.lock().get(&name).cloned(),
    };
    found.ok_or(StatusCode::NOT_FOUND).into_response()
}

fn dns(name: &str) -> (Lab, Arc<Api>) {
    let (lab, api) = (Lab::new(name), Arc::new(Api::default()));
    let server = serve(
        Router::new()
            .route("/records/{name}", any(handle))
            .with_state(api.clone()),
    );
    lab.example("dns")
        .edit("katalog.yaml", "https:", "http:")
        .edit("katalog.yaml", "dns.example.com", &server)
        .edit("katalog.yaml", "example.com", &format!("{name}.test"))
        .edit(
            "katalog.yaml",
            "  name: dns\n",
            &format!("  name: {name}\n"),
        )
        .edit("cr.yaml", "example.com/", &format!("{name}.test/"));
    lab.install_generated("");
    lab.apply(json!({"kind": "Secret", "metadata": {"name": "dns"}, "stringData": {"token": format!("{TOKEN}\n")}}));
    (lab, api)
}

fn point(lab: &Lab, name: &str, address: &str) {
    lab.put(
        "DnsRecord",
        name,
        json!({"host": "www.example.com", "address": address}),
    );
}

#[test]
fn a_record_is_kept_with_a_granted_token_and_cleaned_up_on_delete() {
    let (lab, api) = dns("dns-kept");
    let host = lab.host("");
    point(&lab, "www", "192.0.2.1");
    lab.ready("DnsRecord", "www");
    assert_has(&api.records.lock()["www"], "192.0.2.1");

    let case = lab
        .konsort(&format!(
            "plugin capture dnsrecords.dns-kept.test/www {}",
            lab.kubeconfig("konsort", None)
        ))
        .ok();
    assert_has(&case, "192.0.2.1");
    assert!(!case.contains(TOKEN) && !host.log().contains(TOKEN));

    api.refusals
        .lock()
        .insert("www", StatusCode::SERVICE_UNAVAILABLE);
    lab.delete("DnsRecord", "www");
    lab.failing("DnsRecord", "www", "503");
    api.refusals.lock().clear();
    lab.wait_gone("DnsRecord", "www");
    assert!(api.records.lock().is_empty());
}

#[test]
fn a_cr_that_is_deleted_during_its_first_call_leaves_no_record() {
    let (lab, api) = dns("dns-first");
    let _host = lab.host("");
    let gate = api.gate.blocking_write();
    point(&lab, "www", "192.0.2.1");
    until("the first write is under way", || api.count("PUT") > 0);
    lab.delete("DnsRecord", "www");
    lab.must("DnsRecord", "www");

    drop(gate);
    lab.wait_gone("DnsRecord", "www");
    assert!(api.count("DELETE") > 0 && api.records.lock().is_empty());
}

#[test]
fn a_cr_whose_token_has_gone_names_the_way_out_and_can_be_abandoned() {
    let (lab, api) = dns("dns-abandon");
    let _host = lab.host("");
    point(&lab, "www", "192.0.2.1");
    lab.ready("DnsRecord", "www");
    api.refusals
        .lock()
        .insert("www", StatusCode::SERVICE_UNAVAILABLE);
    lab.delete("Secret", "dns");
    lab.delete("DnsRecord", "www");
    lab.failing("DnsRecord", "www", "the key `token` of the Secret dns");
    lab.failing("DnsRecord", "www", "konsort.dev/abandon");

    lab.patch(
        "DnsRecord",
        "www",
        json!({"metadata": {"annotations": {"konsort.dev/abandon": "true"}}}),
    );
    lab.wait_gone("DnsRecord", "www");
    assert_has(&lab.event("Abandoned"), "clean-up was skipped");
    assert_eq!(api.records.lock().len(), 1);
}

#[test]
fn retry_after_holds_a_cr_back_until_it_is_edited() {
    let (lab, api) = dns("dns-delay");
    api.refusals.lock().extend([
        ("limited", StatusCode::TOO_MANY_REQUESTS),
        ("broken", StatusCode::BAD_GATEWAY),
    ]);
    let _host = lab.host("");
    point(&lab, "limited", "192.0.2.1");
    lab.failing("DnsRecord", "limited", "429");
    point(&lab, "broken", "192.0.2.1");
    until("a plain failure has been retried", || {
        api.count("GET broken") >= 4
    });
    assert_eq!(api.count("GET limited"), 1);

    api.refusals.lock().clear();
    point(&lab, "limited", "192.0.2.2");
    lab.ready("DnsRecord", "limited");
}

#[test]
fn diff_sends_reads_and_shows_writes() {
    let (lab, api) = dns("dns-diff");
    let mut host = lab.host("");
    point(&lab, "www", "192.0.2.1");
    lab.ready("DnsRecord", "www");
    host.stop();
    let diff = || lab.konsort(&format!("diff {}", lab.kubeconfig("konsort", None)));
    diff().ok();

    api.records.lock().clear();
    let ran = diff();
    assert_has(&ran.stdout, "would send PUT http://127.0.0.1:");
    assert_eq!((ran.code, api.count("PUT")), (Some(1), 1));

    let reads = api.count("GET");
    lab.edit("katalog.yaml", "shadow: read", "");
    let ran = diff();
    assert_has(&ran.stdout, "could be tested on no CR");
    assert_eq!((ran.code, api.count("GET")), (Some(1), reads));
}

#[test]
fn a_revision_that_shadow_could_not_test_stops_at_one_cr() {
    let (lab, api) = dns("dns-step");
    lab.edit("katalog.yaml", "shadow: read", "");
    let host = lab.host("");
    let names = ["a", "b", "c"];
    names.iter().for_each(|name| point(&lab, name, "192.0.2.1"));
    lab.all_ready("DnsRecord", 3);

    lab.edit("katalog.yaml", "Bearer ", "Basic ");
    host.refusal("401");
    lab.all_ready("DnsRecord", 3);
    let was_tried = |name: &&str| api.count(&format!("refused {name}")) > 0;
    assert_eq!(names.into_iter().filter(was_tried).count(), 1);
}
