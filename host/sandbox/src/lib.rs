//! Loads, limits and calls Wasm components.
//!
//! Every call gets a fresh instance, so a trap cannot affect the next one and no memory builds up. A
//! plugin can reach only what its permit grants, and its plan is checked before anyone else sees it.

mod bindings;
mod call;
mod capabilities;
mod check;
mod compile;
mod convert;
mod engine;
mod motif;
mod reconciler;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

pub use compile::{COMPILE_COMMAND, compile_main};
use konsort_domain::{Description, Failure, Limits, Motif, Permit, Reconciler, digest};
use tokio::sync::{Mutex, OnceCell};
use wasmtime::component::Component;

use crate::{
    bindings::{MotifPre, ReconcilerPre},
    call::State,
    engine::Runtime,
};

/// The largest component that is loaded. A Python plugin takes about 20 MiB.
pub const MAX_COMPONENT_SIZE: usize = 40 << 20;
/// The version of `konsort:plugin` that this host speaks.
const WIT_VERSION: (u64, u64) = (1, 0);

/// A plugin cannot be loaded.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file is too large.
    #[error("it is over the limit of {} MiB", MAX_COMPONENT_SIZE >> 20)]
    TooLarge,
    /// The file is something else.
    #[error("it is not a Wasm component; build one with `konsort plugin build`")]
    NotAComponent,
    /// wasmtime cannot run on this machine.
    #[error("cannot start wasmtime: {0}")]
    Engine(String),
    /// The component is invalid or cut short.
    #[error("cannot compile it: {0}")]
    Compile(String),
    /// It has neither world's export.
    #[error("it exports neither world of konsort:plugin, `motif` or `reconciler`")]
    NoWorld,
    /// It was built for a later host.
    #[error("it needs {0}, and this host has konsort:plugin@{major}.{minor}.0: upgrade Konsort", major = WIT_VERSION.0, minor = WIT_VERSION.1)]
    NewerInterface(String),
    /// It imports something that its world lacks.
    #[error("it does not fit its world: {0}")]
    Link(String),
    /// It could not say what it is.
    #[error("its `describe` failed: {0}")]
    Describe(#[source] Failure),
    /// It is a plugin of the other world.
    #[error("it is a {found}, but a {wanted} is needed here")]
    WrongWorld {
        /// What it is.
        found: &'static str,
        /// What was asked for.
        wanted: &'static str,
    },
    /// A granted folder cannot be opened.
    #[error("cannot open the granted folder {0}: {1}")]
    Folder(String, #[source] std::io::Error),
}

/// Runs plugins. wasmtime starts with the first one, so a Katalog that has none pays nothing.
pub struct Sandbox {
    compiler: compile::Compiler,
    runtime: OnceCell<Arc<Runtime>>,
    /// By digest. Holding this lock is also what keeps compiles to one at a time.
    loaded: Mutex<HashMap<String, Weak<Plugin>>>,
}

/// A compiled component that has described itself.
pub struct Plugin {
    runtime: Arc<Runtime>,
    world: World,
    description: Description,
}

enum World {
    Motif(MotifPre<State>),
    Reconciler(ReconcilerPre<State>),
}

impl Sandbox {
    /// `program` compiles when it is run with [`COMPILE_COMMAND`]. `cache` keeps the results.
    pub fn new(program: PathBuf, cache: PathBuf) -> Self {
        Self {
            compiler: compile::Compiler { program, cache },
            runtime: OnceCell::new(),
            loaded: Mutex::default(),
        }
    }

    /// Loads a component. Its code is freed when the last user drops it.
    pub async fn load(&self, bytes: &[u8]) -> Result<Arc<Plugin>, Error> {
        if bytes.len() > MAX_COMPONENT_SIZE {
            return Err(Error::TooLarge);
        } else if !bytes.starts_with(b"\0asm") || bytes.get(6..8) != Some(&[1, 0]) {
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

impl Plugin {
    async fn new(
        runtime: Arc<Runtime>,
        component: &Component,
        digest: &str,
    ) -> Result<Self, Error> {
        let (shape, engine) = (component.component_type(), component.engine());
        let exports: Vec<_> = shape.exports(engine).map(|(name, _)| name).collect();
        let imports: Vec<_> = shape.imports(engine).map(|(name, _)| name).collect();
        if let Some(newer) = exports.iter().chain(&imports).find(|name| is_newer(name)) {
            return Err(Error::NewerInterface((*newer).into()));
        }
        let has = |interface: &str| {
            exports
                .iter()
                .any(|name| name.starts_with(&format!("konsort:plugin/{interface}@")))
        };
        let link = |error: wasmtime::Error| Error::Link(format!("{error:#}"));
        let world = if has("renderer") {
            World::Motif(
                runtime
                    .motif_linker
                    .instantiate_pre(component)
                    .and_then(MotifPre::new)
                    .map_err(link)?,
            )
        } else if has("planner") {
            World::Reconciler(
                runtime
                    .reconciler_linker
                    .instantiate_pre(component)
                    .and_then(ReconcilerPre::new)
                    .map_err(link)?,
            )
        } else {
            return Err(Error::NoWorld);
        };

        // No Katalog's limits apply yet, and an interpreter needs room just to start.
        let mut call = runtime
            .begin(
                "the plugin",
                Limits {
                    memory: 256 << 20,
                    timeout: std::time::Duration::from_secs(10),
                },
                None,
            )
            .await;
        let described = call.run(async |store| match &world {
            World::Motif(pre) => {
                pre.instantiate_async(&mut *store)
                    .await?
                    .konsort_plugin_renderer()
                    .call_describe(store)
                    .await
            }
            World::Reconciler(pre) => {
                pre.instantiate_async(&mut *store)
                    .await?
                    .konsort_plugin_planner()
                    .call_describe(store)
                    .await
            }
        });
        let description = described
            .await
            .and_then(|described| convert::description(described, digest))
            .map_err(Error::Describe)?;
        drop(call);
        Ok(Self {
            runtime,
            world,
            description,
        })
    }

    /// What it says of itself.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// `motif` or `reconciler`.
    pub fn world(&self) -> &'static str {
        match self.world {
            World::Motif(_) => "motif",
            World::Reconciler(_) => "reconciler",
        }
    }

    /// This plugin as a motif.
    pub fn motif(self: Arc<Self>) -> Result<Arc<dyn Motif>, Error> {
        let World::Motif(pre) = &self.world else {
            return Err(Error::WrongWorld {
                found: self.world(),
                wanted: "motif",
            });
        };
        Ok(Arc::new(motif::WasmMotif {
            pre: pre.clone(),
            plugin: self,
        }))
    }

    /// This plugin as a reconciler that may do what `permit` allows, and render `motifs`.
    pub fn reconciler(
        self: Arc<Self>,
        permit: Permit,
        motifs: Vec<Arc<dyn Motif>>,
    ) -> Result<Arc<dyn Reconciler>, Error> {
        let World::Reconciler(pre) = &self.world else {
            return Err(Error::WrongWorld {
                found: self.world(),
                wanted: "reconciler",
            });
        };
        Ok(Arc::new(reconciler::WasmReconciler::new(
            pre.clone(),
            self,
            permit,
            motifs,
        )?))
    }
}

/// Whether an import or export is of a later `konsort:plugin` than this host's.
fn is_newer(name: &str) -> bool {
    let version = name
        .strip_prefix("konsort:plugin/")
        .and_then(|rest| rest.split_once('@'))
        .map(|(_, version)| version);
    let mut numbers = version
        .into_iter()
        .flat_map(|version| version.split('.'))
        .map(|number| number.parse().unwrap_or(0));
    numbers
        .next()
        .zip(numbers.next())
        .is_some_and(|version| version > WIT_VERSION)
}
