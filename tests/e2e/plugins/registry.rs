//! Plugins and Motifs from a real registry.

use std::{collections::HashMap, process::Command, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;

use super::*;

#[test]
fn a_pushed_plugin_and_motif_run_follow_their_tag_and_outlast_the_registry() {
    let lab = probe_lab("registry", "", "");
    let (server, address) = start_registry(&lab);
    let user = |login: &str, cache: &str| {
        let mut command = konsort();
        command
            .current_dir(lab.path(""))
            .env("DOCKER_CONFIG", lab.path(login))
            .env("KONSORT_CACHE", lab.path(cache));
        command
    };
    let push = |login, file: &str, name: &str| {
        run(user(login, "author").args([
            "plugin",
            "push",
            file,
            &format!("oci://{address}/{name}:1"),
        ]))
    };
    push("nobody", "probe.wasm", "probe").fails_with("cannot push");
    let pinned = push("docker", "probe.wasm", "probe").ok().trim().to_owned();
    lab.motif("piece", "resources: {serviceAccounts: [{}]}");
    push("docker", "piece.yaml", "piece").ok();

    let plugin = probed("", "").replace("./probe.wasm", &format!("'oci://{address}/probe:1'"));
    lab.katalog(&[
        ("thing", &plugin),
        (
            "other",
            &format!("imports: [{{motif: 'oci://{address}/piece:1'}}]"),
        ),
    ]);
    lab.define("Other", json!({})).put("Other", "b", json!({}));
    lab.put("Thing", "a", json!({}));
    let flags = format!("{} --tag-period 1s", lab.kubeconfig("konsort", None));
    let mut host = Host::start(user("docker", "host"), &lab, &flags);
    lab.wait("ServiceAccount", "b-sa", |_| true);
    until("the pulled plugin runs", || lab.on_version(0) == 1);
    lab.write_bytes("probe.wasm", &probe(1, "good"));
    push("docker", "probe.wasm", "probe").ok();
    until("the moved tag is followed", || lab.on_version(1) == 1);
    host.stop();

    let pull = |reference: &str| {
        run(user("docker", "reader").args(["plugin", "pull", reference, "-o", "pulled"]))
    };
    pull(&pinned).ok();
    assert!(std::fs::read(lab.path("pulled")).unwrap() == probe(0, "good"));
    pull(&format!("oci://{address}/probe@sha256:{}", "0".repeat(64))).fails_with("cannot pull");

    // The registry itself now gives other bytes than the digest stands for.
    let digest =
        run(user("", "author").args(["plugin", "inspect", "probe.wasm", "-o", "json"])).ok();
    let digest = digest.parse::<Value>().unwrap()["digest"].text()["sha256:".len()..].to_owned();
    let blob = format!(
        "registry/docker/registry/v2/blobs/sha256/{}/{digest}/data",
        &digest[..2]
    );
    lab.write_bytes(&blob, &probe(2, "good"));
    pull(&format!("oci://{address}/probe:1")).fails_with("digest");

    drop(server);
    let host = Host::start(user("docker", "host"), &lab, &flags);
    lab.put("Thing", "later", json!({}));
    lab.wait_for("ConfigMap", "later", json!({"data": {"version": "01"}}));
    assert_has(&host.log(), "using the cached copy");
}

/// A real registry, behind a front that behaves as some hosted one does.
struct Hosted {
    folder: Folder,
    address: String,
    /// The method and path of each request.
    requests: Arc<Mutex<Vec<String>>>,
    server: Daemon,
}

impl Hosted {
    /// `rule` may answer a request itself. Any other goes to the registry, with a login that it accepts.
    fn start(
        rule: impl Fn(&Parts, &Bytes) -> Option<Response> + Clone + Send + Sync + 'static,
    ) -> Self {
        let folder = Folder::new("hosted");
        folder.motif("piece", "resources: {serviceAccounts: [{}]}");
        let (server, behind) = start_registry(&folder);

        let requests = Arc::new(Mutex::new(Vec::new()));
        let heard = requests.clone();
        let front = move |parts: Parts, body: Bytes| async move {
            heard
                .lock()
                .push(format!("{} {}", parts.method, parts.uri.path()));
            match rule(&parts, &body) {
                Some(answer) => answer,
                None => forward(&behind, parts, body).await,
            }
        };

        Self {
            folder,
            address: serve(Router::new().fallback(front)),
            requests,
            server,
        }
    }

    /// Leaves out what the machine has for Docker, and for a cache.
    fn command(&self, words: &str) -> Command {
        let mut command = konsort();
        command
            .current_dir(self.folder.path(""))
            .env("DOCKER_CONFIG", self.folder.path("docker"))
            .env("KONSORT_CACHE", self.folder.path("cache"))
            .env("PATH", path_with(&self.folder.path("bin")))
            .args(words.split(' '))
            .arg(format!("oci://{}/piece:1", self.address));
        command
    }

    fn push(&self) -> Ran {
        run(&mut self.command("plugin push piece.yaml"))
    }

    fn pull(&self) -> Ran {
        run(&mut self.command("plugin pull"))
    }

    fn count(&self, start: &str) -> usize {
        let requests = self.requests.lock();
        requests
            .iter()
            .filter(|line| line.starts_with(start))
            .count()
    }

    fn configure_docker(&self, config: Value) {
        self.folder
            .write_bytes("docker/config.json", config.to_string().as_bytes());
    }

    /// Installs `docker-credential-test`.
    fn install_helper(&self, script: &str) {
        let file = "bin/docker-credential-test";
        self.folder
            .write_bytes("script", format!("#!/bin/sh\n{script}\n").as_bytes());
        // By another process, since a file that this one has open for writing cannot be run.
        std::fs::create_dir_all(self.folder.path("bin")).unwrap();
        run(Command::new("install")
            .current_dir(self.folder.path(""))
            .args(["script", file]))
        .ok();
    }
}

async fn forward(registry: &str, mut parts: Parts, body: Bytes) -> Response {
    parts.headers.remove("authorization");
    let answer = PLAIN_CLIENT
        .request(parts.method, format!("http://{registry}{}", parts.uri))
        .headers(parts.headers)
        .basic_auth("ada", Some("lovelace"))
        .body(body)
        .send()
        .await;
    let Ok(answer) = answer else {
        return StatusCode::BAD_GATEWAY.into_response();
    };

    let status = answer.status();
    let headers = answer.headers().clone();
    (status, headers, answer.bytes().await.unwrap()).into_response()
}

fn header<'a>(request: &'a Parts, name: &str) -> &'a str {
    let value = request.headers.get(name);
    value.map_or("", |value| value.to_str().unwrap())
}

