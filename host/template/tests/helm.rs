//! `templates: helm` against Helm's own results, the warnings about Helm's habits, and the limits of building values.
#![cfg(test)]

use std::{collections::BTreeSet, sync::Arc};

use konsort_template::{Context, Syntax, Template, helm_function_names};
use serde_json::{Value, json};

fn context(data: Value) -> Context {
    Context::new(
        Arc::new(data),
        Arc::default(),
        jiff::Timestamp::UNIX_EPOCH,
        false,
    )
}

fn helm(source: &str) -> Template {
    Template::parse_helm(source, &BTreeSet::new())
        .unwrap_or_else(|error| panic!("{source}: {error}"))
}

fn doubts(template: &Template) -> Vec<&str> {
    let all = template.references().doubts.iter();
    all.map(|(message, _)| message.as_str()).collect()
}

#[test]
fn every_case_agrees_with_helm_and_every_function_has_one() {
    let expected: Value = serde_json::from_str(include_str!("helm/expected.json")).unwrap();
    let context = context(serde_json::from_str(include_str!("helm/data.json")).unwrap());
    let cases: Vec<_> = include_str!("helm/cases.txt").lines().collect();
    assert!(cases.len() >= 150 && cases.len() == expected.as_object().unwrap().len());

    let mut called = BTreeSet::new();
    let mut differences = Vec::new();
    for case in cases {
        let template = helm(&format!("[{case}]"));
        called.extend(template.references().calls.clone());
        let ours = template.render(&context);
        let helms = expected[case].as_str().map(|text| format!("[{text}]"));
        if ours.as_ref().ok() != helms.as_ref() {
            differences.push(format!("{case}: {ours:?}, and Helm gives {helms:?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    let untested: Vec<_> = helm_function_names()
        .filter(|name| !called.contains(*name))
        .collect();
    assert_eq!(untested, [""; 0]);
}

#[test]
fn a_note_that_is_called_in_helms_order_draws_a_warning_that_names_it() {
    let parse = |action: &str| {
        Template::parse(&format!("{{{{ {action} }}}}"), Syntax::Go, &BTreeSet::new()).unwrap()
    };
    let calls = [
        r#"replace "." "-""#,
        r#"contains "a""#,
        r#"hasPrefix "a""#,
        r#"hasSuffix "a""#,
        r#"trimPrefix "a""#,
        r#"trimSuffix "a""#,
        r#"split ".""#,
        r#"join ",""#,
        r#"ternary "a" "b""#,
        "repeat 3",
    ];
    for call in calls {
        let name = format!("`{}`", call.split(' ').next().unwrap());
        for action in [
            format!(".spec.x | {call}"),
            format!("{call} .spec.x"),
            format!("print (.spec.x | {call})"),
        ] {
            let template = parse(&action);
            assert!(
                matches!(doubts(&template)[..], [only] if only.contains(&name)),
                "{action}"
            );
            assert_eq!(doubts(&helm(&format!("{{{{ {action} }}}}"))), [""; 0]);
        }
    }
    for action in [
        r#"replace .spec.x "." "-""#,
        r#"repeat "=" .spec.n"#,
        r#".spec.x | default "a" | toUpper"#,
    ] {
        assert_eq!(doubts(&parse(action)), [""; 0]);
    }
}

#[test]
fn what_would_silently_differ_from_a_chart_is_named() {
    assert_eq!(doubts(&helm("{{ .spec.x | quote }}")).len(), 1);
    assert_eq!(doubts(&helm("name = {{ .spec.x | quote }}")), [""; 0]);

    let refusal = |source| Template::parse_helm(source, &BTreeSet::new()).unwrap_err();
    assert!(
        refusal(r#"{{ $_ := set .spec "a" 1 }}"#)
            .message
            .contains("held in a variable")
    );
    assert!(
        refusal("{{ tpl .spec.x . }}")
            .help
            .unwrap()
            .contains("never run as a template")
    );
    assert!(
        helm("{{ randAlphaNum 8 }}")
            .references()
            .calls
            .contains("randomAlphanumeric")
    );
}

#[test]
fn a_value_that_grows_without_end_is_refused() {
    let mut laughs = String::from("a0: &a0 [x, x, x, x, x, x, x, x]\n");
    for n in 1..12 {
        laughs += &format!(
            "a{n}: &a{n} [{}]\n",
            vec![format!("*a{}", n - 1); 8].join(", ")
        );
    }
    let context = context(
        json!({"laughs": laughs, "brackets": "[".repeat(500_000), "deep": "[".repeat(120) + &"]".repeat(120)}),
    );
    for source in [
        "{{ $x := 1 }}{{ range until 9999 }}{{ $x = list $x }}{{ end }}",
        "{{ $x := list 1 }}{{ range until 99 }}{{ $x = concat $x $x }}{{ end }}",
        "{{ until 9999999999 }}",
        "{{ fromYaml .laughs }}",
        "{{ fromYaml .brackets }}",
        "{{ fromJson .brackets }}",
        "{{ fromYaml .deep }}",
        r#"{{ indent 9999999999 "a" }}"#,
        r#"{{ regexReplaceAll "" .brackets .brackets }}"#,
    ] {
        assert!(helm(source).render(&context).is_err(), "{source}");
    }
}

#[test]
fn a_path_is_followed_through_variables_ranges_and_index() {
    let template = helm(
        r#"{{ $s := .spec }}{{ range $i, $p := $s.ports }}{{ $p.name }}{{ .port }}{{ $i.no }}{{ end }}{{ index .spec "a" 0 }}"#,
    );
    let paths: Vec<_> = template
        .references()
        .inner_paths
        .iter()
        .map(|path| path.join("."))
        .collect();
    assert_eq!(
        paths,
        [
            "spec.a.*",
            "spec.ports",
            "spec.ports.*.name",
            "spec.ports.*.port"
        ]
    );
}
