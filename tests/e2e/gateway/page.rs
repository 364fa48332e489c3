//! The self-service page, by keyboard alone.

use super::*;
use crate::deploy::browser::{Browser, ENTER};

const GRANTS: &str = "
    tokens:
      one: {permissions: {global: ['*']}}
      two: {permissions: {resources: [get]}}";

#[test]
fn a_developer_makes_follows_edits_and_deletes_a_cr() {
    let gateway = Gateway::start("portal", GRANTS, TWO_TOKENS);
    let lab = &gateway.lab;
    let browser = Browser::open(&gateway.url);

    browser.fill("Token", &format!("wrong{ENTER}"));
    browser.wait_for(".notice", "this token is not known");
    browser.fill("Token", &format!("two-token{ENTER}"));
    browser.wait_for("main", "This token may see no target");
    browser.choose("Sign out");
    browser.fill("Token", &format!("one-token{ENTER}"));
    browser.wait_for("main", "There are none yet");

    browser.choose("New thing");
    browser.fill("Name", "blog");
    browser.fill("Replicas", "9");
    browser.fill("Tier", "g");
    browser.fill("Host", "<b>blog</b>");
    browser.choose("Preview");
    browser.wait_for(".error", "Image is required");
    browser.wait_for(".error", "It should be less than or equal to 5");
    assert_eq!(
        browser.evaluate("document.activeElement.labels[0].textContent"),
        "Image"
    );
    browser.photograph("portal-refusal");

    browser.press("web:1");
    browser.fill("Replicas", "2");
    browser.choose("Preview");
    browser.wait_for("td", "portal/blog-config");
    assert_eq!(lab.get("Thing", "blog"), None);
    browser.choose("Create");
    browser.wait_for(".notice", "Deployment/blog");
    assert_includes(
        &lab.must("Thing", "blog")["spec"],
        json!({"size": {"replicas": 2}, "tier": "gold", "host": "<b>blog</b>"}),
    );
    browser.photograph("portal-resource");
    lab.mark_ready("Deployment", "blog");
    browser.wait_for(".badge.healthy", "working");

    browser.choose("Edit");
    browser.fill("Image", &format!("web:2{ENTER}"));
    lab.wait_for(
        "Thing",
        "blog",
        json!({"spec": {"image": "web:2", "size": {"replicas": 2}, "tier": "gold"}}),
    );
    browser.wait_for("main", "http://blog");
    browser.choose("Catalog");
    browser.wait_for("td", "portal/blog");
    browser.photograph("portal-catalog");

    browser.choose("portal/blog");
    browser.choose("Delete");
    browser.wait_for("button", "Yes, delete blog");
    browser.press(ENTER);
    browser.wait_for(".notice", "It is gone");
    assert_eq!(lab.get("Thing", "blog"), None);
}