fn challenge(text: String) -> Response {
    (StatusCode::UNAUTHORIZED, [("www-authenticate", text)]).into_response()
}

fn wants_password(request: &Parts, login: &str) -> Option<Response> {
    let expected = format!("Basic {}", BASE64_STANDARD.encode(login));
    (header(request, "authorization") != expected).then(|| challenge("Basic realm=\"test\"".into()))
}

#[test]
fn following_a_tag_pulls_its_manifest_only_when_it_has_moved() {
    const PULL: &str = "GET /v2/piece/manifests/";

    let hosted = Hosted::start(|_, _| None);
    let first = hosted.push().ok();
    let lab = Lab::new("quota");
    lab.define("Thing", json!({})).thing(&format!(
        "imports: [{{motif: 'oci://{}/piece:1'}}]",
        hosted.address
    ));
    lab.put("Thing", "a", json!({}));

    let mut command = konsort();
    command
        .env("DOCKER_CONFIG", lab.path("docker"))
        .env("KONSORT_CACHE", hosted.folder.path("cache"));
    let flags = format!("{} --tag-period 1s", lab.kubeconfig("konsort", None));
    let mut host = Host::start(command, &lab, &flags);
    lab.wait("ServiceAccount", "a-sa", |_| true);
    until("the tag has been asked for several times", || {
        hosted.count(PULL) + hosted.count("HEAD /v2/piece/manifests/") >= 6
    });
    assert_eq!(hosted.count(PULL), 1);

    hosted
        .folder
        .motif("piece", "resources: {configMaps: [{}]}");
    hosted.push().ok();
    lab.wait("ConfigMap", "a-config", |_| true);
    host.stop();

    // A tag that moves back is noted too, for when the registry is down.
    hosted
        .folder
        .motif("piece", "resources: {serviceAccounts: [{}]}");
    hosted.push().ok();
    assert_eq!(hosted.pull().ok(), first);
    assert_eq!(hosted.count(PULL), 2);

    let mut pull = hosted.command("plugin pull");
    signal(hosted.server.process.id(), "TERM");
    until("the cached copy is used", || {
        let ran = run(&mut pull);
        assert_eq!(ran.stdout, first);
        ran.stderr.contains("using the cached copy")
    });
}

#[test]
fn a_push_reaches_a_registry_that_takes_no_chunks() {
    let hosted = Hosted::start(|request, _| {
        (request.method == "PATCH").then(|| StatusCode::METHOD_NOT_ALLOWED.into_response())
    });

    assert_eq!(hosted.push().ok(), hosted.pull().ok());
    assert_eq!(hosted.count("PATCH"), 0);
}

#[test]
fn a_push_falls_back_to_chunks_where_a_whole_layer_is_too_large() {
    let hosted = Hosted::start(|request, body| {
        let is_whole_blob =
            request.method == "PUT" && request.uri.path().contains("/blobs/") && !body.is_empty();
        is_whole_blob.then(|| StatusCode::PAYLOAD_TOO_LARGE.into_response())
    });

    assert_eq!(hosted.push().ok(), hosted.pull().ok());
    assert!(hosted.count("PATCH") > 0);
}

