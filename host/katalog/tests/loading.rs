//! Files as people save them, mistakes as people make them, limits, and random input.
#![cfg(test)]

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use konsort_domain::{Permit, Reconciler};
use konsort_katalog::{
    FoundMotif, Library, LibraryError, Loaded, MAX_FILE_SIZE, Report, load, model::*,
};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

struct Files(Vec<(PathBuf, Arc<[u8]>)>);

impl Library for Files {
    fn read(&self, path: &Path) -> Result<Arc<[u8]>, LibraryError> {
        Ok(self
            .0
            .iter()
            .find(|(known, _)| known == path)
            .ok_or(format!("cannot read {}", path.display()))?
            .1
            .clone())
    }

    fn motif(&self, reference: &str, base: &Path) -> Result<FoundMotif, LibraryError> {
        Ok(FoundMotif::File(konsort_domain::tidy(
            &base.join(reference),
        )))
    }

    fn reconciler(
        &self,
        _: &str,
        _: &Path,
        _: Permit,
    ) -> Result<Arc<dyn Reconciler>, LibraryError> {
        Err("these tests have no plugins".into())
    }
}

fn load_bytes(bytes: &[u8]) -> Result<Loaded<Katalog>, Report> {
    load(
        &["katalog.yaml".into()],
        &Files(vec![("katalog.yaml".into(), bytes.into())]),
    )
}

/// Loads `katalog.yaml`, and the files that follow it behind lines such as `=== motif.yaml`.
fn load_all(text: &str) -> Result<Loaded<Katalog>, Report> {
    let text = format!("katalog.yaml\n{text}");
    let files = text
        .split("\n=== ")
        .map(|part| part.split_once('\n').unwrap())
        .map(|(name, text)| (name.into(), text.as_bytes().into()));
    load(&["katalog.yaml".into()], &Files(files.collect()))
}

