//! Who gets in, and what each may do.

use super::{
    issuer::{Issuer, openssl},
    *,
};

/// Each route, with the class and the verb that it needs.
const ROUTES: [(&str, &str, &str); 12] = [
    ("POST apply?dryRun=true", "resources", "create"),
    ("POST apply", "resources", "create"),
    ("PUT existing", "resources", "update"),
    ("GET resources/Thing/$NAME/existing", "resources", "get"),
    (
        "GET resources/Thing/$NAME/existing?field=spec.image",
        "resources",
        "get",
    ),
    ("GET resources/Thing/$NAME", "resources", "list"),
    ("DELETE resources/Thing/$NAME/doomed", "resources", "delete"),
    ("GET schema", "schema", "list"),
    ("GET schema?target=thing", "schema", "get"),
    ("GET raw-schema?kind=Thing", "schema", "get"),
    ("GET forms/thing/resources", "schema", "get"),
    ("POST forms/thing/shown", "schema", "get"),
];

#[test]
fn every_route_takes_every_kind_of_token_for_just_what_it_is_granted() {
    let issuer = Issuer::start();
    let url = &issuer.url;
    let oidc = |name: &str| {
        format!(
            "{{name: {name}, oidc: {{issuer: '{url}', audience: konsort, allow: {{role: {name}}}}}}}"
        )
    };
    let limited = [
        "get",
        "list",
        "create",
        "update",
        "delete",
        "browser",
        "elsewhere",
        "stranger",
    ];
    let tokens = format!(
        "gateway:
           api:
             enabled: true
             auth:
               tokens:
                 - {{name: variable, token: $ONE}}
                 - {{name: secret, secretRef: {{name: tokens, key: api}}}}
                 - {{name: github, githubOIDC: {{issuer: '{url}/gh', audience: konsort, allow: {{repositoryOwner: acme}}}}}}
                 - {{name: gitlab, gitlabOIDC: {{issuer: '{url}/gl', audience: konsort, allow: {{namespacePath: acme, refProtected: true}}}}}}
                 - {{name: vault, vaultOIDC: {{url: '{url}', audience: konsort, allow: {{entityID: e1}}}}}}
                 - {}
                 - {}",
        oidc("oidc"),
        limited.map(oidc).join("\n                 - ")
    );
    let grants = "
        tokens:
          variable: &all {permissions: {global: ['*']}}
          secret: *all
          oidc: *all
          github: *all
          gitlab: *all
          vault: *all
          get: {permissions: {resources: [get]}}
          list: {permissions: {resources: [list]}}
          create: {permissions: {resources: [create]}}
          update: {permissions: {resources: [update]}}
          delete: {permissions: {resources: [delete]}}
          browser: {permissions: {schema: [get, list]}}
          elsewhere: {namespaces: [other], permissions: {global: ['*']}}";
    let gateway = Gateway::start("gateway-tokens", grants, &tokens);
    let stored = secret_value(&gateway.lab.wait("Secret", "tokens", |_| true), "api");
    until("the gateway knows its new token", || {
        gateway.get(&stored, "schema").0 == 200
    });
    gateway.put("one-token", "thing", "existing", json!({}));

    let role = |name: &str| issuer.token(json!({"role": name}));
    let oidc_with = |changes: Value| {
        let mut claims = json!({"role": "oidc"});
        claims
            .map_at(&[])
            .extend(changes.as_object().unwrap().clone());
        issuer.token(claims)
    };
    issuer.make_key("other");
    let forged = |key: &str, alg: &str| {
        issuer.signed(
            key,
            json!({"alg": alg, "kid": "first"}),
            json!({"role": "oidc"}),
        )
    };
    let github = |changes: Value| {
        let mut claims = json!({"iss": format!("{url}/gh"), "repository_owner": "acme"});
        konsort_domain::merge_patch(&mut claims, &changes);
        issuer.token(claims)
    };

    // Each token, and the class or the verb that it has: `*` for all, `-` for none, and `?` if it is not known.
    let callers = [
        ("one-token".into(), "*"),
        (stored, "*"),
        (role("oidc"), "*"),
        (github(json!({})), "*"),
        (issuer.token(json!({"iss": format!("{url}/gl"), "namespace_path": "acme", "ref_protected": "true"})), "*"),
        (issuer.token(json!({"iss": format!("{url}/v1/identity/oidc"), "entity_id": "e1"})), "*"),
        (role("get"), "resources get"),
        (role("list"), "resources list"),
        (role("create"), "resources create"),
        (role("update"), "resources update"),
        (role("delete"), "resources delete"),
        (role("browser"), "schema"),
        (role("elsewhere"), "schema"),
        (role("stranger"), "-"),
        (String::new(), "?"),
        ("one-toke".into(), "?"),
        (role("unknown"), "?"),
        (oidc_with(json!({"exp": 1})), "?"),
        (oidc_with(json!({"exp": null})), "?"),
        (oidc_with(json!({"nbf": 99_999_999_999_u64})), "?"),
        (oidc_with(json!({"aud": "another"})), "?"),
        (oidc_with(json!({"aud": null})), "?"),
        (oidc_with(json!({"iss": format!("{url}/another")})), "?"),
        (forged("other", "RS256"), "?"),
        (forged("AQAB", "HS256"), "?"),
        (forged("", "none"), "?"),
        (github(json!({"repository_owner": "evil"})), "?"),
        (github(json!({"aud": "another"})), "?"),
    ];
    for (at, (token, has)) in callers.iter().enumerate() {
        gateway.lab.put("Thing", "doomed", json!({"image": "web"}));
        for (route, class, verb) in ROUTES {
            let (request, name) = match route {
                "PUT existing" => ("POST apply", "existing".into()),
                _ => (route, format!("new-{at}")),
            };
            let request = request.replace("$NAME", &gateway.lab.name);
            let (status, body) = gateway.send(token, &request, intent("thing", &name, json!({})));

            let is_granted = *has == "*" || format!("{class} {verb}").starts_with(has);
            let wanted = match (*has, is_granted, verb) {
                ("?", ..) => 401,
                (_, false, _) => 403,
                (.., "delete") => 204,
                _ => 200,
            };
            assert_eq!(status, wanted, "caller {at}, {route}: {body}");
        }
        let made = gateway.lab.get("Thing", &format!("new-{at}"));
        assert_eq!(
            made.is_some(),
            ["*", "resources create"].contains(has),
            "caller {at}"
        );
        let forms = gateway.get(token, "forms").1;
        assert_eq!(
            forms["forms"].items().len(),
            usize::from(["*", "schema"].contains(has)),
            "caller {at}"
        );
    }

    let by_oidc = gateway.lab.must("Thing", "new-2");
    assert_eq!(
        by_oidc.annotation("orkestra.orkspace.io/serve-source"),
        Some("pipeline-7")
    );
    let audit = json!({"message": "audit", "token": "oidc", "source": "pipeline-7", "verb": "apply", "status": 200});
    assert!(
        gateway
            .host
            .lines()
            .iter()
            .any(|line| includes(line, &audit))
    );
    assert!(
        callers
            .iter()
            .filter(|(token, _)| !token.is_empty())
            .all(|(token, _)| !gateway.host.log().contains(token))
    );

    issuer.publish("other");
    let rotated = issuer.signed(
        "other",
        json!({"alg": "RS256", "kid": "other"}),
        json!({"role": "oidc"}),
    );
    until("the issuer's new key is fetched", || {
        gateway.get(&rotated, "schema").0 == 200
    });
}

