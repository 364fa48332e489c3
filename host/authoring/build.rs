//! Lists each SDK's sources and its starter, which `plugin new` writes beside a new plugin.

use std::{env, fs, io, path::Path};

fn list(folder: &Path, target: &str, entries: &mut Vec<String>) -> io::Result<()> {
    println!("cargo::rerun-if-changed={}", folder.display());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let target = format!("{target}/{}", entry.file_name().display());
        if entry.file_name() == "__pycache__" {
            continue;
        }
        if path.is_dir() {
            list(&path, &target, entries)?;
        } else {
            entries.push(format!("({target:?}, include_str!({path:?}))"));
        }
    }

    Ok(())
}

fn main() -> io::Result<()> {
    let languages: [(_, &[_]); 4] = [
        (
            "rust",
            &[
                ("vendor/sdk", "sdk/src"),
                ("vendor/contract", "sdk/contract/src"),
                ("vendor/wit", "sdk/wit"),
            ],
        ),
        (
            "typescript",
            &[("vendor/typescript", "sdk"), ("starters/typescript", ".")],
        ),
        ("go", &[("vendor/go", "sdk"), ("starters/go", ".")]),
        (
            "python",
            &[("vendor/python", "konsort"), ("starters/python", ".")],
        ),
    ];
    for (language, folders) in languages {
        let mut entries = Vec::new();
        for (source, target) in folders {
            list(&env::current_dir()?.join(source), target, &mut entries)?;
        }
        entries.sort();

        let file =
            Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join(format!("{language}.rs"));
        fs::write(file, format!("&[{}]", entries.join(",")))?;
    }
    Ok(())
}
