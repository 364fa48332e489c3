//! Compiles in a child process, so that the compiler's memory and any crash of its stay out of the host.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use cap_std::{ambient_authority, fs::Dir};
use tokio::{io::AsyncWriteExt, process::Command};
use wasmtime::{Engine, component::Component};

use crate::{
    engine::{Layout, Runtime},
    error::Error,
};

/// The first argument with which the host runs itself to compile.
pub const COMPILE_COMMAND: &str = "__compile";
const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);
/// A larger component takes long enough that people should be told.
const SLOW_SIZE: usize = 1 << 20;
/// The most compiled plugins to keep. The oldest go first.
const CACHE_ENTRIES: usize = 64;

/// The child's work: a component on standard input, and machine code on standard output.
pub fn compile_main(layout: &str) -> Result<(), String> {
    let layout = if layout == Layout::Compact.as_str() {
        Layout::Compact
    } else {
        Layout::Guarded
    };

    precompile(layout).map_err(|error| error.root_cause().to_string())
}

fn precompile(layout: Layout) -> wasmtime::Result<()> {
    let mut component = Vec::new();
    io::stdin().read_to_end(&mut component)?;

    let engine = Engine::new(&layout.config())?;
    let code = engine.precompile_component(&component)?;
    io::stdout().write_all(&code)?;

    Ok(())
}

pub(crate) struct Compiler {
    pub program: PathBuf,
    pub cache: PathBuf,
    /// Each thread takes memory of its own, which a host's pod may not have.
    pub uses_all_cores: bool,
}

impl Compiler {
    #[allow(
        unsafe_code,
        reason = "wasmtime cannot verify machine code, so loading it is unsafe"
    )]
    pub async fn component(
        &self,
        runtime: &Runtime,
        bytes: &[u8],
        digest: &str,
    ) -> Result<Component, Error> {
        let name = cache_file_name(&runtime.engine, digest);
        let cache = match self.open_cache() {
            Ok(cache) => Some(cache),
            Err(error) => {
                tracing::debug!(%error, "compiled plugins are not cached");
                None
            }
        };

        // It takes the cache, so that it cannot be called unless `open_cache` has passed that folder.
        let load_cached = |_: &Dir| {
            // SAFETY: only this user can write to the cache, and a file there is whole and never changes:
            // it is our own compiler's output, renamed into place.
            unsafe { Component::deserialize_file(&runtime.engine, self.cache.join(&name)) }
        };

        if let Some(cache) = &cache
            && let Ok(component) = load_cached(cache)
        {
            return Ok(component);
        }

        let code =
            match tokio::time::timeout(COMPILE_TIMEOUT, self.run(runtime.layout, bytes)).await {
                Ok(compiled) => compiled?,
                Err(_) => return Err(Error::Compile(format!("it took over {COMPILE_TIMEOUT:?}"))),
            };

        // A mapped file takes less of the host's own memory than the code itself.
        if let Some(cache) = &cache
            && store(cache, &name, &code).is_ok()
            && let Ok(component) = load_cached(cache)
        {
            return Ok(component);
        }

        // SAFETY: this is the whole output of our own compiler, which exited with success.
        let component = unsafe { Component::deserialize(&runtime.engine, &code) };
        component.map_err(|error| Error::Compile(format!("{error:#}")))
    }

    fn open_cache(&self) -> io::Result<Dir> {
        std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.cache)?;
        let cache = Dir::open_ambient_dir(&self.cache, ambient_authority())?;

        // A file that we make shows which user we are.
        let probe = format!(".probe-{}", std::process::id());
        let own = cache.create(&probe)?.into_std().metadata()?;
        cache.remove_file(&probe)?;
        let folder = cache.try_clone()?.into_std_file().metadata()?;
        if folder.uid() != own.uid() || folder.mode() & 0o022 != 0 {
            return Err(io::Error::other(format!(
                "others can write to {}",
                self.cache.display()
            )));
        }

        Ok(cache)
    }

    async fn run(&self, layout: Layout, bytes: &[u8]) -> Result<Vec<u8>, Error> {
        let failed = |error: io::Error| {
            Error::Compile(format!("cannot run {}: {error}", self.program.display()))
        };
        let mut command = Command::new(&self.program);
        command
            .args([COMPILE_COMMAND, layout.as_str()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if !self.uses_all_cores {
            command.env("RAYON_NUM_THREADS", "1");
        }
        if bytes.len() > SLOW_SIZE {
            tracing::info!(size = bytes.len(), "compiling a plugin");
        }
        let mut child = command.kill_on_drop(true).spawn().map_err(failed)?;
        if let Some(mut stdin) = child.stdin.take() {
            // If the child has died, its status says more than the broken pipe does.
            let _ = stdin.write_all(bytes).await;
        }

        let output = child.wait_with_output().await.map_err(failed)?;
        if output.status.success() {
            return Ok(output.stdout);
        }

        let message = match String::from_utf8_lossy(&output.stderr).trim() {
            "" => format!("the compiler ended with {}", output.status),
            printed => printed.into(),
        };

        Err(Error::Compile(message))
    }
}

/// Machine code fits only an engine with the same settings, so those are part of the name.
fn cache_file_name(engine: &Engine, digest: &str) -> String {
    let mut settings = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut settings);

    format!(
        "{}-{:016x}.cwasm",
        digest.replace(':', "-"),
        settings.finish()
    )
}

fn store(cache: &Dir, name: &str, code: &[u8]) -> io::Result<()> {
    evict_oldest(cache)?;

    let draft = format!("{name}.{}", std::process::id());
    let mut file = cache.create(&draft)?;
    file.write_all(code)?;
    file.sync_all()?;
    cache.rename(&draft, cache, name)
}

fn evict_oldest(cache: &Dir) -> io::Result<()> {
    let mut entries = Vec::new();
    for entry in cache.entries()?.flatten() {
        if let Ok(modified) = entry.metadata().and_then(|file| file.modified()) {
            entries.push((modified, entry));
        }
    }

    entries.sort_by_key(|&(modified, _)| std::cmp::Reverse(modified));
    for (_, entry) in entries.iter().skip(CACHE_ENTRIES) {
        // Another host may have removed it first.
        let _ = entry.remove_file();
    }

    Ok(())
}