#[test]
fn a_stored_token_follows_its_secret_and_is_replaced_when_it_is_old() {
    let top_level = "gateway: {api: {enabled: true, auth: {tokens: [{name: one, secretRef: {name: tokens, key: api, rotateAfter: 30d}}]}}}";
    let gateway = Gateway::start("gateway-secret", ALL_TO_ONE, top_level);
    let lab = &gateway.lab;
    let first = lab.wait("Secret", "tokens", |_| true);

    lab.patch("Secret", "tokens", json!({"stringData": {"api": "mine\n"}}));
    until("the new value holds", || {
        gateway.get("mine", "schema").0 == 200
    });
    assert_eq!(gateway.get(&secret_value(&first, "api"), "schema").0, 401);

    lab.patch("Secret", "tokens", json!({"metadata": {"annotations": {"konsort.dev/generated-at.api": "2020-01-01T00:00:00Z"}}}));
    until("the old value is refused", || {
        gateway.get("mine", "schema").0 == 401
    });
    assert_eq!(
        gateway
            .get(
                &secret_value(&lab.must("Secret", "tokens"), "api"),
                "schema"
            )
            .0,
        200
    );
}

#[test]
fn a_webhook_takes_only_what_is_signed_and_granted() {
    let hooks = "gateway: {webhooks: {generic: [
        {name: one, path: /hooks/one, secretRef: {name: hooks, key: one}},
        {name: two, path: /hooks/two, secretRef: {name: hooks, key: two}}]}}";
    let gateway = Gateway::start("gateway-hooks", ALL_TO_ONE, hooks);
    let keys = gateway.lab.wait("Secret", "hooks", |secret| {
        secret["data"]["two"].is_string()
    });
    let body = intent("thing", "a", json!({})).to_string();
    let post = |hook: &str, key: &str, sent: &str| {
        let arguments = format!(
            "dgst -sha256 -binary -hmac {} input",
            secret_value(&keys, key)
        );
        let signature = format!(
            "sha256={}",
            hex::encode(openssl(&gateway.lab, &arguments, &body))
        );
        let request = PLAIN_CLIENT.post(format!("{}/hooks/{hook}", gateway.url));
        answer_to(
            request
                .header("X-Signature-256", signature)
                .body(sent.to_owned()),
        )
        .0
    };

    until("a hook with no rights is refused", || {
        post("two", "two", &body) == 403
    });
    assert_eq!(post("one", "two", &body), 401);
    assert_eq!(post("one", "one", &body.replace("web:1", "web:2")), 401);
    assert_eq!(gateway.lab.get("Thing", "a"), None);

    assert_eq!(post("one", "one", &body), 200);
    assert_eq!(
        gateway
            .lab
            .must("Thing", "a")
            .annotation("orkestra.orkspace.io/serve-source"),
        Some("one")
    );
    assert_eq!(gateway.get("one-token", "schema").0, 404);
}

