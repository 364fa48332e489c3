//! `onCreate`, `once`, rotation and certificates.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use crate::harness::*;

const PASSWORD: &str = "{name: creds, once: true, data: {password: '{{ randomAlphanumeric 24 }}'}}";

fn password(lab: &Lab, name: &str) -> String {
    secret_value(&lab.must("Secret", name), "password")
}

#[test]
fn on_create_runs_once_in_a_life_and_once_whenever_the_secret_is_absent() {
    let (lab, mut host) = Lab::running(
        "once",
        &format!(
            "operatorBox:
               reconciler: {{resync: 200ms}}
               onCreate:
                 secrets: [{PASSWORD}]
                 configMaps:
                   - {{name: seed, data: {{value: '{{{{ .spec.value }}}}'}}}}
                   - {{name: doomed}}
                   - {{name: later, when: [{{field: spec.value, equals: 2}}]}}
                   - {{name: followed, reconcile: true, data: {{value: '{{{{ .spec.value }}}}'}}}}
                   - {{name: taken}}"
        ),
    );
    let taken = lab.apply(json!({"kind": "ConfigMap", "metadata": {"name": "taken"}}));
    lab.put("Thing", "a", json!({"value": 1}));
    lab.ready("Thing", "a");
    assert_has(&lab.event("NameTaken"), "once/taken");
    assert!(lab.get("ConfigMap", "later").is_none());
    let first = password(&lab, "creds");
    assert!(first.len() == 24 && first.chars().all(|c| c.is_ascii_alphanumeric()));

    lab.delete("ConfigMap", "doomed");
    lab.delete("Secret", "creds");
    lab.wait("Secret", "creds", |secret| {
        secret_value(secret, "password") != first
    });
    host.stop();
    let host = lab.host("");
    for value in [2, 3] {
        lab.put("Thing", "a", json!({"value": value}));
        lab.ready("Thing", "a");
    }
    assert_eq!(
        [
            &lab.must("ConfigMap", "seed")["data"]["value"],
            &lab.must("ConfigMap", "followed")["data"]["value"]
        ],
        ["1", "3"]
    );
    lab.must("ConfigMap", "later");
    assert_eq!(
        (
            lab.get("ConfigMap", "doomed"),
            lab.get("ConfigMap", "taken")
        ),
        (None, Some(taken))
    );
    lab.assert_quiet(&host);
}

#[test]
fn an_existing_secret_is_used_as_it_is_and_its_templates_are_not_evaluated() {
    let (lab, host) = Lab::running(
        "existing",
        "operatorBox: {reconciler: {resync: 200ms}, onReconcile: {secrets: [{name: creds, once: true, data: {a: '{{ div 1 0 }}'}}]}}",
    );
    let theirs = lab.apply(
        json!({"kind": "Secret", "metadata": {"name": "creds"}, "stringData": {"password": "theirs"}}),
    );
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    lab.assert_quiet(&host);
    assert_eq!(lab.must("Secret", "creds"), theirs);
    lab.delete("Secret", "creds");
    lab.failing("Thing", "a", "data.a: div: division by zero");
}

#[test]
fn a_password_outlasts_edits_restarts_and_failed_reads() {
    let lab = Lab::new("password");
    lab.define("Thing", json!({})).thing(&format!(
        "operatorBox: {{onReconcile: {{secrets: [{PASSWORD}]}}}}"
    ));
    let proxy = Proxy::new(&lab);
    let mut host = lab.start_behind(&proxy, "").ready();
    lab.put("Thing", "a", json!({"edit": 1}));
    lab.ready("Thing", "a");
    let first = password(&lab, "creds");
    lab.put("Thing", "a", json!({"edit": 2}));
    lab.ready("Thing", "a");
    host.stop();

    // Without its label the Secret is in no cache, so the host has to ask for it.
    lab.patch("Secret", "creds", json!({"metadata": {"labels": null}}));
    let failed = Arc::new(AtomicUsize::new(0));
    let count = failed.clone();
    proxy.rule(move |method, path| {
        if method == "GET"
            && path.ends_with("/secrets/creds")
            && count.fetch_add(1, Ordering::SeqCst) < 2
        {
            Fault::Status(500)
        } else {
            Fault::None
        }
    });
    let _host = lab.start_behind(&proxy, "").ready();
    lab.wait("Secret", "creds", |secret| {
        secret.label("konsort.dev/katalog").is_some()
    });
    assert!(failed.load(Ordering::SeqCst) > 2);
    assert_eq!(password(&lab, "creds"), first);
}

