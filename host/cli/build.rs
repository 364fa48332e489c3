//! Links the functions that a running host uses next to each other.
//!
//! They are a sixth of the binary's code. Scattered, they keep most of its pages resident. `scripts/list-hot-code`
//! writes their list, and one that is out of date costs memory and nothing else.

use std::{env, fs, io, path::Path};

const LIST: &str = "hot-code.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={LIST}");
    let variable = |name| env::var(name).unwrap_or_default();
    // Some other linkers cannot read such a script.
    let has_usual_linker = variable("TARGET") == "x86_64-unknown-linux-gnu"
        && variable("RUSTC_LINKER").is_empty()
        && !variable("CARGO_ENCODED_RUSTFLAGS").contains("link");
    if variable("PROFILE") != "release" || !has_usual_linker {
        return Ok(());
    }

    let mut script = String::from("SECTIONS { .text.hot : {\n");
    for symbol in fs::read_to_string(LIST)?.lines() {
        script += &format!("*(.text.{symbol}* .text.unlikely.{symbol}*)\n");
    }
    script += "} } INSERT BEFORE .text;\n";

    let file = Path::new(&variable("OUT_DIR")).join("hot-code.ld");
    fs::write(&file, script)?;
    println!("cargo::rustc-link-arg-bins=-T{}", file.display());
    Ok(())
}
