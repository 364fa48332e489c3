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
use serde_json::json;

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

fn summary(katalog: &Katalog) -> (usize, Option<serde_json::Value>, bool) {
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
