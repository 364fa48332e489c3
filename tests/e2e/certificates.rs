//! Generated certificates follow their inputs, and are renewed.

use crate::harness::*;

/// Waits until a Secret holds another certificate than in `old`.
fn wait_for_renewal(lab: &Lab, name: &str, old: &Value) -> Value {
    lab.wait("Secret", name, |secret| {
        secret["data"]["tls.crt"] != old["data"]["tls.crt"]
    })
}

#[test]
fn a_certificate_is_renewed_before_it_expires_and_its_users_and_copies_follow() {
    let (lab, _host) = Lab::running(
        "renewed",
        "operatorBox:
           reconciler: {resync: 1h}
           onCreate:
             secrets:
               - name: renewed
                 tls: {validFor: 9s}
                 data: {password: '{{ randomHex 8 }}'}
                 toNamespaces: [$NAME, default]
           onReconcile:
             deployments: [{name: web, image: web, volumes: [{name: tls, secret: {name: renewed}}]}]
             ingresses: [{host: a.test, serviceName: web, servicePort: 80, tls: {create: true, validFor: 9s}}]",
    );
    lab.put("Thing", "a", json!({}));
    let first = lab.wait_for("Secret", "renewed", json!({}));
    let of_ingress = lab.wait_for("Secret", "a-tls", json!({}));

    let second = wait_for_renewal(&lab, "renewed", &first);
    assert_eq!(second.uid(), first.uid());
    assert_eq!(second["data"]["password"], first["data"]["password"]);
    assert_ne!(second["data"]["tls.key"], first["data"]["tls.key"]);
    assert_has(
        &lab.event("CertificateRenewed"),
        "two thirds of its lifetime",
    );

    wait_for_renewal(&lab, "a-tls", &of_ingress);
    wait_for_renewal(&lab, "default/renewed", &first);
    lab.wait("Deployment", "web", |web| {
        web["spec"]["template"]
            .annotation("konsort.dev/rotated-at")
            .is_some()
    });
}

#[test]
fn a_certificate_follows_each_of_its_inputs_and_then_stays() {
    let (lab, host) = Lab::running(
        "inputs",
        "operatorBox:
           reconciler: {resync: 200ms}
           onReconcile:
             secrets:
               - name: own
                 tls:
                   commonName: '{{ .spec.name }}'
                   dnsNames: '{{ .spec.hosts }}'
                   organization: '{{ .spec.organization }}'
                   validFor: '{{ .spec.validFor }}'",
    );
    lab.put("Thing", "a", json!({}));
    let mut secret = lab.wait_for("Secret", "own", json!({}));

    for change in [
        json!({"name": "shop"}),
        json!({"hosts": ["shop.test", "192.0.2.1", "2001:DB8:0::1", "shop.test"]}),
        json!({"organization": "Société"}),
        json!({"validFor": "40y"}),
    ] {
        lab.patch("Thing", "a", json!({"spec": change}));
        secret = wait_for_renewal(&lab, "own", &secret);
    }
    assert_has(&lab.event("CertificateRenewed"), "its inputs have changed");

    lab.ready("Thing", "a");
    lab.assert_quiet(&host);
    assert_eq!(lab.must("Secret", "own")["data"], secret["data"]);
}

/// What the first release made for a Secret `kept` in two namespaces, from `tls: {dnsNames: [shop.test]}` and a `validFor`.
const LASTING_100_YEARS: &str = include_str!("files/certificate-100y.crt");
const LASTING_1_SECOND: &str = include_str!("files/certificate-1s.crt");

/// Whether a render replaces this certificate in the child Secret `name`.
fn is_replaced(name: &str, certificate: &str, item: &str) -> bool {
    let folder = Folder::with(&format!(
        "operatorBox: {{onCreate: {{secrets: [{{name: {name}, {item}}}]}}}}"
    ));
    folder.observe(json!([{
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/tls",
        "metadata": {"name": name, "namespace": "demo", "ownerReferences": [{"kind": "Thing", "name": "a"}]},
        "stringData": {"tls.crt": certificate},
    }]));
    !folder.render(json!({})).names().is_empty()
}

#[test]
fn a_certificate_of_the_first_release_is_renewed_only_when_it_needs_to_be() {
    let lasting = "tls: {commonName: kept.default.svc, dnsNames: [shop.test], validFor: 100y}";
    assert!(!is_replaced("kept", LASTING_100_YEARS, lasting));

    let for_another_host = lasting.replace("shop", "blog");
    assert!(is_replaced("kept", LASTING_100_YEARS, &for_another_host));

    let brief = "tls: {commonName: kept.kube-public.svc, dnsNames: [shop.test], validFor: 1s}";
    assert!(is_replaced("kept", LASTING_1_SECOND, brief));

    let no_longer_listed = format!("{brief}, when: [{{field: spec.first, exists: true}}]");
    assert!(is_replaced("kept", LASTING_1_SECOND, &no_longer_listed));
}

#[test]
fn a_certificate_from_another_issuer_is_left_alone() {
    assert!(!is_replaced("other", LASTING_1_SECOND, "tls: {}"));
}

#[test]
fn a_validity_past_the_calendar_is_an_error() {
    Folder::with("operatorBox: {onReconcile: {secrets: [{tls: {validFor: '{{ .spec.time }}'}}]}}")
        .try_render(json!({"time": "9000y"}))
        .fails_with("tls.validFor");
}
