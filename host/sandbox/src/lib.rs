//! Loads, limits and calls Wasm components.
//!
//! Every call gets a fresh instance, so a trap cannot affect the next one and no memory builds up. A
//! plugin can reach only what its permit grants, and its plan is checked before anyone else sees it.

mod bindings;
mod call;
mod capabilities;
mod case;
mod check;
mod compile;
mod convert;
mod engine;
mod error;
mod imports;
mod limits;
mod plugin;
mod printed;
mod state;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

pub use case::Case;
pub use compile::{COMPILE_COMMAND, compile_main};
pub use error::Error;
use konsort_domain::{Outside, digest};
use konsort_http::Calls;
pub use limits::MAX_COMPONENT_SIZE;
pub use plugin::Plugin;
use tokio::sync::{Mutex, OnceCell};

use crate::engine::Runtime;

/// Runs plugins. wasmtime starts with the first one, so a Katalog that has none pays nothing.
pub struct Sandbox {
    compiler: compile::Compiler,
    runtime: OnceCell<Arc<Runtime>>,
    /// By digest. Holding this lock is also what keeps compiles to one at a time.
    loaded: Mutex<HashMap<String, Weak<Plugin>>>,
    outside: Option<Arc<Calls>>,
    trusted_keys: Vec<(String, Vec<u8>)>,
}

impl Sandbox {
    /// `program` compiles when it is run with [`COMPILE_COMMAND`]. `cache` keeps the results.
    pub fn new(program: PathBuf, cache: PathBuf) -> Self {
        Self {
            compiler: compile::Compiler {
                program,
                cache,
                uses_all_cores: false,
            },
            trusted_keys: Vec::new(),
            runtime: OnceCell::new(),
            loaded: Mutex::default(),
            outside: Some(Arc::default()),
        }
    }

    /// Lets a template in a Katalog's `external` call choose any of these hosts, each as `HOST[:PORT]`.
    #[must_use]
    pub fn allowing_http(mut self, hosts: Vec<String>) -> Self {
        self.outside = Some(Arc::new(Calls::allowing(hosts)));
        self
    }

    /// Compiles on every core, for a person who waits.
    #[must_use]
    pub fn using_all_cores(mut self) -> Self {
        self.compiler.uses_all_cores = true;
        self
    }

    /// Demands that what comes from a registry is signed. Each public key is for the references under its prefix.
    #[must_use]
    pub fn trusting(mut self, keys: Vec<(String, Vec<u8>)>) -> Self {
        self.trusted_keys = keys;
        self
    }

    /// Those keys, for whatever fetches its plugins.
    pub fn trusted_keys(&self) -> &[(String, Vec<u8>)] {
        &self.trusted_keys
    }

    /// Skips every `external` call.
    #[must_use]
    pub fn without_calls(mut self) -> Self {
        self.outside = None;
        self
    }

    /// What makes a Katalog's calls, unless they are skipped.
    pub fn outside(&self) -> Option<Arc<dyn Outside>> {
        Some(self.outside.clone()?)
    }

    /// Loads a component. Its code is freed when the last user drops it.
    pub async fn load(&self, bytes: &[u8]) -> Result<Arc<Plugin>, Error> {
        if bytes.len() > MAX_COMPONENT_SIZE {
            return Err(Error::TooLarge);
        }
        if !is_component(bytes) {
            return Err(Error::NotAComponent);
        }

        let digest = digest(bytes);
        let mut loaded = self.loaded.lock().await;
        if let Some(plugin) = loaded.get(&digest).and_then(Weak::upgrade) {
            return Ok(plugin);
        }

        let runtime = self
            .runtime
            .get_or_try_init(async || Runtime::new().map(Arc::new))
            .await?;
        let component = self.compiler.component(runtime, bytes, &digest).await?;
        let plugin = Arc::new(Plugin::new(runtime.clone(), &component, &digest).await?);

        loaded.retain(|_, plugin| plugin.strong_count() > 0);
        loaded.insert(digest, Arc::downgrade(&plugin));
        Ok(plugin)
    }
}

/// A component starts like a core module, but its header then names layer 1.
fn is_component(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\0asm") && bytes.get(6..8) == Some(&[1, 0])
}
