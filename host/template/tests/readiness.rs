//! The notes that say whether a child works.
#![cfg(test)]

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use konsort_template::{Context, Syntax, Template, UserNotes};
use serde_json::{Value, json};

fn render(syntax: Syntax, source: &str, child: &Value, notes: UserNotes) -> String {
    let names: BTreeSet<_> = notes.keys().cloned().collect();
    let resource = Arc::new(json!({"child": child}));
    let context = Context::new(resource, Arc::new(notes), Timestamp::UNIX_EPOCH, false);

    Template::parse(source, syntax, &names)
        .unwrap()
        .render(&context)
        .unwrap()
}

/// What each of `notes` says of `child`, with spaces between.
fn ask(notes: &[&str], child: &Value) -> String {
    let actions: Vec<_> = notes
        .iter()
        .map(|note| format!("{{{{ {note} .child }}}}"))
        .collect();
    render(Syntax::Go, &actions.join(" "), child, UserNotes::new())
}

/// A Deployment at its second generation, which wants one pod.
fn deployment(observed: u32, total: u32, updated: u32, ready: u32) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"generation": 2},
        "status": {
            "observedGeneration": observed,
            "replicas": total,
            "updatedReplicas": updated,
            "readyReplicas": ready,
            "availableReplicas": ready,
        },
    })
}

#[test]
fn a_rollout_is_complete_only_when_the_current_pods_are_ready() {
    let notes = [
        "rolloutComplete",
        "isReady",
        "allReplicasReady",
        "replicasReady",
    ];
    for (child, expected) in [
        (deployment(2, 1, 1, 1), "true true true true"),
        (deployment(2, 1, 1, 0), "false false false false"),
        // Just after a change of image, and then with the old pod beside a new one that is not ready.
        (deployment(1, 1, 1, 1), "false false false true"),
        (deployment(2, 2, 1, 1), "false false true true"),
    ] {
        assert_eq!(ask(&notes, &child), expected, "{child}");
    }
}

#[test]
fn ready_when_replaces_the_rules_but_does_not_hide_a_failure() {
    let mut late = deployment(2, 1, 1, 0);
    late["status"]["conditions"] =
        json!([{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]);
    let failure = "false true ProgressDeadlineExceeded: 0 of 1 available";

    for (mut child, holds, expected) in [
        (deployment(2, 1, 1, 0), None, "false false 0 of 1 available"),
        (deployment(2, 1, 1, 0), Some(true), "true false"),
        (
            deployment(2, 1, 1, 1),
            Some(false),
            "false false readyWhen does not hold",
        ),
        (late.clone(), None, failure),
        (late.clone(), Some(false), failure),
        (late, Some(true), "true false"),
    ] {
        if let Some(holds) = holds {
            child["_ready"] = holds.into();
        }

        assert_eq!(
            ask(&["isReady", "isFailed", "notReadyReason"], &child),
            expected,
            "{child}"
        );
    }
}

#[test]
fn a_job_has_neither_succeeded_nor_failed_while_it_has_work_or_a_retry_left() {
    let spec = json!({"completions": 2, "backoffLimit": 1});
    let ended = |how: &str| json!([{"type": how, "status": "True"}]);

    for (spec, status, expected) in [
        (&spec, json!({"succeeded": 1}), "false false"),
        (&spec, json!({"failed": 1}), "false false"),
        (&spec, json!({"succeeded": 2, "failed": 1}), "true false"),
        (&spec, json!({"failed": 2}), "false true"),
        (
            &spec,
            json!({"failed": 1, "conditions": ended("Complete")}),
            "true false",
        ),
        (
            &spec,
            json!({"succeeded": 1, "conditions": ended("Failed")}),
            "false true",
        ),
        (
            &Value::Null,
            json!({"succeeded": 1, "active": 1}),
            "false false",
        ),
        (&Value::Null, json!({"succeeded": 1}), "true false"),
        (&Value::Null, json!({"failed": 1}), "false true"),
        (&Value::Null, Value::Null, "false false"),
    ] {
        let job = json!({"spec": spec, "status": status});
        assert_eq!(ask(&["jobSucceeded", "jobFailed"], &job), expected, "{job}");
    }
}

#[test]
fn a_users_note_keeps_a_name_that_a_built_in_one_has_too() {
    for name in ["isReady", "isFailed", "notReadyReason"] {
        for (syntax, call) in [
            (Syntax::Go, name.to_owned()),
            (Syntax::Jinja, format!("{name}()")),
        ] {
            let own = Template::parse("mine", syntax, &BTreeSet::new()).unwrap();
            let notes = UserNotes::from([(name.into(), own)]);
            let source = format!("{{{{ {call} }}}}");
            assert_eq!(render(syntax, &source, &Value::Null, notes), "mine");
        }
    }
}