fn age(lab: &Lab, name: &str) {
    lab.patch(
        "Secret",
        name,
        json!({"metadata": {"annotations": {"orkestra.orkspace.io/generated-at": "2020-01-01T00:00:00Z"}}}),
    );
}

#[test]
fn rotation_updates_in_place_keeps_the_old_values_and_rolls_the_users() {
    let secret = PASSWORD
        .replace(
            "once: true",
            "once: true, rotateAfter: 30d, toNamespaces: [$NAME, default]",
        )
        .replace("creds", "rotated");
    let (lab, host) = Lab::running(
        "rotation",
        &format!(
            "operatorBox:
               reconciler: {{resync: 200ms}}
               onCreate: {{secrets: [{secret}]}}
               onReconcile:
                 statefulSets: [{{name: db, image: db, envFrom: {{secretRef: [rotated]}}, volumeClaimTemplates: [{{storageSize: 1Gi}}]}}]
                 deployments: [{{name: bystander, image: app}}]"
        ),
    );
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    let (original, bystander) = (
        lab.must("Secret", "rotated"),
        lab.must("Deployment", "bystander"),
    );
    assert_eq!(
        original.annotation("orkestra.orkspace.io/rotate-after"),
        Some("30d")
    );
    let mut values = vec![password(&lab, "rotated")];
    assert_eq!(password(&lab, "default/rotated"), values[0]);
    assert!(lab.get("Secret", "rotated-previous").is_none());

    for _ in 0..2 {
        age(&lab, "rotated");
        let rotated = lab.wait("Secret", "rotated", |secret| {
            !values.contains(&secret_value(secret, "password"))
        });
        assert_eq!(rotated.uid(), original.uid());
        assert_eq!(
            (
                Some(&password(&lab, "rotated-previous")),
                &password(&lab, "rotated-initial")
            ),
            (values.last(), &values[0])
        );
        lab.wait("StatefulSet", "db", |db| {
            db["spec"]["template"].annotation("konsort.dev/rotated-at")
                == rotated.annotation("konsort.dev/rotated-at")
        });
        lab.wait_for(
            "Secret",
            "default/rotated",
            json!({"data": rotated["data"]}),
        );
        values.push(secret_value(&rotated, "password"));
    }
    assert_eq!(lab.must("Deployment", "bystander"), bystander);
    lab.assert_quiet(&host);
}

#[test]
fn a_rotation_comes_due_by_itself() {
    let secret = PASSWORD.replace("once: true", "once: true, rotateAfter: 2s");
    let (lab, _host) = Lab::running(
        "due",
        &format!(
            "operatorBox: {{reconciler: {{resync: 1h}}, onReconcile: {{secrets: [{secret}]}}}}"
        ),
    );
    lab.put("Thing", "a", json!({}));
    lab.wait("Secret", "creds", |secret| {
        secret.annotation("konsort.dev/rotated-at").is_some()
    });
    assert!(lab.get("Secret", "creds-initial").is_none());
}

