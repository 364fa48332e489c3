//! A project to a component, with nothing but its language's own toolchain.

mod go;
mod python;
mod rust;
mod typescript;

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{
    error::{Error, io_error},
    language::Language,
    scaffold::WIT,
};

/// Builds the project in `folder`, and gives the component.
pub fn build(folder: &Path) -> Result<Vec<u8>, Error> {
    match Language::of(folder).ok_or_else(|| Error::NoCrate(folder.into()))? {
        Language::Rust => rust::build(folder),
        Language::TypeScript => typescript::build(folder),
        Language::Go => go::build(folder),
        Language::Python => python::build(folder),
    }
}

/// The project's folder for what a build makes on its way. It has the WIT, under `wit`.
fn scratch(folder: &Path) -> Result<PathBuf, Error> {
    let scratch = std::path::absolute(folder.join(".build")).map_err(io_error("find", folder))?;
    let wit = scratch.join("wit");
    fs::create_dir_all(&wit)
        .and_then(|()| fs::write(wit.join("plugin.wit"), WIT))
        .map_err(io_error("write", &wit))?;
    Ok(scratch)
}

/// Runs a tool, with all of its output on standard error.
fn run(command: &mut Command) -> Result<(), Error> {
    let program = PathBuf::from(command.get_program());
    let status = command
        .stdin(Stdio::null())
        .stdout(io::stderr())
        .status()
        .map_err(io_error("run", &program))?;
    if status.success() {
        return Ok(());
    }
    Err(Error::Io {
        action: "build it with",
        path: program,
        source: io::Error::other("it failed, and its output is above"),
    })
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(io_error("read", path))
}
