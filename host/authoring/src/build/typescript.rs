//! The SDK's own script bundles a TypeScript project, and puts it into QuickJS.

use std::{fs, path::Path, process::Command};

use super::{read, run, scratch};
use crate::error::Error;

pub(super) fn build(folder: &Path) -> Result<Vec<u8>, Error> {
    // npm writes the second file at the end of each install.
    let saved = |file: &str| {
        fs::metadata(folder.join(file))
            .and_then(|found| found.modified())
            .ok()
    };
    if saved("package.json") > saved("node_modules/.package-lock.json") {
        run(Command::new("npm")
            .current_dir(folder)
            .args(["install", "--no-audit", "--no-fund"]))?;
    }

    let scratch = scratch(folder)?;
    run(Command::new("node")
        .current_dir(folder)
        .arg("sdk/build.mjs")
        .arg(&scratch))?;
    read(&scratch.join("plugin.wasm"))
}
