//! `konsort plugin`.

use std::{fs, path::Path};

use anstream::eprintln;
use anyhow::{Result, anyhow};
use konsort_artifacts::{Artifacts, Registry};
use konsort_authoring::World;
use konsort_katalog::to_yaml;
use serde_json::json;

use super::print;
use crate::arguments::{Format, Plugin, PluginKind, Sources};

pub async fn run(command: Plugin) -> Result<()> {
    let loader = Sources::default().loader()?;
    let registry = || Registry::new(&loader.options.cache);
    match command {
        Plugin::New { folder, kind } => {
            let world = if matches!(kind, PluginKind::Motif) {
                World::Motif
            } else {
                World::Reconciler
            };
            let name = konsort_authoring::new_plugin(&folder, world)?;
            eprintln!(
                "Wrote the plugin {name}. In {}, try `cargo test`, `konsort plugin build`, then `konsort run --local`.",
                folder.display()
            );
        }
        Plugin::Build { folder, output } => {
            let component = konsort_authoring::build(&folder)?;
            let plugin = loader
                .sandbox
                .load(&component)
                .await
                .map_err(|error| anyhow!("the build is not a plugin: {error}"))?;
            let output = output
                .unwrap_or_else(|| folder.join(format!("{}.wasm", plugin.description().name)));
            write(&output, &component)?;
            eprintln!(
                "Built the {} {} ({} KiB).",
                plugin.world(),
                plugin.description().name,
                component.len() >> 10
            );
            print(&format!("{}\n", output.display()))?;
        }
        Plugin::Inspect { plugin, output } => {
            let plugin = loader
                .plugin(&plugin)
                .await
                .map_err(|error| anyhow!(error))?;
            let mut about = json!(plugin.description());
            about["world"] = plugin.world().into();
            print(&if output == Format::Json {
                format!("{about:#}\n")
            } else {
                to_yaml(&about)
            })?;
        }
        Plugin::Push { file, reference } => {
            let bytes = Artifacts::new(loader.options.clone(), None).read(&file)?;
            // Nothing is published that a host could not load.
            if bytes.starts_with(b"\0asm") || file.extension().is_some_and(|end| end == "wasm") {
                loader
                    .sandbox
                    .load(&bytes)
                    .await
                    .map_err(|error| anyhow!("cannot push {}: {error}", file.display()))?;
            } else if !matches!(&loader.manifests(std::slice::from_ref(&file)).await?[..], [only] if only["kind"] == "Motif" || only["kind"] == "Katalog")
            {
                return Err(anyhow!(
                    "cannot push {}: it is not a component, a Motif or a Katalog",
                    file.display()
                ));
            }
            print(&format!(
                "{}\n",
                registry().push(&reference, bytes.to_vec()).await?
            ))?;
        }
        Plugin::Pull { reference, output } => {
            let pulled = registry().pull(&reference).await?;
            output.map_or(Ok(()), |output| write(&output, &pulled.bytes))?;
            print(&format!("{}\n", pulled.pinned))?;
        }
    }
    Ok(())
}

/// Replaces a file in one step, since a running host may be watching it.
fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let written = path
        .parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(&draft, bytes))
        .and_then(|()| fs::rename(&draft, path));
    written.map_err(|error| anyhow!("cannot write {}: {error}", path.display()))
}
