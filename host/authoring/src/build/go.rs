//! Go builds a module for WASI's first preview, which an adapter makes a component.

use std::{path::Path, process::Command};

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

use super::{read, run, scratch};
use crate::{error::Error, scaffold::WIT};

pub(super) fn build(folder: &Path) -> Result<Vec<u8>, Error> {
    let core = scratch(folder)?.join("core.wasm");
    // The SDK takes memory from the runtime before that has started, which only a link name allows.
    run(Command::new("go")
        .current_dir(folder)
        .envs([("GOOS", "wasip1"), ("GOARCH", "wasm")])
        .args([
            "build",
            "-mod=mod",
            "-buildmode=c-shared",
            "-buildvcs=false",
            "-trimpath",
            "-ldflags=-checklinkname=0 -s -w",
            "-o",
        ])
        .arg(&core))?;

    let mut module = read(&core)?;
    let mut encode = || {
        let mut resolve = Resolve::new();
        let package = resolve.push_str("plugin.wit", WIT)?;
        let world = resolve.select_world(&[package], Some("reconciler"))?;
        embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
        ComponentEncoder::default()
            .module(&module)?
            .adapter(
                WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
                WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
            )?
            .encode()
    };
    encode().map_err(|error| Error::Encode(format!("{error:#}")))
}
