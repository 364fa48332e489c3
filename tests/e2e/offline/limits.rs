//! No CR and no Katalog exhausts the memory or the stack.

use crate::harness::*;

const TOO_LARGE: &str = "the plan is over the limit of 32 MiB";

/// A spec with one large value, and a list of this length.
fn large_spec(count: usize) -> Value {
    let items: Vec<_> = (0..count).map(|n| format!("n{n}")).collect();
    json!({"big": "x".repeat(700_000), "items": items})
}

/// Fifty items of a YAML list or map, in which `#` is the item's number.
fn fifty(item: &str) -> String {
    let items: Vec<_> = (0..50).map(|n| item.replace('#', &n.to_string())).collect();
    items.join(", ")
}

fn blocks(blocks: &str) -> String {
    format!("operatorBox: {{onReconcile: {{{blocks}}}}}")
}

#[test]
fn a_plan_is_refused_past_its_size_whatever_makes_it_grow() {
    let each = "name: '{{ .item }}', forEach: {field: spec.items}";
    let data = "data: {a: '{{ .spec.big }}'}";
    let copies = "toNamespaces: '{{ .spec.items }}'";
    let entries = [
        blocks(&format!("configMaps: [{{{each}, {data}}}]")),
        blocks(&format!("configMaps: [{{{each}, patch: {{{data}}}}}]")),
        blocks(&format!("configMaps: [{{{copies}, {data}}}]")),
        blocks(&format!("secrets: [{{{each}, once: true, {data}}}]")),
        blocks(&format!("secrets: [{{{copies}, once: true, {data}}}]")),
        blocks(&format!(
            "configMaps: [{{data: {{{}}}}}]",
            fifty("k#: '{{ .spec.big }}'")
        )),
        blocks(
            "pods: [{image: a, envFrom: {secretRef: [{name: '{{ .spec.big }}', keys: '{{ .spec.items }}'}]}}]",
        ),
        format!(
            "operatorBox: {{status: {{fields: [{}]}}}}",
            fifty("{path: p#, value: '{{ .spec.big }}'}")
        ),
        format!(
            "validation: {{rules: [{}]}}",
            fifty("{field: spec.no#, exists: true, action: warn, message: '{{ .spec.big }}'}")
        ),
        format!(
            "mutation: {{rules: [{}]}}",
            fifty("{field: spec.copy#, default: '{{ .spec.big }}'}")
        ),
        format!(
            "imports: [{}]",
            fifty("{motif: ./holder.yaml, with: {text: '{{ .spec.big }}'}}")
        ),
    ];

    for entry in entries {
        let folder = Folder::with(&entry);
        folder.motif("holder", "inputs: [{name: text}]");

        let ran = folder.try_render(large_spec(50));
        assert!(ran.stderr.contains(TOO_LARGE), "{entry}: {:?}", ran.code);
    }
}

#[test]
fn a_plan_just_within_its_size_is_whole() {
    let folder = Folder::with(&blocks(
        "configMaps: [{name: '{{ .item }}', forEach: {field: spec.items}, data: {a: '{{ .spec.big }}'}}]",
    ));
    assert_eq!(folder.render(large_spec(47)).names().len(), 47);
}

#[test]
fn a_jinja_list_that_repeats_a_large_value_is_refused_and_not_cut_short() {
    let folder = Folder::with(&blocks(
        "custom: [{apiVersion: a.test/v1, kind: A, metadata: {name: a}, spec: '{{ [spec.big] * 100 }}'}]",
    ));
    folder.append("templates: jinja");
    folder
        .try_render(large_spec(0))
        .fails_with("past the limit");
}

/// Renders one template as a ConfigMap's value. The Katalog is JSON, so the template needs no quoting.
fn render_template(syntax: &str, template: &str, notes: &[(String, String)]) -> Ran {
    let folder = Folder::with("operatorBox: {onReconcile: {configMaps: [{data: {a: ''}}]}}");
    let mut katalog: Value =
        serde_yaml::from_slice(&std::fs::read(folder.path("katalog.yaml")).unwrap()).unwrap();

    katalog["templates"] = syntax.into();
    katalog["notes"]["functions"] = notes
        .iter()
        .map(|(name, expression)| json!({"name": name, "expression": expression}))
        .collect();
    let blocks = &mut katalog["spec"]["crds"]["thing"]["operatorBox"]["onReconcile"];
    blocks["configMaps"][0]["data"]["a"] = template.into();

    folder
        .write_bytes("katalog.yaml", katalog.to_string().as_bytes())
        .try_render(json!({"n": 1}))
}

#[track_caller]
fn jinja(template: &str) -> String {
    let rendered = Rendered(
        render_template("jinja", template, &[])
            .ok()
            .parse()
            .unwrap(),
    );
    rendered.get("ConfigMap", "a-config")["data"]["a"]
        .text()
        .into()
}

