//! Admission, through the real API server.

use super::*;

const RULES: &str = r#"
    imports: [{motif: rules.yaml}]
    validation:
      rules:
        - {field: spec.size, max: 5, message: "size {{ .spec.size }} is over 5"}
        - {field: spec.team, exists: true, action: warn, message: name a team}
    mutation: {rules: [{field: spec.size, default: 1}]}
    operatorBox: {finalizers: [example.com/held]}"#;
const SERVING: &str = "--webhook-listen 127.0.0.1:0 --webhook-host 127.0.0.1";

fn guarded(name: &str) -> Lab {
    let lab = Lab::new(name);
    lab.define("Thing", json!({}))
        .define("Other", json!({}))
        .thing(RULES);
    let validation = "{rules: [{field: spec.image, notSuffix: ':latest', message: pin the image}]}";
    lab.motif("rules", &format!("admission: {{validation: {validation}, mutation: {{rules: [{{field: spec.tier, default: free}}]}}}}"));
    lab
}

impl Lab {
    fn kubectl_apply(&self, kind: &str, spec: Value, flags: &[&str]) -> Ran {
        self.write_bytes(
            "cr.json",
            self.resource(kind, "a", spec).to_string().as_bytes(),
        );
        run(self
            .cluster
            .kubectl()
            .args(["apply", "-o", "json", "-f"])
            .arg(self.path("cr.json"))
            .args(flags))
    }

    fn try_apply(&self, spec: Value) -> Ran {
        self.kubectl_apply("Thing", spec, &["--dry-run=server"])
    }

    fn wait_for_webhooks(&self) {
        until("the webhooks answer", || {
            self.try_apply(json!({"size": 6}))
                .stderr
                .contains("size 6 is over 5")
        });
        until("both answer", || {
            self.try_apply(json!({})).stdout.contains("free")
        });
    }
}

#[test]
fn kubectl_apply_is_refused_warned_and_defaulted_also_by_a_motifs_rules() {
    let lab = guarded("admitted");
    let _host = lab.host(SERVING);
    lab.wait_for_webhooks();
    lab.kubectl_apply("Thing", json!({"image": "web:latest"}), &[])
        .fails_with("pin the image");
    let ran = lab.kubectl_apply("Thing", json!({}), &[]);
    assert_has(&ran.stderr, "Warning: name a team");
    assert_eq!(
        ran.ok().parse::<Value>().unwrap()["spec"],
        json!({"size": 1, "tier": "free"})
    );
    lab.kubectl_apply("Thing", json!({"size": 9}), &[])
        .fails_with("size 9 is over 5");
    lab.kubectl_apply("Other", json!({"size": 9}), &[]).ok();

    lab.thing("");
    until("the configurations follow the Katalog", || {
        lab.try_apply(json!({"size": 9})).code == Some(0)
    });
}

#[test]
fn deletion_and_finalizers_are_never_blocked_even_with_the_host_down() {
    let lab = guarded("closed");
    let mut host = lab.host(&format!("{SERVING} --webhook-fail-closed"));
    lab.wait_for_webhooks();
    for name in ["a", "b"] {
        lab.put("Thing", name, json!({}));
        lab.ready("Thing", name);
    }
    host.kill();
    lab.try_apply(json!({"size": 2}))
        .fails_with("failed calling webhook");
    lab.patch("Thing", "b", json!({"metadata": {"finalizers": null}}));
    lab.delete("Thing", "a");
    lab.patch("Thing", "a", json!({"metadata": {"finalizers": null}}));
    assert_eq!(lab.get("Thing", "a"), None);
}

#[test]
fn replicas_share_a_certificate_and_the_leader_renews_it() {
    let lab = guarded("renewal");
    let port = free_port();
    let _leader = lab.host(&format!("{SERVING} --leader-elect"));
    lab.wait_for_webhooks();
    let _standby = lab.host(&format!(
        "{} --leader-elect",
        SERVING.replace(":0", &format!(":{port}"))
    ));
    let standby_is_trusted = |secret: &Value| {
        let authority =
            reqwest::Certificate::from_pem(secret_value(secret, "tls.crt").as_bytes()).unwrap();
        let client = reqwest::Client::builder()
            .tls_certs_only([authority])
            .no_proxy()
            .build()
            .unwrap();
        let review = json!({"request": {"uid": "u", "object": lab.resource("Thing", "a", json!({"size": 7}))}});
        let request = client
            .post(format!("https://127.0.0.1:{port}/validate"))
            .json(&review);
        RUNTIME
            .block_on(async { request.send().await?.text().await })
            .is_ok_and(|answer| answer.contains("over 5"))
    };
    let name = "konsort-renewal-webhook";
    let first = lab.must("Secret", name);
    assert!(standby_is_trusted(&first));

    lab.patch(
        "Secret",
        name,
        json!({"metadata": {"annotations": {"konsort.dev/renew-at": "2020-01-01T00:00:00Z"}}}),
    );
    let second = lab.wait("Secret", name, |secret| {
        secret["data"]["tls.crt"] != first["data"]["tls.crt"]
    });
    until("the standby serves the new one", || {
        standby_is_trusted(&second)
    });
    lab.wait_for_webhooks();
}

#[test]
fn a_certificate_that_someone_else_issues_is_served() {
    let lab = guarded("issued");
    let host = lab.start(&format!("{SERVING} --webhook-secret issued"));
    assert_eq!(host.route("/ready").0, 503);
    let issuer = Lab::new("issuer");
    issuer.define("Thing", json!({})).thing("operatorBox: {onReconcile: {secrets: [{name: issued, namespace: issued, tls: {dnsNames: [127.0.0.1]}}]}}");
    let _issuing = issuer.host("");
    issuer.put("Thing", "a", json!({}));
    lab.wait_for_webhooks();
    assert!(lab.writes().iter().all(|write| write.resource != "secrets"));
}

/// A rolling update ends an old pod only once a new one is ready.
#[test]
fn a_replica_with_webhooks_gets_ready_while_one_without_them_leads() {
    let lab = guarded("turned-on");
    let mut old = lab.host("--leader-elect");
    lab.put("Thing", "b", json!({"size": 1, "image": "web:1"}));
    lab.ready("Thing", "b");

    let _new = lab.host(&format!("{SERVING} --leader-elect --webhook-fail-closed"));
    assert_eq!(lab.get("Secret", "konsort-turned-on-webhook"), None);
    lab.try_apply(json!({"size": 6})).ok();

    old.stop();
    lab.wait_for_webhooks();
}