#[test]
fn a_tls_secret_holds_a_certificate_that_its_ca_signed() {
    let (lab, _host) = Lab::running(
        "tls",
        "operatorBox: {onCreate: {secrets: [{tls: {dnsNames: [shop.example.com], validFor: 10d}}]}}",
    );
    lab.put("Thing", "a", json!({}));
    let secret = lab.wait_for(
        "Secret",
        "a-orkestra-tls",
        json!({"type": "kubernetes.io/tls"}),
    );
    use rustls::{
        client::danger::ServerCertVerifier,
        pki_types::{CertificateDer, UnixTime, pem::PemObject},
    };
    let certificate =
        |key| CertificateDer::from_pem_slice(secret_value(&secret, key).as_bytes()).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate("ca.crt")).unwrap();
    let verifier = rustls::client::WebPkiServerVerifier::builder_with_provider(
        roots.into(),
        rustls::crypto::CryptoProvider::get_default()
            .unwrap()
            .clone(),
    )
    .build()
    .unwrap();
    let is_valid = |name: &'static str, days: u64| {
        let at = UnixTime::since_unix_epoch(std::time::Duration::from_secs(
            UnixTime::now().as_secs() + days * 86_400,
        ));
        verifier
            .verify_server_cert(
                &certificate("tls.crt"),
                &[],
                &name.try_into().unwrap(),
                &[],
                at,
            )
            .is_ok()
    };
    assert_eq!(
        [
            is_valid("shop.example.com", 9),
            is_valid("shop.example.com", 11),
            is_valid("other.example.com", 0)
        ],
        [true, false, false]
    );
}

#[test]
fn a_copy_follows_its_source_and_loses_a_dropped_key() {
    let (lab, _host) = Lab::running(
        "copy",
        "operatorBox: {reconciler: {resync: 1h}, onReconcile: {secrets: [{name: copy, fromSecret: source, data: {own: x}}]}}",
    );
    lab.put("Thing", "a", json!({}));
    lab.failing("Thing", "a", "Secret copy/source does not exist");
    lab.apply(
        json!({"kind": "Secret", "metadata": {"name": "source"}, "data": {"one": "/w==", "two": "Mg=="}}),
    );
    lab.wait("Secret", "copy", |copy| {
        copy["data"] == json!({"one": "/w==", "two": "Mg==", "own": "eA=="})
    });
    lab.patch("Secret", "source", json!({"data": {"two": null}}));
    lab.wait("Secret", "copy", |copy| {
        copy["data"] == json!({"one": "/w==", "own": "eA=="})
    });
}

#[test]
fn a_refused_secret_is_never_echoed() {
    let (lab, host) = Lab::running(
        "echo",
        "operatorBox:
           onReconcile:
             secrets:
               - {data: {token: hunter2-marker}, patch: {data: {broken: 'not base64!'}}, when: [{field: spec.fault, equals: base64}]}
               - {data: {token: hunter2-marker}, patch: {immutable: hunter2-marker}, when: [{field: spec.fault, equals: type}]}
               - {data: {.dockerconfigjson: hunter2-marker}, type: kubernetes.io/dockerconfigjson, when: [{field: spec.fault, equals: invalid}]}
               - {data: {token: hunter2-marker}, when: [{field: spec.fault, equals: none}]}
           status: {fields: [{path: leak, value: '{{ toJSON .children }}'}]}",
    );
    for (fault, cause) in [
        (
            "base64",
            "`broken` is not a string, or under `data` not base64",
        ),
        ("type", "withheld"),
        ("invalid", "422 at data[.dockerconfigjson]"),
    ] {
        lab.put("Thing", fault, json!({"fault": fault}));
        lab.failing("Thing", fault, cause);
    }
    lab.put("Thing", "none", json!({"fault": "none"}));
    lab.wait("Thing", "none", |thing| {
        thing["status"]["leak"].text().contains("resourceVersion")
    });
    let pages = [
        "/katalog/thing/health",
        "/katalog/thing/cr",
        "/katalog/thing/cr/echo/none",
    ]
    .map(|path| host.route(path).1);
    let everything = format!(
        "{}{:?}{:?}{pages:?}",
        host.log(),
        lab.list("Event"),
        lab.list("Thing")
    );
    assert!(
        !everything.contains("hunter2") && !everything.contains("aHVudGVyMi"),
        "{everything}"
    );
}
