//! The loader takes every key that the manual's tables offer, in the place that they give.

use std::fs;

use crate::harness::*;

const ENTRY: &str = "Katalog spec crds *";
const BLOCKS: &str = "Katalog spec crds * operatorBox onReconcile";
const WORKLOADS: [&str; 6] = [
    "deployments",
    "statefulSets",
    "replicaSets",
    "jobs",
    "cronJobs",
    "pods",
];
const CLUSTER_SCOPED: [&str; 4] = [
    "namespaces",
    "clusterRoles",
    "clusterRoleBindings",
    "persistentVolumes",
];

/// The loader's grammar, as `konsort generate schema` prints it.
struct Grammar(Value);

impl Grammar {
    fn new() -> Self {
        Self(
            Folder::new("demo")
                .konsort("generate schema")
                .ok()
                .parse()
                .unwrap(),
        )
    }

    /// Each form that a value may have. A list stands for its items.
    fn forms<'a>(&'a self, schema: &'a Value) -> Vec<&'a Value> {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.forms(self.0.pointer(&reference[1..]).unwrap());
        }

        let mut forms = vec![schema];
        for inner in schema["anyOf"].items().iter().chain(schema.get("items")) {
            forms.extend(self.forms(inner));
        }
        forms
    }

    /// The keys that may stand at a place: a kind of file, and then keys, in which `*` is any name.
    fn keys(&self, place: &str) -> Vec<String> {
        let mut steps = place.split([' ', '.']);
        let kind = steps.next().unwrap();
        let is_kind = |file: &&Value| file["if"]["properties"]["kind"]["const"] == kind;
        let file = self.0["allOf"].items().iter().find(is_kind).unwrap();

        let mut forms = self.forms(&file["then"]);
        for step in steps {
            let mut next = Vec::new();
            for form in forms {
                next.extend(match step {
                    "*" | "NAME" => self.forms(&form["additionalProperties"]),
                    key => self.forms(&form["properties"][key]),
                });
            }
            forms = next;
        }

        let mut keys = Vec::new();
        for properties in forms
            .iter()
            .filter_map(|form| form["properties"].as_object())
        {
            // Only a key that is refused or ignored has a description.
            let usable = properties
                .iter()
                .filter(|(_, schema)| schema.get("description").is_none());
            keys.extend(usable.map(|(key, _)| key.clone()));
        }
        keys
    }

    fn has(&self, path: &str) -> bool {
        let (place, key) = path
            .trim_end_matches(".NAME")
            .rsplit_once([' ', '.'])
            .unwrap();
        self.keys(place).iter().any(|known| known == key)
    }
}

/// The cells of each row, in the tables of a page whose first column has one of these titles.
///
/// Each row comes with the heading above it.
fn rows(page: &str, titles: &[&str]) -> Vec<(String, Vec<String>)> {
    let text = fs::read_to_string(project("docs").join(page)).unwrap();
    let mut rows = Vec::new();
    let mut heading = "";
    for paragraph in text.split("\n\n") {
        if let Some(title) = paragraph.strip_prefix("## ") {
            heading = title;
        }

        if titles
            .iter()
            .any(|title| paragraph.starts_with(&format!("| {title} |")))
        {
            for line in paragraph.lines().skip(2) {
                let cells = line.split('|').skip(1).map(String::from).collect();
                rows.push((heading.to_owned(), cells));
            }
        }
    }
    rows
}

fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The keys in the first sentence of a cell. In "`a` (`b`)", the second is `a.b`.
fn listed_keys(cell: &str) -> Vec<String> {
    let sentence = cell.split(". ").next().unwrap();
    let mut keys: Vec<String> = Vec::new();
    let mut parent = String::new();
    for (at, piece) in sentence.split('`').enumerate() {
        if at % 2 == 1 {
            keys.push(format!("{parent}{piece}"));
        } else if piece.contains(')') {
            parent.clear();
        } else if piece.contains('(') || piece.contains("each with") {
            parent = format!("{}.", keys.last().unwrap());
        }
    }
    keys
}

