//! The Control Center, by keyboard alone.

use super::{browser::Browser, *};

const MARKUP: &str = "<img src=x onerror=document.title='run'>";

#[test]
fn the_page_follows_health_and_leads_to_a_failing_cr_whose_markup_stays_text() {
    let lab = Lab::new("bookshop");
    let shop = r#"
        dependsOn: [tenant]
        imports: [{motif: cache, as: sessions}]
        validation: {rules: [{field: spec.tier, notPrefix: "<", message: "there is no tier {{ .spec.tier }}"}]}
        operatorBox:
          reconciler: {workers: 4}
          onReconcile: {deployments: [{name: "{{ .metadata.name }}", image: shop, uses: [sessions]}]}"#;
    lab.katalog(&[
        ("tenant", ""),
        ("shop", shop),
        ("invoice", "dependsOn: [tenant]"),
        ("report", "dependsOn: [shop, invoice]"),
    ]);
    for kind in ["Tenant", "Shop", "Invoice", "Report"] {
        lab.define(kind, json!({})).put(kind, "main", json!({}));
    }
    (0..29).for_each(|n| drop(lab.put("Shop", &format!("branch-{n:02}"), json!({}))));
    let host = lab.host("");
    lab.all_ready("Shop", 30);
    let browser = Browser::open(&format!("http://{}/", host.address));
    browser.wait_for(".graph .healthy", "report");

    lab.undefine("Invoice");
    browser.wait_for(".graph .degraded", "invoice");
    browser.wait_for(".graph .degraded", "report");
    browser.photograph("overview");
    lab.define("Invoice", json!({}));
    browser.wait_for("#summary .healthy", "healthy");

    lab.put("Shop", "main", json!({"tier": MARKUP}));
    browser.choose("shop");
    browser.wait_for("main", "1–25 of 30");
    browser.choose("Next");
    browser.wait_for("main", "26–30 of 30");
    browser.wait_for("td", "sha256:");
    browser.choose("Previous");
    browser.wait_for("td .degraded", "failing");
    browser.photograph("entry");
    browser.press("/mai");
    browser.wait_for("main", "1–1 of 1");
    browser.choose("bookshop/main");
    browser.wait_for(".notice.degraded", &format!("there is no tier {MARKUP}"));
    browser.wait_for(".tree .tree li", "bookshop/main-sessions");
    browser.wait_for("td", "ReconcileError");
    browser.photograph("resource");

    assert_eq!(
        browser.evaluate("[document.querySelectorAll('main img').length, document.title]"),
        json!([0, "bookshop · Konsort"])
    );
    let origins = "[...new Set(performance.getEntriesByType('resource').map((entry) => new URL(entry.name).host))]";
    assert_eq!(browser.evaluate(origins), json!([host.address]));
    assert_eq!(
        browser.send("se/log", json!({"type": "browser"})),
        json!([])
    );
}