#[test]
fn a_registry_on_this_machine_is_not_sent_to_a_proxy() {
    let hosted = Hosted::start(|_, _| None);
    let proxy = serve(Router::new().fallback(async || StatusCode::BAD_GATEWAY));

    for words in ["plugin push piece.yaml", "plugin pull"] {
        run(hosted
            .command(words)
            .env("HTTP_PROXY", format!("http://{proxy}"))
            .env("NO_PROXY", "example.com"))
        .ok();
    }
}

#[test]
fn a_refusal_says_why_no_credentials_were_sent() {
    let hosted = Hosted::start(|request, _| wants_password(request, "user:s3cret"));
    let assert_explained = |cause: &str| {
        for ran in [hosted.push(), hosted.pull()] {
            let message = ran.fails_with(&format!("No credentials were sent, because {cause}"));
            assert!(!message.contains("s3cret"), "{message}");
        }
    };

    assert_explained("Docker's config.json has none for 127.0.0.1");
    hosted.folder.write("docker/config.json", "{s3cret");
    assert_explained("Docker's config.json is not valid");

    hosted.configure_docker(json!({"credHelpers": {&hosted.address: "test"}}));
    assert_explained("docker-credential-test cannot be run");
    hosted.install_helper("echo the session has expired; exit 1");
    assert_explained("docker-credential-test failed: the session has expired");
    hosted.install_helper("echo s3cret");
    assert_explained("docker-credential-test gave an answer that is not valid");

    hosted.install_helper(&format!(
        r#"[ "$1 $(cat)" = "get {}" ] && echo '{{"Username": "user", "Secret": "s3cret"}}'"#,
        hosted.address
    ));
    let pinned = hosted.push().ok();
    hosted.configure_docker(json!({"auths": {&hosted.address: {}}, "credsStore": "test"}));
    assert_eq!(hosted.pull().ok(), pinned);
}

#[test]
fn a_public_repository_is_pulled_though_the_credential_helper_fails() {
    let hosted = Hosted::start(|_, _| None);
    let pinned = hosted.push().ok();

    hosted.configure_docker(json!({"credsStore": "test"}));
    hosted.install_helper("exit 1");
    assert_eq!(hosted.pull().ok(), pinned);
}

#[test]
fn a_credential_helper_that_hangs_is_ended() {
    let hosted = Hosted::start(|request, _| wants_password(request, "user:s3cret"));
    hosted.configure_docker(json!({"credsStore": "test"}));
    hosted.install_helper("echo $$ >helper.pid; exec sleep 60");

    hosted
        .pull()
        .fails_with("docker-credential-test gave no answer within 20s");

    let id = std::fs::read_to_string(hosted.folder.path("helper.pid")).unwrap();
    until("the helper has ended", || {
        // An ended process that nobody has waited for has no command line.
        let line = std::fs::read(format!("/proc/{}/cmdline", id.trim()));
        line.unwrap_or_default().is_empty()
    });
}

/// A token server as the distribution specification has it. The access token is the scope that it grants.
fn wants_oauth(request: &Parts, body: &Bytes) -> Option<Response> {
    if request.uri.path() == "/token" {
        let form: HashMap<_, _> = form_urlencoded::parse(body).into_owned().collect();
        let is_valid = request.method == "POST"
            && header(request, "content-type") == "application/x-www-form-urlencoded"
            && form["grant_type"] == "refresh_token"
            && form["refresh_token"] == "fresh+s3cret"
            && form["service"] == "hosted"
            && form.contains_key("client_id");
        if !is_valid {
            return Some(StatusCode::UNAUTHORIZED.into_response());
        }

        return Some(axum::Json(json!({"access_token": form["scope"]})).into_response());
    }

    let is_read = request.method == "GET" || request.method == "HEAD";
    match header(request, "authorization") {
        "Bearer repository:piece:pull,push" => None,
        "Bearer repository:piece:pull" if is_read => None,
        _ => Some(challenge(format!(
            r#"Bearer realm="http://{}/token",service="hosted""#,
            header(request, "host")
        ))),
    }
}

#[test]
fn an_identity_token_is_exchanged_for_an_access_token() {
    let hosted = Hosted::start(wants_oauth);
    let log_in = |token: &str| {
        hosted.configure_docker(json!({"auths": {&hosted.address: {"identitytoken": token}}}));
    };

    log_in("fresh+s3cret");
    let pinned = hosted.push().ok();

    log_in("stale+s3cret");
    let message = hosted.pull().fails_with("the identity token was refused");
    assert!(!message.contains("s3cret"));

    hosted.configure_docker(json!({"credsStore": "test"}));
    hosted.install_helper(r#"echo '{"Username": "<token>", "Secret": "fresh+s3cret"}'"#);
    assert_eq!(hosted.pull().ok(), pinned);
}

#[test]
fn an_identity_token_is_the_password_where_there_is_no_exchange() {
    let hosted = Hosted::start(|request, _| wants_password(request, "<token>:s3cret"));
    hosted.configure_docker(json!({"auths": {&hosted.address: {"identitytoken": "s3cret"}}}));

    assert_eq!(hosted.push().ok(), hosted.pull().ok());
}
