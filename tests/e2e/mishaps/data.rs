//! No lost object and no edit moves an application onto empty data, or loses a password, in silence.

use std::{fs, io::Write};

use super::*;

fn with_data(name: &str) -> (Lab, Host) {
    let (lab, host) = Lab::running(name, &with_database("db"));
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    (lab, host)
}

fn recreate(lab: &Lab, names: &str) {
    lab.patch(
        "Thing",
        "a",
        json!({"metadata": {"annotations": {"konsort.dev/recreate": names}}}),
    );
    lab.wait("Thing", "a", |thing| {
        is_ready(thing) && thing.annotation("konsort.dev/recreate").is_none()
    });
}

#[test]
fn a_lost_password_is_not_replaced_over_data_until_a_person_says_so() {
    let (lab, mut host) = with_data("lost-password");
    let password = secret_value(&lab.must("Secret", "a-db-app"), "password");
    host.stop();
    lab.delete("Secret", "a-db-credentials");
    lab.delete("Secret", "a-db-app");

    let _host = lab.host("");
    let thing = lab.failing(
        "Thing",
        "a",
        "a new one would not open the data in a-db-data",
    );
    assert_has(
        &thing["status"].to_string(),
        "konsort.dev/recreate=a-db-credentials",
    );
    assert_eq!(lab.list("Secret"), [] as [Value; 0]);

    recreate(&lab, "a-db-credentials");
    assert_ne!(
        secret_value(&lab.must("Secret", "a-db-app"), "password"),
        password
    );
}

#[test]
fn an_emptied_password_comes_back_from_its_copy_and_stops_the_cr_if_there_is_none() {
    let (lab, mut host) = with_data("blank-password");
    let password = lab.must("Secret", "a-db-app")["data"]["password"].clone();
    let blank = json!({"data": {"password": ""}});
    lab.patch("Secret", "a-db-credentials", blank.clone());
    lab.wait_for(
        "Secret",
        "a-db-credentials",
        json!({"data": {"password": password}}),
    );

    host.stop();
    lab.patch("Secret", "a-db-credentials", blank.clone());
    lab.patch("Secret", "a-db-app", blank);
    let _host = lab.host("");
    lab.failing("Thing", "a", "has lost its generated value");
}

#[test]
fn a_deleted_claim_is_not_replaced_by_an_empty_one_until_a_person_says_so() {
    let (lab, _host) = with_data("lost-claim");
    delete_claim(&lab, "a-db-data");
    lab.failing(
        "Thing",
        "a",
        "has been deleted, and a new one would be empty",
    );
    assert_eq!(lab.get("PersistentVolumeClaim", "a-db-data"), None);

    recreate(&lab, "a-db-data");
    // The consent was for that one loss.
    delete_claim(&lab, "a-db-data");
    lab.failing("Thing", "a", "has been deleted");
}

#[test]
fn a_password_that_a_person_sets_is_encoded_in_the_url() {
    let (lab, _host) = with_data("odd-password");
    lab.patch(
        "Secret",
        "a-db-credentials",
        json!({"stringData": {"password": "p@ss/w#rd%41"}}),
    );
    let connection = lab.wait("Secret", "a-db-app", |secret| {
        secret_value(secret, "password") == "p@ss/w#rd%41"
    });
    assert_has(
        &secret_value(&connection, "uri"),
        ":p%40ss%2Fw%23rd%2541@a-db.",
    );
}

#[test]
fn a_renamed_import_is_refused_until_its_data_is_left_on_purpose() {
    let (lab, host) = with_data("renamed-import");
    lab.thing(&with_database("sales"));
    let refused = host.refusal("it would leave the data in");
    assert_has(refused["reason"].text(), "a-db-data");
    assert_eq!(lab.get("PersistentVolumeClaim", "a-sales-data"), None);

    let accept = format!(
        "operatorBox: {{reconciler: {{rollout: {{accept: {}}}}}, ",
        refused["digest"]
    );
    lab.thing(&with_database("sales").replace("operatorBox: {", &accept));
    lab.wait("PersistentVolumeClaim", "a-sales-data", |_| true);
    lab.must("PersistentVolumeClaim", "a-db-data");
}

#[test]
fn an_entry_that_comes_back_is_tried_like_any_changed_one() {
    let lab = Lab::new("comes-back");
    let entry = reconciling("configMaps: [{name: '{{ .metadata.name }}'}]");
    lab.define("Thing", json!({}))
        .define("Other", json!({}))
        .katalog(&[("thing", &entry), ("other", "")]);
    let host = lab.host("");
    for n in 0..12 {
        lab.put("Thing", &format!("t{n}"), json!({}));
    }
    lab.all_ready("Thing", 12);

    lab.katalog(&[("other", "")]);
    until("the entry has gone", || {
        host.route("/katalog/thing").0 == 404
    });
    lab.katalog(&[("thing", &reconciling("")), ("other", "")]);
    host.refusal("it would delete 12 of 12 children");
    lab.must("ConfigMap", "t11");
}

