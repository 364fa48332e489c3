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
    Error,
    engine::{Layout, Runtime},
};

/// The first argument with which the host runs itself to compile.
pub const COMPILE_COMMAND: &str = "__compile";
const COMPILE_TIMEOUT: Duration = Duration::from_secs(600);
/// The most compiled plugins to keep. The oldest go first.
const CACHE_ENTRIES: usize = 64;

/// The child's work: a component on standard input, and machine code on standard output.
pub fn compile_main(layout: &str) -> Result<(), String> {
    let compile = || -> wasmtime::Result<()> {
        let layout = if layout == Layout::Compact.as_str() {
            Layout::Compact
        } else {
            Layout::Guarded
        };
        let mut component = Vec::new();
        io::stdin().read_to_end(&mut component)?;
        Ok(io::stdout()
            .write_all(&Engine::new(&layout.config())?.precompile_component(&component)?)?)
    };
    compile().map_err(|error| error.root_cause().to_string())
}

pub(crate) struct Compiler {
    pub program: PathBuf,
    pub cache: PathBuf,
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
        let mut settings = DefaultHasher::new();
        runtime
            .engine
            .precompile_compatibility_hash()
            .hash(&mut settings);
        let name = format!(
            "{}-{:016x}.cwasm",
            digest.replace(':', "-"),
            settings.finish()
        );
        let cache = self
            .open_cache()
            .inspect_err(|error| tracing::debug!(%error, "compiled plugins are not cached"))
            .ok();
        let map = |_: &Dir| {
            // SAFETY: only this user can write to the cache, and a file there is whole and never changes:
            // it is our own compiler's output, renamed into place.
            unsafe { Component::deserialize_file(&runtime.engine, self.cache.join(&name)) }.ok()
        };
        if let Some(component) = cache.as_ref().and_then(map) {
            return Ok(component);
        }
        let code = tokio::time::timeout(COMPILE_TIMEOUT, self.run(runtime.layout, bytes)).await;
        let code =
            code.map_err(|_| Error::Compile(format!("it took over {COMPILE_TIMEOUT:?}")))??;
        match cache
            .filter(|cache| store(cache, &name, &code).is_ok())
            .as_ref()
            .and_then(map)
        {
            Some(component) => Ok(component),
            // SAFETY: this is the whole output of our own compiler, which exited with success.
            None => unsafe { Component::deserialize(&runtime.engine, &code) }
                .map_err(|error| Error::Compile(format!("{error:#}"))),
        }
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
        let mut child = command.kill_on_drop(true).spawn().map_err(failed)?;
        if let Some(mut stdin) = child.stdin.take() {
            // If the child has died, its status says more than the broken pipe does.
            let _ = stdin.write_all(bytes).await;
        }
        let output = child.wait_with_output().await.map_err(failed)?;
        match String::from_utf8_lossy(&output.stderr).trim() {
            _ if output.status.success() => Ok(output.stdout),
            "" => Err(Error::Compile(format!(
                "the compiler ended with {}",
                output.status
            ))),
            message => Err(Error::Compile(message.into())),
        }
    }
}

fn store(cache: &Dir, name: &str, code: &[u8]) -> io::Result<()> {
    let mut entries: Vec<_> = cache
        .entries()?
        .flatten()
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry)))
        .collect();
    entries.sort_by_key(|&(modified, _)| std::cmp::Reverse(modified));
    entries
        .iter()
        .skip(CACHE_ENTRIES)
        .for_each(|(_, entry)| drop(entry.remove_file()));

    let draft = format!("{name}.{}", std::process::id());
    let mut file = cache.create(&draft)?;
    file.write_all(code)?;
    file.sync_all()?;
    cache.rename(&draft, cache, name)
}
