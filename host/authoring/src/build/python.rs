//! componentize-py puts a Python project and an interpreter into one component.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use super::{read, run, scratch};
use crate::error::{Error, io_error};

const BUILDER: &str = "componentize-py";
const VERSION: &str = "0.25.1";

pub(super) fn build(folder: &Path) -> Result<Vec<u8>, Error> {
    let programs = environment()?;
    let scratch = scratch(folder)?;
    let packages = scratch.join("packages");
    fs::create_dir_all(&packages).map_err(io_error("write", &packages))?;
    if folder.join("requirements.txt").is_file() {
        let arguments = [
            "install",
            "--quiet",
            "--upgrade",
            "--requirement",
            "requirements.txt",
            "--target",
        ];
        run(Command::new(programs.join("pip"))
            .current_dir(folder)
            .args(arguments)
            .arg(&packages))?;
    }

    run(Command::new(programs.join(BUILDER))
        .current_dir(folder)
        .args([
            "--wit-path",
            ".build/wit",
            "--world",
            "reconciler",
            "componentize",
            "konsort._glue",
        ])
        .args([
            "--python-path",
            ".",
            "--python-path",
            ".build/packages",
            "--output",
            ".build/plugin.wasm",
        ]))?;
    read(&scratch.join("plugin.wasm"))
}

/// The programs of a private environment that has the builder.
fn environment() -> Result<PathBuf, Error> {
    let folder = konsort_tools::cache_folder()
        .join("tools")
        .join(format!("{BUILDER}-{VERSION}"));
    let programs = folder.join("bin");
    fs::create_dir_all(&folder).map_err(io_error("write", &folder))?;
    let lock = File::create(folder.join("lock")).map_err(io_error("write", &folder))?;
    lock.lock().map_err(io_error("lock", &folder))?;

    if !programs.join(BUILDER).is_file() {
        run(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
        run(Command::new(programs.join("pip")).args([
            "install",
            "--quiet",
            &format!("{BUILDER}=={VERSION}"),
        ]))?;
    }
    Ok(programs)
}