const HEAD: &str = "apiVersion: orkestra.orkspace.io/v1\nkind: Katalog\nmetadata: {name: shop}\nspec:\n  crds:\n    site:\n      apiTypes: {group: example.com, version: v1, kind: Site}\n";
const BODY: &str = "      operatorBox:
        reconciler: {workers: 2}
        onReconcile:
          deployments:
            - {image: app, tag: 1.10, port: 80, reconcile: true, labels: {mood: \"😀\"}}
";

fn summary(katalog: &Katalog) -> (usize, Option<Value>, bool) {
    let resource = katalog.entries[0].logic.resources().next().unwrap();
    (
        katalog.entries[0].pool.workers,
        resource.fields.constant(),
        resource.reconciled,
    )
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let clean = format!("{HEAD}{BODY}");
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    let json = r#"{
	"apiVersion": "orkestra.orkspace.io\/v1", "kind": "Katalog", "metadata": {"name": "shop"},
	"spec": {"crds": {"site": {"apiTypes": {"group": "example.com", "version": "v1", "kind": "Site"}, "workers": 2, "operatorBox": {"onReconcile": {
		"deployments": [{"image": "app", "tag": "1.10", "port": 80.0, "reconcile": true, "labels": {"mood": "\ud83d\ude00"}}]}}}}}}"#;
    let variants: [Vec<u8>; 13] = [
        clean.clone().into(),
        format!("\u{feff}{clean}").into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        utf16(&format!("\u{feff}{}", clean.replace('\n', "\r\n")), u16::to_le_bytes),
        utf16(&format!("\u{feff}{clean}"), u16::to_be_bytes),
        utf16(&clean, u16::to_le_bytes),
        format!("# a comment\n---\n{clean}---\n# nothing here\n...\n").into(),
        clean.replace('\n', "  # why \n\n").into(),
        clean
            .replace(": 2", ": '2'")
            .replace("80", "\"80\"")
            .replace("true", "\"true\"")
            .replace("1.10", "'1.10'")
            .into(),
        format!(
            "{clean}          services:\n        onCreate:\n        status:\n          fields:\nnotes:\n"
        )
        .replace("true", "yes")
        .into(),
        format!(
            "x-base: &base {{image: app, tag: 1.10, port: 1}}\n{}",
            clean.replace("image: app, tag: 1.10", "<<: *base")
        )
        .into(),
        json.into(),
    ];
    for bytes in variants {
        let loaded = load_bytes(&bytes)
            .unwrap_or_else(|report| panic!("{report}\n{}", String::from_utf8_lossy(&bytes)));
        assert_eq!(
            summary(&loaded.value),
            (
                2,
                Some(json!({"image": "app", "tag": "1.10", "port": 80, "labels": {"mood": "😀"}})),
                true
            )
        );
        assert_eq!(loaded.warnings.diagnostics.len(), 0);
    }
}

#[test]
fn the_three_dialects_give_one_model() {
    let dialects = [
        "workers: 2\n      resync: 1m\n      validation: {rules: [{field: spec.a}]}\n      operatorBox:\n        finalizers: [a/b]\n        status: {fields: [{path: p}]}
        onCreate: {pods: [{image: app, labels: [{key: k, value: v}], env: {A: {value: 1}}, envFrom: {secretRef: [s]}, anyOf: [{field: spec.a}]}]}",
        "validation: {rules: [{field: spec.a}]}\n      operatorBox:\n        reconciler: {workers: 2, resync: 1m}\n        finalizers: [a/b]\n        status: {fields: [{path: p}]}
        onCreate: {pods: [{image: app, labels: {k: v}, env: [{name: A, value: 1}], envFrom: {secretRef: [{name: s}]}, or: [{field: spec.a}]}]}",
        "admission: {validation: {rules: [{field: spec.a}]}}\n      operatorBox:\n        runtime: {finalizers: [a/b]}\n        emit: {status: {fields: [{path: p}]}}
        reconcile: {workers: 2, resync: 1m, onCreate: {pods: [{image: app, labels: {k: v}, env: {A: 1}, envFrom: {secretRef: [s]}, or: [{field: spec.a}]}]}}",
    ];
    for body in dialects {
        let katalog = load_all(&format!("{HEAD}      {body}")).unwrap().value;
        let fields = json!({
            "image": "app",
            "labels": {"k": "v"},
            "env": [{"name": "A", "value": "1"}],
            "envFrom": {"secretRef": [{"name": "s"}]},
        });
        assert_eq!(summary(&katalog), (2, Some(fields), false));
        let (entry, part) = (&katalog.entries[0], &katalog.entries[0].logic.parts[0]);
        assert_eq!(
            (
                entry.pool.resync.as_secs(),
                &entry.finalizers[..],
                part.status.len(),
                part.validation.len()
            ),
            (60, &["a/b".to_owned()][..], 1, 1)
        );
        assert_eq!(part.resources[0].when[0].any.len(), 1);
    }
}

/// Each case in `mistakes.txt` is the body of the entry `site`, and then what is said about it.
#[test]
fn each_mistake_has_its_message() {
    let said = |case: &str| {
        let report = load_all(
            &format!("{HEAD}{case}")
                .replace("$MOTIF", "apiVersion: orkestra.orkspace.io/v1\nkind: Motif"),
        )
        .map_or_else(|report| report, |loaded| loaded.warnings);
        report
            .diagnostics
            .iter()
            .map(|diagnostic| format!("{:?}: {diagnostic}\n", diagnostic.severity))
            .collect::<String>()
    };
    let expected = include_str!("mistakes.txt");
    let cases = expected
        .split("\n#####\n")
        .map(|case| case.split("\n>>>\n").next().unwrap());
    let actual = cases
        .map(|case| format!("{case}\n>>>\n{}", said(case)))
        .collect::<Vec<_>>()
        .join("\n#####\n");
    if std::env::var_os("UPDATE_EXPECTED").is_some() {
        std::fs::write("tests/mistakes.txt", &actual).unwrap();
    }
    assert!(
        actual == expected,
        "the messages have changed; run with UPDATE_EXPECTED=1, and review the diff"
    );
}

#[test]
fn an_error_shows_its_line_its_path_and_its_fix() {
    let report = load_all(&format!("{HEAD}{}", BODY.replace("port", "prot")))
        .err()
        .unwrap()
        .render(false);
    for part in [
        "error: unknown key `prot`",
        "--> katalog.yaml:12:39",
        "12 |",
        "^^^^ spec.crds.site.operatorBox.onReconcile.deployments[0].prot",
        "help: did you mean `port`?",
    ] {
        assert!(report.contains(part), "`{part}` is not in\n{report}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let padded = |size: usize| format!("{HEAD}#{}", "x".repeat(size - HEAD.len() - 1));
    let nested = |depth| format!("x-deep: {}{}\n{HEAD}", "[".repeat(depth), "]".repeat(depth));
    let laughs = |levels: usize| {
        (0..levels).fold("x-0: &a0 [lol]\n".to_owned(), |text, n| {
            format!(
                "{text}x-{0}: &a{0} [{1}]\n",
                n + 1,
                format!("*a{n},").repeat(9)
            )
        }) + HEAD
    };
    for text in [padded(MAX_FILE_SIZE), nested(60), laughs(2)] {
        assert!(load_bytes(text.as_bytes()).is_ok());
    }
    for (text, limit) in [
        (padded(MAX_FILE_SIZE + 1), "4 MiB"),
        (nested(70), "64 levels"),
        (nested(1 << 20), "64 levels"),
        (laughs(30), "300000 values"),
    ] {
        let message = load_bytes(text.as_bytes()).err().unwrap().to_string();
        assert!(message.contains(limit), "{message}");
    }
    assert!(
        load_bytes(b"kind: Katalog\n# caf\xe9")
            .err()
            .unwrap()
            .to_string()
            .contains("line 2 is not valid UTF-8")
    );
}

#[test]
fn entries_are_ordered_by_their_dependencies_then_by_name() {
    let entry = |name: &str, needs: &str| {
        format!(
            "    {name}: {{apiTypes: {{group: g.io, version: v1, kind: K{name}}}, dependsOn: {needs}}}\n"
        )
    };
    let text = format!(
        "{HEAD}{}{}{}",
        entry("a", "{site: healthy, b: }"),
        entry("b", "[c]"),
        entry("c", "{}")
    );
    let katalog = load_all(&text).unwrap().value;
    assert_eq!(
        katalog
            .entries
            .iter()
            .map(|entry| entry.name.as_str())
            .collect::<Vec<_>>(),
        ["c", "b", "site", "a"]
    );
    assert_eq!(
        katalog.entries[3].depends_on,
        [("site".into(), Need::Healthy), ("b".into(), Need::Started)]
    );
}

#[test]
fn profiles_size_a_pool_and_inline_values_win() {
    let entry = |body: &str| {
        load_all(&format!("{HEAD}      operatorBox: {{{body}}}"))
            .unwrap()
            .value
            .entries
            .remove(0)
    };
    let pool =
        entry("reconciler: {profile: high-throughput, resync: 1s, queue: {retryBackoff: 2s}}")
            .pool
            .clone();
    assert_eq!(
        (
            pool.workers,
            pool.resync.as_secs(),
            pool.max_depth,
            pool.backoff.initial
        ),
        (10, 1, 1000, Duration::from_secs(2))
    );
    assert_eq!(entry("").pool.workers, 1);
    for (profile, expected) in [
        ("burst", (12, 5, 30)),
        ("steady", (6, 30, 120)),
        ("batch", (9, 60, 300)),
        ("latency-sensitive", (8, 15, 60)),
        ("cost-optimized", (2, 30, 600)),
    ] {
        let entry = entry(&format!(
            "reconciler: {{workers: 3}}, autoscale: {{profile: {profile}}}"
        ));
        let autoscale = entry.autoscale.as_ref().unwrap();
        assert_eq!(
            (
                autoscale.pool.workers,
                autoscale.interval.as_secs(),
                autoscale.cooldown.as_secs()
            ),
            expected,
            "{profile}"
        );
    }
}

#[test]
fn no_text_panics_the_loader() {
    let seeds: Vec<_> = include_str!("mistakes.txt")
        .split("\n#####\n")
        .map(|case| format!("{HEAD}{}", case.split("\n>>>\n").next().unwrap()))
        .collect();
    let pieces = [
        "{",
        "}",
        "[",
        "]",
        ": ",
        "- ",
        "\n",
        "\t",
        "&a ",
        "*a",
        "<<: ",
        "!t ",
        "'",
        "\"",
        "{{",
        "}}",
        "null",
        "1e999",
        "-1",
        "é",
        "\u{0}",
        "---\n",
        "? ",
        "|",
        ".",
        "include: katalog.yaml",
    ];
    let (mut random, mut loaded) = (StdRng::seed_from_u64(3), 0);
    for _ in 0..3000 {
        let mut text = seeds.choose(&mut random).unwrap().clone().into_bytes();
        for _ in 0..random.random_range(1..4) {
            let at = random.random_range(HEAD.len().min(text.len()) / 2..=text.len());
            let end = (at + random.random_range(0..8)).min(text.len());
            text.splice(
                at..end,
                pieces
                    .choose(&mut random)
                    .unwrap()
                    .bytes()
                    .take(random.random_range(0..30)),
            );
        }
        let report = load_bytes(&text).map_or_else(|report| report, |loaded| loaded.warnings);
        loaded += usize::from(
            report
                .diagnostics
                .iter()
                .all(|diagnostic| !diagnostic.path.is_empty()),
        );
        assert!(report.diagnostics.is_empty() || !report.render(false).is_empty());
    }
    assert!(loaded > 100, "only {loaded} files got past the parser");
}

fn entry(operator_box: &str) -> Arc<Entry> {
    let mut loaded = load_all(&format!("{HEAD}      operatorBox: {operator_box}")).unwrap();
    assert_eq!(loaded.warnings.render(false), "");
    loaded.value.entries.remove(0)
}

fn rollout(keys: &str) -> Rollout {
    entry(&format!("{{reconciler: {{rollout: {{{keys}}}}}}}"))
        .rollout
        .clone()
}

#[test]
fn a_rollout_has_its_steps_and_their_defaults() {
    let defaults = Steps {
        sizes: Vec::new(),
        first: None,
        bake: Duration::from_secs(300),
        deadline: Duration::from_secs(600),
        max_broken: Amount::Count(0),
    };
    assert_eq!(rollout("maxDeletes: 1").steps, None);
    assert_eq!(rollout("steps: []").steps, Some(defaults.clone()));
    assert_eq!(rollout("canary: 100%").steps, Some(defaults));

    let full = rollout("steps: [1, 10%, '5', 50%, 100%], bake: 0s, deadline: 1m, maxBroken: 5%");
    assert_eq!(full.canary, None);
    assert_eq!(
        full.steps,
        Some(Steps {
            sizes: vec![
                Amount::Count(1),
                Amount::Percent(10),
                Amount::Count(5),
                Amount::Percent(50)
            ],
            first: None,
            bake: Duration::ZERO,
            deadline: Duration::from_secs(60),
            max_broken: Amount::Percent(5),
        })
    );
}

#[test]
fn a_canary_is_one_step() {
    let canary = rollout("canary: 10%, bake: 1m");
    assert_eq!(canary.canary, Some((10, Duration::from_secs(60))));
    assert_eq!(canary.steps, rollout("steps: [10%], bake: 1m").steps);
}

#[test]
fn how_a_change_goes_live_is_no_part_of_the_digest() {
    let staged = entry("{reconciler: {rollout: {steps: [1], first: {matchLabels: {a: b}}}}}");
    assert_eq!(staged.digest, entry("{}").digest);
}

#[test]
fn an_amount_rounds_either_way_and_never_passes_the_total() {
    for (amount, total, up, down) in [
        (Amount::Percent(10), 0, 0, 0),
        (Amount::Percent(10), 1, 1, 0),
        (Amount::Percent(10), 20, 2, 2),
        (Amount::Percent(10), 21, 3, 2),
        (Amount::Percent(200), 7, 7, 7),
        (Amount::Count(3), 2, 2, 2),
        (Amount::Count(3), 9, 3, 3),
    ] {
        assert_eq!(amount.of(total), up, "{amount} of {total}");
        assert_eq!(amount.of_rounded_down(total), down, "{amount} of {total}");
    }
}

#[test]
fn first_selects_as_kubernetes_does() {
    let objects = [
        json!({"metadata": {"labels": {"tier": "dev", "zone": "1"}}}),
        json!({"metadata": {"labels": {"tier": "live"}}}),
        json!({}),
    ];
    let expression = |text: &str| format!("matchExpressions: [{{key: tier, operator: {text}}}]");
    for (first, expected) in [
        (String::new(), [true, true, true]),
        (
            "matchLabels: {tier: dev, zone: 1}".into(),
            [true, false, false],
        ),
        (expression("In, values: [live, test]"), [false, true, false]),
        (expression("NotIn, values: [live]"), [true, false, true]),
        (expression("Exists"), [true, true, false]),
        (expression("DoesNotExist"), [false, false, true]),
        (
            expression("Exists") + ", matchLabels: {tier: live}",
            [false, true, false],
        ),
    ] {
        let steps = rollout(&format!("steps: [1], first: {{{first}}}"))
            .steps
            .unwrap();
        let selector = steps.first.unwrap();
        let selected = objects.each_ref().map(|object| selector.matches(object));
        assert_eq!(selected, expected, "{first}");
    }
}

#[test]
fn what_ready_means_is_the_entrys_and_a_list_of_conditions_keeps_the_hosts() {
    assert_eq!(entry("{}").status.ready, ReadyMeans::Reconciled);

    let entry = entry(
        "{status: {ready: children, conditions: [{type: Own}]}}
      serve: {target: {live: {primary: true, operatorBox: {status: {conditions: [{type: Own}]}}}}}",
    );
    assert_eq!(entry.status.ready, ReadyMeans::Children);
    assert!(entry.status.conditions && entry.status.observed_generation);
}

fn status_default(version: &Value) -> &Value {
    &version["schema"]["openAPIV3Schema"]["properties"]["status"]["default"]
}

#[test]
fn a_status_defaults_to_unobserved_only_where_the_host_will_overwrite_that() {
    for (operator_box, expected) in [
        (
            "{status: {ready: children}}",
            json!({"observedGeneration": -1}),
        ),
        ("{status: {ready: reconciled}}", Value::Null),
        ("{}", Value::Null),
        (
            "{status: {ready: children}, runtime: {ignoreObservedGeneration: true}}",
            Value::Null,
        ),
    ] {
        let crd = entry(operator_box).definition().unwrap();
        assert_eq!(
            *status_default(&crd["spec"]["versions"][0]),
            expected,
            "{operator_box}"
        );
    }
}

#[test]
fn a_crd_file_gets_the_default_status_only_where_that_is_valid() {
    let version = |name: &str, status: Value| {
        json!({
            "name": name,
            "served": true,
            "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "properties": {"status": status}}},
        })
    };
    // Whether each version is changed. The entry reconciles `v1`.
    let changed = |versions: Vec<Value>| -> Vec<bool> {
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "sites.example.com"},
            "spec": {"names": {"kind": "Site"}, "versions": versions},
        });
        let entry = entry(&format!(
            "{{status: {{ready: children}}}}\n      crdFile: crd.json\n=== crd.json\n{crd}"
        ));
        let after = entry.definition().unwrap();
        let after = after["spec"]["versions"].as_array().unwrap();
        after
            .iter()
            .zip(&versions)
            .map(|(new, old)| new != old)
            .collect()
    };

    let free = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let free_but = |key: &str, value: Value| {
        let mut status = free.clone();
        status[key] = value;
        status
    };
    let typed =
        |field: Value| json!({"type": "object", "properties": {"observedGeneration": field}});
    for (status, expected) in [
        (free.clone(), true),
        (typed(json!({"type": "integer", "format": "int64"})), true),
        (free_but("required", json!(["observedGeneration"])), true),
        (free_but("required", json!(["phase"])), false),
        (free_but("default", json!({"phase": "New"})), false),
        (
            free_but(
                "x-kubernetes-validations",
                json!([{"rule": "has(self.phase)"}]),
            ),
            false,
        ),
        (typed(json!({"type": "integer", "minimum": 0})), false),
        (typed(json!({"type": "string"})), false),
        (json!({"type": "object"}), false),
        (json!("nonsense"), false),
    ] {
        assert_eq!(
            changed(vec![version("v1", status.clone())]),
            [expected],
            "{status}"
        );
    }

    let mut stored = version("v2", free.clone());
    stored["storage"] = true.into();
    let mut reconciled = version("v1", free.clone());
    let all = vec![
        reconciled.clone(),
        stored.clone(),
        version("v3", free.clone()),
    ];
    assert_eq!(changed(all), [true, true, false]);

    reconciled["subresources"] = json!({});
    assert_eq!(changed(vec![reconciled, stored]), [false, false]);
}
