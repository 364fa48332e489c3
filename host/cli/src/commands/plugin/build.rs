//! `konsort plugin new` and `build`.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant, SystemTime},
};

use anstream::eprintln;
use anyhow::{Result, anyhow};
use konsort_authoring::World;
use walkdir::{DirEntry, WalkDir};

use super::write;
use crate::{
    arguments::{Language, PluginKind},
    commands::{print, sandbox, show_error},
};

const POLL_PERIOD: Duration = Duration::from_millis(250);
const SOURCE_ENDINGS: [&str; 8] = ["go", "js", "json", "mod", "py", "rs", "toml", "ts"];

pub fn new(folder: &Path, kind: PluginKind, language: Language) -> Result<()> {
    let world = match kind {
        PluginKind::Motif => World::Motif,
        PluginKind::Reconciler => World::Reconciler,
    };
    let language = match language {
        Language::Rust => konsort_authoring::Language::Rust,
        Language::Typescript => konsort_authoring::Language::TypeScript,
        Language::Go => konsort_authoring::Language::Go,
        Language::Python => konsort_authoring::Language::Python,
    };
    let name = konsort_authoring::new_plugin_in(folder, world, language)?;
    eprintln!(
        "Wrote the plugin {name}. In {}, try `konsort plugin build`, `{}`, then `konsort run --local`.",
        folder.display(),
        language.test_command()
    );
    Ok(())
}

pub async fn once(folder: &Path, output: Option<&Path>) -> Result<()> {
    let started = Instant::now();
    eprintln!("Building it.");
    let component = konsort_authoring::build(folder)?;

    // A host on this machine then finds the machine code in the cache.
    eprintln!("Compiling {} KiB to machine code.", component.len() >> 10);
    let plugin = sandbox()?
        .using_all_cores()
        .load(&component)
        .await
        .map_err(|error| anyhow!("the build is not a plugin: {error}"))?;

    let name = &plugin.description().name;
    let output = output.map_or_else(|| folder.join(format!("{name}.wasm")), Into::into);
    write(&output, &component)?;
    eprintln!(
        "Built the {} {name} in {:.1?}.",
        plugin.world(),
        started.elapsed()
    );
    Ok(print(&format!("{}\n", output.display()))?)
}

pub async fn on_each_save(folder: &Path, output: Option<&Path>) -> ! {
    loop {
        let built = sources(folder);
        if let Err(error) = once(folder, output).await {
            show_error(&error);
        }
        eprintln!("Waiting for a change.");
        while sources(folder) == built {
            tokio::time::sleep(POLL_PERIOD).await;
        }
    }
}

/// Each source file, and when it was saved.
fn sources(folder: &Path) -> Vec<(PathBuf, Option<SystemTime>)> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !name.starts_with('.') && name != "target" && name != "node_modules"
    };
    let files = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_own)
        .flatten();
    files
        .filter(|file| {
            file.path()
                .extension()
                .is_some_and(|end| SOURCE_ENDINGS.iter().any(|known| end == *known))
        })
        .map(|file| {
            (
                file.path().into(),
                file.metadata().ok().and_then(|found| found.modified().ok()),
            )
        })
        .collect()
}
