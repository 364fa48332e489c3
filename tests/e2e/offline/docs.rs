//! The manual says what the binary does.

use std::{fs, path::PathBuf};

use crate::harness::*;

fn pages() -> Vec<(PathBuf, String)> {
    let files = fs::read_dir(project("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let pages = files
        .filter(|path| path.extension().is_some_and(|end| end == "md"))
        .chain([project("README.md")]);
    pages
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn page(name: &str) -> String {
    fs::read_to_string(project("docs").join(name)).unwrap()
}

/// Each block of code in this language.
fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

/// A block whose first line names a file is that file. Any other is the body of an entry, or is marked
/// as an excerpt. `# Gives:` lists what it renders for an empty CR, or for the spec after `# For:`.
#[test]
fn every_yaml_example_loads_and_gives_what_it_says() {
    let mut rendered = 0;
    for (path, text) in pages() {
        let folder = Folder::new("demo");
        folder
            .write_bytes("site.wasm", &plugin("tests/plugins/probe"))
            .write("data/file", "");
        let all = blocks(&text, "yaml");
        for &block in &all {
            // An entry's body may have replaced it.
            if let Some(katalog) = all.iter().find(|block| block.starts_with("# katalog.yaml")) {
                folder.write("katalog.yaml", katalog);
            }
            let note = |start: &str| block.lines().find_map(|line| line.strip_prefix(start));
            eprintln!("{}:\n{block}", path.display());
            let check = match block
                .lines()
                .next()
                .unwrap()
                .strip_prefix("# ")
                .filter(|name| name.ends_with(".yaml"))
            {
                Some(name) if name == "system.yaml" => {
                    folder.write(name, block).konsort("system render")
                }
                Some(name) if name == "simulate.yaml" => {
                    folder.write(name, block).konsort("simulate")
                }
                Some(name) if name.starts_with("ko") || name.starts_with("ka") => folder
                    .write(name, block)
                    .konsort(&format!("validate -f {name}")),
                Some(name) => {
                    folder.write(name, block);
                    continue;
                }
                None => folder.thing(block).konsort("validate"),
            };
            assert_eq!((check.code, check.stderr.as_str()), (Some(0), ""));
            if let Some(names) = note("# Gives: ") {
                let spec = serde_yaml::from_str(note("# For: ").unwrap_or("{}")).unwrap();
                assert_eq!(folder.render(spec).names().join(", "), names);
                rendered += 1;
            }
        }
    }
    assert!(rendered >= 5);
}

#[test]
fn every_template_example_prints_what_it_says() {
    let text = page("templates.md");
    let lines = blocks(&text, "text").into_iter().flat_map(str::lines);
    let examples: Vec<_> = lines.filter_map(|line| line.split_once(" → ")).collect();
    assert!(examples.len() >= 10);
    let data: Value = examples
        .iter()
        .enumerate()
        .map(|(n, (text, _))| (n.to_string(), text.trim()))
        .collect();
    let folder = Folder::with(&format!(
        "operatorBox: {{onReconcile: {{configMaps: [{{data: {data}}}]}}}}"
    ));
    let rendered = folder.render(blocks(&text, "json")[0].parse().unwrap());
    for (n, (template, printed)) in examples.into_iter().enumerate() {
        assert_eq!(
            rendered.get("ConfigMap", "a-config")["data"][n.to_string()],
            printed,
            "{template}"
        );
    }
}

#[test]
fn every_note_and_every_key_is_in_the_manual() {
    let templates = page("templates.md");
    let notes: Vec<_> = konsort_template::note_names()
        .filter(|name| !templates.contains(&format!("`{name}")))
        .collect();
    assert_eq!(notes, [""; 0]);

    fn keys(schema: &Value) -> Vec<String> {
        let below = schema
            .as_object()
            .into_iter()
            .flat_map(|map| map.values())
            .chain(schema.items());
        let own = schema["properties"]
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys().cloned());
        own.chain(below.flat_map(keys)).collect()
    }
    let manual: String = pages().into_iter().map(|(_, text)| text).collect();
    let words: Vec<_> = manual.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let mut missing = keys(
        &Folder::new("demo")
            .konsort("generate schema")
            .ok()
            .parse()
            .unwrap(),
    );
    missing.sort();
    missing.dedup();
    missing.retain(|key| !words.contains(&key.as_str()) && !manual.contains(&format!("`{key}`")));
    assert_eq!(missing, [""; 0]);
}

#[test]
fn every_link_leads_somewhere() {
    for (path, text) in pages() {
        let prose: String = text.split("```").step_by(2).collect();
        let targets = prose
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, heading) = target.split_once('#').unwrap_or((target, ""));
            let file = if file.is_empty() {
                path.clone()
            } else {
                path.with_file_name(file)
            };
            assert!(file.exists(), "{}: {target}", path.display());
            if !heading.is_empty() {
                let anchors = fs::read_to_string(file)
                    .unwrap()
                    .to_lowercase()
                    .replace(' ', "-");
                assert!(
                    anchors.contains(&format!("#-{heading}\n")),
                    "{}: {target}",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn the_contracts_table_is_what_the_plugins_declare() {
    let mut table = String::from(
        "| Type | Variable ← Secret key | Inputs and their defaults |\n|---|---|---|\n",
    );
    for name in ["database", "bucket", "cache", "broker"] {
        let about: Value = run(konsort().args(["plugin", "inspect", name, "-o", "json"]))
            .ok()
            .parse()
            .unwrap();
        let variable =
            |item: &Value| format!("`{}` ← `{}`", item["name"].text(), item["key"].text());
        let variables: Vec<_> = about["contract"]["variables"]
            .items()
            .iter()
            .map(variable)
            .collect();
        let input = |(key, schema): (&String, &Value)| match &schema["default"] {
            Value::Null | Value::Object(_) => format!("`{key}`"),
            default => format!("`{key}: {}`", default.to_string().trim_matches('"')),
        };
        let inputs: Vec<_> = about["inputs"]["properties"]
            .as_object()
            .unwrap()
            .iter()
            .map(input)
            .collect();
        table += &format!(
            "| `{name}` | {} | {} |\n",
            variables.join("<br>"),
            inputs.join("<br>")
        );
    }
    let text = page("resources.md");
    let (before, rest) = text.split_once("| Type | Variable").unwrap();
    assert_same_as_file(
        &format!("{before}{table}\n{}", rest.split_once("\n\n").unwrap().1),
        "docs/resources.md",
    );
}
