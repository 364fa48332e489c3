//! Orkestra's own cases for what lies beyond its core, unedited. Those that need pods are among the node's tests.

use std::fs;

use crate::{gateway::Gateway, harness::*};

fn case(path: &str) -> String {
    shared("orkestra-corpus-beyond")
        .join(path)
        .display()
        .to_string()
}

#[test]
#[ignore = "needs KONSORT_SHARED"]
fn the_normalize_case_passes_its_own_e2e_file_on_a_local_control_plane() {
    let ran = run(konsort().args(["e2e", "--local", &case("normalize-string-cleanup")]));

    assert_eq!(ran.ok().matches("  passed: ").count(), 5);
}

/// Its E2E file names CRs that were never published, and both cases call their kind `CronJob`.
#[test]
#[ignore = "needs KONSORT_SHARED"]
fn the_conversion_and_translation_cases_give_their_cron_jobs() {
    let cluster = Cluster::without_controllers();
    let kubectl = |words: &str| run(cluster.kubectl().args(words.split(' ')));
    let schedule_of = |name: &str| {
        kubectl(&format!(
            "get cronjobs.batch {name} -o jsonpath={{.spec.schedule}}"
        ))
        .stdout
    };

    let lab = Lab::on(cluster.clone(), "beyond-conversion");
    kubectl(&format!("apply -f {}", case("conversion-cronjob/crd.yaml"))).ok();
    let flags = format!(
        "-f {} --webhook-listen 127.0.0.1:0 --webhook-host 127.0.0.1",
        case("conversion-cronjob/katalog.yaml")
    );
    let mut host = lab.host(&flags);
    until("a v1 CR is stored", || {
        kubectl(&format!(
            "apply -f {}",
            case("conversion-cronjob/cr-string-schedule.yaml")
        ))
        .code
            == Some(0)
    });
    until("it has its CronJob", || {
        schedule_of("daily-backup-string") == "0 2 * * 1-5"
    });
    let in_version = |version: &str| {
        let printed = kubectl(&format!(
            "get cronjobs.{version}.demo.orkestra.io daily-backup-string -o json"
        ));
        printed.ok().parse::<Value>().unwrap()
    };
    assert_eq!(in_version("v1")["spec"]["schedule"], "0 2 * * 1-5");
    assert_includes(
        &in_version("v2")["spec"]["schedule"],
        json!({"minute": "0", "dayOfWeek": "1-5"}),
    );
    until("it is described", || {
        in_version("v2")["status"]["scheduleDescription"] == "At 2:0 on day-of-week 1-5"
    });
    kubectl("delete crd cronjobs.demo.orkestra.io").ok();
    host.stop();

    kubectl(&format!("apply -f {}", case("serve-translation/crd.yaml"))).ok();
    let lab = Lab::on(cluster.clone(), "beyond-translation");
    lab.learn("cronjobs.demo.orkestra.io");
    let gateway = Gateway::run(
        lab,
        &format!("-f {}", case("serve-translation/katalog.yaml")),
    );
    let read = |file: &str| {
        serde_yaml::from_str::<Value>(
            &fs::read_to_string(case(&format!("serve-translation/{file}"))).unwrap(),
        )
        .unwrap()
    };

    let (status, refusal) = gateway.send("dev-token", "POST apply", read("intent-invalid.yaml"));
    assert_eq!(status, 422);
    assert_has(
        refusal["message"].text(),
        "schedule must be a valid cron expression",
    );
    assert_eq!(
        gateway
            .send("dev-token", "POST apply", read("intent.yaml"))
            .0,
        200
    );
    let (_, stored) = gateway.send(
        "dev-token",
        "GET resources/CronJob/default/daily-backup",
        json!({}),
    );
    assert_eq!(stored["spec"], read("cr-default.yaml")["spec"]);
    until("it has its CronJob", || {
        schedule_of("daily-backup") == "0 2 * * 1-5"
    });
}
