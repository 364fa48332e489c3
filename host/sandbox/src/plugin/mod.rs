//! A compiled component, and the world that it implements.

mod motif;
mod reconciler;

use std::{sync::Arc, time::Duration};

use konsort_domain::{Description, Failure, Limits};
use wasmtime::component::Component;

use crate::{
    bindings::{MotifPre, ReconcilerPre, WIT_VERSION, types as wit},
    convert,
    engine::Runtime,
    error::Error,
    state::State,
};

/// No Katalog's limits apply yet while a plugin describes itself, and an interpreter needs room just to start.
const DESCRIBE_LIMITS: Limits = Limits {
    memory: 256 << 20,
    timeout: Duration::from_secs(10),
};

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

impl Plugin {
    pub(crate) async fn new(
        runtime: Arc<Runtime>,
        component: &Component,
        digest: &str,
    ) -> Result<Self, Error> {
        let world = World::link(&runtime, component)?;
        let described = world.describe(&runtime).await.map_err(Error::Describe)?;
        let description = convert::description(described, digest).map_err(Error::Describe)?;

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
}

impl World {
    fn link(runtime: &Runtime, component: &Component) -> Result<Self, Error> {
        let engine = component.engine();
        let shape = component.component_type();
        let exports: Vec<_> = shape.exports(engine).map(|(name, _)| name).collect();
        let imports: Vec<_> = shape.imports(engine).map(|(name, _)| name).collect();

        for &name in exports.iter().chain(&imports) {
            if wit_version(name).is_some_and(|version| version > WIT_VERSION) {
                return Err(Error::NewerInterface(name.into()));
            }
        }

        let has_export = |interface: &str| {
            let prefix = format!("konsort:plugin/{interface}@");
            exports.iter().any(|name| name.starts_with(&prefix))
        };

        let linked = if has_export("renderer") {
            let pre = runtime.motif_linker.instantiate_pre(component);
            pre.and_then(MotifPre::new).map(Self::Motif)
        } else if has_export("planner") {
            let pre = runtime.reconciler_linker.instantiate_pre(component);
            pre.and_then(ReconcilerPre::new).map(Self::Reconciler)
        } else {
            return Err(Error::NoWorld);
        };

        linked.map_err(|error| Error::Link(format!("{error:#}")))
    }

    async fn describe(&self, runtime: &Runtime) -> Result<wit::Description, Failure> {
        let mut call = runtime.begin("the plugin", DESCRIBE_LIMITS, None).await;
        call.run(async |store| match self {
            Self::Motif(pre) => {
                let guest = pre.instantiate_async(&mut *store).await?;
                guest.konsort_plugin_renderer().call_describe(store).await
            }
            Self::Reconciler(pre) => {
                let guest = pre.instantiate_async(&mut *store).await?;
                guest.konsort_plugin_planner().call_describe(store).await
            }
        })
        .await
    }
}

/// The major and minor version of an import or export, if it is one of `konsort:plugin`.
fn wit_version(name: &str) -> Option<(u64, u64)> {
    let (_, version) = name.strip_prefix("konsort:plugin/")?.split_once('@')?;
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let major = numbers.next()?;
    let minor = numbers.next()?;

    Some((major, minor))
}
