//! Lists the SDK's sources, which `plugin new` writes beside a new plugin.

use std::{env, fs, io, path::Path};

fn list(folder: &Path, target: &str, entries: &mut Vec<String>) -> io::Result<()> {
    println!("cargo::rerun-if-changed={}", folder.display());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        let target = format!("{target}/{}", entry.file_name().display());
        if path.is_dir() {
            list(&path, &target, entries)?;
        } else {
            entries.push(format!("({target:?}, include_str!({path:?}))"));
        }
    }

    Ok(())
}

fn main() -> io::Result<()> {
    let vendor = env::current_dir()?.join("vendor");
    let mut entries = Vec::new();
    for (source, target) in [
        ("sdk", "sdk/src"),
        ("contract", "sdk/contract/src"),
        ("wit", "sdk/wit"),
    ] {
        list(&vendor.join(source), target, &mut entries)?;
    }

    entries.sort();

    fs::write(
        Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("sdk.rs"),
        format!("&[{}]", entries.join(",")),
    )
}
