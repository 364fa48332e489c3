//! Templates against Go's own results, every note, the Jinja dialect, limits, and random input.
#![cfg(test)]

use std::{collections::BTreeSet, sync::Arc};

use konsort_template::{Context, RenderError, Syntax, Template, note_names};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

fn context(data: Value) -> Context {
    // A Friday.
    Context::new(
        Arc::new(data),
        Arc::default(),
        "2026-01-02T10:30:00Z".parse().unwrap(),
        false,
    )
}

fn render_in(syntax: Syntax, source: &str, context: &Context) -> Result<String, String> {
    Template::parse(source, syntax, &BTreeSet::new())
        .map_err(|error| error.to_string())?
        .render(context)
        .map_err(|error| error.to_string())
}

fn render(source: &str, context: &Context) -> Result<String, String> {
    render_in(Syntax::Go, source, context)
}

#[test]
fn every_case_agrees_with_go() {
    let cases: Value = serde_json::from_str(include_str!("oracle/cases.json")).unwrap();
    let expected: Value = serde_json::from_str(include_str!("oracle/expected.json")).unwrap();
    let sources = cases["templates"].as_array().unwrap();
    let context = context(cases["data"].clone());
    assert!(sources.len() >= 300 && sources.len() == expected.as_object().unwrap().len());
    let differences = sources
        .iter()
        .map(|source| source.as_str().unwrap())
        .filter_map(|source| {
            let ours = render(source, &context);
            (ours.as_deref().ok() != expected[source].as_str())
                .then(|| format!("{source}\n  Go: {}\n  we: {ours:?}", expected[source]))
        });
    assert_eq!(differences.collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn every_note_gives_its_documented_result() {
    let annotations = json!({
        "note": "hi", "orkestra.orkspace.io/serve-target": "live", "orkestra.orkspace.io/serve-alias": "beta", "orkestra.orkspace.io/serve-source": "cli",
    });
    let context = context(json!({
        "l": ["a", 2], "m": {"b": 2, "a": 1}, "none": {"_placeholder": true, "status": {}},
        "o": {
            "metadata": {
                "name": "web",
                "namespace": "shop",
                "generation": 2,
                "labels": {"app": "x"},
                "annotations": annotations,
                "ownerReferences": [{"kind": "Site", "name": "s"}],
            },
            "spec": {"replicas": 3, "clusterIP": "10.0.0.1", "ports": [{"name": "http", "nodePort": 30080}]},
            "status": {
                "phase": "Up", "observedGeneration": 2, "readyReplicas": 3, "availableReplicas": 2, "updatedReplicas": 1, "succeeded": 1, "active": 0,
                "conditions": [{"type": "Ready", "status": "True", "reason": "Fine", "message": "all good"}],
                "loadBalancer": {"ingress": [{"ip": "192.0.2.1", "hostname": "lb.example.com"}]},
            },
            "endpoints": [{"conditions": {"ready": true}}],
        },
    }));
    let cases = include_str!("notes.txt")
        .lines()
        .map(|line| line.split_once(" =>").unwrap());
    let mut called = BTreeSet::new();
    for (action, expected) in cases {
        let source = format!("{{{{ {action} }}}}");
        called.extend(
            Template::parse(&source, Syntax::Go, &BTreeSet::new())
                .unwrap()
                .references()
                .calls
                .clone(),
        );
        assert_eq!(
            render(&source, &context).unwrap_or_else(|_| "error".into()),
            expected.trim(),
            "{action}"
        );
    }
    let in_go = include_str!("oracle/cases.json");
    let untested: Vec<_> = note_names()
        .filter(|name| !called.contains(*name) && !in_go.contains(&format!("{{{{ {name} ")))
        .collect();
    assert_eq!(untested, [] as [&str; 0]);
}

#[test]
fn a_path_through_a_missing_parent_is_empty() {
    let context = context(json!({"spec": {"null": null}}));
    assert_eq!(
        render(
            r#"[{{ .spec.a.b.c }}{{ .spec.null.x }}{{ index .spec.a "k" }}{{ toUpper .spec.a }}]"#,
            &context
        )
        .unwrap(),
        "[]"
    );
}

#[test]
fn a_single_value_keeps_its_type() {
    let context = context(json!({"n": 7, "list": [1], "text": "7"}));
    let value = |source| {
        Template::parse(source, Syntax::Go, &BTreeSet::new())
            .unwrap()
            .evaluate(&context)
            .unwrap()
    };
    let values = [
        "{{ .n }}",
        " {{ .list }}\n",
        "{{ .text }}",
        "{{ .n }}{{ .n }}",
        "{{ if .n }}{{ .list }}{{ end }}",
        "{{ .missing }}",
        "x{{ .n }}",
    ]
    .map(value);
    assert_eq!(
        Value::from(values.to_vec()),
        json!([7, [1], "7", "77", [1], null, "x7"])
    );
}

#[test]
fn jinja_has_the_same_context_and_notes() {
    let context =
        context(json!({"metadata": {"name": "My Shop"}, "spec": {"on": true, "sizes": [1, 2.5]}}));
    let source = "{{ metadata.name | slugify }} {{ spec.on }} {{ spec.a.b | default('d') }} {% for n in spec.sizes %}{{ add(n, 1) }};{% endfor %}{{ spec.sizes }}";
    assert_eq!(
        render_in(Syntax::Jinja, source, &context).unwrap(),
        "my-shop true d 2;3.5;[1 2.5]"
    );
    let refused = render_in(
        Syntax::Jinja,
        "{% for x in y %}{% with z = x %}{% break %}{% endwith %}{% endfor %}",
        &context,
    );
    assert!(refused.unwrap_err().contains("`break` and `continue`"));
    assert_eq!(
        render_in(Syntax::Jinja, "{{ slugfy(1) }}", &context).unwrap_err(),
        "unknown function `slugfy`"
    );
}

#[test]
fn fuel_and_output_are_limited() {
    let context = context(json!({}));
    let fuel = Err(RenderError::Fuel.to_string());
    let output = Err(RenderError::Output.to_string());
    assert_eq!(
        render("{{ range 1000 }}{{ end }}ok", &context),
        Ok("ok".into())
    );
    assert_eq!(render("{{ range 1000000000000 }}{{ end }}", &context), fuel);
    assert_eq!(
        render(r#"{{ len (repeat "x" 1048576) }}"#, &context),
        Ok("1048576".into())
    );
    assert_eq!(
        render(
            r#"{{ range 2000 }}{{ repeat "x" 1000 }}{{ end }}"#,
            &context
        ),
        output
    );
    assert_eq!(
        render(
            r#"{{ $x := "x" }}{{ range 64 }}{{ $x = print $x $x }}{{ end }}"#,
            &context
        ),
        output
    );
    assert!(
        render(r#"{{ repeat "xx" 9999999999999 }}"#, &context)
            .unwrap_err()
            .contains("past the limit")
    );
    for endless in [
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{% set all = namespace(x='x') %}{% for _ in range(64) %}{% set all.x = all.x ~ all.x %}{% endfor %}",
    ] {
        assert_eq!(render_in(Syntax::Jinja, endless, &context), fuel);
    }
    assert_eq!(
        render_in(
            Syntax::Jinja,
            &format!(
                "{{% for a in range(9999) %}}{}{{% endfor %}}",
                "x".repeat(200)
            ),
            &context
        ),
        output
    );
    for deep in [
        "{{ if 1 }}".repeat(100_000),
        format!("{{{{ {} }}}}", "(".repeat(100_000)),
        format!("{{{{ 1 {} }}}}", "| print ".repeat(100_000)),
    ] {
        assert!(
            render(&deep, &context)
                .unwrap_err()
                .contains("nested too deeply")
        );
    }
}

#[test]
fn no_text_panics_the_parser_or_the_evaluator() {
    let mut pieces = vec![
        "{{",
        "}}",
        "{{ ",
        " }}",
        "{{- ",
        " -}}",
        "{%",
        "%}",
        " ",
        "|",
        "(",
        ")",
        ".",
        ".s",
        ".l",
        ".m",
        ".o.x",
        "$",
        "$x",
        ":=",
        "=",
        ",",
        "\"",
        "`",
        "'",
        "\\",
        "/*",
        "*/",
        "if",
        "else",
        "end",
        "range",
        "with",
        "break",
        "continue",
        "define",
        "template",
        "block",
        "nil",
        "for",
        "in",
        "endfor",
        "set",
        "\"a\"",
        "\"%[9]*.3v%\"",
        "0",
        "-1",
        "1e999",
        "9223372036854775807",
        "-9223372036854775808",
        "0.5",
        "é",
        "\u{0}",
        "\n",
        "\u{10ffff}",
    ];
    let operands = pieces.clone();
    pieces.extend(note_names());
    let context = context(json!({"s": "é世", "l": [1, "a", null], "m": {"k": {}}}));
    let mut random = StdRng::seed_from_u64(1);
    let mut rendered = 0;
    for round in 0..30_000 {
        let count = random.random_range(0..if round % 2 == 0 { 12 } else { 4 });
        let source = match round % 2 {
            0 => pieces.sample(&mut random, count).copied().collect(),
            _ => format!(
                "{{{{ {} {} }}}}",
                pieces.choose(&mut random).unwrap(),
                operands
                    .sample(&mut random, count)
                    .copied()
                    .collect::<Vec<_>>()
                    .join(" ")
            ),
        };
        rendered += [Syntax::Go, Syntax::Jinja]
            .iter()
            .filter(|&&syntax| {
                source.contains("{{") && render_in(syntax, &source, &context).is_ok()
            })
            .count();
    }
    assert!(
        rendered > 500,
        "only {rendered} templates got as far as running"
    );
}

#[test]
fn any_string_comes_through_byte_for_byte() {
    let pieces = [
        "{{ .s }}",
        "{%",
        "<no value>",
        " ",
        "\n",
        "\r",
        "\t",
        "\"",
        "'",
        "\\",
        "<&>",
        "\u{0}",
        "é",
        "😀",
        "\u{2028}",
        "---",
        "null",
        "007",
        "%s",
    ];
    let mut random = StdRng::seed_from_u64(2);
    for _ in 0..2000 {
        let text: String = (0..random.random_range(0..6))
            .map(|_| *pieces.choose(&mut random).unwrap())
            .collect();
        let context = context(json!({"s": text}));
        assert_eq!(render(" {{ .s }}\n", &context).unwrap(), text);
        assert_eq!(
            render(
                "{{ with $x := .s }}<{{ $x }}>{{ else }}<>{{ end }}",
                &context
            )
            .unwrap(),
            format!("<{text}>")
        );
        assert_eq!(render_in(Syntax::Jinja, "{{ s }}", &context).unwrap(), text);
        // So does the template's own text.
        assert_eq!(
            render(
                &format!("<{}>{{{{ 1 }}}}", text.replace("{{", "")),
                &context
            )
            .unwrap(),
            format!("<{}>1", text.replace("{{", ""))
        );
    }
}