#[test]
fn a_katalog_that_is_written_in_two_halves_is_taken_whole() {
    let head =
        "operatorBox:\n  onReconcile:\n    configMaps: [{name: settings, data: {edit: one}}]\n";
    let tail = "    secrets: [{name: creds, once: true, data: {password: '{{ randomAlphanumeric 24 }}'}}]\n";
    let (lab, _host) = Lab::running("halves", &format!("{head}{tail}"));
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    let secret = uid(&lab, "Secret", "creds");

    let whole = fs::read_to_string(lab.path("katalog.yaml"))
        .unwrap()
        .replace("edit: one", "edit: two");
    let (first, second) = whole.split_at(whole.find("secrets:").unwrap());
    let mut file = fs::File::create(lab.path("katalog.yaml")).unwrap();
    file.write_all(first.as_bytes()).unwrap();
    // The pause is the input here, and not a wait.
    std::thread::sleep(std::time::Duration::from_millis(600));
    file.write_all(second.as_bytes()).unwrap();
    lab.wait_for("ConfigMap", "settings", json!({"data": {"edit": "two"}}));
    lab.ready("Thing", "a");
    assert_eq!(uid(&lab, "Secret", "creds"), secret);
}

#[test]
fn pruning_a_generated_value_draws_a_warning_in_diff_and_in_an_event() {
    let secret =
        "secrets: [{name: creds, once: true, data: {password: '{{ randomAlphanumeric 24 }}'}}]";
    let (lab, mut host) = Lab::running("pruned-value", &reconciling(secret));
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    host.stop();

    lab.thing(&reconciling(""));
    let diff = lab.konsort(&format!("diff {}", lab.kubeconfig("konsort", None)));
    assert_has(&diff.stdout, "is deleted with its generated values");
    let _host = lab.host("");
    assert_has(&lab.event("GeneratedValuePruned"), "creds");
}

#[test]
fn nothing_is_wired_to_a_resource_that_its_cr_did_not_get() {
    let lab = Lab::new("two-acmes");
    let blog = with_database("db").replace("-app'", "-blog'");
    lab.define("Site", json!({}))
        .define("Blog", json!({}))
        .katalog(&[("site", &with_database("db")), ("blog", &blog)]);
    let _host = lab.host("");
    lab.put("Site", "acme", json!({}));
    lab.ready("Site", "acme");

    lab.put("Blog", "acme", json!({}));
    let blog = lab.failing("Blog", "acme", "belongs to Site two-acmes/acme");
    assert_has(&blog["status"].to_string(), "withheld");
    assert_has(&blog["status"].to_string(), "acme-blog");
    assert_eq!(lab.get("Deployment", "acme-blog"), None);
}

#[test]
fn no_password_is_made_while_its_lost_claim_may_still_be_restored() {
    let (lab, mut host) = with_data("all-lost");
    host.stop();
    delete_claim(&lab, "a-db-data");
    lab.delete("Secret", "a-db-credentials");
    lab.delete("Secret", "a-db-app");

    let _host = lab.host("");
    lab.failing("Thing", "a", "has been deleted");
    assert_eq!(lab.list("Secret"), [] as [Value; 0]);
    recreate(&lab, "a-db-data");
}

#[test]
fn a_password_is_missed_though_its_import_was_taken_out_meanwhile() {
    let (lab, _host) = with_data("out-and-in");
    lab.thing("");
    lab.wait_gone("StatefulSet", "a-db");
    lab.wait("Thing", "a", |thing| {
        !thing
            .annotation("konsort.dev/created")
            .unwrap()
            .contains("a-db-data")
    });
    lab.delete("Secret", "a-db-credentials");
    lab.delete("Secret", "a-db-app");

    lab.thing(&with_database("db"));
    lab.await_rollout()
        .fails_with("has lost its generated value");
}

#[test]
fn a_once_secret_that_a_stateful_set_uses_comes_back_from_a_copy_or_not_at_all() {
    let blocks = "secrets: [{name: own-claims, once: true, toNamespaces: [$NAME, default], data: {password: '{{ randomAlphanumeric 24 }}'}}], \
                  statefulSets: [{name: db, image: db, envFrom: {secretRef: [own-claims]}, volumeClaimTemplates: [{storageSize: 1Gi}]}]";
    let (lab, mut host) = Lab::running("own-claims", &reconciling(blocks));
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    let data = lab.must("Secret", "own-claims")["data"].clone();
    lab.delete("Secret", "own-claims");
    lab.wait_for("Secret", "own-claims", json!({"data": data}));

    host.stop();
    lab.delete("Secret", "own-claims");
    lab.delete("Secret", "default/own-claims");
    let _host = lab.host("");
    lab.failing("Thing", "a", "would not open the data in db");
    // A new copy would pass its password on at the next reconcile.
    assert_eq!(lab.get("Secret", "default/own-claims"), None);
    assert_eq!(lab.get("Secret", "own-claims"), None);
}

#[test]
fn a_claim_from_on_create_is_missed_too() {
    let (lab, _host) = Lab::running(
        "first-claim",
        "operatorBox: {onCreate: {persistentVolumeClaims: [{name: data, storage: 1Gi}]}}",
    );
    lab.put("Thing", "a", json!({}));
    lab.ready("Thing", "a");
    delete_claim(&lab, "data");
    lab.failing("Thing", "a", "has been deleted");
    recreate(&lab, "data");
    lab.must("PersistentVolumeClaim", "data");
}

#[test]
fn a_renamed_import_is_refused_for_a_cr_that_was_failing_too() {
    let entry = with_database("db").replace("image: app", "image: 'app:{{ div 1 .spec.by }}'");
    let (lab, host) = Lab::running("failing-rename", &entry);
    lab.put("Thing", "a", json!({"by": 1}));
    lab.ready("Thing", "a");
    lab.put("Thing", "a", json!({"by": 0}));
    lab.failing("Thing", "a", "division by zero");

    lab.thing(&with_database("sales"));
    host.refusal("it would leave the data in");
}
