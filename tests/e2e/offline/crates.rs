//! The crates are as `docs/development.md` describes them.

use std::{collections::BTreeMap, fs};

use crate::harness::*;

/// What a crate's manifest lists of the project's crates, kube and wasmtime.
fn imports(name: &str) -> Vec<String> {
    let manifest = fs::read_to_string(project("host").join(name).join("Cargo.toml")).unwrap();
    let section = manifest
        .lines()
        .skip_while(|&line| line != "[dependencies]")
        .take_while(|line| !line.is_empty());
    let mut imports: Vec<_> = section
        .filter_map(|line| line.split(['.', ' ']).next())
        .filter(|&name| name.starts_with("konsort-") || name == "kube" || name == "wasmtime")
        .map(|name| name.trim_start_matches("konsort-").to_owned())
        .filter(|name| name != "domain" && name != "contract")
        .collect();
    imports.sort();
    imports
}

#[test]
fn each_crate_imports_what_the_manual_says() {
    let page = fs::read_to_string(project("docs/development.md")).unwrap();
    let tables = page
        .split("## Which crate")
        .nth(1)
        .unwrap()
        .split("\n## ")
        .next()
        .unwrap();
    let mut documented = BTreeMap::new();
    for row in tables.lines().filter(|line| line.starts_with("| `")) {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let mut listed: Vec<_> = cells[3]
            .split(", ")
            .filter(|&name| name != "nothing else")
            .map(String::from)
            .collect();
        listed.sort();
        documented.insert(cells[1].trim_matches('`').to_owned(), listed);
    }

    let folders = fs::read_dir(project("host")).unwrap().flatten();
    let names = folders.map(|folder| folder.file_name().into_string().unwrap());
    let actual: BTreeMap<_, _> = names.map(|name| (name.clone(), imports(&name))).collect();
    assert_eq!(documented, actual);
}

#[test]
fn every_file_on_the_tour_of_the_code_exists() {
    let page = fs::read_to_string(project("docs/development.md")).unwrap();
    let paths: Vec<_> = page
        .split('`')
        .filter(|span| span.contains("/src/") && span.ends_with(".rs"))
        .collect();
    assert!(paths.len() >= 10);
    for path in paths {
        assert!(project("host").join(path).exists(), "{path}");
    }
}