#[test]
fn a_long_chain_in_a_template_is_refused_and_overflows_no_stack() {
    let chain = |link: &str| link.repeat(50_000);
    let mut templates = vec![
        format!("{{{{ {}1 }}}}", chain("not ")),
        format!("{{{{ {}1 }}}}", chain("- ")),
        format!("{{{{ {}1 }}}}", chain("1 if a else ")),
        format!("{{{{ ({}1", chain("a+")),
        format!("{{% for {}a in b %}}", chain("(")),
        format!("{{% if a %}}{}{{% endif %}}", chain("{% elif a %}")),
        format!("{{% raw %}}{{{{ '{{% endraw %}}{{{{ 1{} }}}}", chain("+a")),
        format!("{{# {{{{ ' #}}{{{{ 1{} }}}}", chain("+a")),
    ];
    for link in [
        "+a",
        "~a",
        " or 1",
        "|trim",
        ".a",
        "[0]",
        "()",
        " is defined",
    ] {
        templates.push(format!("{{{{ a{} }}}}", chain(link)));
    }
    for template in templates {
        render_template("jinja", &template, &[]).fails_with("nested too deeply");
    }

    let nested_ands = "and (".repeat(30) + "and .a" + &(" .a".repeat(62) + ")").repeat(30);
    render_template("go", &format!("{{{{ {nested_ands} }}}}"), &[]).fails_with("nested too deeply");
}

#[test]
fn a_template_within_the_limits_on_nesting_runs() {
    let sum = format!("{{% set n = spec.n %}}{{{{ n{} }}}}", "+n".repeat(500));
    assert_eq!(jinja(&sum), "501");

    let branches = "{% elif spec.none %}".repeat(500);
    assert_eq!(
        jinja(&format!(
            "{{% if spec.none %}}{branches}{{% else %}}last{{% endif %}}"
        )),
        "last"
    );

    let flat_list = format!("{{{{ [{}]|length }}}}", "1 + 1, ".repeat(2000));
    assert_eq!(jinja(&flat_list), "2000");

    assert_eq!(
        jinja(
            "{%- set all = namespace(list=[]) -%}
             {%- for n in range(3000) %}{% set all.list = all.list + [n] %}{% endfor -%}
             {%- set a, b = all.list|length, '%}' -%}
             {%- set c | upper %}c{% endset -%}
             {{ a }}{{ b }}{{ c }}"
        ),
        "3000%}C"
    );
}

#[test]
fn no_value_that_jinja_builds_overflows_the_stack() {
    for wrapping in ["[[[[ns.a]]]]", "{'a': ns.a}", "namespace(a=ns.a)"] {
        let template = format!(
            "{{% set ns = namespace(a=1) %}}{{% for _ in range(30000) %}}{{% set ns.a = {wrapping} %}}{{% endfor %}}"
        );
        render_template("jinja", &template, &[]).fails_with("nested more than 64 levels");
    }

    assert_eq!(
        jinja("{% set ns = namespace(a=1) %}{% set ns.own = ns %}{{ ns|tojson|replace(' ', '') }}"),
        r#"{"a":1,"own":{"a":1}}"#
    );

    let wrapped = "[".repeat(60) + "a" + &"]".repeat(60);
    let deeper = format!("{{% macro m(a) %}}{{{{ m({wrapped}) }}}}{{% endmacro %}}{{{{ m(1) }}}}");
    render_template("jinja", &deeper, &[]).fails_with("recursion limit");
}

#[test]
fn notes_that_call_notes_overflow_no_stack() {
    let hidden = [("again".into(), "{% set f = again %}{{ f() }}".into())];
    render_template("jinja", "{{ again() }}", &hidden)
        .fails_with("notes call each other over 16 deep");

    // The longest chain that loads, in which each note first recurses as deep as it may.
    let mut notes = vec![("n0".to_owned(), "end".to_owned())];
    for n in 1..16 {
        let expression = format!(
            "{{% macro m(left) %}}{{{{ m(left - 1) if left else n{}() }}}}{{% endmacro %}}{{{{ m(25) }}}}",
            n - 1
        );
        notes.push((format!("n{n}"), expression));
    }
    assert_has(
        &render_template("jinja", "{{ n15() }}", &notes).ok(),
        r#""a": "end""#,
    );
}

#[test]
fn deep_yaml_and_imports_without_end_are_refused() {
    let folder = Folder::new("demo");
    for deep in ["[".repeat(100_000), "- ".repeat(100_000)] {
        folder.write_bytes("katalog.yaml", deep.as_bytes());
        folder.konsort("validate").fails_with("levels deep");
    }

    let komposer = |name: &str, files: &str| {
        folder.write(
            name,
            &format!("{{apiVersion: orkestra.orkspace.io/v1, kind: Komposer, metadata: {{name: k}}, imports: {{files: [{files}]}}}}"),
        );
    };
    for n in 0..20 {
        komposer(&format!("deep{n}.yaml"), &format!("deep{}.yaml", n + 1));
    }
    folder
        .konsort("validate -f deep0.yaml")
        .fails_with("nested over 16 deep");

    for n in 0..5 {
        komposer(
            &format!("wide{n}.yaml"),
            &format!("wide{}.yaml, ", n + 1).repeat(7),
        );
    }
    folder.write("wide5.yaml", &folder.katalog_text(&[("thing", "")]));
    folder
        .konsort("validate -f wide0.yaml")
        .fails_with("10000 imports in all");
}
