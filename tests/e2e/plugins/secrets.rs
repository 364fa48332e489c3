//! Values that a plugin asks the host to generate.

use super::*;

#[test]
fn copies_cannot_multiply_a_plan_past_its_limit() {
    let granted = "managedResources: [{kind: ConfigMap}, {kind: Secret}], limits: {timeout: 60s}";
    let lab = probe_lab("multiplied", "", granted);
    let _host = lab.host("");
    lab.ask(json!({"copies": 16})).unwrap();
    lab.assert_refused(
        json!({"copies": 17}),
        "the values made for this plan's Secrets are over 8 MiB",
    );
}

#[test]
fn a_lost_value_comes_back_from_its_copy_and_a_new_name_gets_a_new_one() {
    let lab = probe_lab(
        "plugin-copies",
        "",
        "managedResources: [{kind: ConfigMap}, {kind: Secret}]",
    );
    let _host = lab.host("");
    lab.ask(json!({"password": "first"})).unwrap();
    let first = secret_value(&lab.must("Secret", "first"), "password");
    assert_eq!(secret_value(&lab.must("Secret", "copy"), "secret"), first);

    // The plan is the same with and without the Secret, as is one that was made just before it went.
    lab.delete("Secret", "first");
    assert_eq!(
        secret_value(&lab.wait("Secret", "first", |_| true), "password"),
        first
    );

    lab.ask(json!({"password": "second"})).unwrap();
    let second = secret_value(&lab.must("Secret", "second"), "password");
    assert_ne!(second, first);
    assert_eq!(secret_value(&lab.must("Secret", "copy"), "secret"), second);
}
