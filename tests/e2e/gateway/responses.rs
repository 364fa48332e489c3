//! What a caller sees of a CR.

use super::*;

const SHAPED: &str = r#"
    tokens: {one: {permissions: {global: ['*']}}}
    config:
      response:
        exclude: [spec.password, '{{ if eq .spec.tier "free" }}spec.image, status.url{{ end }}']
        payload: {address: "{{ .status.url }}", leak: "{{ .spec.password }}"}
        poll: {field: status.url}
    target:
      full: {primary: true}
      bare: {config: {response: {default: false}}}
      broken: {config: {response: {exclude: ['{{ if .status }}{{ toInt "x" }}{{ end }}']}}}"#;

#[test]
fn what_is_excluded_is_in_no_reply_by_any_way() {
    let gateway = Gateway::start("gateway-shapes", SHAPED, TWO_TOKENS);
    let token = "one-token";
    let secret = json!({"password": "hunter2"});
    let reply = gateway.put(token, "full", "a", secret.clone());
    assert_eq!(
        reply["pollUrl"],
        "/api/v1/resources/Thing/gateway-shapes/a?field=status.url"
    );
    gateway.put(token, "bare", "b", secret.clone());
    gateway.put(token, "full", "c", json!({"tier": "free"}));
    gateway.lab.all_ready("Thing", 3);
    assert_eq!(
        gateway
            .lab
            .must("Thing", "a")
            .to_string()
            .matches("hunter2")
            .count(),
        1
    );

    let shown = json!({"spec": {"image": "web:1"}, "payload": {"address": "http://a", "leak": ""}});
    assert_answer(gateway.get(token, "resources/Thing/$NAME/a"), 200, shown);
    assert_answer(
        gateway.get(token, "resources/Thing/$NAME/a?field=status.url"),
        200,
        json!({"value": "http://a"}),
    );
    assert_eq!(
        gateway.get(token, "resources/Thing/$NAME/b"),
        (200, json!({}))
    );
    assert_eq!(
        gateway.get(token, "resources/Thing/$NAME/c").1["spec"]["image"],
        Value::Null
    );

    let first = gateway.get(token, "resources/Thing/$NAME?limit=2").1;
    let rest = gateway.get(
        token,
        &format!(
            "resources/Thing/$NAME?continue={}",
            first["continue"].text()
        ),
    );
    assert_eq!(first["total"], 2);
    assert_answer(
        rest,
        200,
        json!({"items": [{"object": {"metadata": {"name": "c"}}}]}),
    );

    for path in [
        "Thing/$NAME",
        "Thing/$NAME/a",
        "bare/$NAME/a",
        "Thing/$NAME/b",
        "full/$NAME/b",
    ] {
        for query in ["", "?field=spec.password", "?field=spec", "?field=metadata"] {
            let body = gateway
                .get(token, &format!("resources/{path}{query}"))
                .1
                .to_string();
            assert!(
                !body.contains("hunter2") && !body.contains("serve-intent"),
                "{path}{query}: {body}"
            );
        }
    }
    for target in ["full", "bare"] {
        let page = gateway.get(token, &format!("forms/{target}/resources")).1;
        assert!(
            page["total"] != 0 && !page.to_string().contains("hunter2"),
            "{page}"
        );
    }

    gateway.put(token, "broken", "d", secret);
    gateway.lab.ready("Thing", "d");
    assert_answer(
        gateway.get(token, "resources/Thing/$NAME/d"),
        500,
        json!({"spec": null}),
    );
}
