//! `konsort plugin`.

mod build;
mod case;

use std::{fs, path::Path};

use anyhow::{Result, anyhow};
use konsort_artifacts::{Artifacts, Registry};
use konsort_katalog::to_yaml;
use serde_json::json;

use super::print;
use crate::arguments::{Format, Plugin, References, Sources};

pub async fn run(command: Plugin) -> Result<()> {
    let references = match &command {
        Plugin::Inspect { references, .. }
        | Plugin::Pull { references, .. }
        | Plugin::Replay { references, .. } => references.clone(),
        _ => References::default(),
    };
    let loader = Sources {
        references,
        ..Sources::default()
    }
    .loader()?;
    let registry = || Registry::new(&loader.options.cache).trusting(loader.sandbox.trusted_keys());
    match command {
        Plugin::New { folder, kind, lang } => build::new(&folder, kind, lang)?,
        Plugin::Build {
            folder,
            output,
            watch: false,
        } => build::once(&folder, output.as_deref()).await?,
        Plugin::Build {
            folder,
            output,
            watch: true,
        } => build::on_each_save(&folder, output.as_deref()).await,
        Plugin::Capture {
            resource,
            output,
            sources,
            connection,
        } => {
            let case = case::capture(&resource, &sources, &connection).await?;
            match output {
                Some(path) => write(&path, case.as_bytes())?,
                None => print(&case)?,
            }
        }
        Plugin::Replay { case, plugin, .. } => {
            case::replay(&loader, &case, plugin.as_deref()).await?
        }
        Plugin::Inspect { plugin, output, .. } => {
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
        Plugin::Pull {
            reference, output, ..
        } => {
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