#[test]
fn with_no_tokens_map_no_token_may_do_anything() {
    let gateway = Gateway::start("gateway-ungranted", "", TWO_TOKENS);

    assert_eq!(
        gateway
            .apply("one-token", intent("thing", "a", json!({})))
            .0,
        403
    );
    assert_eq!(gateway.get("one-token", "resources/Thing/$NAME").0, 403);
    assert_has(
        &gateway.lab.konsort("validate").stderr,
        "no token may use the target `thing`",
    );
}

#[test]
fn it_serves_tls_and_keeps_to_its_limits() {
    let lab = Lab::new("gateway-limits");
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    lab.write("tls.crt", &made.cert.pem())
        .write("tls.key", &made.signing_key.serialize_pem());
    let serve = format!("serve: {{enabled: true, namespace: $NAME, {ALL_TO_ONE}}}");
    lab.define("Thing", json!({}))
        .thing(&serve)
        .append(TWO_TOKENS);
    lab.konsort("run --gateway-listen 127.0.0.1:0")
        .fails_with("needs the variable ONE");
    let gateway = Gateway::run(lab, "--gateway-tls-cert tls.crt --gateway-tls-key tls.key");

    let trusted = reqwest::Certificate::from_der(made.cert.der()).unwrap();
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([trusted])
        .build()
        .unwrap();
    let url = format!("https://{}/api/v1", gateway.host.gateway());
    let catalog = |token: &str| answer_to(client.get(format!("{url}/schema")).bearer_auth(token)).0;
    assert_eq!(catalog("one-token"), 200);

    let large = json!({"target": "thing", "name": "a", "padding": "x".repeat(1 << 20)});
    assert_eq!(
        answer_to(
            client
                .post(format!("{url}/apply"))
                .bearer_auth("one-token")
                .json(&large)
        )
        .0,
        413
    );

    assert!((0..20_000).any(|_| catalog("two-token") == 429));
    assert_eq!(catalog("one-token"), 200);
}

#[test]
fn what_would_let_strangers_in_or_is_out_of_scope_does_not_load() {
    let token = |source: &str| {
        format!("api: {{enabled: true, auth: {{tokens: [{{name: one, {source}}}]}}}}")
    };
    for (keys, message) in [
        (token("token: hunter2"), "must not stand in the Katalog"),
        (
            token("githubOIDC: {allow: {ref: refs/heads/main}}"),
            "anyone could get a token",
        ),
        (
            token("token: $A, secretRef: {name: a, key: b}"),
            "exactly one source",
        ),
        (
            token("token: $A").replace("one", "eno"),
            "the gateway has no token `one`",
        ),
        (
            "clusters: {eu: {endpoint: x}}".into(),
            "`clusters` is not supported",
        ),
        (
            "webhooks: {github: [{}]}".into(),
            "`github` is not supported",
        ),
        (
            "webhooks: {gitlab: [{}]}".into(),
            "`gitlab` is not supported",
        ),
        ("webhooks: {slack: [{}]}".into(), "`slack` is not supported"),
    ] {
        Folder::with(&format!(
            "serve: {{enabled: true, namespace: a, {ALL_TO_ONE}}}"
        ))
        .append(&format!("gateway: {{{keys}}}"))
        .konsort("validate")
        .fails_with(message);
    }
}