/// The path of each key that the tables offer.
fn documented(grammar: &Grammar) -> Vec<String> {
    let mut paths = Vec::new();
    for page in ["katalog.md", "sandbox.md"] {
        for (heading, cells) in rows(page, &["Key"]) {
            let place = match (page, heading.as_str()) {
                ("sandbox.md", _) => format!("{ENTRY} operatorBox reconciler hooks"),
                (_, "Entries") => ENTRY.to_owned(),
                (_, "The operator box") => format!("{ENTRY} operatorBox"),
                (_, "Simulations") => "Simulate spec".to_owned(),
                _ => panic!("where do the keys under \"{heading}\" stand?"),
            };
            paths.extend(quoted(&cells[0]).map(|key| format!("{place} {key}")));
        }
    }

    for (_, cells) in rows("blocks.md", &["Key"]) {
        for key in quoted(&cells[0]) {
            for block in grammar.keys(BLOCKS) {
                let is_metadata = ["name", "namespace", "labels", "annotations"].contains(&key);
                match block.as_str() {
                    "when" | "or" | "anyOf" | "external" | "patches" => {}
                    "custom" if is_metadata => {
                        paths.push(format!("{BLOCKS} custom metadata {key}"))
                    }
                    block if key == "namespace" && CLUSTER_SCOPED.contains(&block) => {}
                    block => paths.push(format!("{BLOCKS} {block} {key}")),
                }
            }
        }
    }

    for (_, cells) in rows("blocks.md", &["Keys"]) {
        for block in WORKLOADS {
            paths.extend(quoted(&cells[0]).map(|key| format!("{BLOCKS} {block} {key}")));
        }
    }

    for (_, cells) in rows("blocks.md", &["Block"]) {
        let mut keys = listed_keys(&cells[2]);
        // "Those of `deployments`" names a block.
        keys.retain(|key| !WORKLOADS.contains(&key.as_str()));
        for block in quoted(&cells[0]) {
            paths.push(format!("{BLOCKS} {block}"));
            paths.extend(keys.iter().map(|key| format!("{BLOCKS} {block} {key}")));
        }
    }
    paths
}

#[test]
fn every_documented_key_is_known_in_its_documented_place() {
    let grammar = Grammar::new();
    let mut paths = documented(&grammar);
    assert!(paths.len() > 500, "only {} keys were found", paths.len());

    paths.retain(|path| !grammar.has(path));
    assert_eq!(paths, [""; 0]);
}

#[test]
fn a_switch_in_the_operator_box_is_the_one_on_the_entry() {
    for key in [
        "removeFinalizers",
        "ignoreStatusPatch",
        "ignoreObservedGeneration",
    ] {
        Folder::with(&format!("operatorBox: {{{key}: true}}"))
            .konsort("validate")
            .ok();

        Folder::with(&format!("{key}: true\noperatorBox: {{{key}: true}}"))
            .konsort("validate")
            .fails_with("is set in two places");
    }
}

#[test]
fn one_template_can_give_all_variables_or_all_their_sources() {
    let folder = Folder::with(
        "operatorBox: {onReconcile: {pods: [{image: a, env: '{{ .spec.env }}', envFrom: {secretRef: '{{ .spec.from }}'}}]}}",
    );
    let container = |spec| folder.render(spec).get("Pod", "a-pod")["spec"]["containers"][0].clone();

    assert_includes(
        &container(json!({"env": {"A": "x", "B": 2}, "from": ["login"]})),
        json!({
            "env": [{"name": "A", "value": "x"}, {"name": "B", "value": "2"}],
            "envFrom": [{"secretRef": {"name": "login"}}],
        }),
    );
    assert_includes(&container(json!({})), json!({"env": null, "envFrom": null}));

    // With this, a CR would read any Secret.
    let stolen =
        json!([{"name": "A", "valueFrom": {"secretKeyRef": {"name": "admin", "key": "token"}}}]);
    folder
        .try_render(json!({"env": stolen}))
        .fails_with("cannot set `secretKeyRef`");
}
