//! Every field that a block accepts reaches its object.

use crate::harness::*;

fn timeless(output: &str) -> String {
    output
        .split_inclusive('\n')
        .filter(|line| !line.contains("generated-at"))
        .collect()
}

#[test]
fn every_block_gives_the_objects_on_file() {
    let folder = Folder::with(include_str!("../files/every-block.yaml"));
    folder.render(json!({}));
    assert_same_as_file(
        &timeless(&folder.konsort("render --cr cr.json").ok()),
        "tests/e2e/files/every-block.out.yaml",
    );
}

/// The path of each scalar below `value`.
fn leaves(value: &Value, path: String) -> Vec<String> {
    match value {
        Value::Object(map) => map
            .iter()
            .flat_map(|(key, item)| leaves(item, format!("{path}/{key}")))
            .collect(),
        Value::Array(items) => (0..items.len())
            .flat_map(|at| leaves(&items[at], format!("{path}/{at}")))
            .collect(),
        Value::Null => Vec::new(),
        _ => vec![path],
    }
}

#[test]
fn no_field_can_be_left_out_unnoticed() {
    let folder = Folder::with(include_str!("../files/every-block.yaml"));
    let katalog: Value =
        serde_yaml::from_slice(&std::fs::read(folder.path("katalog.yaml")).unwrap()).unwrap();
    let outcome = |katalog: &Value| {
        let ran = folder
            .write_bytes("katalog.yaml", katalog.to_string().as_bytes())
            .try_render(json!({}));
        (ran.code, timeless(&ran.stdout))
    };
    let (whole, blocks) = (
        outcome(&katalog),
        "/spec/crds/thing/operatorBox/onReconcile",
    );
    assert_eq!(whole.0, Some(0));

    let mut unnoticed = leaves(katalog.pointer(blocks).unwrap(), String::new());
    assert!(unnoticed.len() > 150);
    unnoticed.retain(|leaf| {
        let mut less = katalog.clone();
        *less.pointer_mut(&format!("{blocks}{leaf}")).unwrap() = Value::Null;
        outcome(&less) == whole
    });
    // A render makes no certificate.
    unnoticed.retain(|leaf| !leaf.contains("/tls/"));
    assert_eq!(unnoticed, [""; 0]);
}
